"""From a document's entities to the pairs that a system is asked about, and from its answers back to relations."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, product
from typing import NamedTuple

import msgspec

from scorer.corpus import Document, Sentence
from scorer.problem import Problem
from scorer.relation import UNLABELLED, Relation, relation_order
from scorer.relations.pair import Mention, Pair
from scorer.spans import Span, reading_order
from scorer.task import Task

# The distance is the smallest that holds this share of train's relations, and at most that many sentences.
COVERED = 0.98
MOST_DISTANCE = 5
# The pairs grow with the square of the entities that lie within the distance of each other.
MOST_ENTITIES = 300
# A training holds all its pairs in memory, where a prediction holds only a document and a chunk of pairs.
MOST_TRAINING_PAIRS = 3_000_000
# A rejected label keeps its probability from here on, so that a merge can still choose it.
LEAST_PROBABILITY = 0.01
# A pair with several labels is learnt once for each, so they share its probability. A further one needs this much.
FURTHER_LABEL = 0.3
NEGATIVE = "no_relation"


class Candidate(NamedTuple):
    """An unlabelled `pair`, as the sentence with the number `at` in its document would hold it."""

    at: int
    pair: Relation

    @property
    def window(self) -> tuple[int, int]:
        """The numbers of the first and the last sentence that the pair touches."""
        return min(self.at, self.at + self.pair.reach), max(self.at, self.at + self.pair.reach)

    def reversed(self) -> "Candidate":
        _, head, tail, reach = self.pair
        return Candidate(self.at + reach, Relation(UNLABELLED, tail, head, -reach))


class Recall(NamedTuple):
    """The candidates are `pairs` in number, and `kept` of the data's `relations` are among them."""

    pairs: int
    kept: int
    relations: int

    @property
    def share(self) -> float:
        return self.kept / self.relations if self.relations else 1.0


