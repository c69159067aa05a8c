"""Two annotations are compared by position, so they must be brought to the same documents, sentences and tokens."""

import logging
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain, groupby
from operator import attrgetter
from pathlib import Path

from msgspec import structs

from scorer.corpus import Corpus, Document, Sentence
from scorer.formats import characters
from scorer.formats.columns.hash_tokens import require_hash_tokens
from scorer.formats.columns.sentence_flags import join_where_crossed
from scorer.formats.order import remedy_for_order
from scorer.placing import placed
from scorer.problem import Problem, quoted
from scorer.relation import Relation
from scorer.spans import Span, shifted, span_of

log = logging.getLogger(__name__)
MISSING = "missing-documents"


def align(*corpora: Corpus, ignore_tokens: bool = False) -> list[Corpus]:
    """The same corpora, all cut into the sentences and tokens of the last, so that they can be zipped.

    Other blank lines, comments and schemes are forgiven, and so are tags without words; each result's `forgiven` says
    which. Texts with character offsets are cut anew, the last one too, so that every entity keeps its characters.
    A text and a file of tokens are matched by their visible characters. Documents and pairs are matched by their ids,
    in any order.
    """
    if any(corpus.kind == "relations" for corpus in corpora):
        from scorer.relations import alignment

        return alignment.align(corpora[:-1], corpora[-1], ignore_tokens)
    corpora = (*(brought_to(corpus, corpora[-1], ignore_tokens) for corpus in corpora[:-1]), corpora[-1])
    *others, reference = _by_character(corpora) if len(corpora) > 1 else corpora
    reference = join_where_crossed(reference, others)
    return [*(_aligned(corpus, reference, ignore_tokens) for corpus in others), reference]


def brought_to(corpus: Corpus, reference: Corpus, ignore_tokens: bool = False) -> Corpus:
    """Return the corpus in the reference's order, and as a text or as tokens, whichever the reference is."""
    if "relations" in (corpus.kind, reference.kind):
        return corpus
    return placed(_in_order_of(corpus, reference), reference, ignore_tokens)


def _in_order_of(corpus: Corpus, reference: Corpus) -> Corpus:
    """Put the documents into the reference's order, if both name them and the same ids are on the same words.

    A document that the corpus lacks has no entities.
    """
    if not corpus.sentences or not reference.sentences or not corpus.has_words:
        return corpus
    if not all(each[0].document or each[0].id for each in (corpus, reference)) or _names(corpus) == _names(reference):
        return corpus
    own, wanted = corpus.documents(), reference.documents()
    if all(each[0].id and not each[0].offsets and each[0].id != each[0].document for each in (corpus, reference)):
        own, wanted = ([Document([sentence]) for sentence in each] for each in (corpus, reference))
    ours, theirs = ({document.id: document for document in side} for side in (own, wanted))
    shared = ours.keys() & theirs.keys()
    if len(ours) < len(own) or len(theirs) < len(wanted) or None in theirs:
        return corpus
    if 2 * sum(ours[name].identity == theirs[name].identity for name in shared) <= len(ours):
        return corpus
    declared = reference.layout.declaration
    if not (declared and declared.id) and ours.keys() - set(reference.layout.passed_over) != theirs.keys():
        return corpus
    if strangers := [name for name in ours if name not in theirs and name not in reference.layout.passed_over]:
        first = ours[strangers[0]].sentences[0]
        message = f"has the document {quoted(str(strangers[0]))}, which {reference.path} does not have."
        raise Problem(first.path, first.line(), f"{message} Give both files the same documents.")
    missing = [name for name in theirs if name not in ours]
    if missing:
        message = "%s lacks %d of the documents of %s, such as %s. Nothing counts as predicted there."
        log.warning(message, corpus.path, len(missing), reference.path, missing[0])
    sentences = [s if name in ours else s.blind() for name in theirs for s in ours.get(name, theirs[name]).sentences]
    return replace(corpus, sentences=sentences, forgiven=(*corpus.forgiven, MISSING) if missing else corpus.forgiven)


