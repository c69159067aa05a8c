"""The two files of a relation task: records as JSON, and answers as `triple_id`, a tab and a label."""

import re
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from scorer.corpus import Layout
from scorer.formats import bio, limits
from scorer.formats.answers import Answers
from scorer.formats.file import File
from scorer.formats.options import Options
from scorer.formats.sources import Source
from scorer.problem import Problem, choices, quoted
from scorer.relations import records
from scorer.relations.negative import is_negative, look_alike, possible_negative, used_like_a_negative
from scorer.relations.pair import Pair
from scorer.relations.records import ROLES, SHAPE
from scorer.relations.records import is_record as is_record
from scorer.task import Task, pair_tasks

# A label may hold commas and spaces, so only the first separator counts.
ROW = re.compile(r'\s*"?(?P<id>[^\t"]+?(?="?\s*\t)|[^\s,;"]+)"?(?:\s*[,;]\s*|\s+|$)"?(?P<label>.*?)"?\s*')
HEADER = re.compile(r"(?i)(triple[_ ]?)?id")
SEMEVAL_DIRECTIONS = "(e1,e2)", "(e2,e1)"


class PairFile(File):
    family = "relations"

    @abstractmethod
    def pairs(self) -> Iterator[Pair]: ...

    def sentences(self) -> Iterator[Pair]:
        source = self.source
        task = self.options.task if self.options.task and self.options.task.of_relations else None
        negative = task.negative if task and self.options.negative is None else self.options.negative
        known = {*task.labels, negative, None} if task else set()
        lines: dict[str, int | None] = {}
        uses: dict[str, Counter[tuple[str | None, str | None]]] = defaultdict(Counter)
        for pair in self.pairs():
            if not pair.triple_id or re.search(r"[\t\r\n]", pair.triple_id + (pair.label or "")):
                raise Problem(source.name, pair.line(), "needs a triple_id and a label with no tab or line break.")
            if pair.triple_id in lines:
                message = f"the id {quoted(pair.triple_id)} is at line {lines[pair.triple_id]} too. Keep one of them."
                raise Problem(source.name, pair.line(), message)
            if task and (unknown := {pair.label, *pair.probabilities} - known):
                raise unknown_label(replace(pair, path=source.name), str(unknown.pop()), task.labels, task.name)
            lines[pair.triple_id] = pair.line()
            if pair.label and self.options.gold:
                uses[pair.label][pair.subject.type, pair.object.type] += 1
            placed = replace(pair, negative=negative, path=source.name, domain=pair.domain or source.domain)
            yield _with_edit_applied(placed, task)
        if self.options.gold:
            self._check_negative(list(uses), used_like_a_negative(uses), negative, is_of_task=bool(task))

    def _check_negative(
        self, labels: Sequence[str], by_use: str | None, negative: str | None, is_of_task: bool
    ) -> None:
        """Refuse gold whose real negative label would earn points, because it was mistyped or is not recognised."""
        stated = self.options.negative
        if stated and stated not in labels and (meant := look_alike(stated, labels)):
            raise Problem(self.source.name, None, f"has no label {stated}. Is it `negative='{meant}'`?")
        if negative is not None:
            return
        if usual := [label for label in labels if is_negative(label, None)]:
            self.note = f"relations, with {usual[0]} as the negative label"
        elif not is_of_task and (doubtful := possible_negative(labels) or by_use):
            message = (
                f"has the label {doubtful}, which may mean that there is no relation, and would then earn nothing."
            )
            remedy = f"Give `negative='{doubtful}'` if it does, or `negative=''` if every label is a relation."
            raise Problem(self.source.name, None, f"{message} {remedy}")

    def filled(self, answers: Answers) -> Iterator[bytes]:
        raise Problem(self.source.name, None, "has relations, which are answered apart. Write them `to='labels'`.")


class RecordsFile(PairFile):
    def __init__(self, source: Source, options: Options, records: Iterator[tuple[int, dict[str, Any]]]) -> None:
        super().__init__(source, options)
        self.records = records
        self.layout = Layout("jsonl", family=self.family, reading="JSON records of relations")

    def pairs(self) -> Iterator[Pair]:
        for position, (line, found) in enumerate(self.records, 1):
            try:
                pair = records.pair_from(found, self.options, position, line)
            except (msgspec.ValidationError, ValueError) as error:
                raise Problem(self.source.name, line, f"{error}. A record is like {SHAPE}.") from None
            if self.options.blind and not pair.text:
                raise Problem(self.source.name, line, f"has no sentence to read. A record is like {SHAPE}.")
            if len(pair.tokens) > limits.SENTENCE_TOKENS:
                raise limits.too_long(self.source.name, line)
            yield pair