class Candidates(msgspec.Struct, frozen=True):
    """Which pairs of a document's entities are asked about.

    Where the task gives the pairs, they are the candidates. Otherwise the two entities lie at most `distance` sentences
    apart, and their types are among `type_pairs`. `several_labels` says whether a pair may get more than one label.
    """

    task: Task
    negative: str = NEGATIVE
    distance: int = 0
    type_pairs: tuple[tuple[str, str], ...] = ()
    several_labels: bool = False
    head_first: bool = False  # whether only the pairs in reading order are asked about

    @classmethod
    def chosen_from(cls, train: Iterable[Document], task: Task) -> "Candidates":
        """Choose the distance and the types from the relations of the training data."""
        distances, type_pairs, several_labels = Counter[int](), set(), False
        for document in train:
            for candidate, labels in _labels_by_pair(document.without_flaws(), task).items():
                _, head, tail, reach = candidate.pair
                distances[abs(reach)] += len(labels)
                type_pairs.add((head.type, tail.type))
                if not set(labels).isdisjoint(task.symmetric):
                    type_pairs.add((tail.type, head.type))
                several_labels = several_labels or len(labels) > 1
        held = accumulate(distances[distance] for distance in range(MOST_DISTANCE))
        distance = next((at for at, count in enumerate(held) if count >= COVERED * distances.total()), MOST_DISTANCE)
        return cls(task, negative_for(task), distance, tuple(sorted(type_pairs)), several_labels)

    @property
    def are_given(self) -> bool:
        return self.task.given == "pairs"

    @property
    def pair_task(self) -> Task:
        """The task that a system sees, which is to label pairs."""
        task = self.task
        return Task(task.name, task.relations, form="labels", negative=self.negative, symmetric=task.symmetric)

    @property
    def description(self) -> str:
        if self.are_given:
            return "the pairs that the task gives"
        where = "in one sentence" if not self.distance else f"at most {self.distance} sentences apart"
        if self.distance == 1:
            where = "in one sentence or in neighbouring ones"
        return f"the pairs of entities {where} whose types are related in train ({len(self.type_pairs)} pairs of types)"

    def of(self, document: Document) -> Iterator[Candidate]:
        """Yield a document's candidates. Those that have the same window follow one another."""
        sentences = document.sentences
        if self.are_given:
            given = {Candidate(at, each.pair) for at, one in enumerate(sentences) for each in one.relations}
            inside = (each for each in given if each.window[0] >= 0 and each.window[1] < len(sentences))
            yield from sorted(inside, key=lambda each: (each.window, each.at, relation_order(each.pair), each.pair))
            return
        self.require_within_limit(document)
        type_pairs = set(self.type_pairs)
        entities = [sorted(one.view("all"), key=lambda span: (reading_order(span), span.pieces)) for one in sentences]
        for first, earlier in enumerate(entities):
            for reach, later in enumerate(entities[first : first + self.distance + 1]):
                for (one, head), (other, tail) in product(enumerate(earlier), enumerate(later)):
                    if not reach and other <= one:
                        continue
                    candidate = Candidate(first, Relation(UNLABELLED, head, tail, reach))
                    if (head.type, tail.type) in type_pairs:
                        yield candidate
                    if (tail.type, head.type) in type_pairs and not self.head_first:
                        yield candidate.reversed()

    def require_within_limit(self, document: Document) -> None:
        """Refuse a document that has too many entities close together, without making its pairs."""
        counts = [len(sentence.view("all")) for sentence in document.sentences]
        for at, sentence in enumerate(() if self.are_given else document.sentences):
            if (count := sum(counts[at : at + self.distance + 1])) > MOST_ENTITIES:
                where = f"{self.distance + 1} sentences in a row" if self.distance else "one sentence"
                message = (
                    f"has {count:,} entities in {where}, and relations are looked for among at most {MOST_ENTITIES}. "
                    "Cut the text into shorter sentences."
                )
                raise Problem(sentence.path, sentence.line(), message)

    def recall(self, gold: Iterable[Document]) -> Recall:
        """Count the relations that a system could find with gold entities."""
        pairs = kept = relations = 0
        for document in gold:
            labels, asked = _labels_by_pair(document, self.task), set(self.of(document))
            pairs += len(asked)
            kept += sum(len(own) for candidate, own in labels.items() if candidate in asked)
            relations += sum(map(len, labels.values()))
        return Recall(pairs, kept, relations)

    def questions(self, document: Document) -> Iterator[Pair]:
        """Yield a pair without a label for each candidate."""
        return (pair for _, pair in self._with_pairs(document))

    def examples(self, document: Document) -> Iterator[Pair]:
        """Yield what a system learns: a pair for each label of each candidate, without the faulty mentions."""
        for pair, labels in self._with_labels(document.without_flaws()):
            yield from map(pair.with_label, labels)

    def labelled_questions(self, document: Document) -> Iterator[Pair]:
        """Yield the `questions` of a labelled document, each with one of its right labels."""
        return (pair.with_label(labels[-1]) for pair, labels in self._with_labels(document))

    def answered(self, documents: Iterable[Document], answers: Iterable[Pair]) -> Iterator[Document]:
        """Yield the documents with the relations that the answers to their `questions` state."""
        stream = iter(answers)
        for document in documents:
            chosen: dict[tuple[int, Relation], None] = {}  # a set that keeps its order
            scores: dict[tuple[int, Relation], float] = {}
            for at, pair in self.of(document):
                answer = next(stream)
                labels = self._labels_of(answer)
                chosen |= {(at, pair._replace(label=label)): None for label in labels}
                for label, probability in answer.probabilities.items():
                    if label in labels or (label != self.negative and probability >= LEAST_PROBABILITY):
                        scores[at, pair._replace(label=label)] = probability
            if not self.are_given:
                self._keep_one_direction(chosen, scores)
            yield _with_relations(document, chosen, scores)
        next(stream, None)  # lets the system finish, and report what it has counted

    def _labels_of(self, answer: Pair) -> list[str]:
        """Return the labels that an answer gives its pair, the likeliest last."""
        answer = answer.positive() if self.are_given else answer
        if answer.is_negative or not answer.label:
            return []
        if not self.several_labels:
            return [answer.label]
        likely = [label for label, probability in answer.probabilities.items() if probability >= FURTHER_LABEL]
        return [*(label for label in likely if label not in (answer.label, self.negative)), answer.label]

    def _keep_one_direction(
        self, chosen: dict[tuple[int, Relation], None], scores: dict[tuple[int, Relation], float]
    ) -> None:
        """Leave a symmetric relation only in the direction that was chosen, or of two such in the likelier."""
        for key in [key for key in chosen | scores if key[1].label in self.task.symmetric]:
            at, (label, head, tail, reach) = key
            other = at + reach, Relation(label, tail, head, -reach)
            if all(each in chosen or each in scores for each in (key, other)):
                weaker = min(other, key, key=lambda each: (each in chosen, scores.get(each, 0.0)))
                chosen.pop(weaker, None)
                scores.pop(weaker, None)

    def _with_labels(self, document: Document) -> Iterator[tuple[Pair, list[str]]]:
        """A symmetric label holds in both directions, whichever of them the file has written."""
        written = _labels_by_pair(document, self.task)
        for candidate, pair in self._with_pairs(document):
            mirrored = [label for label in written.get(candidate.reversed(), ()) if label in self.task.symmetric]
            labels = list(dict.fromkeys([*mirrored, *written.get(candidate, ())]))
            if not labels and self.are_given:
                raise Problem(pair.path, pair.line(), "has a pair without its label. Give a labelled file.")
            yield pair, labels or [self.negative]

    def _with_pairs(self, document: Document) -> Iterator[tuple[Candidate, Pair]]:
        window, numbers = None, None
        for candidate in self.of(document):
            if window is None or candidate.window != numbers:
                numbers = candidate.window
                window = Window(document.sentences[numbers[0] : numbers[1] + 1])
            at, (_, head, tail, reach) = candidate.at - candidate.window[0], candidate.pair
            yield candidate, window.pair(window.mention(at, head), window.mention(at + reach, tail), self.negative)


