"""Many scripts take every row that starts with `#` for a comment, and so lose the tokens `#` and `#hashtag`."""

from scorer.corpus import Corpus
from scorer.problem import Problem, quoted


def require_hash_tokens(corpus: Corpus, reference: Corpus) -> None:
    """Name the cause where two files differ in length by just their tokens that start with `#`."""
    surplus = _token_count(corpus) - _token_count(reference)
    shorter, longer = (reference, corpus) if surplus > 0 else (corpus, reference)
    missing = abs(surplus)
    if not missing:
        return
    places = _hash_tokens(longer)
    if len(places) - len(_hash_tokens(shorter)) == missing:
        token, place = places[0]
        message = (
            f"lacks {missing:,} of the tokens that start with # in {longer.path}, such as {quoted(token)} at {place}. "
            "The program that wrote it probably took their rows for comments. Put those rows back with the tag O, "
            "or remove them from both files."
        )
        raise Problem(shorter.path, None, message)


def _token_count(corpus: Corpus) -> int:
    return sum(len(sentence.tokens) for sentence in corpus)


def _hash_tokens(corpus: Corpus) -> list[tuple[str, str]]:
    """Return each token that starts with `#`, with its file and line."""
    return [
        (token, sentence.place(at))
        for sentence in corpus
        for at, token in enumerate(sentence.tokens)
        if token.startswith("#")
    ]
