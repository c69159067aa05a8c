"""The one reader: any layout, from a file, a folder, a zip or standard input.

Other families than columns are imported when a file needs them, so that scoring starts at once.
"""

import io
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scorer.corpus import Corpus, Layout, Sentence
from scorer.declaration import Declaration
from scorer.formats.columns.plain import ColumnFile
from scorer.formats.columns.spreadsheet import Spreadsheet, dialect_of
from scorer.formats.columns.table import Table
from scorer.formats.file import File
from scorer.formats.jsonl import require_tails
from scorer.formats.options import Options
from scorer.formats.raw_text import RawText
from scorer.formats.records.detection import is_pubtator, table_of_records
from scorer.formats.sources import Source, file_source, is_zip, sources
from scorer.formats.tag_lines import TagLines, are_tag_lines
from scorer.formats.unread import refuse_unread_layout
from scorer.formats.webanno import WebAnnoFile, is_webanno
from scorer.problem import Problem
from scorer.relations import files as relations
from scorer.relations.semeval import SemEvalFile, is_semeval
from scorer.task import Task, as_task

if TYPE_CHECKING:
    from scorer.formats.texts import Texts

log = logging.getLogger(__name__)
OPENING_LINES = 200
JSON_START = re.compile(r'(\s*\[[][,\s]*|\s*)\{\s*"[^"\n]+"\s*:|[\[\s]*\[\s*"(O|[BIESLU]-[^"\s]+)"\s*[],]')
OWN_JSON_LINES = re.compile(rb'\{[^\n]*"tokens": ?\[[^\n]*"spans": ?\[')
NO_TEXT = {
    b"PK\3\4": "is a zip or an Excel workbook. Give a zip the ending .zip, and save a workbook as CSV.",
    b"\x1f\x8b": "is gzipped. Give it the ending .gz.",
    b"\xff\xff\xff\xff": "is an Arrow file. Write the dataset with to_parquet or to_json.",
}
_noted: set[tuple[object, ...]] = set()


