"""What every merge asks of its inputs, and what it takes over from them. None of it depends on their order."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import combinations
from math import isfinite, lcm
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from scorer.alignment import align, require_aligned
from scorer.corpus import Corpus, Layout, Nesting, Sentence
from scorer.placing import is_text
from scorer.problem import Problem
from scorer.spans import Span
from scorer.task import Task, task_for
from scorer.type_names import require_same_type_names


def aligned_members(members: Sequence[Corpus], ignore_tokens: bool = False) -> list[Corpus]:
    """Return the members in their order, all cut into the same sentences.

    The cut is the commonest among the members that have words. In a tie, it is the one with more sentences. A text
    can be cut anywhere, so it gives way to a member that has other tokens.
    """
    cuts = [tuple(len(sentence.tokens) for sentence in member) for member in members]
    worded = [at for at, member in enumerate(members) if member.has_words] or range(len(members))
    tokenised = [at for at in worded if not is_text(members[at])]
    choices = tokenised if tokenised and len({cuts[at] for at in worded}) > 1 else worded
    last = max(choices, key=lambda at: (cuts.count(cuts[at]), len(cuts[at]), cuts[at], -at))
    *others, reference = align(*members[:last], *members[last + 1 :], members[last], ignore_tokens=ignore_tokens)
    return [*others[:last], reference, *others[last:]]


def common_text(members: Sequence[Corpus], ignore_tokens: bool = False, task: Task | None = None) -> Sequence[Sentence]:
    """Return the aligned members' text, spelled as most have it, and with domains if any member knows them."""
    for one, other in combinations([Path(member.path) for member in members if Path(member.path).exists()], 2):
        if one.name and one.samefile(other):
            raise Problem(other, None, "is given twice, and would outvote the others. Use `weights=...` to favour it.")
    for member in members[1:]:
        require_aligned(member, members[0], ignore_tokens=ignore_tokens)
    require_same_type_names([(member, member.types) for member in members], task)
    if not ignore_tokens and not any(member.domains for member in members):
        return members[0].sentences
    return [_common_sentence(versions) for versions in zip(*members, strict=True)]


def _common_sentence(versions: Sequence[Sentence]) -> Sentence:
    tokens = versions[0].tokens
    if any(version.tokens != tokens for version in versions):
        tokens = tuple(map(_commonest, zip(*(version.tokens for version in versions), strict=True)))
    return replace(versions[0], tokens=tokens, domain=min((v.domain for v in versions if v.domain), default=None))


def probabilities(version: Sentence, nesting: Nesting = "outer") -> dict[Span, float]:
    """Return the probability of each span that a member lists. A predicted span with no score is certain."""
    for score in version.scores.values():
        if not 0 <= score <= 1.0001:
            message = f"the score {score} is not a probability. Give scores from 0 to 1, or none."
            raise Problem(version.path, version.line(), message)
    return {**dict.fromkeys(version.view(nesting), 1.0), **version.scores}


def whole_votes(weights: Sequence[float], members: int, min_votes: float | None) -> tuple[list[int], int]:
    """Return the weights and the votes needed as whole numbers, so that 0.1 and 0.2 tie with 0.3 exactly."""
    if len(weights) != members or not all(isfinite(weight) and weight >= 0 for weight in weights) or not any(weights):
        raise Problem(None, None, f"`weights=...` needs {members} numbers, one per input: none negative, not all 0.")
    exact = [Fraction(str(weight)) for weight in weights]
    if min_votes is not None and not (isfinite(min_votes) and 0 < Fraction(str(min_votes)) <= sum(exact)):
        raise Problem(None, None, f"`min_votes=...` must be above 0 and at most {float(sum(exact)):g}, all the votes.")
    least = Fraction(str(min_votes or 0))
    scale = lcm(*(number.denominator for number in (*exact, least)))
    votes = [int(weight * scale) for weight in exact]
    return votes, int(least * scale) or sum(votes) // 2 + 1


def common_layout(members: Sequence[Corpus], task: Task | None) -> Layout:
    """Return the members' layout. For mixed forms, return the task's columns if the types fit, and else stacked."""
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
