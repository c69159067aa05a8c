"""Annotated text in memory."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from itertools import accumulate
from typing import Any, ClassVar, Literal, overload

import msgspec

from scorer.declaration import Declaration
from scorer.problem import Problem
from scorer.relation import UNLABELLED, Flaw, Relation, relation_order
from scorer.spans import Span, Stray, any_overlap, outermost, reading_order, shifted, span_of, strongest_first

Nesting = Literal["outer", "all"]
Repair = Literal["conlleval", "discard"]
Form = Literal["columns", "levels", "stacked", "piped", "flat", "tokens", "jsonl", "labels"]
KindName = Literal["entities", "relations"]
Family = Literal["columns", "csv", "json", "parquet", "table", "brat", "text", "relations"]
SchemeName = Literal["BIO", "IOB1", "IO", "IOE", "BIOES", "BIOS", "BILOU", "BMES", "BMEWO"]
# How the tag that begins an X is written.
Spelling = Literal["B-X", "B_X", "X-B", "X_B", "B", "X", "(X*"]
# A number from 1, or a name in the header.
Column = int | str

# Shared by the many sentences that have no scores or no other keys, and never changed.
NOTHING: Mapping[Any, Any] = {}


class Sentence(msgspec.Struct, frozen=True, gc=False, repr_omit_defaults=True):
    """Tokens, their entities, and the relations that start at those.

    `spans` is the official view, in which spans of one type never overlap; `inner` has the mentions that this view
    hides. `scores` holds probabilities, also of rejected candidates. Raw text keeps its character `offsets`,
    which count in `text`, and `text` begins at character `start` of its `document`. `extra` has a record's other keys.
    Tags that came without their words have empty tokens. `id` is that of the record that it was read from.

    `relations` are in the order of their file, and `relation_scores` are to them what `scores` are to the entities.
    `flaws` has the mentions that the file has written badly. A test set that gives its entities keeps their
    `entity_ids`, by which an upload may have to name them. `strays` are the entities of a prediction that do not fall
    on these tokens: they count as wrong, and are never written. Replacing the entities removes all of these.

    In training data, `unknown` has the task's types that the sentence's corpus does not annotate.
    """

    kind: ClassVar[KindName] = "entities"
    plural: ClassVar[str] = "sentences"

    tokens: tuple[str, ...]
    spans: tuple[Span, ...] = ()
    inner: tuple[Span, ...] = ()
    scores: Mapping[Span, float] = {}
    domain: str | None = None
    text: str | None = None
    offsets: tuple[tuple[int, int], ...] = ()
    path: str = ""
    lines: Sequence[int] = ()
    document: str | None = None
    start: int = 0
    extra: Mapping[str, Any] = {}
    id: str | None = None
    relations: tuple[Relation, ...] = ()
    relation_scores: Mapping[Relation, float] = NOTHING
    flaws: Mapping[Span, Flaw] = NOTHING
    entity_ids: Mapping[str, Span] = NOTHING
    strays: tuple[Stray, ...] = ()
    unknown: frozenset[str] = frozenset()

    @property
    def is_answered(self) -> bool:
        """No entity is an answer too."""
        return True

    @property
    def types(self) -> list[str]:
        """The label of each answer that could earn a point."""
        return [span.type for span in self.view("all")]

    @property
    def stated_relations(self) -> tuple[Relation, ...]:
        """The relations to score and analyse. A `Pair` states its label here, as a relation between its mentions."""
        return self.relations

    @property
    def identity(self) -> str:
        """The same for a copy that is tokenised otherwise."""
        return "".join(self.tokens)

    @property
    def question(self) -> tuple[Any, ...]:
        """All that a prediction of its entities depends on."""
        return self.tokens, self.domain, self.text

    def content(self, labels: bool) -> tuple[Any, ...]:
        """All that a training on its entities depends on."""
        return self.tokens, sorted(self.view("all")) if labels else []

    @property
    def relation_content(self) -> tuple[Any, ...]:
        """All that a training on its relations depends on. Of a test set, it is all that their prediction does."""
        entities = sorted((span.type, span.pieces, span in self.flaws) for span in self.view("all"))
        relations = [
            (label, head.type, head.pieces, tail.type, tail.pieces, reach)
            for label, head, tail, reach in sorted(self.relations, key=relation_order)
        ]
        return *self.question, self.document, entities, relations

    def blind(self) -> "Sentence":
        """Return the text alone, without entities or relations."""
        return self.with_spans([])

    def answered_as(self, answer: Any) -> "Sentence":
        """Return this text with all the labels of an aligned sentence."""
        answered = self.with_official(answer.spans, answer.inner, answer.scores)
        if not (answer.relations or answer.relation_scores or answer.flaws):
            return answered
        answered = answered.with_relations(answer.relations, answer.relation_scores)
        return msgspec.structs.replace(answered, flaws=answer.flaws)

    def of_part(self, number: int) -> "Sentence":
        """As it is known among the sentences of several files."""
        return self

    @staticmethod
    def units_of(sentences: Sequence["Sentence"]) -> list[list[int]]:
        """Group the numbers of these items as `Corpus.units` does."""
        if not _has_documents(sentences):
            return _joined_by_relations(sentences)
        members: dict[object, list[int]] = {}
        for at, sentence in enumerate(sentences):
            members.setdefault(_document_key(sentence) or at, []).append(at)
        return list(members.values())

    def view(self, nesting: Nesting) -> tuple[Span, ...]:
        return self.spans + self.inner if nesting == "all" else self.spans

    def with_spans(self, spans: Iterable[Span], scores: Mapping[Span, float] | None = None) -> "Sentence":
        """Return the same text with these spans and their probabilities. The spans may nest and cross."""
        ordered = sorted(set(spans), key=reading_order)
        if not any_overlap(ordered):
            return self.with_official(tuple(ordered), (), scores or NOTHING)
        return self.with_ranked(strongest_first(ordered, scores or NOTHING), scores or NOTHING)

    def with_ranked(self, ranked: Sequence[Span], scores: Mapping[Span, float]) -> "Sentence":
        """The same, for distinct spans in the order in which they win a crossing."""
        official = tuple(outermost(ranked))
        return self.with_official(official, tuple(sorted(set(ranked).difference(official), key=reading_order)), scores)

    def with_official(
        self, spans: tuple[Span, ...], inner: tuple[Span, ...], scores: Mapping[Span, float]
    ) -> "Sentence":
        """The same, for spans that are in the official view already."""
        changed = msgspec.structs.replace(self, spans=spans, inner=inner, scores=scores, strays=())
        if self.relations or self.relation_scores or self.flaws or self.entity_ids:
            return msgspec.structs.replace(changed.with_relations(()), flaws=NOTHING, entity_ids=NOTHING)
        return changed

    def with_relations(
        self, relations: Iterable[Relation], scores: Mapping[Relation, float] | None = None
    ) -> "Sentence":
        """Return the same text and entities with other relations. Of a repeated relation, the last one stays."""
        distinct = tuple(dict.fromkeys(reversed(list(relations))))[::-1]
        return msgspec.structs.replace(self, relations=distinct, relation_scores=scores or NOTHING)

    def with_bare_pairs(self) -> "Sentence":
        """Return it with each related pair once, unlabelled, and in an order that gives nothing away."""
        return self.with_relations(sorted((relation.pair for relation in self.relations), key=relation_order))

    def mention(self, span: Span) -> str:
        """The words of a span, spelled as in the raw text where there is one."""
        if isinstance(span, Stray):
            return span.words
        if self.text is not None and self.offsets:
            return " ".join(self.text[start:end] for start, end in self.in_characters(span).pieces)
        return " ".join(token for start, end in span.pieces for token in self.tokens[start:end])

    def in_characters(self, span: Span) -> Span:
        """Return a span of tokens as one of the characters of `text`."""
        return span_of(span.type, [(self.offsets[start][0], self.offsets[end - 1][1]) for start, end in span.pieces])

    def line(self, token: int = 0) -> int | None:
        return self.lines[token] if self.lines and self.tokens else None

    def place(self, token: int = 0) -> str:
        return f"{self.path}:{self.line(token)}"


@dataclass(frozen=True)
class Document:
    """A text with its entities and relations. Its `sentences` are the view of it that the models get.

    Positions count the characters of `text`. A file of tokens gives the sentences and has no text, so there they count
    the tokens of the whole document. A sentence that belongs to no document is a document of its own.
    """

    sentences: Sequence[Sentence]
    counts_tokens: bool = False

    @property
    def id(self) -> str | None:
        first, last = self.sentences[0], self.sentences[-1]
        return first.id if first.id and first.id == last.id else first.document

    @cached_property
    def text(self) -> str | None:
        if not self._by_character or any(sentence.text is None for sentence in self.sentences):
            return None
        return "".join(sentence.text or "" for sentence in self.sentences)

    @cached_property
    def tokens(self) -> tuple[str, ...]:
        return tuple(token for sentence in self.sentences for token in sentence.tokens)

    @property
    def identity(self) -> str:
        """The same for a copy that is cut into other sentences and tokens."""
        return "".join("".join(self.tokens).split())

    def entities(self, nesting: Nesting = "all") -> list[Span]:
        found = [self.placed(at, span) for at, sentence in enumerate(self.sentences) for span in sentence.view(nesting)]
        return sorted(found, key=reading_order)

    def scores(self) -> dict[Span, float]:
        """Return the probabilities of the entities and of the rejected candidates."""
        return {
            self.placed(at, span): score
            for at, sentence in enumerate(self.sentences)
            for span, score in sentence.scores.items()
        }

    def flaws(self) -> dict[Span, Flaw]:
        """Return the mentions that the file has written badly. They are scored, but not learnt."""
        return {
            self.placed(at, span): flaw
            for at, sentence in enumerate(self.sentences)
            for span, flaw in sentence.flaws.items()
        }

    def entity_ids(self) -> dict[str, Span]:
        """Return the entities that a test set gives, by their ids in its file."""
        return {
            name: self.placed(at, span)
            for at, sentence in enumerate(self.sentences)
            for name, span in sentence.entity_ids.items()
        }

    def relations(self) -> list[Relation]:
        """Return the relations, with spans like those of `entities`. The pairs that a test set gives are among them."""
        return [
            self._placed_relation(at, relation)
            for at, sentence in enumerate(self.sentences)
            for relation in sentence.relations
            if 0 <= at + relation.reach < len(self.sentences)
        ]

    def relation_scores(self) -> dict[Relation, float]:
        """Return the probabilities of the relations and of the rejected candidates."""
        return {
            self._placed_relation(at, relation): score
            for at, sentence in enumerate(self.sentences)
            for relation, score in sentence.relation_scores.items()
            if 0 <= at + relation.reach < len(self.sentences)
        }

    def with_relations(
        self, relations: Iterable[Relation], scores: Mapping[Relation, float] | None = None
    ) -> "Document":
        """Return the same text and entities with other relations, whose spans are like those of `entities`."""
        held: list[list[Relation]] = [[] for _ in self.sentences]
        chances: list[dict[Relation, float]] = [{} for _ in self.sentences]
        for relation in relations:
            at, own = self._located_relation(relation)
            held[at].append(own)
        for relation, score in (scores or NOTHING).items():
            at, own = self._located_relation(relation)
            chances[at][own] = score
        return replace(self, sentences=[s.with_relations(held[at], chances[at]) for at, s in enumerate(self.sentences)])

    def with_flaws(self, flaws: Mapping[Span, Flaw]) -> "Document":
        held: list[dict[Span, Flaw]] = [{} for _ in self.sentences]
        for span, flaw in flaws.items():
            at, own = self.located(span)
            held[at][own] = flaw
        return self._with_each("flaws", held)

    def with_entity_ids(self, ids: Mapping[str, Span]) -> "Document":
        held: list[dict[str, Span]] = [{} for _ in self.sentences]
        for name, span in ids.items():
            at, own = self.located(span)
            held[at][name] = own
        return self._with_each("entity_ids", held)

    def _with_each(self, name: str, values: Sequence[Mapping[Any, Any]]) -> "Document":
        changed = [msgspec.structs.replace(s, **{name: values[at] or NOTHING}) for at, s in enumerate(self.sentences)]
        return replace(self, sentences=changed)

    def with_relations_of(self, other: "Document") -> "Document":
        """Return it with the relations and the flaws of a copy that is cut into other sentences or tokens."""
        if not any(sentence.relations or sentence.relation_scores or sentence.flaws for sentence in other.sentences):
            return self
        return self.with_relations(other.relations(), other.relation_scores()).with_flaws(other.flaws())

    def without_flaws(self) -> "Document":
        """Return what a model may learn: no badly written mention, and no relation that has one."""
        flaws = self.flaws()
        if not flaws:
            return self
        sound = [s.with_spans([span for span in s.view("all") if span not in s.flaws]) for s in self.sentences]
        relations = [each for each in self.relations() if each.head not in flaws and each.tail not in flaws]
        return replace(self, sentences=sound).with_relations(relations)

    def by_token(self) -> "Document":
        """Return the same document without its text, so that positions count tokens."""
        return replace(self, counts_tokens=True)

    def placed(self, at: int, span: Span) -> Span:
        """Return a span of the sentence with the number `at` in the document's positions."""
        return shifted(self.sentences[at].in_characters(span) if self._by_character else span, self._starts[at])

    def located(self, span: Span) -> tuple[int, Span]:
        """Return the number of a span's sentence, and the span in its tokens. This undoes `placed`.

        A span that goes on after the sentence in which it starts is cut there.
        """
        at = bisect_right(self._starts, span.start) - 1
        sentence, pieces = self.sentences[at], shifted(span, -self._starts[at]).pieces
        if self._by_character:
            pieces = tuple(
                (bisect_left(sentence.offsets, (a,)), bisect_left(sentence.offsets, (b,))) for a, b in pieces
            )
        size = len(sentence.tokens)
        inside = [(start, min(end, size)) for start, end in pieces if 0 <= start < min(end, size)]
        if not inside:
            raise ValueError(f"the span {span.start} to {span.end} holds no token of its document.")
        return at, span_of(span.type, inside)

    @cached_property
    def _by_character(self) -> bool:
        return not self.counts_tokens and all(sentence.offsets for sentence in self.sentences)

    @cached_property
    def _starts(self) -> list[int]:
        """The position at which each sentence starts."""
        sizes = [len(s.text or "") if self._by_character else len(s.tokens) for s in self.sentences]
        return [0, *accumulate(sizes[:-1])]

    def _placed_relation(self, at: int, relation: Relation) -> Relation:
        return Relation(relation.label, self.placed(at, relation.head), self.placed(at + relation.reach, relation.tail))

    def _located_relation(self, relation: Relation) -> tuple[int, Relation]:
        (at, head), (tail_at, tail) = self.located(relation.head), self.located(relation.tail)
        return at, Relation(relation.label, head, tail, tail_at - at)


