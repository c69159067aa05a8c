"""Finding the texts of a file that has only ids and offsets."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from scorer.corpus import Corpus, Document, Sentence
from scorer.formats.counting import Sample, least_faults
from scorer.formats.order import remedy_for_order
from scorer.formats.sources import Source, sources
from scorer.problem import Problem, quoted

TOTALS = "If this last row holds totals or a note, delete it."


class NoTexts(Problem):
    """A file has no texts of its own, and the known ones do not settle which it belongs to."""


@dataclass
class Texts:
    """Documents by their ids, which may repeat. A folder's files are read when they are asked for.

    An answer to a split covers all of its documents. `is_gold` marks the split that a prediction is scored against.
    """

    path: str
    order: list[str | None] = field(default_factory=list)
    by_id: dict[str | None, list[Document | Source]] = field(default_factory=dict)
    passed_over: frozenset[str] = frozenset()
    is_split: bool = False
    is_gold: bool = False
    encoding: str = "utf-8"

    @classmethod
    def of(cls, corpus: Corpus, *, is_split: bool, is_gold: bool = False) -> "Texts":
        texts = cls(corpus.path, passed_over=frozenset(corpus.layout.passed_over), is_split=is_split, is_gold=is_gold)
        for document in corpus.documents():
            texts.order.append(document.id)
            texts.by_id.setdefault(document.id, []).append(document)
            for sentence in document.sentences:
                if sentence.id not in (None, document.id):
                    texts.by_id.setdefault(sentence.id, []).append(Document([sentence]))
        return texts

    @classmethod
    def in_folder(cls, folder: Path, encoding: str) -> Iterator["Texts"]:
        """Yield the `.txt` files of a folder, and those of each folder in it, by their names without the ending."""
        for place in [folder, *sorted(path for path in folder.iterdir() if path.is_dir())]:
            if any(place.glob("*.txt")):
                files = {source.stem: source for source in sources(place) if source.suffix == ".txt"}
                yield cls(str(place), [*files], {name: [source] for name, source in files.items()}, encoding=encoding)

    def has(self, name: str | None) -> bool:
        return name in self.by_id or name in self.passed_over

    def document(self, name: str | None, occurrence: int = 0) -> Document | None:
        """Return a document, or None if it has no words or its id does not occur that often."""
        own = self.by_id.get(name, [])
        if occurrence >= len(own):
            return None
        found = own[occurrence]
        if isinstance(found, Source):
            text = found.text(self.encoding)
            found = own[occurrence] = Document([Sentence((text,), text=text, offsets=((0, len(text)),), document=name)])
        return found

    def documents(self) -> Iterator[Document]:
        seen = Counter[str | None]()
        for name in self.order:
            if document := self.document(name, seen[name]):
                yield document
            seen[name] += 1

    def of_domain(self, name: str) -> "Texts":
        """Return the documents of one domain, which a file of that name answers. If it has none, return all."""
        own = [each for each in self.documents() if each.sentences[0].domain == name] if self.is_split else []
        return replace(self, order=[None] * len(own), by_id={None: [*own]}) if own else self

    def by_sentence(self) -> "Texts":
        """Return the sentences of a file of tokens as texts of their own. A tool is often given them one by one."""
        documents = list(self.documents()) if self.is_split else []
        if not documents or any(document.text is not None for document in documents):
            return self
        sentences: list[Document | Source] = [Document([each]) for whole in documents for each in whole.sentences]
        return replace(self, order=[None] * len(sentences), by_id={None: sentences})

    def is_copy_of(self, other: "Texts") -> bool:
        if self.by_id.keys() != other.by_id.keys():
            return False
        pairs = ((self.document(name), other.document(name)) for name in self.by_id)
        return all(ours and theirs and ours.identity == theirs.identity for ours, theirs in pairs)


class Line(NamedTuple):
    """A record's line, and a function that says what of the record does not fit a document, if anything."""

    number: int
    misfit: Callable[[Document], str | None]


