"""What every merge asks of its inputs, and what it takes over from them. None of it depends on their order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

from scorer.alignment import require_aligned
from scorer.corpus import Corpus, Layout, Sentence
from scorer.problem import Problem
from scorer.task import Task, task_for


def aligned(members: Sequence[Corpus], ignore_tokens: bool = False) -> Iterator[tuple[Sentence, ...]]:
    """Each sentence as all the members have it."""
    for one, other in combinations([Path(member.path) for member in members if Path(member.path).exists()], 2):
        if one.name and one.samefile(other):
            raise Problem(other, None, "is given twice, and would outvote the others. Use --weights to favour it.")
    for member in members[1:]:
        require_aligned(member, members[0], ignore_tokens=ignore_tokens)
    return zip(*members, strict=True)


def common_text(versions: Sequence[Sentence]) -> Sentence:
    """The sentence in the spelling that most members have, with a domain if any knows it."""
    first = versions[0]
    if all(version.tokens == first.tokens and version.domain == first.domain for version in versions[1:]):
        return first
    tokens = tuple(_commonest(spellings) for spellings in zip(*(version.tokens for version in versions), strict=True))
    return replace(first, tokens=tokens, domain=min((v.domain for v in versions if v.domain), default=None))


def common_layout(members: Sequence[Corpus], task: Task | None) -> Layout:
    """The members' form. For mixed forms, the task's columns where the types fit it, else stacked."""
    layouts = [member.layout for member in members]
    newline = _commonest([layout.newline for layout in layouts])
    if len({(layout.form, len(layout.columns)) for layout in layouts}) == 1:
        named = [set(column) - {""} for column in zip(*(layout.columns for layout in layouts), strict=True)]
        columns = tuple(min(names, default="") for names in named)
        if sum(map(len, named)) == len(set(columns) - {""}):
            return Layout(layouts[0].form, columns, _commonest([layout.separator for layout in layouts]), newline)
    return task_for({kind for member in members for kind in member.types}, task).layout(newline)


def _commonest(values: Sequence[Any]) -> Any:
    return max(sorted(values), key=values.count)
