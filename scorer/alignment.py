"""Two annotations are compared by position, so they must have the same text, and spell their types alike."""

from collections.abc import Sequence, Set
from itertools import combinations

from scorer.corpus import Corpus, Sentence
from scorer.problem import Problem, quoted


def require_aligned(corpus: Corpus, reference: Corpus, *, ignore_tokens: bool = False) -> None:
    """Refuse at the first token or sentence break that differs. `ignore_tokens` forgives spelling, never length."""
    for ours, theirs in zip(corpus, reference, strict=False):
        if len(ours.tokens) != len(theirs.tokens):
            raise _other_length(ours, theirs)
        if ours.tokens != theirs.tokens and not ignore_tokens:
            at = _first_difference(ours, theirs)
            message = (
                f"the token {quoted(ours.tokens[at])} differs from {quoted(theirs.tokens[at])} at {theirs.place(at)}. "
                "Both files must have the same text; for scoring, `ignore_tokens=True` forgives spelling."
            )
            raise Problem(ours.path, ours.line(at), message)
    if len(corpus) != len(reference):
        extra = max(corpus, reference, key=len).sentences[min(len(corpus), len(reference))]
        message = (
            f"has {len(corpus):,} sentences, but {reference.path} has {len(reference):,}; the first without a partner "
            f"is at {extra.place()}. Both files must have the same text."
        )
        raise Problem(corpus.path, None, message)


def require_one_spelling(typed: Sequence[tuple[Corpus, Set[str]]]) -> None:
    """Refuse `per` in one corpus against `PER` in another, given each one's types: nothing would match."""
    for (corpus, ours), (reference, theirs) in combinations(typed, 2):
        spelled = {kind.casefold(): kind for kind in theirs - ours}
        for kind in sorted(ours - theirs):
            if other := spelled.get(kind.casefold()):
                sentence, span = next((s, span) for s in corpus for span in s.view("all") if span.type == kind)
                message = f"the type {kind} is spelled {other} in {reference.path}. Give both files the same capitals."
                raise Problem(sentence.path, sentence.line(span.start), message)


def _first_difference(ours: Sentence, theirs: Sentence) -> int:
    shared = min(len(ours.tokens), len(theirs.tokens))
    return next((at for at in range(shared) if ours.tokens[at] != theirs.tokens[at]), shared)


def _other_length(ours: Sentence, theirs: Sentence) -> Problem:
    at = _first_difference(ours, theirs)
    here, there = (quoted(s.tokens[at]) if at < len(s.tokens) else "the sentence's end" for s in (ours, theirs))
    message = (
        f"this sentence has {len(ours.tokens)} tokens, but {len(theirs.tokens)} at "
        f"{theirs.place(min(at, len(theirs.tokens) - 1))}: {here} stands against {there}. "
        "Both files must have the same tokens and sentence breaks."
    )
    return Problem(ours.path, ours.line(min(at, len(ours.tokens) - 1)), message)
