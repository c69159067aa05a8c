"""What a careful team checks in its data on day one."""

import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import combinations
from typing import Any

from scorer.analysis.findings import Findings
from scorer.analysis.pair_inspection import PairInspection, inspect_pairs
from scorer.analysis.relation_inspection import (
    CandidateRecall,
    RelationSize,
    candidate_recall,
    faulty_mentions,
    relation_size,
)
from scorer.corpus import Corpus, Sentence
from scorer.fingerprint import sentence_key
from scorer.formats import levels
from scorer.formats.writer import Writer
from scorer.metric.scoring import NO_DOMAIN
from scorer.result import Result
from scorer.spans import Span, continuous, enclosed, reading_order
from scorer.task import Task

ALL = "all"
UNLABELLED = "O"
PLACES_SHOWN = 3

Words = tuple[str, ...]


@dataclass(frozen=True)
class Size:
    """Of a domain, or `ALL` of a split. `nested` entities lie in a longer one, `self_nested` in one of their type."""

    split: str
    domain: str
    documents: int
    sentences: int
    tokens: int
    entities: int
    nested: int
    self_nested: int
    depth: int
    by_type: dict[str, int]


@dataclass(frozen=True)
class Shared:
    """The sentences of `second` that `first` has too, whatever their capitals and tokenisation."""

    first: str
    second: str
    sentences: int
    share: float
    places: list[tuple[str, str]]


@dataclass(frozen=True)
class Unseen:
    """The mentions of a split whose words are no entity in the first split."""

    split: str
    mentions: int
    unseen: int
    share: float


@dataclass(frozen=True)
class Unreachable:
    """The entities of a split that have gaps. No model here can find them, so their `share` of recall is lost."""

    split: str
    entities: int
    discontinuous: int
    share: float


@dataclass
class Labelling:
    """`label` is a type, several joined by "+", or `UNLABELLED` for words that stand outside every entity."""

    label: str
    count: int = 0
    places: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Inconsistency:
    text: str
    labellings: list[Labelling]


@dataclass(frozen=True, repr=False)
class Inspection(Result):
    """`inconsistent` has the top of `inconsistent_count`. `unholdable` spans do not fit the task's form.

    `padded` spans have white space at an edge, which a model's spans never have. `faulty` mentions run backwards or
    are misquoted. `relations` has a row for each split that has some.
    """

    readings: dict[str, str]
    sizes: list[Size]
    shared: list[Shared]
    unseen: list[Unseen]
    inconsistent_count: int
    inconsistent: list[Inconsistency]
    ill_formed: dict[str, Findings]
    unholdable: dict[str, Findings]
    padded: dict[str, Findings]
    unreachable: list[Unreachable]
    relations: list[RelationSize]
    candidates: CandidateRecall | None
    faulty: dict[str, Findings]

    def figures(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key not in ("signature", "stale")}

    def to_pandas(self) -> Any:
        """The table for a paper: a row per split and domain, with a column per type."""
        import pandas

        sizes = pandas.DataFrame(map(asdict, self.sizes)).set_index(["split", "domain"])
        types = pandas.DataFrame(list(sizes.pop("by_type")), index=sizes.index).fillna(0).astype(int)
        return pandas.concat([sizes, types.sort_index(axis=1)], axis=1)


def inspect(splits: Mapping[str, Corpus], task: Task | None = None, *, top: int = 20) -> Inspection | PairInspection:
    """The first split is the training set. Every entity counts, also one nested in its own type."""
    first, *others = splits
    if splits[first].kind == "relations":
        return inspect_pairs(splits, task, top)
    known = {words for sentence in splits[first] for words in _mentions(sentence)}
    inconsistent = _inconsistencies([sentence for corpus in splits.values() if corpus.types for sentence in corpus])
    return Inspection(
        {name: corpus.layout.reading for name, corpus in splits.items()},
        [size for name, corpus in splits.items() for size in _sizes(name, corpus)],
        [_shared(a, b, splits, top) for a, b in combinations(splits, 2)],
        [_unseen(name, splits[name], known) for name in others if known and splits[name].types],
        len(inconsistent),
        inconsistent[:top],
        {name: Findings.of([(f"{r.path}:{r.line}", r.message) for r in c.repairs], top) for name, c in splits.items()},
        {name: Findings.of(list(_unholdable(corpus, task)), top) for name, corpus in splits.items() if task},
        {name: Findings.of(list(_padded(corpus)), top) for name, corpus in splits.items()},
        [found for name, corpus in splits.items() if (found := _unreachable(name, corpus)).discontinuous],
        [relation_size(name, corpus) for name, corpus in splits.items() if any(one.relations for one in corpus)],
        candidate_recall(splits, task),
        {name: Findings.of(list(faulty_mentions(corpus)), top) for name, corpus in splits.items()},
        signature=f"inspection|nesting:all|repair:{splits[first].repair}" + (f"|form:{task.form}" if task else ""),
    )


def _mentions(sentence: Sentence) -> list[Words]:
    return [sentence.tokens[span.start : span.end] for span in sentence.view("all")]


