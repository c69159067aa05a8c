"""Nested spans as levels of tags."""

from collections.abc import Sequence

from scorer.corpus import Sentence
from scorer.formats import bio, brackets
from scorer.problem import Problem, quoted
from scorer.spans import Span, continuous, likeliest, strongest_first, uncrossed
from scorer.task import Task

Placed = list[tuple[Span, int]]


def placed(sentence: Sentence, depth: int | None, task: Task | None, inner_first: bool = False) -> Placed:
    """The spans that `depth` levels hold, each with its level. A single level takes the likeliest.

    Among spans over the same tokens, a subtype follows its type. Where the levels are fixed, the task's order decides.
    """
    if depth == 1:
        return [
            (span, 0)
            for span in likeliest(continuous(sentence.view("all")), sentence.scores, task.parents if task else ())
        ]
    order = () if not task else task.labels if depth else ("", *task.parents)
    rank = {kind: at for at, kind in enumerate(order)}
    outer_first = sorted(continuous(nested(sentence)), key=lambda span: (span.start - span.end, rank.get(span.type, 0)))
    held = [(span, level) for span, level in _stacked(outer_first, sentence) if depth is None or level < depth]
    return _stacked([span for span, _ in reversed(held)], sentence) if inner_first else held


def _stacked(spans: Sequence[Span], sentence: Sentence) -> Placed:
    depth = [0] * len(sentence.tokens)
    found = []
    for span in spans:
        level = max(depth[span.start : span.end])
        depth[span.start : span.end] = [level + 1] * span.length
        found.append((span, level))
    return found


def depth_of(sentence: Sentence, task: Task | None = None) -> int:
    """How many levels it takes. Spans that cross can take more in the order of a `task`'s types."""
    if (count := len(sentence.view("all"))) < 2:
        return 1
    return 1 + max((level for _, level in placed(sentence, count if task else None, task)), default=0)


def nested(sentence: Sentence) -> Sequence[Span]:
    """The official spans, and the inner ones that nest cleanly in them."""
    if not sentence.inner:
        return sentence.spans
    around = {(span.type, position): span for span in sentence.spans for position in range(span.start, span.end)}
    inside = [s for s in sentence.inner if (outer := around.get((s.type, s.start))) and outer.contains(s)]
    return [*sentence.spans, *uncrossed(strongest_first(inside, sentence.scores))]


def tag_rows(sentence: Sentence, spans: Placed, depth: int | None, scheme: bio.Scheme) -> list[list[str]]:
    """Each token's tags: `depth` of them, or else as many as it has."""
    require_words(sentence, spans)
    if scheme.spelling == "(X*":
        return [[cell] for cell in brackets.cells_of((span for span, _ in spans), len(sentence.tokens))]
    tagged = scheme.encode(spans, depth or 1 + max((level for _, level in spans), default=0))
    rows = [["O"] * (depth or 1)] * len(sentence.tokens)
    for position, tags in tagged.items():
        rows[position] = tags if depth else [tag for tag in tags if tag != "O"]
    if not scheme.names:
        return rows
    if unnumbered := {tag for tags in rows for tag in tags}.difference(scheme.names):
        raise Problem(sentence.path, sentence.line(), f"{min(unnumbered)} has no number. Add it to `tag_names=...`.")
    return [[str(scheme.names.index(tag)) for tag in tags] for tags in rows]


def require_words(sentence: Sentence, spans: Placed) -> None:
    for span, _ in spans:
        if " " in span.type:
            message = f"the type {quoted(span.type)} has a space, which no tag can. Rename it, or write .jsonl."
            raise Problem(sentence.path, sentence.line(span.start), message)
