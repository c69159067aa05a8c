"""The predict command."""

import logging
from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from harness.commands import options
from harness.commands.options import Reading, is_first_process, note_written
from harness.origin import describe, note_origin, sha256
from harness.outputs import layout_for
from harness.workspace import SUBMISSIONS, protect, required, run_folder, run_name, same_path
from scorer import Layout, Problem, Sentence, Task
from scorer.corpus import Form
from scorer.formats.atomic import whole_file
from scorer.formats.reader import Reader
from scorer.formats.writer import Writer

if TYPE_CHECKING:
    from systems.tagger import Tagger

log = logging.getLogger(__name__)


@click.command()
@click.argument("source", metavar="[INPUT]", required=False)
@click.option("--system", metavar="S", help="The run named after this system.")
@click.option("--run", "--name", "run", metavar="NAME|DIR", help="A run by its name or folder.")
@click.option("--model", metavar="NAME|DIR", help="A released Hugging Face token-classification model.")
@click.option("-o", "--output", metavar="FILE", help="- prints. [submissions/NAME.txt, or NAME.INPUT.txt]")
@click.option("--to", type=options.FORMS, help="The output's form. [the task's; jsonl for raw text]")
@click.option("--raw/--tokenised", default=None, help="Whether INPUT is raw text, a sentence per line. [by its look]")
@click.option("--precision", type=click.Choice(["float32", "bf16", "int8"]), default="float32", show_default=True)
@click.option("--batch-subwords", type=click.IntRange(1), metavar="N", help="Lower it if memory runs out.")
@click.option("--no-knn", is_flag=True, help="Ignore the run's nearest neighbours.")
@click.option("--normalise-arabic", is_flag=True, help="For a --model that was trained on normalised text.")
@options.reads
def predict(
    reading: Reading, source: str | None, output: str | None, to: Form | None, raw: bool | None, **model: Any
) -> None:
    """Tag the test set, another file or folder, or raw text (- is stdin).

    Probabilities and rejected candidates go to a .jsonl file beside the output.
    """
    if bool(model["model"]) == bool(model["system"] or model["run"]):
        raise click.UsageError("Give --system or --run for a run of yours, or --model for a released model.")
    source = required(source or reading.config.test, "INPUT", "test")
    reader = Reader(source, reading.encoding, reading.repair, task=reading.task, raw=raw)
    # A first pass finds a bad row before any time is spent on the model. A pipe can be read only once.
    total = sum(1 for _ in reader) if Path(source).is_file() or Path(source).is_dir() else None
    sentences = iter(reader)
    first = next(sentences)

    name, tagger, origin = _load(reading, **model)
    if not output:
        stem = name if same_path(source, reading.config.test) else f"{name}.{Path(source).resolve().stem}"
        is_jsonl = to == "jsonl" or (first.offsets and not to)
        output = "-" if source == "-" else str(SUBMISSIONS / f"{stem}.{'jsonl' if is_jsonl else 'txt'}")
    protect(output, [source])
    usual = Layout("jsonl") if first.offsets else replace(tagger.task.layout(), newline=reader.layout.newline)
    outputs = {output: layout_for(output, to, usual, tagger.task)}
    if outputs[output].form != "jsonl" and (beside := _scores_path(output, source)):
        outputs[beside] = Layout("jsonl")

    predictions = tagger.predict(chain([first], sentences))
    if not is_first_process():
        deque(predictions, maxlen=0)
        return
    _write(predictions, total, outputs, tagger.task)
    origin["input"] = {"path": source, "sha256": sha256(source)}
    for path in outputs:
        note_origin(path, origin)


def _load(
    reading: Reading,
    system: str | None,
    run: str | None,
    model: str | None,
    precision: str,
    batch_subwords: int | None,
    no_knn: bool,
    normalise_arabic: bool,
) -> tuple[str, "Tagger", dict[str, Any]]:
    """The name for the output, the tagger, and what to note as the prediction's origin."""
    from systems.precision import set_precision
    from systems.released import load_released
    from systems.run import Run

    origin: dict[str, Any]
    if model:
        name, cache = Path(model).resolve().name, None
        tagger = load_released(model, reading.task, normalise_arabic=normalise_arabic)
        if reading.task_flag and reading.task and tagger.task is not reading.task:
            raise Problem(model, None, f"has types that {reading.task.name} lacks. Leave --task out.")
        origin = {"model": model, "normalise_arabic": normalise_arabic}
    else:
        saved = Run(run_folder(run or run_name(str(system))))
        name, cache, manifest = saved.folder.resolve().name, saved.int8_path, saved.manifest()
        if system and system != manifest.system:
            raise Problem(saved.folder, None, f"is a {manifest.system} run, not {system}. Name it with --run alone.")
        tagger = saved.load(system, knn=not no_knn)
        origin = {
            "run": str(saved.folder),
            "manifest": msgspec.to_builtins(manifest),
            "knn": bool(manifest.knn) and not no_knn,
        }
    tagger.batch_subwords = batch_subwords
    return name, tagger, origin | {"precision": set_precision(tagger.encoder, precision, cache)}


def _scores_path(output: str, source: str) -> str | None:
    """Where the probabilities go, unless that would replace a file that no prediction wrote."""
    if output == "-" or Path(output).is_symlink() or (Path(output).exists() and not Path(output).is_file()):
        return None
    beside = Path(output).with_name(Path(output).name.removesuffix(".txt") + ".jsonl")
    if beside.exists() and (same_path(beside, source) or "input" not in (describe(beside)["origin"] or {})):
        log.warning("%s is a file of yours, so the probabilities are not written there.", beside)
        return None
    return str(beside)


def _write(predictions: Iterable[Sentence], total: int | None, outputs: dict[str, Layout], task: Task) -> None:
    from tqdm import tqdm

    with ExitStack() as files:
        writers = {
            path: Writer(files.enter_context(whole_file(path)), layout, task) for path, layout in outputs.items()
        }
        for sentence in tqdm(predictions, total=total, unit=" sentences", leave=False, disable="-" in outputs or None):
            for writer in writers.values():
                writer.add(sentence)
    path, writer = next(iter(writers.items()))
    note_written(path, writer.layout.form, writer.dropped)
