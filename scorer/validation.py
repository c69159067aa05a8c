"""The submission rules."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from scorer.alignment import require_aligned
from scorer.corpus import Corpus, Sentence
from scorer.formats.reader import read
from scorer.formats.sources import is_zip, open_zip, sources
from scorer.problem import Problem, quoted
from scorer.task import Task

LOOSE_SPACING = re.compile(r"\t|  |^ | $")


@dataclass
class Verdict:
    corpus: Corpus
    warnings: list[Problem] = field(default_factory=list)


def validate(path: str | Path, task: Task | None, test: Corpus | None = None, **reading: str) -> Verdict:
    """Raises the first Problem that would get the file rejected or misread.

    A zip is uploaded as it is, so its bytes must be exact. In a plain file, what packing mends is only a warning.
    """
    if is_zip(path):
        _require_one_file_at_root(Path(path), task.file_marker if task else "")
        reading = {**reading, "encoding": "utf-8"}
    corpus = read(path, task=task, **reading)
    verdict = check_content(corpus, task, test)
    if task:
        require_form(corpus, task)
    loose = _loose_bytes(path, corpus, test, reading.get("encoding", "utf-8")) if Path(path).is_file() else []
    if loose and is_zip(path):
        raise loose[0]
    verdict.warnings += loose
    return verdict


def check_content(corpus: Corpus, task: Task | None, test: Corpus | None) -> Verdict:
    """The rules that do not depend on how the file is written."""
    if task:
        task.require_types(corpus)
    if test:
        require_domains(test, task)
        require_aligned(corpus, test)
    if not any(sentence.spans for sentence in corpus):
        message = "has no entities. Is it the blind test set itself? If it is a prediction, its model learnt nothing."
        raise Problem(corpus.path, None, message)
    warnings = [Problem(r.path, r.line, f"{r.message}; submit writes it as B-.") for r in corpus.repairs]
    if task and test and test.domains and (absent := [name for name in task.domains if name not in test.domains]):
        message = f"lacks these domains of {task.name}: {', '.join(absent)}. Is it the whole test set?"
        warnings.insert(0, Problem(test.path, None, message))
    return Verdict(corpus, warnings)


def require_domains(test: Corpus, task: Task | None) -> None:
    """Refuse a stray file in the test folder, whose sentences the organisers do not have."""
    domains: dict[str, list[Sentence]] = defaultdict(list)
    for sentence in test:
        domains[sentence.domain or ""].append(sentence)
    if task and task.domains and domains.keys() > set(task.domains):
        extra = next(name for name in domains if name not in task.domains)
        message = f"{quoted(extra)} is not one of the {len(task.domains)} domains of {task.name}. Move it elsewhere."
        raise Problem(domains[extra][0].path, None, message)
    first_with: dict[tuple[tuple[str, ...], ...], str] = {}
    for name in sorted(domains, key=len):
        original = first_with.setdefault(tuple(sentence.tokens for sentence in domains[name]), name)
        if original != name and original in name:
            raise Problem(domains[name][0].path, None, f"is a copy of the domain {original}. Move it elsewhere.")


def require_form(corpus: Corpus, task: Task) -> None:
    layout, wanted = corpus.layout, task.layout()
    fits = {
        "columns": layout.columns == wanted.columns or (layout.form == "flat" and len(task.labels) == 1),
        "stacked": layout.form in ("stacked", "flat", "levels", "columns"),
        "flat": layout.form == "flat",
    }
    if not fits[task.form]:
        found = f"{len(layout.columns)} tag columns" if layout.columns else f"the {layout.form} form"
        needed = f"{len(wanted.columns)} tag columns" if wanted.columns else f"the {task.form} form"
        message = f"has {found}, but {task.name} takes {needed}. To mend it, convert it with `to='{task.form}'`."
        raise Problem(corpus.sentences[0].path, corpus.sentences[0].line(), message)


def _require_one_file_at_root(path: Path, marker: str) -> None:
    with open_zip(path) as archive:
        names = archive.namelist()
    if len(names) != 1 or "/" in names[0] or "\\" in names[0]:
        held = ", ".join(map(quoted, names[:5])) or "nothing"
        raise Problem(path, None, f"holds {held}, but must hold one file and no folder. Pack it with submit.")
    if marker not in names[0]:
        raise Problem(path, None, f"the name {quoted(names[0])} lacks {marker}. Pack it with submit.")


def _loose_bytes(path: str | Path, corpus: Corpus, test: Corpus | None, encoding: str) -> list[Problem]:
    """What this reader forgives and the organisers' may not, each at its first line."""
    faults: dict[str, int] = {}
    for source in sources(path):
        if next(source.chunks()).startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")):
            faults["starts with a byte-order mark"] = 1
        after_blank = True
        for number, line in enumerate(source.lines(encoding), 1):
            if corpus.layout.form == "columns" and LOOSE_SPACING.search(line):
                faults.setdefault("has fields that are not joined by single spaces", number)
            if after_blank and not line:
                faults.setdefault("has a blank line too many", number)
            after_blank = not line
    if test and test.layout.newline != corpus.layout.newline:
        faults["has other line ends than the test set"] = 1
    return [Problem(path, line, f"{fault}; submit mends that.") for fault, line in faults.items()]