@dataclass
class Reader(Options):
    """Streams sentences, as often as asked. `layout` and `repairs` are complete once the stream has ended."""

    layout: Layout = field(default=Layout(), init=False)
    repairs: list[Problem] = field(default_factory=list, init=False)

    def __iter__(self) -> Iterator[Sentence]:
        return self.sentences(hold=False)

    def corpus(self) -> Corpus:
        sentences = list(self.sentences(hold=True))
        require_tails(sentences)
        vetted = bool(self.task and self.task.of_relations)
        return Corpus(sentences, str(self.path), self.layout, self.repair, self.repairs, vetted=vetted)

    def sentences(self, hold: bool) -> Iterator[Sentence]:
        layouts, notes, total = [], [], 0
        self.repairs = []
        for file in self.files(hold):
            self.layout, count = file.layout, 0
            for sentence in file.sentences():
                count += 1
                yield sentence
            if not count and file.family != "brat" and not file.layout.passed_over:
                raise Problem(file.source.name, None, "is empty. Check the path, or remove the file.")
            total += count
            self.repairs += file.repairs
            layouts.append(file.layout)
            notes.append(file.note)
        if not total:
            raise Problem(self.path, None, "has no text. Check the path.")
        self.layout = _common(layouts)
        self._tell("; ".join(dict.fromkeys(part for note in notes if note for part in note.split("; "))))

    def _tell(self, note: str) -> None:
        """Once for each state of a file."""
        path = Path(self.path)
        key = path.absolute(), path.exists() and path.stat().st_mtime_ns, note
        if note and (key not in _noted or not path.exists()):
            _noted.add(key)
            log.info("%s is read as: %s.", "<stdin>" if str(self.path) == "-" else self.path, note)

    @cached_property
    def sources(self) -> list[Source]:
        """Kept, since a pipe can be opened only once."""
        path = Path(self.path)
        if path.suffix == ".ann" and path.with_suffix(".txt").is_file():
            return [file_source(path.with_suffix(".txt")), file_source(path)]
        return list(sources(self.path))

    @property
    def is_folder(self) -> bool:
        return Path(self.path).is_dir() or (is_zip(self.path) and len(self.sources) > 1)

    def files(self, hold: bool = False) -> Iterator[File]:
        """With `hold`, a file's rows stay in memory, which saves reading it twice."""
        if self.hook and Path(self.path).is_dir() and (file := self._hooked(Source(str(self.path), io.BytesIO))):
            return iter([file])
        if not self._is_brat():
            return (self._opened(source, hold) for source in self.sources)
        from scorer.formats.brat import BratDocument

        halves: dict[str, dict[str, Source]] = defaultdict(dict)
        for source in self.sources:
            if source.suffix in (".txt", ".ann"):
                halves[source.stem][source.suffix] = source
        return (BratDocument(half.get(".txt"), half.get(".ann"), self) for half in halves.values())

    def _is_brat(self) -> bool:
        """A blind folder has texts alone. Those are otherwise raw text, a sentence a line, where that may be given."""
        suffixes = {source.suffix for source in self.sources}
        if self.raw or ".ann" in suffixes or suffixes != {".txt"} or not self.is_folder:
            return ".ann" in suffixes and not self.raw
        if self.raw is None and not self._expects_documents:
            return False
        return all(self._is_prose(source) for source in self.sources[:5])

    @property
    def _expects_documents(self) -> bool:
        by_character = (not each.tokens and each.entities.listing != "tags" for each in self.declarations)
        return bool(self.task and self.task.form == "brat") or any(by_character)

    def _is_prose(self, source: Source) -> bool:
        file = self._recognised(source)
        if not isinstance(file, ColumnFile):
            return self._expects_documents and file.family in ("csv", "relations")
        return file.looks_like_prose() or (self._expects_documents and not file.has_tags())

    @cached_property
    def known_texts(self) -> Sequence["Texts"]:
        from scorer.formats.texts import Texts

        def blind(path: str | Path) -> Corpus:
            reader = replace(self, path=path, splits=(), gold=True, blind=True, raw=False, texts=others(path))
            if self.entities and len(self.known_entities) == len(self.entities):
                reader.known_entities = self.known_entities  # which saves reading them for each split
            return reader.corpus()

        def others(path: str | Path) -> list[str | Path]:
            return [each for each in self.texts if each != path]

        found = []
        paths = [Path(split).resolve() for split in self.splits if not isinstance(split, Corpus)]
        for split in () if Path(self.path).resolve() in paths else self.splits:
            if isinstance(split, Corpus):
                found.append(Texts.of(split, is_split=True, is_gold=True))
            elif Path(split).exists():
                found.append(Texts.of(blind(split), is_split=True))
        for path in self.texts:
            is_folder = Path(path).is_dir()
            found += (
                Texts.in_folder(Path(path), self.encoding) if is_folder else [Texts.of(blind(path), is_split=False)]
            )
        return found

    @cached_property
    def known_entities(self) -> Sequence["Texts"]:
        from scorer.formats.texts import Texts

        table = replace(self, splits=(), entities=(), gold=True, blind=False, raw=False, is_entity_table=True)
        paths = [path for path in self.entities if Path(path).resolve() != Path(self.path).resolve()]
        corpora = [replace(table, path=path).corpus() for path in paths]
        for corpus in corpora:
            if not corpus.layout.own_entities:
                raise Problem(
                    corpus.path, None, "is a table of relations. As `entities=...`, give that of their entities."
                )
        return [Texts.of(corpus, is_split=False) for corpus in corpora]

    @property
    def new_layout(self) -> Declaration | None:
        """The layout in which an answer is written anew, if it cannot be filled into this file."""
        return None if self.is_folder else self._recognised(self.sources[0]).new_layout

    def _hooked(self, source: Source) -> File | None:
        from scorer.formats.records.hook import HookFile, read_with

        documents = read_with(self.hook, source, self) if self.hook else None
        return None if documents is None else HookFile(source, self, documents)

    def _opened(self, source: Source, hold: bool) -> File:
        file = self._recognised(source)
        if isinstance(file, ColumnFile) and not self.raw and file.looks_like_prose():
            if self.raw is False:
                message = (
                    "holds running text, not a token and its tags on each line. Give a tokenised or labelled file."
                )
                raise Problem(source.name, 1, message)
            return RawText(source, self)
        if isinstance(file, Table):
            file.understand(hold)
        return file

    def _recognised(self, source: Source) -> File:
        first_bytes = next(source.chunks(), b"")
        if self.hook and not self.raw and not OWN_JSON_LINES.match(first_bytes) and (hooked := self._hooked(source)):
            return hooked
        if source.suffix == ".parquet" or first_bytes.startswith(b"PAR1\x15"):
            from scorer.formats.records.parquet import ParquetFile

            return ParquetFile(source, self)
        for magic, message in NO_TEXT.items():
            if first_bytes.startswith(magic):
                raise Problem(source.name, None, message)
        start = source.start(self.encoding)
        first = start.lstrip().partition("\n")[0]
        if "\0" in first:
            message = "is binary, or UTF-16 without its mark. Save it as UTF-8 text, or give `encoding='utf-16'`."
            raise Problem(source.name, 1, message)
        if "\r" in first.strip():
            raise Problem(source.name, 1, "has lines that end in CR alone. Save it with LF or CRLF.")
        if self.raw:
            return RawText(source, self)
        if source.suffix in (".jsonl", ".json", ".ndjson") or JSON_START.match(start):
            from scorer.formats.records.json_file import JsonFile

            if start.lstrip("[], \r\n").startswith("{'"):
                refuse_unread_layout(source, start.split("\n"))
            file = JsonFile(source, self, start)
            is_of_relations = any(relations.is_record(record) for _, record in islice(file.records(), 1))
            return relations.RecordsFile(source, self, file.records()) if is_of_relations else file
        opening = list(islice(source.lines(self.encoding), OPENING_LINES))
        if is_webanno(opening):
            return WebAnnoFile(source, self, opening)
        if is_pubtator(opening):
            from scorer.formats.records.pubtator import PubTatorFile

            return PubTatorFile(source, self)
        if is_semeval(opening):
            return SemEvalFile(source, self)
        refuse_unread_layout(source, opening)
        if are_tag_lines(opening, self):
            return TagLines(source, self)
        if table := table_of_records(opening, source.suffix, self):
            from scorer.formats.records.table import TableFile

            return TableFile(source, self, table)
        if self.kind != "entities" and not self.blind and relations.are_labels(opening, self.expects_relations):
            return relations.LabelsFile(source, self)
        dialect = dialect_of(source, self, opening)
        return Spreadsheet(source, self, dialect) if dialect else ColumnFile(source, self, opening)


def _common(layouts: list[Layout]) -> Layout:
    """Domain files of several forms have no common one; a nested domain may also look flat by chance."""
    if len({(layout.form, layout.columns) for layout in layouts}) == 1:
        # Only some of the files may show how line ends or emoji count.
        fullest = max(layouts, key=lambda layout: len(layout.declaration.counting) if layout.declaration else 0)
        passed_over = {
            name: number + at for number, layout in enumerate(layouts) for name, at in layout.passed_over.items()
        }
        return replace(layouts[0], declaration=fullest.declaration, passed_over=passed_over)
    widths = {len(layout.columns) for layout in layouts}
    if len(widths) == 1 and (levels := [layout for layout in layouts if layout.form == "levels"]):
        return levels[0]
    return replace(layouts[0], form="stacked", columns=())


def read(path: str | Path, *, task: Task | str | Path | None = None, **options: Any) -> Corpus:
    """Read a whole corpus. `task` may be a name or a file, and `options` are those of `Options`."""
    if unknown := options.keys() - {option.name for option in fields(Options)}:
        raise TypeError(f"read() got an unexpected keyword argument {min(unknown)!r}")
    return Reader(path, task=as_task(task), **options).corpus()
