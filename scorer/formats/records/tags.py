"""Records whose entities are a list of tags, one for each token."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from scorer.corpus import Sentence
from scorer.formats import bio, levels
from scorer.formats.answers import Answers
from scorer.problem import quoted


def by_name(tags: Any, field: str, names: Sequence[str]) -> list[str]:
    """Return a record's tags with names for numbers. Hugging Face hides a test set's tags as -1."""
    kinds = set(map(type, tags)) if isinstance(tags, list) else {None}
    if kinds == {list}:  # a list for each sentence
        return by_name([tag for sentence in tags for tag in sentence], field, names)
    if kinds <= {str}:
        return tags
    if kinds != {int} or max(tags) >= max(len(names), 1):
        known = f"only {len(names)} are named" if names else "nothing names them"
        raise ValueError(
            f"{field} holds {quoted(str(tags))}, but {known}. Name the tags in order with `tag_names=...`."
        )
    return [names[tag] if tag >= 0 and names else "O" for tag in tags]


def scheme_of(rows: Iterable[list[str]]) -> bio.Scheme:
    rows = list(rows)
    cells = Counter(cell for row in rows for cell in row)
    tags = Counter[str]()
    for cell, count in cells.items():
        for tag in bio.FIELD.findall(cell):
            tags[tag] += count
    scheme = bio.Scheme.of(tags)
    is_bio = scheme == bio.Scheme() and all(map(bio.TAG.fullmatch, cells))
    if is_bio and bio.is_iob1([{tag[2:]: tag[0]} if tag != "O" else {} for tag in row] for row in rows):
        return bio.Scheme("IOB1")
    return scheme


def written(answer: Sentence, answers: Answers, scheme: bio.Scheme | None, names: Sequence[str]) -> list[Any]:
    """Return an answer's tags, as numbers if there are `names`, in the file's scheme or else in the task's."""
    scheme = bio.Scheme.of(Counter(names)) if names else scheme
    if not scheme or (scheme == bio.Scheme() and not names):
        usual = answers.conventions
        scheme = bio.Scheme(usual.scheme, usual.spelling) if answers.task else bio.Scheme()
    placed = levels.placed(answer, 1, answers.task)
    answers.dropped += len(answer.view("all")) - len(placed)
    rows = levels.tag_rows(answer, placed, 1, replace(scheme, names=tuple(names)))
    return [int(tag) if names else tag for (tag,) in rows]
