"""Two annotations are compared by position, so they must have the same text, and spell their types alike."""

import logging
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from itertools import accumulate, chain, combinations
from operator import attrgetter
from pathlib import Path

from msgspec import structs

from scorer.corpus import Corpus, Sentence
from scorer.formats import characters
from scorer.formats.columns.hash_tokens import require_hash_tokens
from scorer.formats.columns.sentence_flags import join_where_crossed
from scorer.problem import Problem, quoted
from scorer.spans import Span

log = logging.getLogger(__name__)


def align(*corpora: Corpus, ignore_tokens: bool = False) -> list[Corpus]:
    """The same corpora, all cut into the sentences and tokens of the last, so that they can be zipped.

    Other blank lines, comments and schemes are forgiven, and so are tags without words; each result's `forgiven` says
    which. Texts with character offsets are cut anew, the last one too, so that every entity keeps its characters.
    Pairs are matched by their ids.
    """
    if any(corpus.kind == "relations" for corpus in corpora):
        from scorer.relations import alignment

        return alignment.align(corpora[:-1], corpora[-1], ignore_tokens)
    *others, reference = _by_character(corpora) if len(corpora) > 1 else corpora
    reference = join_where_crossed(reference, others)
    return [*(_aligned(corpus, reference, ignore_tokens) for corpus in others), reference]


def _aligned(corpus: Corpus, reference: Corpus, ignore_tokens: bool) -> Corpus:
    ours, theirs = corpus.layout, reference.layout
    both_tagged = {ours.form, theirs.form}.isdisjoint({"jsonl", "tokens"}) and ours.reading and theirs.reading
    wordless = not corpus.has_words
    differences = {
        "comments": both_tagged and not wordless and ours.comments != theirs.comments,
        "scheme": both_tagged and (ours.scheme, ours.spelling) != (theirs.scheme, theirs.spelling) and reference.types,
        "tags-alone": wordless and ours.reading and reference.has_words,
        "blank-lines": _has_other_breaks(corpus, reference, ignore_tokens or wordless),
    }
    if differences["blank-lines"]:
        corpus = replace(corpus, sentences=_recut(corpus, reference))
    require_hash_tokens(corpus, reference)
    require_aligned(corpus, reference, ignore_tokens=ignore_tokens or wordless or not reference.has_words)
    if wordless:
        worded = [structs.replace(s, tokens=t.tokens) for s, t in zip(corpus, reference, strict=True)]
        corpus = replace(corpus, sentences=worded)
    return replace(corpus, forgiven=tuple(sorted({*corpus.forgiven, *filter(differences.get, differences)})))


def _ends(corpus: Corpus) -> list[int]:
    return list(accumulate(map(len, map(attrgetter("tokens"), corpus))))


def _has_other_breaks(corpus: Corpus, reference: Corpus, unchecked: bool) -> bool:
    """With no words to go by, one side must have all the other's breaks: else a token may have slipped."""
    ours, theirs = _ends(corpus), _ends(reference)
    if ours == theirs or ours[-1:] != theirs[-1:] or not all(sentence.tokens for sentence in chain(corpus, reference)):
        return False
    if unchecked:
        return set(ours) <= set(theirs) or set(theirs) <= set(ours)
    return True


def _recut(corpus: Corpus, reference: Corpus) -> list[Sentence]:
    """An entity is cut at the reference's breaks, as its tags would be there."""
    tokens = tuple(token for sentence in corpus for token in sentence.tokens)
    lines = [sentence.line(at) or 0 for sentence in corpus for at in range(len(sentence.tokens))]
    ends, own_ends = _ends(reference), _ends(corpus)
    starts = [0, *ends]
    spans: list[list[Span]] = [[] for _ in ends]
    scores: list[dict[Span, float]] = [{} for _ in ends]
    for (kind, start, end), is_kept, score in _running_spans(corpus):
        for at in range(bisect_right(ends, start), bisect_right(ends, end - 1) + 1):
            span = Span(kind, max(start, starts[at]) - starts[at], min(end, ends[at]) - starts[at])
            spans[at] += [span] * is_kept
            scores[at] |= {} if score is None else {span: score}
    sentences = []
    for start, end, own, chances in zip(starts, ends, spans, scores, strict=False):
        first = corpus[bisect_right(own_ends, start)]
        text = Sentence(tokens[start:end], domain=first.domain, path=first.path, lines=lines[start:end])
        sentences.append(text.with_spans(own, chances))
    return sentences


