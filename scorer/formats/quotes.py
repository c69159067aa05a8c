"""The words that entities quote, as evidence for a file that has no text of its own.

A tool that is given tokenised data reads some text that was made of the tokens, and we do not know its spacing. We join
the tokens with single spaces, and the quotes show where each entity is in that text.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from scorer.formats.counting import UNSPACED, Entry
from scorer.problem import quoted
from scorer.relations.mentions import squeezed

# A tokenizer's unknown word, or the bytes of a character as GPT-2's tokenizer spells them.
UNREADABLE = re.compile("\\[UNK\\]|<unk>|[\ufffd\x80-\u0143]")
# A text may have this many more blanks than its tokens have gaps, between one entity and the next.
EXTRA_BLANKS = 2
CLOSING, OPENING = ",.;:!?%)]}'’”»،؛؟", "([{$‘“«"


@lru_cache(maxsize=256)
def folded(text: str) -> str:
    """Return a text without what tokenizers change: capitals, accents and blanks."""
    return squeezed(text)[0]


def misquoted(entries: Sequence[Entry], text: str) -> str | None:
    """Say which entity quotes words that the text does not have anywhere, if there is one."""
    for quote in (entry.quote for entry in entries if entry.quote and len(entry.pieces) == 1):
        if quote not in text and folded(quote) not in folded(text) and not UNREADABLE.search(quote):
            return f"quotes {quoted(quote)}"
    return None


def is_at_its_offsets(entry: Entry, text: str) -> bool:
    start, end = entry.pieces[0][0], entry.pieces[-1][1]
    if end > len(text) or entry.quote is None or len(entry.pieces) > 1:
        return end <= len(text)
    if text[start:end] == entry.quote or folded(text[start:end]) == folded(entry.quote):
        return True
    return bool(UNREADABLE.search(entry.quote)) and folded(entry.quote) not in folded(text)


def is_on_tokens(entry: Entry, text: str) -> bool:
    """Whether an entity starts and ends with a token, in a text that has a space between any two."""
    padded = f" {text} "
    return all(0 <= a < b <= len(text) and padded[a] == padded[b + 1] == " " != padded[a + 1] for a, b in entry.pieces)


def respaced(entries: Sequence[Entry], text: str) -> tuple[list[Entry], int]:
    """Return the entities of a text that was spaced otherwise, and for how many of them two places were possible.

    An entity lies as many characters later here as that text lacked spaces before it. Where that allows two places, the
    one that usual punctuation gives is taken. Raises ValueError for an entity whose words are at no such place.
    """
    moved, doubtful, letters = list(entries), 0, squeezed(text)
    known = shift = 0  # where the last entity starts here, and how much later that is than in its own text
    for at in sorted(range(len(entries)), key=lambda at: entries[at].pieces):
        entry, start = entries[at], entries[at].pieces[0][0] + shift
        places = sorted((_doubt(text, known, a, a - start), a, b) for a, b in _occurrences(entry, *letters, text))
        places = [(doubt, a, b) for doubt, a, b in places if -EXTRA_BLANKS <= a - start <= text.count(" ", known, a)]
        if not places:
            words = f"{quoted(entry.quote)} at " if entry.quote else "an entity at "
            raise ValueError(
                f"has {words}{entry.pieces[0][0]}, which does not fit the tokens {quoted(text)}, however they are "
                'spaced. Give each line its text, as in {"text": "...", "entities": [...]}.'
            )
        doubtful += len(places) > 1 and places[0][0][0] == places[1][0][0]
        _, known, end = places[0]
        shift = known - entry.pieces[0][0]
        moved[at] = entry._replace(pieces=((known, end),), quote=None)
    return moved, doubtful


def _occurrences(entry: Entry, plain: str, origins: Sequence[int], text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each place that has an entity's words. `plain` is the squeezed text."""
    words = folded(entry.quote or "") if len(entry.pieces) == 1 else ""
    for found in re.finditer(f"(?={re.escape(words)})", plain) if words else ():
        end = origins[found.start() + len(words) - 1] + 1
        while end < len(text) and text[end] != " " and not folded(text[end]):
            end += 1  # the last letter's accents
        yield origins[found.start()], end


def _doubt(text: str, known: int, start: int, lacking: int) -> tuple[bool, int]:
    """Return how unlikely a text is to lack so many of the spaces between two positions. Lower is likelier."""
    gaps = [text[at - 1] + text[at + 1] for at in range(max(known, 1), start) if text[at] == " "]
    optional = sum(not gap.isalnum() or bool(UNSPACED.search(gap)) for gap in gaps)
    usual = sum(gap[0] in OPENING or gap[1] in CLOSING or bool(UNSPACED.search(gap)) for gap in gaps)
    return not 0 <= lacking <= optional, abs(lacking - usual)
