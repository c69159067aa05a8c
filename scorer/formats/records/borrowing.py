"""Character offsets in a file that has no text, and so borrows that of its gold or its split."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from scorer.corpus import Document
from scorer.formats import quotes
from scorer.formats.counting import Entry

# Offsets that nothing quotes count characters if at least this share of them fall on the joined tokens.
ON_TOKENS_SHARE = 0.98


def text_of(document: Document) -> str:
    return " ".join(document.tokens) if document.text is None else document.text


def as_text(document: Document) -> Document:
    """Return a document of tokens as the text that joins them with single spaces."""
    text = text_of(document)
    return Document([replace(document.sentences[0].blind(), tokens=(text,), text=text, offsets=((0, len(text)),))])


@dataclass
class TokenisedTexts:
    """Each record's entities, with their quotes, beside the tokens that they are of."""

    records: Sequence[tuple[Document, Sequence[Entry]]]

    @cached_property
    def _entities(self) -> list[tuple[Entry, str, tuple[str, ...]]]:
        texts = ((text_of(document), document.tokens, entries) for document, entries in self.records if entries)
        return [(entry, text, tokens) for text, tokens, entries in texts for entry in entries]

    @cached_property
    def counts_characters(self) -> bool:
        """Whether the offsets count characters, and not tokens. Raises ValueError if they seem to, but unchecked."""
        entities = self._entities
        extras = [
            entry.pieces[-1][1] - entry.pieces[0][0] - len(entry.quote) for entry, _, _ in entities if entry.quote
        ]
        if extras:
            by_token = sum(_quotes_tokens(entry, tokens) for entry, _, tokens in entities)
            return sum(abs(extra) <= 1 for extra in extras) > by_token
        beyond = sum(entry.pieces[-1][1] > len(tokens) + 1 for entry, _, tokens in entities)
        fitting = sum(quotes.is_on_tokens(entry, text) for entry, text, _ in entities)
        if beyond and fitting >= ON_TOKENS_SHARE * len(entities):
            return True
        if beyond > 1 and 2 * beyond >= len(entities):
            raise ValueError(
                "has offsets that fit neither the tokens, nor their characters with a space between two. Give each "
                'line its text, as in {"text": "...", "entities": [...]}, or each entity its words in "text".'
            )
        return False

    @cached_property
    def has_single_spaces(self) -> bool:
        """Whether the tool has read the tokens with one space between any two."""
        return all(quotes.is_at_its_offsets(entry, text) for entry, text, _ in self._entities)


def _quotes_tokens(entry: Entry, tokens: Sequence[str]) -> bool:
    """The end may be inclusive, and the first position 1."""
    start, end, words = entry.pieces[0][0], entry.pieces[-1][1], quotes.folded(entry.quote or "")
    readings = ((start, end), (start, end + 1), (start - 1, end), (start - 1, end - 1))
    return any(quotes.folded("".join(tokens[a:b])) == words for a, b in readings)
