"""The two files of a relation task: records as JSON, and answers as `triple_id`, a tab and a label."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from scorer.corpus import Layout
from scorer.formats import bio, limits
from scorer.formats.answers import Answers
from scorer.formats.file import File
from scorer.formats.options import Options
from scorer.formats.sources import Source
from scorer.problem import Problem, choices, quoted
from scorer.relations.mentions import squeezed
from scorer.relations.pair import Mention, Pair, is_negative
from scorer.task import built_in_tasks

SHAPE = '{"triple_id": "t1", "sentence": "…", "subject": "…", "object": "…", "relation": "…"}'
ROLES = "subject", "object"
# A label may hold commas and spaces, so only the first separator counts.
ROW = re.compile(r'\s*"?(?P<id>[^\t"]+?(?="?\s*\t)|[^\s,;"]+)"?(?:\s*[,;]\s*|\s+|$)"?(?P<label>.*?)"?\s*')
HEADER = re.compile(r"(?i)(triple[_ ]?)?id")


class Record(msgspec.Struct, omit_defaults=True):
    triple_id: str | int
    sentence_id: str | int | None = None
    sentence: str | None = None
    subject: str | Mention = ""
    subject_start: int | None = None
    subject_end: int | None = None
    subject_type: str | None = None
    object: str | Mention = ""
    object_start: int | None = None
    object_end: int | None = None
    object_type: str | None = None
    relation: str | None = None
    probabilities: dict[str, Annotated[float, msgspec.Meta(ge=0, le=1.0001)]] = {}
    domain: str | None = None


class PairFile(File):
    family = "relations"

    @abstractmethod
    def pairs(self) -> Iterator[Pair]: ...

    def sentences(self) -> Iterator[Pair]:
        source, task = self.source, self.options.task if self.options.task and self.options.task.of_relations else None
        negative = task.negative if task and self.options.negative is None else self.options.negative
        known = {*task.labels, negative, None} if task else set()
        lines: dict[str, int | None] = {}
        labels: dict[str | None, None] = {}
        for pair in self.pairs():
            if not pair.triple_id or re.search(r"[\t\r\n]", pair.triple_id + (pair.label or "")):
                raise Problem(source.name, pair.line(), "needs a triple_id and a label with no tab or line break.")
            if pair.triple_id in lines:
                message = f"the id {quoted(pair.triple_id)} is at line {lines[pair.triple_id]} too. Keep one of them."
                raise Problem(source.name, pair.line(), message)
            if task and (unknown := {pair.label, *pair.probabilities} - known):
                raise unknown_label(replace(pair, path=source.name), str(unknown.pop()), task.labels, task.name)
            lines[pair.triple_id], labels[pair.label] = pair.line(), None
            yield replace(pair, negative=negative, path=source.name, domain=pair.domain or source.domain)
        self._check_negative([label for label in labels if label], negative)

    def _check_negative(self, labels: Sequence[str], negative: str | None) -> None:
        """A mistyped negative label would let the real one earn points."""
        usual = [label for label in labels if is_negative(label, None)]
        if negative is None and usual and self.options.gold:
            self.note = f"relations, with {usual[0]} as the negative label"
        alike = [label for label in labels if negative and label.casefold() == negative.casefold()] or usual
        if self.options.negative and negative not in labels and alike and self.options.gold:
            raise Problem(self.source.name, None, f"has no label {negative}. Is it `negative='{alike[0]}'`?")

    def filled(self, answers: Answers) -> Iterator[bytes]:
        raise Problem(self.source.name, None, "has relations, which are answered apart. Write them `to='labels'`.")


class RecordsFile(PairFile):
    def __init__(self, source: Source, options: Options, records: Iterator[tuple[int, dict[str, Any]]]) -> None:
        super().__init__(source, options)
        self.records = records
        self.layout = Layout("jsonl", family=self.family, reading="JSON records of relations")

    def pairs(self) -> Iterator[Pair]:
        for line, found in self.records:
            try:
                pair = _pair(msgspec.convert(found, Record), found, line)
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


def is_record(record: Mapping[str, Any]) -> bool:
    return "triple_id" in record or (record.keys() >= {*ROLES, "relation"} and "spans" not in record)


def are_labels(opening: Sequence[str], expected: bool) -> bool:
    """Unless relations are `expected`, it must not pass for numbered tokens: its ids differ, and its labels repeat."""
    rows = [ROW.fullmatch(line[: limits.LABEL_LINE]) for line in opening if line.strip()]
    cells = [(row["id"], row["label"]) for row in rows if row and row["label"] and not HEADER.fullmatch(row["id"])]
    if not cells or 2 * sum(bool(bio.TAG.fullmatch(label.split()[-1])) for _, label in cells) > len(cells):
        return False
    if expected:
        return True
    ids, labels = map(set, zip(*cells, strict=True))
    built_in = any(task.of_relations and task.fits(labels) for task in built_in_tasks().values())
    numbered = len(ids) >= 0.9 * len(rows) and all(re.search(r"\d", name) for name in ids)
    return built_in or (numbered and 4 * len(labels) <= len(cells) and "O" not in labels and all(opening[:-1]))


def unknown_label(pair: Pair, label: str, known: Sequence[str], whose: str) -> Problem:
    remedy = f"{choices(label, known)} For other labels, give a task file that has them, as `task=...`."
    return Problem(pair.path, pair.line(), f"{quoted(label)} is not a label of {whose}. {remedy}")


def line_of(pair: Pair, form: str) -> bytes:
    """Without its end. JSON Lines keeps all that was read."""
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


def _pair(record: Record, found: Mapping[str, Any], line: int) -> Pair:
    subject, other = (_mention(record, role) for role in ROLES)
    return Pair(
        tuple((record.sentence or "").split()),
        domain=record.domain,
        text=record.sentence,
        lines=(line,),
        extra={key: value for key, value in found.items() if key not in Record.__struct_fields__},
        triple_id=str(record.triple_id).strip(),
        sentence_id="" if record.sentence_id is None else str(record.sentence_id),
        subject=subject,
        object=other,
        label=(record.relation or "").strip() or None,
        probabilities=record.probabilities,
    )


def _mention(record: Record, role: str) -> Mention:
    given = getattr(record, role)
    if isinstance(given, str):
        given = Mention(given, *(getattr(record, f"{role}_{key}") for key in ("start", "end", "type")))
    text, (start, end) = given.text.strip(), (given.start, given.end)
    if record.sentence is None:
        return replace(given, text=text)
    if not text or not record.sentence.strip():
        raise ValueError(f"the sentence or its {role} is empty")
    if start is None or start < 0:
        return Mention(text, type=given.type or None)
    end = min(start + len(given.text) if end is None else end, len(record.sentence))
    there = record.sentence[start:end]
    if not there.strip() or squeezed(there)[0] != squeezed(text)[0]:
        raise ValueError(
            f"the {role} is {quoted(text)}, but its offsets hold {quoted(there)}. "
            "Count characters from 0, with the end excluded, or leave the offsets out"
        )
    return Mention(text, start, end, given.type or None)