class LabelsFile(PairFile):
    def __init__(self, source: Source, options: Options) -> None:
        super().__init__(source, options)
        self.layout = Layout("labels", separator="\t", family=self.family, reading="an id and a label on each line")

    def pairs(self) -> Iterator[Pair]:
        for number, line in enumerate(self.source.lines(self.options.encoding), 1):
            if not line.strip(' \t,;"'):
                continue
            if len(line) > limits.LABEL_LINE or not (row := ROW.fullmatch(line)) or not row["label"]:
                raise Problem(self.source.name, number, f"{quoted(line)} is not an id, a tab and a label. Correct it.")
            if number > 1 or not HEADER.fullmatch(row["id"]):
                yield Pair((), lines=(number,), triple_id=row["id"].strip(), label=row["label"])


def _with_edit_applied(pair: Pair, task: Task | None) -> Pair:
    """Make a label certain if its probabilities would not give it. It was edited, and merges read the probabilities."""
    if not pair.label or not pair.probabilities:
        return pair
    rivals = pair.probabilities
    if not pair.is_negative and _never_answers_negative(pair, task):
        rivals = {label: chance for label, chance in rivals.items() if not is_negative(label, pair.negative)}
    if pair.label in rivals and rivals[pair.label] == max(rivals.values()):
        return pair
    return pair.with_label(pair.label, {pair.label: 1.0})


def _never_answers_negative(pair: Pair, task: Task | None) -> bool:
    """Where the test set has no negative pairs, a run answers with its likeliest other label."""
    if task:
        return not task.test_has_negatives
    return any(not known.test_has_negatives and known.fits(pair.probabilities) for known in pair_tasks())


def are_labels(opening: Sequence[str], expected: bool) -> bool:
    """Return whether these lines are ids with relation labels.

    Unless relations are `expected`, the lines must not pass for numbered tokens: the ids differ, and the labels repeat.
    """
    rows = [ROW.fullmatch(line[: limits.LABEL_LINE]) for line in opening if line.strip()]
    cells = [(row["id"], row["label"]) for row in rows if row and row["label"] and not HEADER.fullmatch(row["id"])]
    if not cells:
        return False
    ids, labels = map(set, zip(*cells, strict=True))
    is_numbered = len(ids) >= 0.9 * len(rows) and all(re.search(r"\d", name) for name in ids)
    tags = [label for _, label in cells if bio.TAG.fullmatch(label.split()[-1])]
    # O is a tag, but beside ids and other labels it is the negative label.
    has_o_as_label = is_numbered and set(tags) == {"O"} and len(labels) > 1
    if 2 * len(tags) > len(cells) and not has_o_as_label:
        return False
    if expected or (is_numbered and any(label.endswith(SEMEVAL_DIRECTIONS) for label in labels)):
        return True
    if any(task.fits(labels) for task in pair_tasks()):
        return True
    return is_numbered and 4 * len(labels) <= len(cells) and all(opening[:-1])


def unknown_label(pair: Pair, label: str, known: Sequence[str], whose: str) -> Problem:
    remedy = f"{choices(label, known)} For other labels, give a task file that has them, as `task=...`."
    return Problem(pair.path, pair.line(), f"{quoted(label)} is not a label of {whose}. {remedy}")


def line_of(pair: Pair, form: str) -> bytes:
    """Return a pair's line, without a line end. JSON Lines keeps all that was read."""
    if form == "labels" and pair.label:
        return f"{pair.triple_id}\t{pair.label}".encode()
    if form != "jsonl":
        remedy = "Write them `to='labels'` or `to='jsonl'`." if pair.label else "Predict them first."
        raise Problem(pair.path, None, f"has relations that the {form} form cannot hold. {remedy}")
    record: dict[str, Any] = {"triple_id": pair.triple_id, "sentence_id": pair.sentence_id, "sentence": pair.text}
    for role, mention in zip(ROLES, (pair.subject, pair.object), strict=True):
        record |= {role: mention.text} | {f"{role}_{key}": getattr(mention, key) for key in ("start", "end", "type")}
    record |= {"relation": pair.label, "probabilities": pair.probabilities, "domain": pair.domain}
    stated = {key: value for key, value in record.items() if value or value == 0}
    return msgspec.json.encode(stated | dict(pair.extra))
