"""The parts of an ensemble. Each repeats in memory one thing that was done on the way from a text to the upload."""

import io
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import msgspec
from msgspec.structs import replace

from scorer import Corpus, Layout, Sentence, Task
from scorer.corpus import Form
from scorer.formats.writer import Writer
from scorer.merge import any_merge, tuned
from scorer.merge.opinions import has_probabilities
from scorer.merge.vote import vote
from scorer.relations.pair import Pair
from scorer.type_names import Renaming
from systems.runs.manifest import SeenText

# One folder's name, which therefore cannot lead out of the export.
FolderName = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.+=@ -]*\Z")]
# How an answer can depend on the rest of the text: through repeated names, or through the label that wins a tie.
Context = Literal["repeats", "ties"]


class Part(msgspec.Struct, frozen=True, tag=str.lower, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """`inputs` are the numbers of the earlier parts whose answers it reads. A part without any reads the text."""

    inputs: tuple[int, ...] = ()

    def context(self, task: Task) -> Context | None:
        """Return how its answer to a document can depend on other documents, if it can."""
        return None


class Member(Part, frozen=True):
    """The exported run in members/NAME, which predicts in this precision."""

    name: FolderName
    precision: str = "float32"


class Vote(Part, frozen=True):
    weights: tuple[float, ...] | None = None
    min_votes: float | None = None

    def applied(self, given: Sequence[Corpus], task: Task) -> Corpus:
        return vote(given, self.min_votes, self.weights, task=task)

    def context(self, task: Task) -> Context | None:
        chooses_one_label = task.of_relations or task.given == "pairs" or task.last_label_only
        return "ties" if chooses_one_label else None


class Merge(Part, frozen=True):
    """A tuned merge. `settings` are the keys of its merge file, whose members are in the order of `inputs`."""

    settings: dict[str, Any]

    def __post_init__(self) -> None:
        if len(self.tuned.members) != len(self.inputs):
            raise ValueError("a merge needs one input for each of its members")

    @property
    def tuned(self) -> any_merge.AnyMerge:
        return msgspec.convert(self.settings, any_merge.merge_class(self.settings))

    def applied(self, given: Sequence[Corpus], task: Task) -> Corpus:
        has_relations = any(corpus.relation_labels or has_probabilities(corpus) for corpus in given)
        if self.settings.get("of_documents") and not has_relations:
            return vote(given, task=task)  # the merge would warn, though a short text may well have no relation
        return any_merge.apply(self.tuned, given, task)

    def context(self, task: Task) -> Context | None:
        merge = self.tuned
        return "repeats" if isinstance(merge, tuned.Merge) and merge.repeats else None


class Renamed(Part, frozen=True):
    renaming: Renaming

    def applied(self, given: Sequence[Corpus], task: Task) -> Corpus:
        return self.renaming.applied_to(given[0])


class Stored(Part, frozen=True):
    """What is left of an answer in a file of this form. Only JSON Lines keeps the probabilities.

    The form "records" is a layout of the organisers' that lists entities and relations. `task` is the one by which
    the file was written, where that is not the ensemble's.
    """

    form: Form | Literal["records"]
    columns: tuple[str, ...] = ()
    keeps_domains: bool = True
    task: Task | None = None

    def applied(self, given: Sequence[Corpus], task: Task) -> Corpus:
        form = "jsonl" if self.form == "records" else self.form
        writer = Writer(io.BytesIO(), Layout(form, self.columns), self.task or task)
        return Corpus([self._left_of(sentence, writer, self.task or task) for sentence in given[0]])

    def _left_of(self, sentence: Sentence, writer: Writer, task: Task) -> Sentence:
        if isinstance(sentence, Pair):
            pair = task.answer(sentence)
            return pair if self.form == "jsonl" else pair.with_label(pair.label)
        if self.form == "records":
            answer = task.answer(sentence)
            return replace(answer.with_relations(() if task.passes_relations_over else answer.relations), scores={})
        if self.form == "jsonl":
            held = sentence.with_spans(writer.held(sentence), sentence.scores)
            return replace(held.with_relations(sentence.relations, sentence.relation_scores), flaws=sentence.flaws)
        if self.form == "columns":
            sentence = replace(sentence, spans=tuple(span for span in sentence.spans if span.type in self.columns))
        held = sentence.with_spans(writer.held(sentence))
        return held if self.keeps_domains else replace(held, domain=None)


AnyPart = Member | Vote | Merge | Renamed | Stored


class Design(msgspec.Struct, frozen=True, kw_only=True):
    """The contents of ensemble.json. The last of the `parts` gives the ensemble's answer.

    `seen` names the texts that its members and merges have read, and says whether one was the task's test set.
    """

    format_version: int
    task: Task
    parts: Annotated[list[AnyPart], msgspec.Meta(min_length=1)]
    seen: list[SeenText] = []

    def __post_init__(self) -> None:
        for number, part in enumerate(self.parts):
            if not all(0 <= source < number for source in part.inputs):
                raise ValueError(f"part {number} reads a part that does not come before it")
            if not part.inputs and not isinstance(part, Member):
                raise ValueError(f"part {number} has no inputs")

    @property
    def members(self) -> list[Member]:
        return [part for part in self.parts if isinstance(part, Member)]

    @property
    def contexts(self) -> set[Context]:
        """The ways in which an answer can depend on the rest of the text."""
        return {context for part in self.parts if (context := part.context(self.task))}

    def source_of(self, number: int) -> int:
        """Return the part that gave this part's answer, before that was stored in any file."""
        while isinstance(part := self.parts[number], Stored):
            number = part.inputs[0]
        return number


def title_of(parts: Sequence[AnyPart], number: int) -> str:
    """Return the name of the member that gave this part's answer, or else which vote or merge gave it."""
    while isinstance(part := parts[number], Stored | Renamed):
        number = part.inputs[0]
    if isinstance(part, Member):
        return part.name
    kind = "vote" if isinstance(part, Vote) else "tuned merge"
    return f"the {kind} of {', '.join(title_of(parts, source) for source in part.inputs)}"