def documents_of(sentences: Iterable[Sentence]) -> Iterator[Document]:
    """Group the sentences that follow one another in a document. A text that starts again at 0 is another one."""
    own: list[Sentence] = []
    for sentence in sentences:
        if own and not _continues(own[-1], sentence):
            yield Document(own)
            own = []
        own.append(sentence)
    if own:
        yield Document(own)


def _continues(before: Sentence, sentence: Sentence) -> bool:
    """Whether a sentence belongs to the document of the one before it."""
    if sentence.offsets and not sentence.start:
        return False
    if sentence.document is None:
        return before.document is None and sentence.start > 0
    return (sentence.document, sentence.domain) == (before.document, before.domain)


@dataclass(frozen=True)
class Layout:
    """How a file is written. `columns` names each tag column's type, "" where the file does not show it.

    A form that is not a row per token is "jsonl". The further fields describe a file that was read, and have no say in
    whether two layouts are equal. Columns are named only where a row is more than a token and its tags. A file of
    records has a `declaration`, and `passed_over` has the id and the position of each document that has no words or no
    annotation. A table of relations names entities, but does not claim to have found them: it has no `own_entities`.
    """

    form: Form = "stacked"
    columns: tuple[str, ...] = ()
    separator: str = " "
    newline: str = "\n"
    family: Family = field(default="columns", compare=False)
    scheme: SchemeName = field(default="BIO", compare=False)
    spelling: Spelling = field(default="B-X", compare=False)
    inner_first: bool = field(default=False, compare=False)
    token_column: Column | None = field(default=None, compare=False)
    tag_columns: tuple[Column, ...] = field(default=(), compare=False)
    tag_names: tuple[str, ...] = field(default=(), compare=False)
    has_sides: bool = field(default=False, compare=False)
    comments: int = field(default=0, compare=False)
    reading: str = field(default="", compare=False)
    declaration: Declaration | None = field(default=None, compare=False)
    passed_over: Mapping[str, int] = field(default_factory=dict, compare=False)
    own_entities: bool = field(default=True, compare=False)


