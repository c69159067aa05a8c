"""Which fields of the records hold their text or their tokens."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from scorer.declaration import VALUE, Declaration, Entities
from scorer.formats.counting import Sample, least_faults, sampled
from scorer.formats.records.documents import words_of
from scorer.formats.records.entries import SHAPE, entries_of, listed
from scorer.formats.records.fields import get, name_of
from scorer.formats.records.inference.labels import holds_entities
from scorer.formats.records.inference.survey import SAMPLE_SIZE, Survey
from scorer.formats.records.presets import is_named, is_under, named

# Entities belong to a text if no more than this speaks against each, on average. On another text it is about 3.
FITTING = 1.5


def words_for(survey: Survey, entities: Entities, items: Sequence[Any], hint: Declaration) -> Declaration:
    """Return the container with its tokens or texts, or with neither if it has only ids.

    `items` are a sample of the entities, and `hint` is the task's declaration for this very layout.
    """
    options, base, has_tags = survey.options, survey.base, entities.listing == "tags"
    if survey.is_own and entities.field == "spans" and (not items or entities.type == "type"):
        return replace(base, tokens="tokens")
    if options.given.token and (words := survey.words_named(options.given.token)):
        return words
    if not has_tags and (words := survey.words_like(hint)):
        return words
    if items and entities.part:
        parts = {get(item, entities.part) for item in items}.union(survey.known_parts)
        return replace(base, text=tuple(path for path in survey.text_fields if name_of(path) in parts))
    declared = list(filter(None, [*map(survey.words_like, survey.hints), survey.words_named(options.named.token)]))
    usual = [replace(base, tokens=path) for path in survey.named_token_fields]
    usual += [replace(base, text=path) for path in named("text", survey.text_fields)]
    if has_tags:
        return next((words for words in declared + usual if words.tokens), None) or _tagged_tokens(survey, entities)
    if not items:
        return next(iter(declared + usual), None) or _only_words(survey, entities)
    return _fitting_words(survey, entities, usual + declared)


def _tagged_tokens(survey: Survey, entities: Entities) -> Declaration:
    """Of the lists beside the tags, the tokens vary the most."""
    others = [path for path in survey.token_fields if path != entities.field and survey.lists[path]]
    others = [path for path in others if not is_under("labels", path) and not holds_entities(path, survey)]
    variety = {path: len({str(token) for value in survey.lists[path] for token in value}) for path in others}
    return replace(survey.base, tokens=max(others, key=variety.__getitem__, default=None))


def _only_words(survey: Survey, entities: Entities) -> Declaration:
    """Return the words of a file without entities whose fields have no usual name."""
    prose, tokens = survey.prose_fields, [path for path in survey.token_fields if survey.lists[path]]
    has_an_id = any(path not in survey.lists for path in survey.columns)
    if len(prose) == 1:
        return replace(survey.base, text=prose[0])
    if not prose and len(tokens) == 1:
        return replace(survey.base, tokens=tokens[0])
    if not prose and entities.field and (has_an_id or entities.field == VALUE):
        return survey.base
    remedy = "Give the task that declares its layout as `task=...`, or name its field as `token_column=...`"
    raise ValueError(f"this has no list of tokens and no text. {remedy}, or write it like {SHAPE}.")


def _fitting_words(survey: Survey, entities: Entities, likely: Sequence[Declaration]) -> Declaration:
    """Return the words that the entities fit. A field with a usual name gives way only if they do not fit it."""
    base, prose = survey.base, survey.prose_fields
    others = [
        replace(base, tokens=path) for path in survey.token_fields if path != entities.field and survey.lists[path]
    ]
    ids = {hint.id for hint in survey.hints}
    others += [replace(base, text=path) for path in survey.text_fields if not is_named("id", path) and path not in ids]
    candidates = [*likely, *(words for words in others if words not in likely)]
    if likely and len({words.words for words in candidates}) == 1:
        return likely[0]
    joined = [replace(base, text=pair, gap=gap) for pair in pairwise(prose) for gap in (1, 2, 0)]

    @cache
    def faults_at(at: int) -> float:
        return _faults(survey, replace([*candidates, *joined][at], entities=entities))

    def faults(words: Declaration) -> float:
        return faults_at([*candidates, *joined].index(words))

    fitting = next((words for words in likely if faults(words) <= FITTING), None)
    if fitting and faults(fitting) <= FITTING / 3:
        return fitting
    least = min(map(faults, candidates), default=FITTING)
    if joined and faults(best := min(joined, key=faults)) <= FITTING and 2 * faults(best) + 0.1 < least:
        return best
    fit = sorted((words for words in candidates if faults(words) <= min(FITTING, 2 * least + 0.25)), key=faults)
    if fitting in fit:
        fit = [words for words in fit if words == fitting]
    if len(fit) > 1:
        first, second = fit[0].words[0], fit[1].words[0]
        message = f"its entities fit both {first} and {second}."
        raise ValueError(f"{message} Name the one that they are in, as in `token_column={first!r}`.")
    if fit or likely:
        return (fit or likely)[0]
    return replace(base, text=prose[0]) if len(prose) == 1 and not survey.options.known_texts else base


def _faults(survey: Survey, declared: Declaration) -> float:
    samples = samples_of(survey, declared)
    if declared.entities.listing == "by sentence":
        return 0 if survey.is_nested(declared.tokens) else 2 * FITTING
    return least_faults(samples) if samples else 2 * FITTING


def samples_of(survey: Survey, declared: Declaration) -> list[Sample]:
    """Return the first records' words and entities, as this declaration would read them."""
    entities = replace(declared.entities, type=None)

    def documents() -> Iterator[Sample]:
        for record in survey.records[:SAMPLE_SIZE]:
            with suppress(ValueError):  # refused later, at its line
                items = listed(get(record, str(entities.field)), entities) or ()
                entries = [entry for item in items for entry in entries_of(item, entities)]
                yield words_of(record, declared)._replace(entries=entries)

    return sampled(documents())