class Window:
    """Sentences in a row as one text, which all their pairs share. Tokens without a text are joined by spaces."""

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        self.first = sentences[0]
        self.text = ""
        self.offsets: list[list[tuple[int, int]]] = []
        for sentence in sentences:
            if self.text and not self.text[-1].isspace():
                self.text += " "
            text, offsets = _as_text(sentence)
            self.offsets.append([(len(self.text) + start, len(self.text) + end) for start, end in offsets])
            self.text += text
        self.words = tuple(self.text.split())
        self._mentions: dict[tuple[int, Span], Mention] = {}

    def mention(self, at: int, span: Span) -> Mention:
        """Return a span of the window's sentence number `at`. One that has gaps reaches across them."""
        if (at, span) not in self._mentions:
            start, end = self.offsets[at][span.start][0], self.offsets[at][span.end - 1][1]
            self._mentions[at, span] = Mention(self.text[start:end], start, end, span.type)
        return self._mentions[at, span]

    def pair(self, subject: Mention, other: Mention, negative: str) -> Pair:
        first = self.first
        return Pair(
            self.words,
            text=self.text,
            domain=first.domain,
            path=first.path,
            lines=first.lines[:1],
            subject=subject,
            object=other,
            negative=negative,
        )


def negative_for(task: Task) -> str:
    """Return a label for the unrelated pairs that is none of the task's own, or "" if all its pairs are related."""
    if task.given == "pairs":
        return ""
    negative = NEGATIVE
    while negative in task.relations:
        negative += "_"
    return negative


def _as_text(sentence: Sentence) -> tuple[str, Sequence[tuple[int, int]]]:
    if sentence.text is not None and sentence.offsets:
        return sentence.text, sentence.offsets
    starts = accumulate((len(token) + 1 for token in sentence.tokens), initial=0)
    offsets = [(start, start + len(token)) for token, start in zip(sentence.tokens, starts, strict=False)]
    return " ".join(sentence.tokens), offsets


def _labels_by_pair(document: Document, task: Task) -> dict[Candidate, list[str]]:
    labels: dict[Candidate, list[str]] = defaultdict(list)
    for at, sentence in enumerate(document.sentences):
        for relation in sentence.relations:
            if relation.label != UNLABELLED:
                labels[Candidate(at, relation.pair)].append(relation.label)
    return {candidate: own[-1:] if task.last_label_only else own for candidate, own in labels.items()}


def _with_relations(
    document: Document, chosen: Iterable[tuple[int, Relation]], scores: Mapping[tuple[int, Relation], float]
) -> Document:
    relations: list[list[Relation]] = [[] for _ in document.sentences]
    chances: list[dict[Relation, float]] = [{} for _ in document.sentences]
    for at, relation in chosen:
        relations[at].append(relation)
    for (at, relation), probability in scores.items():
        chances[at][relation] = probability
    return Document(
        [
            sentence.with_relations(sorted(relations[at], key=relation_order), chances[at])
            for at, sentence in enumerate(document.sentences)
        ]
    )