def _sizes(split: str, corpus: Corpus) -> Iterator[Size]:
    domains = defaultdict(list)
    for sentence in corpus:
        domains[sentence.domain or NO_DOMAIN].append(sentence)
    for domain, sentences in [*(domains.items() if len(domains) > 1 else ()), (ALL, corpus.sentences)]:
        types = Counter(span.type for sentence in sentences for span in sentence.view("all"))
        yield Size(
            split,
            domain,
            documents=len({(sentence.path, sentence.document) for sentence in sentences if sentence.document}),
            sentences=len(sentences),
            tokens=sum(len(sentence.tokens) for sentence in sentences),
            entities=types.total(),
            nested=sum(len(enclosed(sentence.view("all"))) for sentence in sentences),
            self_nested=sum(len(sentence.inner) for sentence in sentences),
            depth=max((levels.depth_of(sentence) for sentence in sentences if sentence.spans), default=0),
            by_type=dict(sorted(types.items())),
        )


def _shared(first: str, second: str, splits: Mapping[str, Corpus], top: int) -> Shared:
    originals = {sentence_key(sentence): sentence for sentence in reversed(splits[first].sentences)}
    pairs = [(originals.get(sentence_key(sentence)), sentence) for sentence in splits[second]]
    places = [(original.place(), copy.place()) for original, copy in pairs if original and any(copy.tokens)]
    return Shared(first, second, len(places), len(places) / max(len(pairs), 1), places[:top])


def _unseen(split: str, corpus: Corpus, known: set[Words]) -> Unseen:
    new = [words not in known for sentence in corpus for words in _mentions(sentence)]
    return Unseen(split, len(new), sum(new), sum(new) / len(new))


def _inconsistencies(sentences: Sequence[Sentence]) -> list[Inconsistency]:
    """First those with the most evenly matched labels: a rare name that is also a common word says little."""
    found: dict[Words, dict[str, Labelling]] = defaultdict(dict)

    def count(sentence: Sentence, start: int, end: int, label: str) -> None:
        labelling = found[sentence.tokens[start:end]].setdefault(label, Labelling(label))
        labelling.count += 1
        if len(labelling.places) < PLACES_SHOWN and (place := sentence.place(start)) not in labelling.places:
            labelling.places.append(place)

    for sentence in filter(lambda sentence: any(sentence.tokens), sentences):
        types = defaultdict(list)
        for kind, start, end in sorted(sentence.view("all"), key=reading_order):
            types[start, end].append(kind)
        for (start, end), kinds in types.items():
            count(sentence, start, end, "+".join(kinds))
    lengths = defaultdict(set)
    for words in found:
        lengths[words[0]].add(len(words))
    for sentence in sentences:
        covered = {position for span in sentence.view("all") for position in range(span.start, span.end)}
        for start, token in enumerate(sentence.tokens):
            for end in (start + length for length in lengths.get(token, ()) if start not in covered):
                if (
                    end <= len(sentence.tokens)
                    and sentence.tokens[start:end] in found
                    and covered.isdisjoint(range(start, end))
                    and not _may_be_unknown(sentence, found[sentence.tokens[start:end]])
                ):
                    count(sentence, start, end, UNLABELLED)
    several = [
        Inconsistency(" ".join(words), sorted(labellings.values(), key=lambda each: -each.count))
        for words, labellings in found.items()
        if len(labellings) > 1
    ]
    return sorted(several, key=lambda each: (-each.labellings[1].count, each.text))


def _may_be_unknown(sentence: Sentence, labels: Iterable[str]) -> bool:
    """Whether words that have these labels elsewhere may be of a type that this sentence's corpus does not annotate."""
    return any(sentence.unknown.issuperset(label.split("+")) for label in labels)


def _unholdable(corpus: Corpus, task: Task) -> Iterator[tuple[str, str]]:
    writer = Writer(io.BytesIO(), task.layout(), task)
    for sentence in corpus:
        known = sentence.with_spans((span for span in sentence.view("all") if task.fits([span.type])), sentence.scores)
        held: Sequence[Span] = writer.held(known)
        if task.follows_test and corpus.layout.form == "jsonl":
            held = task.answer(known).view("all")
        elif task.form in ("test", "tags"):
            held = [span for span, _ in levels.placed(known, task.levels, task)]
        for span in sorted(set(sentence.view("all")).difference(held), key=reading_order):
            yield sentence.place(span.start), f"{span.type} {sentence.mention(span)}"


def _padded(corpus: Corpus) -> Iterator[tuple[str, str]]:
    for sentence in corpus:
        for span in sentence.view("all") if sentence.offsets else ():
            if (words := sentence.mention(span)) != words.strip():
                yield sentence.place(span.start), f"{span.type} {words!r}"


def _unreachable(split: str, corpus: Corpus) -> Unreachable:
    spans = [span for sentence in corpus for span in sentence.view("all")]
    parted = len(spans) - len(continuous(spans))
    return Unreachable(split, len(spans), parted, parted / max(len(spans), 1))
