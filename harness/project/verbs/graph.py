"""From text to a knowledge graph."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import msgspec

from harness.project.files.outputs import Output
from harness.project.files.workspace import Workspace
from harness.project.lineage.staleness import input_of, run_origin
from harness.tables.render import Cell, Figure, Table, render
from scorer import Problem
from scorer.relations.triples import Triple, triples
from systems.runs.loading import load_run
from systems.runs.run import Run
from systems.system import tagged

log = logging.getLogger(__name__)


def graph(
    space: Workspace,
    source: str,
    *,
    entities: str,
    relations: str,
    output: str = "graph.jsonl",
    raw: bool | None = None,
) -> Path:
    """Find the entities of a text with one run, and their relations with another. A .csv `output` is a table."""
    runs = [Run(space.run_folder(name)) for name in (entities, relations)]
    for run, kind in zip(runs, ("entities", "relations"), strict=True):
        if run.manifest().task.kind != kind:
            raise Problem(run.folder, None, f"is not a run of {kind}. Give one as `{kind}=...`.")
    manifest = runs[1].manifest()
    if manifest.task.negative_label not in manifest.relations.labels:
        message = "has not learnt a negative label, so it would relate every two entities. Train it with such pairs."
        raise Problem(runs[1].folder, None, message)
    if not output.lower().endswith((".jsonl", ".csv")) and output != "-":
        raise Problem(output, None, "must end in .jsonl or .csv.")
    target = Output(space, output, lambda earlier: bool(earlier.entities), [source])
    reader = space.reader(source, raw, task=runs[0].manifest().task, kind="entities")
    runs[0].manifest().task.require_kind(next(iter(reader)), f"the run {runs[0].folder}")
    given, reader.splitting = input_of(space, source, reader), runs[0].splitting()
    tagger, labeller = (load_run(run, base=space.folder) for run in runs)
    origin = msgspec.structs.replace(
        run_origin(space, runs[1], labeller.manifest),
        entities=run_origin(space, runs[0], tagger.manifest),
        input=given,
        options=space.reading,
    )
    found = triples(
        map(tagger.manifest.task.answer, tagged(tagger.predictor, reader)),
        lambda pairs: tagged(labeller.predictor, pairs),
        manifest.schema_task,
        manifest.relations.subject_first,
    )
    with target.open(origin) as stream:
        count = (_write_csv if output.lower().endswith(".csv") else _write_lines)(found, stream)
    log.info("Wrote %d triples to %s.", count, "standard output" if output == "-" else output)
    return target.path.absolute()


def _write_lines(found: Iterable[Triple], stream: IO[bytes]) -> int:
    return sum(bool(stream.write(msgspec.json.encode(triple) + b"\n")) for triple in found)


def _write_csv(found: Iterable[Triple], stream: IO[bytes]) -> int:
    """With a byte-order mark, without which Excel garbles Arabic."""
    rows: list[list[Cell]] = [
        [Figure(str(cell)) if isinstance(cell, float) else cell for cell in msgspec.structs.astuple(triple)]
        for triple in found
    ]
    stream.write((render([Table("", Triple.__struct_fields__, rows)], "csv") + "\n").encode("utf-8-sig", "replace"))
    return len(rows)