def _running_spans(corpus: Corpus) -> Iterator[tuple[Span, bool, float | None]]:
    """Counted from the corpus's first token. An `I-` just after a blank line continues the entity before it."""
    opened_by_i = {(repair.path, repair.line) for repair in corpus.repairs}
    reaching: dict[str, Span] = {}
    for sentence, shift in zip(corpus, [0, *_ends(corpus)], strict=False):
        before, reaching = reaching, {}
        continues = (sentence.path, sentence.line()) in opened_by_i
        for span in dict.fromkeys(chain(sentence.view("all"), sentence.scores)):
            start = before.pop(span.type).start if continues and not span.start and span.type in before else None
            running = Span(span.type, shift + span.start if start is None else start, shift + span.end)
            if span.end == len(sentence.tokens) and not sentence.scores and span.type not in reaching:
                reaching[span.type] = running
            else:
                yield running, span in sentence.view("all") if sentence.scores else True, sentence.scores.get(span)
        yield from ((span, True, None) for span in before.values())
    yield from ((span, True, None) for span in reaching.values())


def _by_character(corpora: Sequence[Corpus]) -> Sequence[Corpus]:
    reference = corpora[-1]
    if not all(sentence.offsets and sentence.text is not None for sentence in reference):
        return corpora
    texts = {at: corpus for at, corpus in enumerate(corpora) if all(sentence.offsets for sentence in corpus)}
    if all(_cuts(corpus) == _cuts(reference) for corpus in texts.values() if corpus is not reference):
        return corpora
    originals = list(characters.documents(reference))
    paired = {at: _paired(corpus, originals, reference) for at, corpus in texts.items()}
    versions = {at: documents for at, documents in paired.items() if documents}
    cut: dict[int, list[Sentence]] = {at: [] for at in versions}
    for original, *documents in zip(originals, *versions.values(), strict=True):
        if all(_cuts(document) == _cuts(original) for document in documents):
            for at, document in zip(versions, documents, strict=True):
                cut[at] += document
            continue
        marks = [(characters.entities_of(document), characters.scores_of(document)) for document in documents]
        whole = structs.replace(original[0], text=_text(original))
        pieces = characters.pieces(whole, {span for entities, scores in marks for span in chain(entities, scores)})
        for at, document, (entities, scores) in zip(versions, documents, marks, strict=True):
            first = (document or original)[0]
            own = [structs.replace(s, path=first.path, lines=tuple(first.lines[:1]) * len(s.tokens)) for s in pieces]
            cut[at] += characters.marked_up(own, entities, scores)
    return [replace(corpus, sentences=cut[at]) if at in cut else corpus for at, corpus in enumerate(corpora)]


def _cuts(sentences: Iterable[Sentence]) -> list[object]:
    return list(map(attrgetter("text", "offsets"), sentences))


def _text(document: Sequence[Sentence]) -> str:
    return "".join(sentence.text or "" for sentence in document)


def _paired(corpus: Corpus, originals: list[list[Sentence]], reference: Corpus) -> list[list[Sentence]] | None:
    """Its version of each document: by name for `.ann` files alone, else in order. None if only the tokens agree."""
    documents = list(characters.documents(corpus))
    if any(sentence.text is None for sentence in corpus):
        named = {document[0].document: document for document in documents}
        lengths = {original[0].document: len(_text(original)) for original in originals}
        for name, document in named.items():
            if any(entity.end > lengths.get(name, 0) for entity in characters.entities_of(document)):
                message = f"has entities, but {reference.path} has no text of this name that is long enough for them."
                raise Problem(document[0].path, None, f"{message} Name each .ann file after its .txt.")
        return [named.get(original[0].document, []) for original in originals]
    if list(map(_text, documents)) == list(map(_text, originals)):
        return documents
    if _ends(corpus)[-1:] == _ends(reference)[-1:]:
        return None
    ours, theirs = next(
        ((a[0], b[0]) for a, b in zip(documents, originals, strict=False) if _text(a) != _text(b)), (None, None)
    )
    if ours and theirs:
        raise Problem(ours.path, ours.line(), f"this text differs from that at {theirs.place()}. Give both the same.")
    message = f"has {len(documents):,} documents, but {reference.path} has {len(originals):,}. Give both the same."
    raise Problem(corpus.path, None, message)


def note_if_one_file(prediction: Corpus, gold: Corpus) -> None:
    """A file that is its own gold scores 100 unless it has two sides, and its user may have expected two."""
    ours, theirs, reading = Path(prediction.path), Path(gold.path), gold.layout.reading
    is_one_file = ours.is_file() and theirs.is_file() and ours.samefile(theirs)
    if is_one_file and prediction.layout.reading == reading and not gold.layout.has_sides:
        remedy = "If it has gold beside a prediction, give `gold_column=...` and `predicted_column=...`."
        log.info("%s is scored against itself, read as: %s. %s", gold.path, reading, remedy * bool(gold.layout.columns))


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
