"""Which field of the records holds their entities."""

from collections.abc import Sequence
from typing import Any

from scorer.declaration import Entities
from scorer.formats.records.entries import SHAPE
from scorer.formats.records.fields import get, name_of
from scorer.formats.records.inference.rows import are_rows
from scorer.formats.records.inference.shapes import is_tag, is_text, listing_of, looks_like_entities, mostly
from scorer.formats.records.inference.survey import SAMPLE_SIZE, Survey, given
from scorer.formats.records.presets import is_named, is_under, named
from scorer.problem import quoted

# Under these names, a single value is a label of the whole record.
ALSO_FOR_RECORDS = "label", "labels", "tags", "annotations"


def field_of_entities(survey: Survey) -> str | None:
    """Return the field, or None for a blind file and for one with a row for each entity."""
    options = survey.options
    for name in given(options.given.sides[0 if options.gold else 1], *options.given.tags):
        if name in survey.lists:
            return name
    if options.gold or options.blind:
        return _likeliest(survey)
    found = "spans" if survey.is_own else _likeliest(survey)
    return _prediction_beside(found, survey) or found


def stands_beside_gold(field: str | None, survey: Survey) -> bool:
    """Whether the entities in this field are a prediction, in records that also have gold's."""
    others = [path for path in survey.lists if path != field and not is_under("predicted", path)]
    is_named_so = field in given(survey.options.named.sides[1]) or is_under("predicted", field or "")
    return is_named_so and any(holds_entities(path, survey) for path in others)


def _likeliest(survey: Survey) -> str | None:
    lists, task = survey.lists, survey.options.named
    side = task.sides[0 if survey.options.gold else 1]
    declared = [
        path for path in given(*(hint.entities.field for hint in survey.hints), side, *task.tags) if path in lists
    ]
    usual = [path for path in named("entities", lists) if all(isinstance(value, list) for value in lists[path])]
    usual = [path for path in usual if "." not in path or holds_entities(path, survey)]
    if survey.is_own and lists["spans"]:
        usual = ["spans"]
    if with_content := [path for path in declared + usual if lists[path]]:
        return with_content[0]
    others = [path for path in lists if holds_entities(path, survey)]
    others = [path for path in others if not is_named("predicted", path)] or others
    if len(others) > 1:
        others.sort(key=lambda path: path.count("."))
        message = f"has labels in {' and in '.join(others[:3])}{', among others' if others[3:] else ''}."
        raise ValueError(f"{message} Name the field to read, as in `tag_columns={others[0]!r}`.")
    if candidates := others or declared or usual:
        return candidates[0]
    if are_rows(survey):
        return None
    _require_no_labels(survey)
    has_words = survey.prose_fields or survey.named_token_fields
    is_an_empty_answer = len(lists) == 1 and not any(lists.values()) and not has_words
    return next(iter(lists)) if is_an_empty_answer else None


def _prediction_beside(gold: str | None, survey: Survey) -> str | None:
    """Return the field of a prediction that stands beside gold. Gold must never be taken for the prediction."""
    lists = survey.lists
    predicted = [path for path in survey.columns if is_under("predicted", path) and not is_under("relations", path)]
    readable = [path for path in predicted if path in lists and (not lists[path] or holds_entities(path, survey))]
    filled = [path for path in readable if lists[path]]
    if gold is None or gold in predicted:
        return gold or next(iter(readable), None)
    if survey.has_versions(gold):
        rivals = [path for path in predicted if survey.has_versions(path)]
    elif filled or (readable and not survey.is_own):
        rivals = filled or readable
        if len(rivals) == 1:
            return rivals[0]
    else:
        rivals = [path for path in predicted if _holds_unread_tags(path, survey)]
        if gold != "spans":
            rivals += [path for path in lists if path != gold and _has_labels_like(gold, path, survey)]
    if rivals:
        message = f"has labels in {gold} and in {' and in '.join(rivals)}, and either may be the prediction."
        raise ValueError(f"{message} Name it, as in `predicted_column={rivals[0]!r}`.")
    return None


def _holds_unread_tags(path: str, survey: Survey) -> bool:
    if survey.lists.get(path):
        return listing_of(survey.lists[path][0]) == "tags"
    return mostly(survey.columns[path], lambda value: is_text(value) and all(map(is_tag, value.split())))


def _has_labels_like(gold: str, path: str, survey: Survey) -> bool:
    """Whether another field has gold's types, or tags that are all O, as a prediction under any name would."""
    if not survey.lists[gold] or not holds_entities(path, survey):
        return False
    ours, theirs = _types_in(survey.lists[path]), _types_in(survey.lists[gold])
    return bool(ours & theirs) or bool(theirs and not ours and survey.listing_in(path) == "tags")


def _types_in(values: Sequence[Any]) -> set[str]:
    """Return the types that these tags or entities name, as far as can be told without a declaration."""
    types = set()
    for item in (item for value in values[:SAMPLE_SIZE] if isinstance(value, list) for item in value):
        if is_tag(item) and item != "O":
            types.add(item[2:])
        elif isinstance(item, dict):
            types.update(str(item[path]) for path in named("type", item)[:1])
        elif isinstance(item, list):
            types.update(filter(is_text, item[2:3]))
    return types


def holds_entities(path: str, survey: Survey) -> bool:
    """Whether a field's values look like entities, whatever its name."""
    values = survey.lists[path]
    if not values or is_named("inputs", path) or is_under("relations", path):
        return False
    listing = survey.listing_in(path)
    if listing == "tags":
        tags = [tag for value in values[:50] for item in value for tag in (item if isinstance(item, list) else [item])]
        return mostly(tags, is_tag) or (is_named("predicted", path) and mostly(tags, lambda tag: type(tag) is int))
    if listing == "characters":
        return is_named("labels", path)
    if listing is None or (listing == "by sentence" and not _has_a_list_for_each_sentence(path, survey)):
        return False
    return looks_like_entities(survey.items(Entities(field=path, listing=listing)))


def _has_a_list_for_each_sentence(path: str, survey: Survey) -> bool:
    """Coreference clusters are lists of lists of spans too."""
    sentences = next((other for other in survey.token_fields if other != path and survey.is_nested(other)), None)
    pairs = [(get(record, path), get(record, sentences)) for record in survey.records] if sentences else []
    return not any(ours and theirs and len(ours) != len(theirs) for ours, theirs in pairs)


def _require_no_labels(survey: Survey) -> None:
    """Labels in a field that was not understood must not be read as no labels."""
    for path, values in survey.columns.items():
        if not any(values) or is_named("inputs", path) or is_under("relations", path):
            continue
        if _holds_unread_tags(path, survey) and any(is_text(value) and "-" in value for value in values):
            raise ValueError(f"has tags in {quoted(path)} as one text. Write the tags, and the tokens, as lists.")
        is_usual = is_named("entities", path) and name_of(path) not in ALSO_FOR_RECORDS
        if is_usual or (survey.lists.get(path) and is_named("labels", path)):
            is_list = isinstance(next(filter(None, values)), list)
            remedy = f"If these are the labels, give `tag_columns={path!r}`" if is_list else f"Write it like {SHAPE}"
            raise ValueError(f"this has {quoted(path)}, but no list of labels under a known key. {remedy}.")