@dataclass(frozen=True, repr=False)
class Corpus:
    """The sentences of one file, folder or zip. `repairs` are the places where tags were ill-formed.

    `forgiven` is how it differed from the text that it has been aligned with. The labels of `vetted` relations are
    known to be their task's, even those that the gold lacks.
    """

    sentences: Sequence[Sentence]
    path: str = ""
    layout: Layout = Layout()
    repair: Repair = "conlleval"
    repairs: Sequence[Problem] = ()
    forgiven: tuple[str, ...] = ()
    vetted: bool = False

    def __iter__(self) -> Iterator[Sentence]:
        return iter(self.sentences)

    def __len__(self) -> int:
        return len(self.sentences)

    @overload
    def __getitem__(self, at: int) -> Sentence: ...
    @overload
    def __getitem__(self, at: slice) -> "Corpus": ...
    def __getitem__(self, at: int | slice) -> "Sentence | Corpus":
        return replace(self, sentences=self.sentences[at], repairs=()) if isinstance(at, slice) else self.sentences[at]

    def __repr__(self) -> str:
        tokens, entities = sum(len(s.tokens) for s in self), sum(len(s.spans or s.types) for s in self)
        return f"<Corpus {self.path!r}: {len(self):,} {self.items}, {tokens:,} tokens, {entities:,} {self.kind}>"

    def _repr_html_(self) -> str:
        """For a notebook: the first sentences, with their entities."""
        rows = []
        for sentence in self[:10]:
            entities = ", ".join(
                f"<bdi>{escape(sentence.mention(s))}</bdi> {escape(s.type)}" for s in sentence.spans[:20]
            )
            rows.append(f'<tr><td dir="auto">{escape(" ".join(sentence.tokens[:100]))}</td><td>{entities}</td></tr>')
        return f"<table><caption>{escape(repr(self)[1:-1])}</caption>{''.join(rows)}</table>"

    @property
    def kind(self) -> KindName:
        return self.sentences[0].kind if self.sentences else "entities"

    @property
    def items(self) -> str:
        return self.sentences[0].plural if self.sentences else Sentence.plural

    def documents(self) -> list[Document]:
        """Return the documents in order. Those of two aligned corpora may differ, so go by the gold's `units`."""
        return list(documents_of(self))

    def with_documents(self, documents: Iterable[Document]) -> "Corpus":
        """Return the corpus with other versions of its documents, such as those that `with_relations` makes."""
        return replace(self, sentences=[sentence for document in documents for sentence in document.sentences])

    def without_flaws(self) -> "Corpus":
        """Return what a model may learn: no badly written mention, and no relation that has one."""
        if not any(sentence.flaws for sentence in self):
            return self
        return self.with_documents(document.without_flaws() for document in self.documents())

    def units(self) -> list[list[int]]:
        """Return the numbers of the items that dev, folds and resampling keep together.

        A unit is a document. In a file that has no documents, or only one, each sentence is a unit, unless a
        relation reaches across it.
        """
        return self.sentences[0].units_of(self.sentences) if self.sentences else []

    @property
    def has_documents(self) -> bool:
        """Whether the sentences belong to several documents."""
        return _has_documents(self.sentences)

    @property
    def types(self) -> set[str]:
        return {kind for sentence in self for kind in sentence.types}

    @property
    def relation_labels(self) -> set[str]:
        """The labels of the relations between its entities."""
        listed = [sentence.relations for sentence in self.sentences if sentence.relations]
        return {relation.label for relations in listed for relation in relations} - {UNLABELLED}

    @property
    def has_bare_pairs(self) -> bool:
        """Whether it gives pairs of entities without their labels, as a test set may."""
        return any(relation.label == UNLABELLED for sentence in self for relation in sentence.relations)

    @property
    def domains(self) -> list[str]:
        return list(dict.fromkeys(sentence.domain for sentence in self if sentence.domain))

    @property
    def has_words(self) -> bool:
        return any(sentence.tokens and sentence.tokens[0] for sentence in self)

    def require_entities(self, role: str) -> "Corpus":
        """Refuse a blind test set where labels are needed: 0.00 would look like a result."""
        if not any(sentence.types for sentence in self):
            message = f"has no {self.kind}, so it cannot serve as {role}. Is it the blind test set?"
            raise Problem(self.path, None, f"{message} Give a labelled file.")
        for item in self:
            if not item.is_answered:
                raise Problem(item.path, item.line(), f"has no label, which {role} needs. Label it, or remove it.")
        return self


def _joined_by_relations(sentences: Sequence[Sentence]) -> list[list[int]]:
    furthest = list(range(len(sentences)))
    for at, sentence in enumerate(sentences):
        for relation in sentence.relations:
            first, last = sorted((at, at + relation.reach))
            furthest[max(first, 0)] = max(furthest[max(first, 0)], last)
    units: list[list[int]] = []
    reached = -1
    for at, last in enumerate(furthest):
        if at > reached:
            units.append([])
        units[-1].append(at)
        reached = max(reached, last)
    return units


def _has_documents(sentences: Iterable[Sentence]) -> bool:
    return len({_document_key(sentence) for sentence in sentences if sentence.document}) > 1


def _document_key(sentence: Sentence) -> tuple[str, str | None, str] | None:
    """Two files may use one name for different documents."""
    return (sentence.path, sentence.domain, sentence.document) if sentence.document else None