def _names(corpus: Corpus) -> list[str | None]:
    return [name for name, _ in groupby(sentence.id or sentence.document for sentence in corpus)]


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
    if wordless and ours.family == "text":
        _require_a_tag_for_each_token(corpus, reference)
    require_aligned(corpus, reference, ignore_tokens=ignore_tokens or wordless or not reference.has_words)
    if wordless:
        worded = [structs.replace(s, tokens=t.tokens) for s, t in zip(corpus, reference, strict=True)]
        corpus = replace(corpus, sentences=worded)
    return replace(corpus, forgiven=tuple(sorted({*corpus.forgiven, *filter(differences.get, differences)})))


def _require_a_tag_for_each_token(corpus: Corpus, reference: Corpus) -> None:
    """Lines of tags have nothing but their number and their lengths to show which text they are of."""
    ours, theirs = ([len(sentence.tokens) for sentence in each] for each in (corpus, reference))
    if ours == theirs:
        return
    at = next((at for at, (one, other) in enumerate(zip(ours, theirs, strict=False)) if one != other), None)
    wrong = corpus[min(len(ours), len(theirs)) - 1 if at is None else at]
    facts = [f"has {len(ours):,} lines of tags, but {reference.path} has {len(theirs):,} sentences."]
    if len(ours) == len(theirs):
        facts = []
    if at is not None:
        facts.append(f"has {ours[at]} tags, but the sentence at {reference[at].place()} has {theirs[at]} tokens.")
    remedy = f"Give a line for each sentence of {reference.path}. Is this file for another split?"
    if len(ours) == len(theirs):
        domains = [sentence.domain for sentence in reference]
        remedy = remedy_for_order(domains, lambda line, text: ours[line] == theirs[text], reference.path)
        if all(one <= other for one, other in zip(ours, theirs, strict=True)):
            remedy = "Was the sentence cut at the model's maximum length? Give every token its tag."
    raise Problem(wrong.path, wrong.line(), f"{' This line '.join(facts)} {remedy}")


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


def _recut(corpus: Corpus, reference: Corpus) -> Sequence[Sentence]:
    """An entity is cut at the reference's breaks, as its tags would be there."""
    tokens = tuple(token for sentence in corpus for token in sentence.tokens)
    lines = [sentence.line(at) or 0 for sentence in corpus for at in range(len(sentence.tokens))]
    ends, own_ends = _ends(reference), _ends(corpus)
    starts = [0, *ends]
    spans: list[list[Span]] = [[] for _ in ends]
    scores: list[dict[Span, float]] = [{} for _ in ends]
    for whole, is_kept, score in _running_spans(corpus):
        for at in range(bisect_right(ends, whole.start), bisect_right(ends, whole.end - 1) + 1):
            inside = [
                (max(a, starts[at]), min(b, ends[at])) for a, b in whole.pieces if a < ends[at] and b > starts[at]
            ]
            if not inside:
                continue
            span = shifted(span_of(whole.type, inside), -starts[at])
            if is_kept:
                spans[at].append(span)
            if score is not None:
                scores[at][span] = score
    sentences = []
    for start, end, own, chances in zip(starts, ends, spans, scores, strict=False):
        first = corpus[bisect_right(own_ends, start)]
        text = Sentence(tokens[start:end], domain=first.domain, path=first.path, lines=lines[start:end])
        sentences.append(text.with_spans(own, chances))
    return Document(sentences).with_relations_of(Document(corpus.sentences).by_token()).sentences


