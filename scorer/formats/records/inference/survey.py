"""The fields of a file's first records, by the kind of value that they hold."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from msgspec.structs import replace

from scorer.declaration import KEY, Declaration, Entities, Listing
from scorer.formats.options import Options
from scorer.formats.records.entries import listed
from scorer.formats.records.fields import Record, get, name_of
from scorer.formats.records.inference.shapes import Columns, columns_of, is_text, listing_of, mostly
from scorer.formats.records.presets import known, named

SAMPLE_SIZE = 300


@dataclass
class Survey:
    """`base` describes the container. `hints` are the layouts that the file may have, the likeliest first."""

    records: Sequence[Record]
    base: Declaration
    options: Options
    hints: Sequence[Declaration]

    @cached_property
    def columns(self) -> Columns:
        return columns_of(self.records, listing_of)

    @cached_property
    def lists(self) -> Columns:
        """The fields that hold lists or groups, each with its values that are not empty."""
        return {
            path: [value for value in values if value and isinstance(value, list | dict)]
            for path, values in self.columns.items()
            if any(isinstance(value, list | dict) for value in values)
        }

    @cached_property
    def token_fields(self) -> list[str]:
        """The fields that could hold tokens: lists of strings, or such a list for each sentence."""
        return [path for path, values in self.lists.items() if not values or mostly(values[:50], _are_strings, 0.5)]

    @cached_property
    def named_token_fields(self) -> list[str]:
        """Those with a usual name. One list under `sentences` has the sentences' texts, and no tokens."""
        usual = named("tokens", self.token_fields)
        return [path for path in usual if name_of(path) != "sentences" or self.is_nested(path)]

    @cached_property
    def text_fields(self) -> list[str]:
        return [path for path, values in self.columns.items() if path != KEY and any(map(is_text, values))]

    @cached_property
    def prose_fields(self) -> list[str]:
        return [path for path in self.text_fields if mostly(self.columns[path], _is_prose, 0.5)]

    @cached_property
    def is_own(self) -> bool:
        """Whether the records have the keys of our own JSON Lines. WikiANN's `spans` only quote its tags."""
        has_quotes = any(is_text(value[0]) for value in self.lists.get("spans", ()) if isinstance(value, list))
        return "tokens" in self.token_fields and "spans" in self.lists and not has_quotes

    @cached_property
    def known_parts(self) -> tuple[str, ...]:
        """The names of a document's texts, in a task whose documents have several."""
        return next((tuple(map(name_of, hint.texts)) for hint in self.hints if len(hint.texts) > 1), ())

    def is_nested(self, path: str | None) -> bool:
        """Whether a field has a list for each sentence."""
        return any(isinstance(value[0], list) for value in self.lists.get(path or "", ()) if isinstance(value, list))

    def has_versions(self, path: str) -> bool:
        """Whether a field has each annotator's version of the entities, as Label Studio's has."""
        under = known().presets["label-studio"].entities.under
        return any(isinstance(get(value, f"1.{under}"), list) for value in self.lists.get(path, ()))

    def listing_in(self, path: str) -> Listing | None:
        values = self.lists[path][:SAMPLE_SIZE]
        listings = list(map(listing_of, values))
        if "characters" not in listings:
            return max(dict.fromkeys(listings), key=listings.count, default=None)
        has_tokens = any(self.lists[other] for other in self.token_fields if other != path)
        are_positions = all(
            len(value) == 1 for value, listing in zip(values, listings, strict=True) if listing == "tags"
        )
        return "characters" if are_positions and not has_tokens and not self.options.names else "tags"

    def items(self, entities: Entities) -> list[Any]:
        """Return a sample of the entities that are listed in this way."""

        def every() -> Iterator[Any]:
            for record in self.records:
                with suppress(ValueError):  # refused later, at its line
                    yield from listed(get(record, str(entities.field)), entities) or ()

        return list(islice(every(), SAMPLE_SIZE))

    def words_named(self, name: object) -> Declaration | None:
        """Return the container with its tokens or its text in this field, if it has the field."""
        if path := _path_of(str(name), self.token_fields):
            return replace(self.base, tokens=path)
        path = _path_of(str(name), self.text_fields)
        return replace(self.base, text=path) if path else None

    def words_like(self, hint: Declaration) -> Declaration | None:
        """Return the container with the tokens or the texts of another layout, if it has all their fields."""
        paths = [_path_of(path, self.token_fields if hint.tokens else self.text_fields) for path in hint.words]
        found = tuple(filter(None, paths))
        if not found or len(found) < len(paths):
            return None
        if hint.tokens:
            return replace(self.base, tokens=found[0])
        return replace(self.base, text=found if len(found) > 1 else found[0], gap=hint.gap)


def _path_of(name: str, paths: Sequence[str]) -> str | None:
    """A test file may have the same field less deeply nested."""
    return name if name in paths else next((path for path in paths if name_of(path) == name_of(name)), None)


def _are_strings(value: Any) -> bool:
    first = value[0] if isinstance(value, list) else None
    return (
        listing_of(value) == "tags"
        if isinstance(first, str)
        else (isinstance(first, list) and bool(first) and all(map(is_text, first)))
    )


def _is_prose(value: object) -> bool:
    """Chinese has no spaces to count."""
    return isinstance(value, str) and (len(value.split()) > 2 or (len(value) > 5 and not value.isascii()))


def given(*names: object) -> list[str]:
    """Return those of these names or numbers of fields that are set."""
    return [str(name) for name in names if name]
