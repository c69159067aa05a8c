"""Completing the declaration of a file from its first records.

What the user names comes first, then what the task declares, then the usual names of fields, and last the evidence
of the values. Where several readings remain, the file is refused with the key that settles it.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

from msgspec.structs import replace

from scorer.declaration import KEY, VALUE, Declaration, Entities, Listing
from scorer.formats.counting import Sample, least_faults, sampled
from scorer.formats.options import Options
from scorer.formats.records import entity_inference as shapes
from scorer.formats.records.documents import words_of
from scorer.formats.records.entity_inference import Columns, is_tag, is_text, listing_of, mostly
from scorer.formats.records.entries import SHAPE, entries_of, listed, whole_number
from scorer.formats.records.fields import Record, get, is_whole_number, name_of
from scorer.formats.records.presets import is_named, known, named, preset_for
from scorer.problem import quoted

SAMPLE_ENTITIES = 300
# Entities belong to a text if no more than this speaks against each, on average. On another text it is about 3.
FITTING = 1.5


@dataclass
class Inference:
    """`base` describes the container. Each step raises ValueError where the records do not settle it."""

    records: Sequence[Record]
    base: Declaration
    options: Options
    hints: Sequence[Declaration]

    @cached_property
    def declaration(self) -> Declaration:
        """The whole declaration, but for how offsets count."""
        for layout, sign in known().refused.items():
            if sign in self.columns and not self.tokens_named and not self.options.given.tags:
                raise ValueError(f"is in {layout}'s layout, which is not read. Name a `layout` file in harness.toml.")
        words = self.words
        entities = self._placed(self.entities, words) if self.items else self._without_examples(words)
        preset = self.preset(words)
        found = replace(words, entities=entities, skip=self.hint.skip or (preset.skip if preset else {}))
        if not words.words and not entities.part and self._known_parts:
            found = replace(found, gap=next((hint.gap for hint in self.hints if hint.gap is not None), 1))
        if not self.items and any(hint.python_lists for hint in self.hints):
            found = replace(found, python_lists=found.container == "table")
        return self._with_id(found)

    @property
    def stated(self) -> dict[str, Any]:
        """How the task, or the gold file, says that offsets count in this very layout."""
        return self.hint.counting if self.items else self._model(self.words).counting

    @property
    def usual(self) -> dict[str, Any]:
        """How they count in the task's other files or for this tool, which is likely to hold here."""
        ours, preset = self.declaration.entities, self.preset(self.words)
        related = [hint for hint in self.hints if hint.ends and (not self.words.words or _same_unit(hint, self.words))]
        alike = [hint for hint in related if (hint.entities.start, hint.entities.span) == (ours.start, ours.span)]
        if ours.length or ours.listing == "characters":
            return {"ends": "exclusive"}
        if preset and not any(hint.entities.field == ours.field for hint in alike) and self.words.words:
            return preset.counting
        return next(
            (hint.counting for hint in alike or related), {"ends": "exclusive"} if self.field == "spans" else {}
        )

    def preset(self, words: Declaration) -> Declaration | None:
        if self.listing == "rows" or not words.words:
            return None
        return preset_for(self.field, bool(words.tokens), self.has_sentences(words), self.records)

    # The fields of the records.

    @cached_property
    def columns(self) -> Columns:
        return shapes.columns_of(self.records, listing_of)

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
        def are_tokens(value: Any) -> bool:
            first = value[0] if isinstance(value, list) else None
            return isinstance(first, str) or (isinstance(first, list) and all(map(is_text, first)) and bool(first))

        return [path for path, values in self.lists.items() if (not values or mostly(values[:50], are_tokens, 0.5))]

    @cached_property
    def tokens_named(self) -> list[str]:
        usual = named("tokens", self.token_fields)
        return [path for path in usual if name_of(path) != "sentences" or self._is_nested(path)]

    @cached_property
    def text_fields(self) -> list[str]:
        return [path for path, values in self.columns.items() if path != KEY and any(map(is_text, values))]

    @property
    def is_own(self) -> bool:
        """Whether these are our own JSON Lines. WikiANN's `spans` only quote its tags."""
        has_quotes = any(is_text(value[0]) for value in self.lists.get("spans", ()) if isinstance(value, list))
        return "tokens" in self.token_fields and "spans" in self.lists and not has_quotes

    def _is_nested(self, path: str) -> bool:
        return any(isinstance(value[0], list) for value in self.lists.get(path, ()) if isinstance(value, list))

    def has_sentences(self, words: Declaration) -> bool:
        return bool(words.tokens) and self._is_nested(str(words.tokens))

    # The field of entities.

    @cached_property
    def field(self) -> str | None:
        options = self.options
        for name in _names(options.given.sides[0 if options.gold else 1], *options.given.tags):
            if name in self.lists:
                return name
        if options.gold or options.blind:
            return self._likeliest_field()
        found = "spans" if self.is_own else self._likeliest_field()
        return self._predicted_field(found) or found

    def _likeliest_field(self) -> str | None:
        task = self.options.named
        declared = _names(
            *(hint.entities.field for hint in self.hints), task.sides[0 if self.options.gold else 1], *task.tags
        )
        declared = [path for path in declared if path in self.lists]
        usual = [path for path in named("entities", self.lists) if all(isinstance(v, list) for v in self.lists[path])]
        usual = [path for path in usual if "." not in path or self._holds_entities(path)]
        if self.is_own and (self.lists["spans"] or not self.options.gold):
            usual = ["spans"]
        if with_content := [path for path in declared + usual if self.lists[path] or (usual == [path] and self.is_own)]:
            return with_content[0]
        others = [path for path in self.lists if self._holds_entities(path)]
        others = [path for path in others if not is_named("predicted", path)] or others
        if len(others) > 1:
            message = f"has labels in {' and in '.join(others)}."
            raise ValueError(f"{message} Name the field to read, as in `tag_columns={others[0]!r}`.")
        if others or declared or usual:
            return (others or declared or usual)[0]
        if self._are_rows:
            return None
        self._require_no_labels()
        is_empty_answer = len(self.lists) == 1 and not any(self.lists.values()) and not self._prose_fields()
        return next(iter(self.lists)) if is_empty_answer and not self.tokens_named else None

    def _predicted_field(self, gold: str | None) -> str | None:
        """Return the field of a prediction that stands beside gold. Gold must never be taken for the prediction."""
        predicted = [path for path in self.columns if _has_name("predicted", path) and not _has_name("relations", path)]
        readable = [
            path for path in predicted if path in self.lists and (self._holds_entities(path) or not self.lists[path])
        ]
        if gold is None or gold in predicted:
            return next(iter(readable), None) if gold is None else None
        if self._has_versions(gold):
            rivals = [path for path in predicted if self.lists.get(path) and self._has_versions(path)]
        elif readable and (not self.is_own or any(self.lists[path] for path in readable)):
            readable = [path for path in readable if self.lists[path]] or readable
            if len(readable) == 1:
                return readable[0]
            rivals = readable
        else:
            rivals = [
                path for path in predicted if self._are_tags_in_words(path) or self._are_numbered_tags(path, gold)
            ]
            rivals += [] if gold == "spans" else [path for path in self.lists if self._repeats(path, gold)]
        if rivals:
            message = f"has labels in {gold} and in {' and in '.join(rivals)}, and either may be the prediction."
            raise ValueError(f"{message} Name it, as in `predicted_column={rivals[0]!r}`.")
        return None

    def _has_versions(self, path: str) -> bool:
        under = known().presets["label-studio"].entities.under
        return any(isinstance(get(value, f"1.{under}"), list) for value in self.lists[path])

    def _are_tags_in_words(self, path: str) -> bool:
        return mostly(self.columns[path], lambda value: is_text(value) and all(map(is_tag, value.split())))

    def _are_numbered_tags(self, path: str, gold: str) -> bool:
        return bool(self.lists.get(path)) and listing_of(self.lists[path][0]) == "tags" and path != gold

    def _repeats(self, path: str, gold: str) -> bool:
        """Whether another field has labels of the same kind and types, as a prediction under any name would."""
        if path == gold or path == "candidates" or not self.lists[gold] or not self._holds_entities(path):
            return False
        ours, theirs = (_kinds_in(self.lists[each]) for each in (path, gold))
        return bool(ours & theirs) or (not ours and bool(theirs) and listing_of(self.lists[path][0]) == "tags")

    def _holds_entities(self, path: str) -> bool:
        values = self.lists[path]
        if not values or is_named("inputs", path) or _has_name("relations", path):
            return False
        listing = self._listing_in(path)
        if listing == "tags":
            tags = [tag for value in values[:50] for tag in value]
            return mostly(tags, is_tag) or (is_named("predicted", path) and mostly(tags, lambda tag: type(tag) is int))
        if listing == "characters":
            return is_named("labels", path)
        if listing is None or (listing == "by sentence" and self._are_clusters(path)):
            return False
        with suppress(ValueError):
            return shapes.looks_like_entities(self._items_in(Entities(field=path, listing=listing)))
        return False

    def _are_clusters(self, path: str) -> bool:
        """A list for each sentence has as many items as there are sentences."""
        nested = [other for other in self.token_fields if self._is_nested(other) and other != path]
        pairs = [(get(record, path), get(record, nested[0])) for record in self.records] if nested else []
        return any(ours and theirs and len(ours) != len(theirs) for ours, theirs in pairs)

    def _require_no_labels(self) -> None:
        """Labels in a field that was not understood must not be read as no labels."""
        for path, values in self.columns.items():
            is_labels = is_named("entities", path) and name_of(path) not in ("label", "labels", "tags", "annotations")
            if any(values) and (is_labels or (self.lists.get(path) and is_named("labels", path))):
                if is_named("inputs", path) or _has_name("relations", path):
                    continue
                remedy = f"If these are the labels, give `tag_columns={path!r}`"
                remedy = remedy if isinstance(next(filter(None, values)), list) else f"Write it like {SHAPE}"
                raise ValueError(f"this has {quoted(path)}, but no list of labels under a known key. {remedy}.")

    def _listing_in(self, path: str) -> Listing | None:
        listings = [listing_of(value) for value in self.lists[path][:200]]
        if "characters" in listings:
            has_tokens = any(self.lists[other] for other in self.token_fields if other != path)
            is_increasing = all(
                value == sorted(set(value)) for value in self.lists[path][:200] if listing_of(value) == "tags"
            )
            return "characters" if is_increasing and not has_tokens and not self.options.names else "tags"
        return max(listings, key=listings.count, default=None)

    @cached_property
    def _are_rows(self) -> bool:
        """Whether each record is one entity."""
        has_names = self.base.header and "1" not in self.columns
        scalars = {path: values for path, values in self.columns.items() if path not in self.token_fields}
        if shapes.offsets_in(scalars, by_name=has_names and self.base.container != "table") is None:
            return False
        has_words = bool(self.tokens_named or named("text", self.text_fields))
        return self.base.container == "table" or not has_words or bool(named("type", self.columns))

    @cached_property
    def listing(self) -> Listing | None:
        if self.field:
            return self._listing_in(self.field) or ("list" if self.lists[self.field] else None)
        has_declared_words = any(self._declared_words(hint) for hint in self.hints if hint.entities.listing != "rows")
        return "rows" if self._are_rows and (not has_declared_words or named("type", self.columns)) else None

    def _items_in(self, entities: Entities) -> list[Any]:
        def items() -> Iterator[Any]:
            for record in self.records:
                with suppress(ValueError):  # refused later, at its line
                    yield from listed(get(record, str(entities.field)), entities) or ()

        return list(islice(items(), SAMPLE_ENTITIES))

    # The fields of an entity.

    @cached_property
    def _given(self) -> Entities:
        """What is known of the entities before they are looked at."""
        given = Entities(field=self.field, listing=self.listing)
        if self.field and self._has_versions(self.field):
            return replace(known().presets["label-studio"].entities, field=self.field, fields=(), constants={})
        preset = preset_for(self.field, False, False, self.records) if self.field else None
        return replace(given, skip=preset.entities.skip) if preset else given

    @cached_property
    def items(self) -> list[Any]:
        """A sample of the file's entities or tags."""
        if self.listing == "rows":
            return list(self.records[:SAMPLE_ENTITIES])
        if self.field and self.listing == "tags":
            return self.lists[self.field][:1]
        return self._items_in(self._given) if self.listing else []

    @cached_property
    def hint(self) -> Declaration:
        """The task's declaration for this very layout, if it has one."""
        has_words = any(map(self._declared_words, self.hints))
        for hint in sorted(self.hints, key=lambda hint: bool(hint.words) != has_words):
            declared = hint.entities
            if not declared.is_complete:
                if (
                    declared.field in (None, self.field)
                    and (hint.counting or declared != Entities())
                    and not self.is_own
                ):
                    return hint
            elif (declared.field, declared.listing) == (self.field, self.listing) and self._has_fields_of(hint):
                return hint
        return Declaration()

    def _has_fields_of(self, hint: Declaration) -> bool:
        if self.is_own and hint.tokens != "tokens":
            return False
        if hint.entities.listing in ("tags", "characters"):
            return True
        if hint.entities.listing == "rows" and set(hint.entities.fields) != set(self.columns):
            return False
        return all(any(get(item, path) is not None for item in self.items) for path in hint.entities.places)

    @cached_property
    def entities(self) -> Entities:
        declared, given = self.hint.entities, self._given
        if self.listing in ("tags", "characters"):
            return replace(given, type_by_number=self.listing == "tags" and type(self.items[0][0]) is int)
        if not declared.is_complete:
            stated = {key: getattr(declared, key) for key in declared.__struct_fields__}
            given = replace(given, **{key: value for key, value in stated.items() if value != getattr(Entities(), key)})
            parts = {*map(name_of, self.text_fields), *self._known_parts}
            declared = shapes.with_roles(given, self.items, parts, self._fields_of_a_rows_document)
            if self.listing != "rows" and not declared.type:
                declared = self._with_numbered_type(declared)
        if self.listing == "rows" and not self.options.gold:
            predicted = [path for path in named("predicted", self.text_fields) if path not in declared.places]
            declared = replace(declared, type=predicted[0]) if predicted else declared
        if self.is_own and self.field == "spans":
            span = "pieces" if declared.start else declared.span
            declared = replace(declared, check_quote=False, span=span, span_like=declared.span_like or "[[0, 4]]")
        return replace(
            declared, score=declared.score or next(iter(named("score", shapes.columns_of(self.items))), None)
        )

    def _with_numbered_type(self, declared: Entities) -> Entities:
        """In `[start, end, 3]`, the last number is a type."""
        numbers = [path for path in declared.fields if path.isdecimal() and path not in (*declared.places, declared.id)]
        if len(numbers) == 1 and all(type(get(item, numbers[0])) is int for item in self.items):
            return replace(declared, type=numbers[0], type_by_number=True, constants={})
        return declared

    @cached_property
    def _known_parts(self) -> tuple[str, ...]:
        return next((tuple(map(name_of, hint.texts)) for hint in self.hints if len(hint.texts) > 1), ())

    @cached_property
    def _fields_of_a_rows_document(self) -> list[str]:
        """In a row for each entity, the id and perhaps the text are the document's."""
        if self.listing != "rows":
            return []
        return [path for path in (self._row_id, self._row_text) if path]

    @cached_property
    def _row_offsets(self) -> Entities:
        declared = self.hint.entities
        return declared if declared.start or declared.span else shapes.offsets_in(self.columns) or Entities()

    @cached_property
    def _row_text(self) -> str | None:
        offsets = self._row_offsets
        for path in self.text_fields:
            if path in offsets.places or shapes.is_as_long_as_the_spans(path, self.columns, offsets):
                continue
            starts = self.columns[offsets.start] if offsets.start else [20] * len(self.records)
            pairs = [pair for pair in zip(self.columns[path], starts, strict=True) if is_whole_number(pair[1])]
            is_long = mostly(pairs, lambda pair: len(str(pair[0])) > whole_number(pair[1]))
            if is_long and mostly(self.columns[path], lambda text: len(str(text).split()) > 2, 0.7):
                return path
        return None

    @cached_property
    def _row_id(self) -> str | None:
        if self.hint.id in self.columns:
            return self.hint.id
        free = [path for path in self.columns if path not in (*self._row_offsets.places, self._row_text, *self.lists)]
        usual = named("document", free) + sorted(named("id", free), key=lambda path: is_named("entity_id", path))
        rest = [path for path in free if not is_named("type", path) and not is_named("quote", path)]
        for path in usual + rest:
            names = {str(value).removesuffix(".txt") for value in self.columns[path]}
            if any(all(map(texts.has, names)) for texts in self.options.known_texts):
                return path
        return next(iter(usual + ([] if self._row_text else rest)), None)

    def _placed(self, entities: Entities, words: Declaration) -> Entities:
        """Add where the offsets restart: in each text, or in each sentence."""
        if entities.part and not entities.parts:
            entities = replace(entities, parts=tuple(map(name_of, words.texts)) or self._known_parts)
        if entities.listing != "by sentence" or self.hint.entities.is_complete:
            return entities
        if not words.tokens:
            return replace(entities, restart_by_sentence=any(h.entities.restart_by_sentence for h in self.hints))
        samples = self.samples(replace(words, entities=replace(entities, restart_by_sentence=True)))
        early = [
            entry.pieces[0][0] < each.starts[entry.part]
            for each in samples
            for entry in each.entries
            if entry.part and entry.part < len(each.starts)
        ]
        return replace(entities, restart_by_sentence=mostly(early, bool, 0.3))

    def _model(self, words: Declaration) -> Declaration:
        """Return the declaration of the task whose entities could be written into these records."""
        for hint in self.hints:
            declared = hint.entities
            is_alike = (declared.listing == "by sentence") == self.has_sentences(words) or declared.listing == "tags"
            is_alike = is_alike and _same_unit(hint, words) and len(hint.texts) == len(words.texts)
            if is_alike and hint.words and declared.is_complete and declared.field not in (None, VALUE):
                return hint
        return Declaration()

    def _without_examples(self, words: Declaration) -> Entities:
        """Return how to write entities into a file that has none: as train has them, or as the usual tool does."""
        named_field = next(iter(_names(self.options.named.sides[1], *self.options.named.tags)), None)
        if (model := self._model(words)).entities.is_complete:
            return model.entities
        if not words.words:
            declared = next((hint.entities for hint in self.hints if hint.entities.field == self.field), None)
            return declared or Entities(field=self.field, listing="list")
        field = self.field or named_field
        if field and words.tokens and field.endswith(("tags", "labels")):
            return Entities(field=field, listing="tags")
        kind = bool(words.tokens), self.has_sentences(words)
        preset = preset_for(field, *kind, self.records) or preset_for(None, *kind, self.records)
        assert preset
        return replace(preset.entities, field=field or preset.entities.field)

    # The words and the id.

    @cached_property
    def words(self) -> Declaration:
        """The container with its tokens or texts, if it has any."""
        base, token_column = self.base, self.options.given.token
        if self.is_own and self.field == "spans":
            return replace(base, tokens="tokens")
        if self.listing == "rows":
            return replace(base, text=self._row_text or ())
        if token_column and (words := self._named_words(str(token_column))):
            return words
        if self.listing != "tags" and (words := self._declared_words(self.hint)):
            return words
        if self.items and self.listing != "tags" and self.entities.part:
            seen = {get(item, self.entities.part) for item in self.items}.union(self._known_parts)
            return replace(base, text=tuple(path for path in self.text_fields if name_of(path) in seen))
        declared = [words for hint in self.hints if (words := self._declared_words(hint))]
        declared += filter(None, [self._named_words(str(self.options.named.token))])
        usual = [replace(base, tokens=path) for path in self.tokens_named]
        usual += [replace(base, text=path) for path in named("text", self.text_fields)]
        if self.listing == "tags":
            return self._tagged_words([words for words in declared + usual if words.tokens])
        if not self.items:
            return (declared or usual or [self._only_words()])[0]
        return self._fitting_words(usual + declared)

    def _named_words(self, name: str) -> Declaration | None:
        path = self._path_of(name, [*self.token_fields, *self.text_fields])
        if path is None:
            return None
        return replace(self.base, tokens=path) if path in self.token_fields else replace(self.base, text=path)

    def _declared_words(self, hint: Declaration) -> Declaration | None:
        paths = [self._path_of(path, self.token_fields if hint.tokens else self.text_fields) for path in hint.words]
        found = tuple(filter(None, paths))
        if not found or len(found) < len(paths):
            return None
        if hint.tokens:
            return replace(self.base, tokens=found[0])
        return replace(self.base, text=found if len(found) > 1 else found[0], gap=hint.gap)

    def _path_of(self, name: str, paths: Sequence[str]) -> str | None:
        """A test file may have the same field less deeply nested."""
        return name if name in paths else next((path for path in paths if name_of(path) == name_of(name)), None)

    def _tagged_words(self, likely: Sequence[Declaration]) -> Declaration:
        if likely:
            return likely[0]
        field = str(self.field)
        others = [path for path in self.token_fields if path != field and not _has_name("labels", path)]
        others = [path for path in others if self.lists[path] and not self._holds_entities(path)]
        if not others:
            return self.base
        return replace(
            self.base, tokens=max(others, key=lambda path: len({str(t) for v in self.lists[path] for t in v}))
        )

    def _prose_fields(self) -> list[str]:
        return [path for path in self.text_fields if mostly(self.columns[path], _is_prose, 0.5)]

    def _only_words(self) -> Declaration:
        """Return the words of a blind file whose fields have no usual name."""
        has_an_id = any(path not in self.lists for path in self.columns)
        if self.field and (has_an_id or self.field == VALUE) and not self._prose_fields():
            return self.base
        if len(prose := self._prose_fields()) == 1:
            return replace(self.base, text=prose[0])
        if not prose and len(tokens := [path for path in self.token_fields if self.lists[path]]) == 1:
            return replace(self.base, tokens=tokens[0])
        raise ValueError(f"this has no list of tokens and no text. Write it like {SHAPE}, or give `token_column=...`.")

    def _fitting_words(self, likely: Sequence[Declaration]) -> Declaration:
        """Return the words that the entities fit. A field with a usual name gives way only if they do not fit it."""
        others = [
            replace(self.base, tokens=path) for path in self.token_fields if path != self.field and self.lists[path]
        ]
        others += [replace(self.base, text=path) for path in self.text_fields]
        others = [words for words in others if words not in likely and not is_named("id", words.words[0])]
        pairs = list(pairwise(self._prose_fields()))
        if likely and not others and len({words.words for words in likely}) == 1:
            return likely[0]
        fitting = next((words for words in likely if self._faults(words) <= FITTING), None)
        if fitting and (not pairs or self._faults(fitting) <= FITTING / 3):
            return fitting
        joined = [replace(self.base, text=pair, gap=gap) for pair in pairs for gap in (1, 2, 0)]
        ranked = sorted(
            ((self._faults(words), at, words) for at, words in enumerate([*likely, *others])), key=lambda each: each[:2]
        )
        best_joined = min(joined, key=self._faults, default=None)
        if best_joined and self._faults(best_joined) <= FITTING and 2 * self._faults(best_joined) + 0.1 < ranked[0][0]:
            return best_joined
        fit = [words for faults, _, words in ranked if faults <= min(FITTING, 2 * ranked[0][0] + 0.25)]
        if len(fit) > 1 and not fitting:
            message = f"its entities fit both {fit[0].words[0]} and {fit[1].words[0]}."
            raise ValueError(f"{message} Name the one that they are in, as in `token_column={fit[0].words[0]!r}`.")
        if fitting or fit or likely:
            return fitting or (fit or likely)[0]
        prose = self._prose_fields()
        return replace(self.base, text=prose[0]) if len(prose) == 1 and not self.options.known_texts else self.base

    def _faults(self, words: Declaration) -> float:
        samples = self.samples(replace(words, entities=self.entities))
        if samples and self.listing == "by sentence":
            return 0 if self.has_sentences(words) else 2 * FITTING
        return least_faults(samples) if samples else 2 * FITTING

    def samples(self, declared: Declaration) -> list[Sample]:
        def documents() -> Iterator[Sample]:
            entities = declared.entities
            for record in self.records[:SAMPLE_ENTITIES]:
                with suppress(ValueError):
                    items = listed(get(record, str(entities.field)), entities) or ()
                    entries = [entry for item in items for entry in entries_of(item, replace(entities, type=None))]
                    yield words_of(record, declared)._replace(entries=entries)

        return sampled(documents())

    def _with_id(self, declared: Declaration) -> Declaration:
        path = self._row_id if self.listing == "rows" else self._record_id(declared)
        if not path:
            return declared
        values = self.columns[path]
        suffix = ".txt" if mostly(values, lambda value: str(value).endswith(".txt")) else ""
        return replace(declared, id=path, id_suffix=suffix, id_is_number=mostly(values, lambda v: type(v) is int, 1))

    def _record_id(self, declared: Declaration) -> str | None:
        scalars = [path for path in self.columns if path not in self.lists and path not in declared.words]
        scalars = [path for path in scalars if mostly(self.columns[path], lambda value: type(value) in (str, int))]
        distinct = [path for path in scalars if len(set(map(str, self.columns[path]))) == len(self.records)]
        stated = [path for path in _names(*(hint.id for hint in self.hints)) if path in scalars and path != "1"]
        plain = [path for path in scalars if path.casefold() == "id" or path == KEY]
        usual = stated + plain + named("document", distinct) + named("id", distinct) + named("document", scalars)
        if usual or self.is_own:
            return next(iter(usual), None)
        return next((path for path in distinct if not any(" " in str(value) for value in self.columns[path])), None)


def _names(*names: object) -> list[str]:
    return [str(name) for name in names if name]


def _has_name(role: str, path: str) -> bool:
    return any(is_named(role, name) for name in path.split("."))


def _same_unit(one: Declaration, other: Declaration) -> bool:
    return bool(one.tokens) == bool(other.tokens)


def _is_prose(value: object) -> bool:
    return isinstance(value, str) and (len(value.split()) > 2 or (len(value) > 5 and not value.isascii()))


def _kinds_in(values: Sequence[Any]) -> set[str]:
    """Return the types that these tags or entities name, as far as can be told without a declaration."""
    kinds = set()
    for value in values[:200]:
        for item in value if isinstance(value, list) else ():
            if isinstance(item, str):
                kinds |= {item[2:]} if is_tag(item) and item != "O" else set()
            elif isinstance(item, dict):
                kinds |= {str(item[path]) for path in named("type", item)[:1]}
            elif isinstance(item, list):
                kinds |= set(filter(is_text, item[2:3]))
    return kinds
