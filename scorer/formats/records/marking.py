"""One record's entities and relations, brought from the file's offsets and ids to the positions of its document."""

from dataclasses import dataclass, field
from functools import cached_property

from scorer.corpus import Document
from scorer.formats import bio, characters, flaws, quotes
from scorer.formats.counting import Entry, Ruler, Sample
from scorer.formats.marks import UNMARKED, Marks
from scorer.formats.records.declared import DeclaredFile
from scorer.formats.records.documents import Item
from scorer.formats.records.entries import entries_of
from scorer.formats.records.fields import Record
from scorer.formats.records.pipeline import without_blanks
from scorer.formats.records.relation_entries import RelationEntry
from scorer.problem import Problem, quoted
from scorer.relation import Flaw, Relation
from scorer.spans import Pieces, Span, span_of


@dataclass
class Marker:
    """Serves one pass over a file. Its methods raise ValueError for a record that cannot be read.

    Of the file's `mention_count` mentions, the `flawed` ones are kept as they are written. Those of them that nothing
    explains are `doubtful`, since many of those would mean that the file belongs to another text. The lines
    `in_two_places` have an entity whose offsets and quote leave two places open in the gold's tokens.
    """

    file: DeclaredFile
    flawed: list[tuple[Flaw, Entry]] = field(default_factory=list)
    doubtful: list[Problem] = field(default_factory=list)
    mention_count: int = 0
    in_two_places: list[int] = field(default_factory=list)

    def marks(self, item: Item, words: Sample, given: Document | None) -> Marks | None:
        """Return None if nobody has annotated the record. `given` has the entities of a file that lists none."""
        file = self.file
        entries = self._entries(item, words)
        if entries is None:
            return None
        candidates = self._candidates(item.record)
        relations = file.relation_entries(item) if self._needs_relations(given) else []
        if not (entries or candidates or relations):
            return _marks_of(given, words) if given else UNMARKED
        marks = _marks_of(given, words) if given else Marks()
        ruler = Ruler(words.words, file.counting, words.gap, words.starts)
        self.mention_count += len(entries)
        spans = []
        for entry in candidates + entries:
            spans.append(span := self._span(entry, ruler, marks, item.line))
            if entry.score is not None and entry.score == entry.score:  # NaN would make the ranking arbitrary
                marks.scores[span] = entry.score
            elif marks.scores:  # an entity that was added by hand outranks its own rejected candidate
                marks.scores.pop(span, None)
        marks.spans += spans[len(candidates) :]
        if relations or self._keeps_ids:
            self._relate(relations, entries, ruler, marks, item.line)
            if not file.lists_entities and not (given and file.options.blind):
                marks.spans += marks.arguments
        return marks

    def _entries(self, item: Item, words: Sample) -> list[Entry] | None:
        """Return the entities, with offsets that count in these words."""
        file, text = self.file, words.words
        if not isinstance(text, str) or not (file.is_from_a_pipeline or file.counts_joined_tokens):
            return file.entries(item)
        entries = file.quoted_entries(item)
        if file.tokenised_texts and not file.tokenised_texts.has_single_spaces:
            entries, doubtful = quotes.respaced(entries, text)
            self.in_two_places += [item.line] * doubtful
        elif file.texts and (wrong := [entry for entry in entries if not quotes.is_at_its_offsets(entry, text)]):
            start, end = wrong[0].pieces[0]
            message = f"characters {start} to {end} in {file.texts.path} are {quoted(text[start:end])}, not"
            raise ValueError(f"{message} {quoted(wrong[0].quote or '')}. Predict that very text.")
        entries = [entry._replace(quote=None) for entry in entries]
        return [without_blanks(entry, text) for entry in entries] if file.is_from_a_pipeline else entries

    def _needs_relations(self, given: Document | None) -> bool:
        """Even where they are not to be seen, the relations may be all that names the entities."""
        file = self.file
        return file.has_relations and (file.options.shows_pairs or not (file.lists_entities or given))

    @cached_property
    def _keeps_ids(self) -> bool:
        return self.file.options.keeps_ids

    def _relate(
        self, relations: list[RelationEntry], entries: list[Entry], ruler: Ruler, marks: Marks, line: int
    ) -> None:
        repeated = set()
        for entry, span in zip(entries, marks.spans, strict=False):
            if entry.id is not None and marks.ids.setdefault(entry.id, span).pieces != span.pieces:
                repeated.add(entry.id)
        likeliest_first = sorted(marks.spans, key=lambda span: -marks.scores.get(span, 1.0))
        by_place = {span.pieces: span for span in reversed(likeliest_first)}

        def argument(written: Entry | str, is_typed: bool, line: int) -> Span:
            if isinstance(written, Entry):
                self.mention_count += 1
                return self._span(written, ruler, marks, line, None if is_typed else by_place, is_argument=True)
            if written in repeated or written not in marks.ids:
                fault = "several entities have" if written in repeated else "no entity of its document has"
                message = f"a relation names the id {quoted(written)}, which {fault}. Correct the id."
                raise Problem(self.file.source.name, line, message)
            return marks.ids[written]

        declared = self.file.declared.relations
        for each in relations:
            head = argument(each.head, bool(declared.head.type), each.line or line)
            tail = argument(each.tail, bool(declared.tail.type), each.line or line)
            marks.relations.append(relation := Relation(each.label, head, tail))
            if each.score is not None:
                marks.relation_scores[relation] = each.score
        if not self._keeps_ids:
            marks.ids = {}

    def _candidates(self, record: Record) -> list[Entry]:
        candidates, declared = record.get("candidates"), self.file.declared.entities
        if declared.field != "spans" or not isinstance(candidates, list):
            return []
        return [entry for each in candidates for entry in entries_of(each, declared)]

    @cached_property
    def _only_type(self) -> str | None:
        """The type of untyped spans, in a task that has just one."""
        task = self.file.options.task
        return task.labels[0] if task and len(task.labels) == 1 and not self.file.declared.entities.type else None

    def _span(
        self,
        entry: Entry,
        ruler: Ruler,
        marks: Marks,
        line: int,
        by_place: dict[Pieces, Span] | None = None,
        is_argument: bool = False,
    ) -> Span:
        """An argument that is written without a type takes that of the entity in `by_place`."""
        try:
            return self._typed(entry, ruler.checked(entry), ruler, by_place)
        except ValueError as error:
            problem = Problem(self.file.source.name, entry.line or line, str(error))
        options, found = self.file.options, flaws.as_written(entry, ruler)
        # Some scorers compare an entity's quote, so a predicted one must be right.
        if not found or not (options.gold or options.blind or options.given_entities or is_argument):
            raise problem
        pieces, flaw = found
        span = self._typed(entry, pieces, ruler, by_place)
        if span not in marks.flaws:
            self.flawed.append((flaw, entry._replace(line=problem.line)))
            if not flaws.has_a_gap(ruler.words, pieces, flaw):
                self.doubtful.append(problem)
        marks.flaws[span] = flaw
        return span

    def _typed(self, entry: Entry, pieces: Pieces, ruler: Ruler, by_place: dict[Pieces, Span] | None) -> Span:
        kind = (self._only_type or entry.type) if entry.type == bio.UNTYPED else entry.type
        span = Span(kind, *pieces[0]) if len(pieces) == 1 else span_of(kind, pieces)
        if len(pieces) > 1 and isinstance(ruler.words, str):
            span = characters.joined(span, ruler.words)
        return by_place.get(span.pieces, span) if by_place else span


def _marks_of(given: Document, words: Sample) -> Marks:
    counted = given if isinstance(words.words, str) else given.by_token()
    return Marks(counted.entities(), flaws=counted.flaws(), ids=counted.entity_ids())
