"""The entities of transformers' token classification pipeline, which come as groups or as tagged sub-words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from scorer.declaration import Entities
from scorer.formats import bio
from scorer.formats.counting import UNSPACED, Entry

# What WordPiece puts before a sub-word that continues a word, and what other tokenizers put before one that begins it.
CONTINUES, BEGINS = "##", " ▁Ġ"
# GPT-2's tokenizer shows the bytes that are no visible character as the letters from U+0100 on.
BYTES = dict(enumerate([*range(33), *range(127, 161), 173], 256))
UNNAMED_LABEL = re.compile(r"LABEL_(\d{1,6})")


def is_from_a_pipeline(declared: Entities) -> bool:
    has_sub_words = declared.type == "entity" and "index" in declared.fields
    return declared.quote == "word" and bool(declared.score) and (declared.type == "entity_group" or has_sub_words)


@dataclass
class Group:
    """The sub-words of one entity. `scores` has that of each word's first sub-word, and `role` is its last word's."""

    type: str
    role: str
    parts: list[Entry]
    scores: list[float]


def entities_of(entries: Sequence[Entry], declared: Entities, names: Sequence[str]) -> list[Entry]:
    """Return whole entities, with quotes that are free of the tokenizer's marks. `names` are the numbered labels.

    As in the pipeline's own strategy "first", a word has the tag and the score of its first sub-word, and an entity has
    the mean score of its words. A sub-word that the pipeline has left out is not added.
    """
    groups: list[Group] = []
    for entry in entries:
        role, kind = _role_and_type(entry.type, names)
        last = groups[-1] if groups and declared.type == "entity" else None
        scores = [] if entry.score is None else [entry.score]
        if last and _continues_a_word(last.parts[-1], entry):
            last.parts.append(entry)
        elif last and last.type == kind and last.role in "BI" and role in "IE" and _is_next(last.parts[-1], entry):
            last.role, last.parts, last.scores = role, [*last.parts, entry], last.scores + scores
        else:
            groups.append(Group(kind, role, [entry], scores))
    return [_whole(group) for group in groups if group.type != "O"]


def without_blanks(entry: Entry, text: str) -> Entry:
    """Return an entity without the blank before it, which SentencePiece counts as a part of the word."""
    [(start, end)] = entry.pieces
    words = text[start:end].lstrip()
    return entry._replace(pieces=((end - len(words), end),)) if words and start >= 0 and end <= len(text) else entry


def _role_and_type(label: str, names: Sequence[str]) -> tuple[str, str]:
    if names and (number := UNNAMED_LABEL.fullmatch(label)):
        label = bio.named(number[1], names)
    tag = bio.SPELLINGS["B-X"].fullmatch(label)
    return (bio.ROLES[tag["prefix"]], tag["type"]) if tag else ("I", label)


def _continues_a_word(before: Entry, entry: Entry) -> bool:
    word = entry.quote or ""
    if before.pieces[0][1] != entry.pieces[0][0] or word.startswith(tuple(BEGINS)):
        return False
    joint = (before.quote or "")[-1:] + word[:1]
    return word.startswith(CONTINUES) or (joint.isalnum() and not UNSPACED.search(joint))


def _is_next(before: Entry, entry: Entry) -> bool:
    """The `id` of a sub-word is its index. One that is tagged O is left out, and so leaves a gap."""
    return str(entry.id).isdecimal() and before.id == str(int(str(entry.id)) - 1)


def _decoded(words: str) -> str:
    """Return the words that GPT-2's tokenizer spells as bytes, as in JÃ¼rgen. Any other words stay as they are."""
    try:
        return words.translate(BYTES).encode("latin-1").decode()
    except UnicodeError:
        return words


def _whole(group: Group) -> Entry:
    first, last = group.parts[0], group.parts[-1]
    words = "".join((part.quote or "").lstrip(BEGINS).removeprefix(CONTINUES) for part in group.parts)
    pieces = ((first.pieces[0][0], last.pieces[0][1]),)
    return Entry(
        group.type, pieces, _decoded(words), first.part, fmean(group.scores) if group.scores else None, first.line
    )