def texts_for(
    path: str,
    ids: Sequence[str | None],
    known: Sequence[Texts],
    samples: Callable[[Texts], list[Sample]],
    lines: Sequence[Line],
    id_lines: Sequence[int],
    last_row: int | None,
) -> Texts:
    """Return the texts that the whole file belongs to. Splits can share ids, so one id decides nothing.

    A file without ids has the documents of its split in order, and each of its `lines` must fit its document.
    `id_lines` has the line on which each id first stands, and `last_row` is a table's last line.
    """
    if not known:
        raise NoTexts(
            path,
            None,
            'has labels but no texts. Name the folder of its texts with texts = "FOLDER" in harness.toml, or for init '
            "as `texts=...`. A prediction can also take them from the gold, another prediction, dev or test.",
        )
    if None in ids:
        fitting = _in_order(path, len(ids), known, lines)
    else:
        fitting = _with_all_ids(path, ids, known, id_lines, last_row)
    fitting = [texts for texts in fitting if texts.is_split] or fitting
    distinct = [one for at, one in enumerate(fitting) if not any(map(one.is_copy_of, fitting[:at]))]
    if len(distinct) > 1:
        faults = [least_faults(samples(texts)) for texts in distinct]
        distinct = [texts for texts, own in zip(distinct, faults, strict=True) if own <= 2 * min(faults) + 0.25]
    if len(distinct) > 1:
        distinct = [texts for texts in distinct if {*texts.order, *texts.passed_over} == set(ids)] or distinct
    if len(distinct) > 1 and not distinct[0].is_gold:
        message = f"could belong to {distinct[0].path} or to {distinct[1].path}, which both have all its ids."
        raise NoTexts(path, None, f"{message} Give the records their texts, or use our JSON Lines.")
    return distinct[0]


def _in_order(path: str, count: int, known: Sequence[Texts], lines: Sequence[Line]) -> list[Texts]:
    """Return the texts that have a fitting document for each record. If there is a gold, it must be one of them."""
    known = [texts if len(texts.order) == count else texts.by_sentence() for texts in known]
    problems = [_misfit(path, count, texts, lines) for texts in known]
    fitting = [texts for texts, problem in zip(known, problems, strict=True) if not problem]
    if fitting and not (known[0].is_gold and problems[0]):
        return fitting
    if fitting:
        message = f"fits {fitting[0].path}, and not {known[0].path}. Give the prediction for {known[0].path}."
        raise NoTexts(path, problems[0].line if problems[0] else None, message)
    as_many = [problem for problem in problems if problem and problem.line and not known[0].is_gold]
    raise next(filter(None, [*as_many, *problems]))


def _misfit(path: str, count: int, texts: Texts, lines: Sequence[Line]) -> NoTexts | None:
    if len(texts.order) != count:
        message = f"has {count:,} records without ids or texts, but {texts.path} has {len(texts.order):,}."
        remedy = "Give each document its record, also if it has no entity. Is this file for another split?"
        return NoTexts(path, None, f"{message} {remedy}")
    documents = list(texts.documents()) if lines else []
    for line, document in zip(lines, documents, strict=False):
        if misfit := line.misfit(document):
            domains = [each.sentences[0].domain for each in documents]
            remedy = remedy_for_order(domains, lambda at, text: not lines[at].misfit(documents[text]), texts.path)
            words = quoted(document.text or " ".join(document.tokens))
            message = f"{misfit}, which does not fit {words} at {document.sentences[0].place()}."
            return NoTexts(path, line.number, f"{message} {remedy}")
    return None


def _with_all_ids(
    path: str, ids: Sequence[str | None], known: Sequence[Texts], id_lines: Sequence[int], last_row: int | None
) -> list[Texts]:
    fitting = [texts for texts in known if all(map(texts.has, ids))]
    if not fitting:
        nearest = max(known, key=lambda texts: sum(map(texts.has, ids)))
        stranger, line = next((name, line) for name, line in zip(ids, id_lines, strict=True) if not nearest.has(name))
        message = f"names the document {quoted(str(stranger))}, which {nearest.path} does not have"
        if line == last_row and len(ids) > 1:
            raise NoTexts(path, line, f"{message}. {TOTALS} Otherwise, correct the id.")
        others = dict.fromkeys(texts.path for texts in known if texts.path != nearest.path)
        also = f", and its ids are not all in {' or '.join(others)} either" if others else ""
        raise NoTexts(path, line, f"{message}{also}. Use the ids of one split.")
    return fitting
