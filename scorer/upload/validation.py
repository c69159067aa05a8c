"""The submission rules."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from itertools import zip_longest
from pathlib import Path
from typing import Any

from scorer.alignment import MISSING, align, require_aligned
from scorer.corpus import Corpus, Sentence
from scorer.formats.columns.rows import ANY_TAG
from scorer.formats.like import Template
from scorer.formats.reader import Reader
from scorer.formats.sources import MARKS, Source, is_zip, open_zip, sources
from scorer.placing import OTHER_TOKENS
from scorer.problem import Problem, quoted
from scorer.task import Task, auto_task
from scorer.upload.labels import validate_labels
from scorer.upload.naming import file_names, is_named
from scorer.upload.relations import check_relations
from scorer.upload.results import Verdict
from scorer.upload.shape import require_shape

LOOSE_SPACING = re.compile(r"\t|  |^ | $")
TAG_CELL = re.compile(rf'(?<![^\s,;|"]){ANY_TAG}(?:[ \t|]{ANY_TAG})*(?![^\s,;"])')


def validate(path: str | Path, task: Task | None, test: Corpus | None = None, **reading: Any) -> Verdict:
    """Raises the first Problem that would get the file rejected or misread. With no task, the test set sets the layout.

    A zip is uploaded as it is, so its bytes must be exact. In a plain file, what packing mends is only a warning.
    """
    rules = task or auto_task(())
    if (test or rules).kind == "relations":
        return validate_labels(path, task, test, **reading)
    encoding = "utf-8" if is_zip(path) and not rules.follows_test else reading.get("encoding", "utf-8")
    template = Template(test.path, task, is_upload=True, **reading) if test and Path(test.path).exists() else None
    if is_zip(path):
        _require_names(Path(path), task, test, template)
    reading["encoding"] = encoding
    reading["splits"] = [test, *reading.get("splits", ())] if test else reading.get("splits", ())
    reader = Reader(path, task=task, **reading)
    corpus = reader.corpus()
    verdict = check_content(corpus, task, test)
    if OTHER_TOKENS in verdict.corpus.forgiven or corpus.layout.family == "text":
        raise Problem(path, None, f"is not laid out like the test set: {corpus.layout.reading}. Pack it with submit.")
    require_form(corpus, rules)
    wanted = (template.new_layout or template.layout_of_records) if template else rules.upload
    if rules.follows_test and wanted:
        verdict.warnings += require_shape(corpus, wanted, is_declared=wanted is rules.upload)
        loose = []
    elif rules.follows_test:
        loose = list(_unlike_the_test(reader, verdict.corpus, template)) if template else []
    else:
        loose = _loose_bytes(path, corpus, test, encoding) if Path(path).is_file() else []
    if loose and is_zip(path):
        raise loose[0]
    verdict.warnings += loose
    return verdict


def check_content(corpus: Corpus, task: Task | None, test: Corpus | None) -> Verdict:
    """The rules that do not depend on how the file is written."""
    given = corpus
    if task:
        heading = f"[files.{json.dumps(corpus.path, ensure_ascii=False)}]"
        task.require_types(corpus, f"To pack another tool's file, write `rename` under {heading} in harness.toml.")
    if test:
        require_domains(test, task)
        corpus, asked = align(corpus, test)
        if MISSING in corpus.forgiven:
            message = f"lacks documents of {test.path}. Give each one its record, also if it has no entity."
            raise Problem(corpus.path, None, message)
        if "blank-lines" in corpus.forgiven and task and not task.follows_test:
            require_aligned(given, test, ignore_tokens=True)
    wanted = "relations" if task and task.given else "entities"
    if not (corpus.relation_labels if wanted == "relations" else any(sentence.spans for sentence in corpus)):
        message = f"has no {wanted}. Is it the blind test set itself? If it is a prediction, its model learnt nothing."
        raise Problem(corpus.path, None, message)
    mended = "as B-" if corpus.layout.scheme == "BIO" else "well-formed"
    warnings = [Problem(r.path, r.line, f"{r.message}; submit writes it {mended}.") for r in corpus.repairs]
    if task and test and test.domains and (absent := [name for name in task.domains if name not in test.domains]):
        message = f"lacks these domains of {task.name}: {', '.join(absent)}. Is it the whole test set?"
        warnings.insert(0, Problem(test.path, None, message))
    if task and task.relations:
        warnings += check_relations(corpus, task, asked if test else None)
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
    """What can be told without the test file."""
    layout, wanted = corpus.layout, task.layout()
    plain = layout.family == "columns" and not layout.tag_columns and not layout.comments and corpus.has_words
    fits = {
        "columns": plain and (layout.columns == wanted.columns or (layout.form == "flat" and len(task.labels) == 1)),
        "stacked": plain and layout.form in ("stacked", "flat", "levels", "columns"),
        "flat": plain and layout.form == "flat",
        "tags": layout.family == "columns" and not corpus.has_words,
        "brat": layout.family == "brat",
        "test": True,
    }
    first = corpus.sentences[0]
    if not fits[task.form]:
        found = f"{len(layout.columns)} tag columns" if layout.columns else f"the {layout.form} form"
        found = found if plain or layout.form == "jsonl" else layout.reading
        needed = f"{len(wanted.columns)} tag columns" if wanted.columns else f"the {task.form} form"
        remedy = (
            "Pack it with submit"
            if task.form in ("tags", "brat")
            else f"To mend it, convert it with `to='{task.form}'`"
        )
        raise Problem(first.path, first.line(), f"has {found}, but {task.name} takes {needed}. {remedy}.")
    if (
        task.form != "test"
        and layout.form != "jsonl"
        and (layout.scheme, layout.spelling) != (task.scheme, task.spelling)
    ):
        raise Problem(
            first.path, None, f"has {layout.scheme} tags, but {task.name} takes {task.scheme}. Pack it with submit."
        )
    for sentence in corpus if task.flat and not task.given else ():
        if lost := set(sentence.view("all")).difference(task.answer(sentence).spans):
            message = f"has entities that overlap, but {task.name} is flat. Pack it with submit."
            raise Problem(sentence.path, sentence.line(min(lost).start), message)


def _require_names(path: Path, task: Task | None, test: Corpus | None, template: Template | None) -> None:
    with open_zip(path) as archive:
        names = archive.namelist()
    rules = task or auto_task(())
    if not rules.zip:
        raise Problem(path, None, f"is a zip, but {rules.name} takes the file itself. Pack it with submit.")
    several = rules.per_domain or (rules.follows_test and (template.is_folder if template else not rules.upload))
    if not names or (len(names) > 1 and not several) or any("/" in name or "\\" in name for name in names):
        held = ", ".join(map(quoted, names[:5])) or "nothing"
        wanted = "its files" if several else "one file"
        raise Problem(path, None, f"holds {held}, but must hold {wanted} and no folder. Pack it with submit.")
    if several and test and template:
        for pattern in file_names(rules, "{team}", test, template):
            if not any(is_named(name, pattern) for name in names):
                raise Problem(path, None, f"lacks {quoted(pattern)}. Pack it with submit.")
    elif rules.file_name and not all(is_named(name, rules.file_name) for name in names):
        raise Problem(path, None, f"holds {quoted(names[0])}, not {quoted(rules.file_name)}. Pack it with submit.")
    elif task and not several and not task.file_name and task.file_marker not in names[0]:
        raise Problem(path, None, f"the name {quoted(names[0])} lacks {task.file_marker}. Pack it with submit.")


def _unlike_the_test(reader: Reader, aligned: Corpus, template: Template) -> Iterator[Problem]:
    """Refuses a file that is not the test file with entities filled in, and yields differences of spacing alone."""
    expected, remedy = template.filled(aligned), "Write it `like=...` the test file, or pack it with submit."
    ours, theirs, task = reader.layout, template.corpus.layout, template.task
    if ours.family != theirs.family:
        raise Problem(
            reader.path, None, f"has {ours.reading or 'other files'}, unlike {template.reader.path}. {remedy}"
        )
    if ours.form == "jsonl":
        return
    scheme = theirs.scheme if template.corpus.types else task.scheme if task and task.levels else ours.scheme
    if {ours.scheme, scheme} - {"BIO", "IOB1"} and ours.scheme != scheme:
        raise Problem(reader.path, None, f"has {ours.scheme} tags, where the test set takes {scheme}. {remedy}")
    if len(reader.sources) != len(template.reader.sources):
        raise Problem(reader.path, None, f"has not as many files as {template.reader.path}. {remedy}")
    for source, (name, chunks) in zip(reader.sources, expected, strict=True):
        wanted = Source(name, partial(BytesIO, b"".join(chunks)))
        found, right = (list(each.whole_lines(reader.encoding)) for each in (source, wanted))
        if difference := _first_difference(found, right, lambda line: _masked(line).split()):
            line, here, there = difference
            raise Problem(source.name, line, f"has {here}, where the test set's layout has {there}. {remedy}")
        if next(source.chunks()).startswith(MARKS) != next(wanted.chunks()).startswith(MARKS):
            yield Problem(source.name, 1, "differs from the test set in its byte-order mark; submit mends that.")
        if difference := _first_difference(found, right, _masked):
            yield Problem(
                source.name, difference[0], "has other spacing or line ends than the test set; submit mends that."
            )


def _masked(line: str) -> str:
    """Which level holds an entity, and how it opens, is the team's affair."""
    return TAG_CELL.sub(lambda tags: re.sub(r"[^ \t|]+", "O", tags[0]), line)


def _first_difference(ours: list[str], theirs: list[str], key: Callable[[str], object]) -> tuple[int, str, str] | None:
    for number, (one, other) in enumerate(zip_longest(ours, theirs, fillvalue=""), 1):
        if one != other and key(one) != key(other):
            return number, quoted(one.rstrip("\r\n")), quoted(other.rstrip("\r\n"))
    return None


def _loose_bytes(path: str | Path, corpus: Corpus, test: Corpus | None, encoding: str) -> list[Problem]:
    """What this reader forgives and the organisers' may not, each at its first line."""
    faults: dict[str, int] = {}
    for source in sources(path):
        if next(source.chunks()).startswith(MARKS):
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