def _running_spans(corpus: Corpus) -> Iterator[tuple[Span, bool, float | None]]:
    """Counted from the corpus's first token. An `I-` just after a blank line continues the entity before it."""
    opened_by_i = {(repair.path, repair.line) for repair in corpus.repairs}
    reaching: dict[str, Span] = {}
    for sentence, shift in zip(corpus, [0, *_ends(corpus)], strict=False):
        before, reaching = reaching, {}
        continues = (sentence.path, sentence.line()) in opened_by_i
        for span in dict.fromkeys(chain(sentence.view("all"), sentence.scores)):
            start = before.pop(span.type).start if continues and not span.start and span.type in before else None
            running = shifted(span, shift) if start is None else Span(span.type, start, shift + span.end)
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
    originals = reference.documents()
    paired = {at: _paired(corpus, originals, reference) for at, corpus in texts.items()}
    versions = {at: documents for at, documents in paired.items() if documents}
    cut: dict[int, list[Sentence]] = {at: [] for at in versions}
    for original, *documents in zip(originals, *versions.values(), strict=True):
        if all(_cuts(document.sentences) == _cuts(original.sentences) for document in documents):
            for at, document in zip(versions, documents, strict=True):
                cut[at] += document.sentences
            continue
        text = original.text or ""
        marks = [([characters.joined(span, text) for span in each.entities()], each.scores()) for each in documents]
        whole = structs.replace(original.sentences[0], text=text)
        spans = {span for entities, scores in marks for span in chain(entities, scores)}
        pieces = characters.pieces(whole, spans.union(*map(_related_spans, documents)))
        for at, document, (entities, scores) in zip(versions, documents, marks, strict=True):
            first = (document.sentences or original.sentences)[0]
            own = [structs.replace(s, path=first.path, lines=tuple(first.lines[:1]) * len(s.tokens)) for s in pieces]
            marked = Document(characters.marked_up(own, entities, scores))
            cut[at] += _with_joined_arguments(marked.with_relations_of(document), document).sentences
    return [replace(corpus, sentences=cut[at]) if at in cut else corpus for at, corpus in enumerate(corpora)]


def _related_spans(document: Document) -> set[Span]:
    """A relation may name a span that its file does not list among the entities."""
    return {span for each in chain(document.relations(), document.relation_scores()) for span in (each.head, each.tail)}


def _with_joined_arguments(marked: Document, document: Document) -> Document:
    """An `.ann` file alone could not tell which pieces of an entity only white space parts."""
    if document.text is not None or not (relations := document.relations()):
        return marked
    text = marked.text or ""
    return marked.with_relations(
        Relation(label, characters.joined(head, text), characters.joined(tail, text))
        for label, head, tail, _ in relations
    )


def _cuts(sentences: Iterable[Sentence]) -> list[object]:
    return list(map(attrgetter("text", "offsets"), sentences))


def _paired(corpus: Corpus, originals: list[Document], reference: Corpus) -> list[Document] | None:
    """Return its version of each document: by name for `.ann` files alone, else in order.

    Return None if only the tokens agree.
    """
    documents = corpus.documents()
    if any(sentence.text is None for sentence in corpus):
        named = {document.id: document for document in documents}
        lengths = {original.id: len(original.text or "") for original in originals}
        for name, document in named.items():
            if any(entity.end > lengths.get(name, 0) for entity in document.entities()):
                message = f"has entities, but {reference.path} has no text of this name that is long enough for them."
                raise Problem(document.sentences[0].path, None, f"{message} Name each .ann file after its .txt.")
        return [named.get(original.id, Document([])) for original in originals]
    if [document.text for document in documents] == [original.text for original in originals]:
        return documents
    if _ends(corpus)[-1:] == _ends(reference)[-1:]:
        return None
    for document, original in zip(documents, originals, strict=False):
        if document.text != original.text:
            ours, theirs = document.sentences[0], original.sentences[0]
            message = f"this text differs from that at {theirs.place()}. Is one of the files for another split?"
            raise Problem(ours.path, ours.line(), message)
    message = f"has {len(documents):,} documents, but {reference.path} has {len(originals):,}. Give both the same."
    raise Problem(corpus.path, None, message)


def note_if_one_file(prediction: Corpus, gold: Corpus) -> None:
    """A file that is its own gold scores 100 unless it has two sides, and its user may have expected two."""
    ours, theirs, reading = Path(prediction.path), Path(gold.path), gold.layout.reading
    is_one_file = ours.is_file() and theirs.is_file() and ours.samefile(theirs)
    if is_one_file and prediction is not gold and prediction.layout.reading == reading and not gold.layout.has_sides:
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
