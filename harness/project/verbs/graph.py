"""From text to a knowledge graph."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import msgspec

from harness.project.files.outputs import Output
from harness.project.files.workspace import Workspace
from harness.project.lineage.inputs import run_input, text_input
from harness.tables.render import Cell, Figure, Table, render
from scorer import Problem, Sentence
from scorer.corpus import documents_of
from scorer.relations.triples import Triple, candidates_by_schema, triples, with_one_type_each
from systems.predictor import related, tagged
from systems.runs.loading import load_run
from systems.runs.run import Run
from systems.runs.step import Step

log = logging.getLogger(__name__)


def graph(space: Workspace, source: str, *, entities: str, relations: str, output: str, raw: bool | None) -> Path:
    runs = [Run(space.run_folder(name)) for name in (entities, relations)]
    for run, kind in zip(runs, ("entities", "relations"), strict=True):
        if run.manifest().task.kind != kind:
            raise Problem(run.folder, None, f"is not a run of {kind}. Give one as `{kind}=...`.")
    manifest, entity_task = runs[1].manifest(), runs[0].manifest().task
    learnt = manifest.relations.candidates
    if learnt and not any(entity_task.fits(types) for types in learnt.type_pairs):
        raise Problem(runs[1].folder, None, f"relates other types than {runs[0].folder} finds. Give runs of one task.")
    if manifest.task.negative_label not in manifest.relations.labels:
        message = "has not learnt a negative label, so it would relate every two entities. Train it with such pairs."
        raise Problem(runs[1].folder, None, message)
    if not output.lower().endswith((".jsonl", ".csv")) and output != "-":
        raise Problem(output, None, "must end in .jsonl or .csv.")
    target = Output(space, output, lambda earlier: earlier.verb == "graph", [source])
    reader = space.reader(source, raw, task=msgspec.structs.replace(entity_task, given=None), kind="entities")
    entity_task.require_kind(next(iter(reader)), f"the run {runs[0].folder}")
    given, reader.splitting = text_input(space, source, reader), runs[0].splitting()
    tagger, labeller = (load_run(run, base=space.folder) for run in runs)
    inputs = [
        run_input(space.relative(run.folder), one.manifest) for run, one in zip(runs, (tagger, labeller), strict=True)
    ]
    arguments = {"source": given.path, "entities": inputs[0].path, "relations": inputs[1].path, "raw": raw}
    step = Step("graph", arguments | space.reading | {"output": space.relative(output)}, inputs=[*inputs, given])
    sentences: Iterable[Sentence] = map(entity_task.answer, tagged(tagger.predictor, reader, entity_task))
    if not (candidates := labeller.manifest.relations.candidates):
        schema = labeller.manifest.schema_task
        candidates = candidates_by_schema(entity_task, schema, labeller.manifest.relations.subject_first)
        sentences = (with_one_type_each(sentence, schema) for sentence in sentences)
    documents = documents_of(related(labeller.predictor, sentences, candidates))
    found = (triple for document in documents for triple in triples(document))
    with target.open(step) as stream:
        count = (_write_csv if output.lower().endswith(".csv") else _write_lines)(found, stream)
    log.info("Wrote %d triples to %s.", count, "standard output" if output == "-" else output)
    return target.path.absolute()


def _write_lines(found: Iterable[Triple], stream: IO[bytes]) -> int:
    count = 0
    for triple in found:
        stream.write(msgspec.json.encode(triple) + b"\n")
        count += 1
    return count


def _write_csv(found: Iterable[Triple], stream: IO[bytes]) -> int:
    """The file gets a byte-order mark, without which Excel garbles Arabic."""
    rows: list[list[Cell]] = [
        [Figure(str(cell)) if isinstance(cell, float) else cell for cell in msgspec.structs.astuple(triple)]
        for triple in found
    ]
    stream.write((render([Table("", Triple.__struct_fields__, rows)], "csv") + "\n").encode("utf-8-sig", "replace"))
    return len(rows)
