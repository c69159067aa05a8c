"""Tagging a file with a run or a released model."""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec

from harness.project.lineage import model_of, run_origin
from harness.project.notes import Input, Origin, Record, sha256, text_fingerprint
from harness.project.outputs import InTheWay, Output, Written, layout_for
from harness.project.workspace import SUBMISSIONS, Workspace, WrongCall, required, run_name
from scorer import Layout, Problem, Task
from scorer.corpus import Form
from scorer.formats.writer import Writer
from systems import processes
from systems.encoding.provenance import located, weights_fingerprint
from systems.loading import load_run
from systems.run import Run
from systems.system import Predictor, is_tagger, tagged

log = logging.getLogger(__name__)


class Maker(NamedTuple):
    name: str
    predictor: Predictor
    task: Task
    origin: Origin


def predict(
    space: Workspace,
    run: str | None = None,
    source: str | None = None,
    *,
    system: str | None = None,
    model: str | None = None,
    output: str | None = None,
    to: Form | None = None,
    raw: bool | None = None,
    precision: str = "float32",
    batch_subwords: int | None = None,
    no_knn: bool = False,
    normalise_arabic: bool = False,
) -> Written:
    """Tag the test set, or `source`, with a run or a released `model`. Probabilities go to a .jsonl beside it."""
    if bool(model) == bool(system or run):
        raise WrongCall("Give `system=...` or `run=...` for a run of yours, or `model=...` for a released model.")
    source = space.data(required(source or space.config.test, "the input", "test"))
    given, total = input_of(space, source, raw)  # a bad row shows before any time is spent on the model
    reader = space.reader(source, raw)
    sentences = iter(reader)
    first = next(sentences)

    maker = _released(space, model, normalise_arabic) if model else _saved(space, run, system, no_knn)
    precision = _tuned_to_the_machine(space, maker, precision, batch_subwords)
    options = {"system": system if ":" in str(system) else None, "to": to, "raw": raw, "no_knn": no_knn}
    options |= {"precision": precision != "float32" and precision, "normalise_arabic": normalise_arabic} | space.reading
    if not output:
        stem = maker.name if given.role == "test" else f"{maker.name}.{space.path(source).resolve().stem}"
        is_jsonl = to == "jsonl" or (first.offsets and not to)
        output = "-" if source == "-" else str(SUBMISSIONS / f"{stem}.{'jsonl' if is_jsonl else 'txt'}")
    usual = Layout("jsonl") if first.offsets else replace(maker.task.layout(), newline=reader.layout.newline)
    layout = layout_for(output, to, usual, maker.task)
    options = {name: value for name, value in options.items() if value}
    origin = msgspec.structs.replace(maker.origin, options=options, input=given, form=layout.form, precision=precision)
    target = Output(space, output, lambda earlier: _repeats(space, earlier, origin), [source])

    found = tagged(maker.predictor, chain([first], sentences), shared=True)
    if not processes.is_first():
        deque(found, maxlen=0)
        return Written(target.path.absolute(), layout.form, 0)
    from tqdm import tqdm

    with ExitStack() as files:
        beside = files.enter_context(_probabilities(target, origin)) if layout.form != "jsonl" else None
        writers = [Writer(files.enter_context(target.open(origin)), layout, maker.task)]
        writers += [Writer(beside, Layout("jsonl"), maker.task)] if beside else []
        for sentence in tqdm(found, total=total, unit=" sentences", leave=False, disable=output == "-" or None):
            for writer in writers:
                writer.add(sentence)
    return target.written(writers[0])


def input_of(space: Workspace, source: str, raw: bool | None = None) -> tuple[Input, int | None]:
    """With its number of sentences. A pipe can be read only once."""
    digest = sha256(space.path(source))
    text, count = text_fingerprint(space.reader(source, raw)) if digest else (None, None)
    role = next((key for key in ("test", "dev") if space.same(source, getattr(space.config, key))), None)
    return Input(space.relative(source), digest, text, role), count


def _saved(space: Workspace, name: str | None, system: str | None, no_knn: bool) -> Maker:
    run = Run(space.run_folder(name or run_name(str(system))))
    if system and system != (trained_as := run.manifest().system):
        raise Problem(run.folder, None, f"is a {trained_as} run, not {system}. Name it with `run=...` alone.")
    predictor, manifest = load_run(run, system, knn=not no_knn, base=space.folder)
    origin = msgspec.structs.replace(run_origin(space, run, manifest), knn=bool(manifest.knn) and not no_knn)
    return Maker(run.folder.name or run.folder.resolve().name, predictor, manifest.task, origin)


def _released(space: Workspace, model: str, normalise_arabic: bool) -> Maker:
    from systems.released import load_released

    place = located(model, space.path("."))
    tagger = load_released(place, space.rules, normalise_arabic=normalise_arabic, strict=bool(space.task))
    origin = Origin(model=model, weights=weights_fingerprint(place), normalise_arabic=normalise_arabic)
    return Maker(Path(place).resolve().name, tagger, tagger.task, origin)


def _tuned_to_the_machine(space: Workspace, maker: Maker, precision: str, batch_subwords: int | None) -> str:
    """Returns the precision in force."""
    tagger: Any = maker.predictor
    if not is_tagger(tagger):
        return "float32"
    from systems import hardware
    from systems.precision import set_precision

    tagger.batch_subwords = batch_subwords
    cache = Run(space.path(maker.origin.run)).int8_path if maker.origin.run else None
    precision = set_precision(tagger.encoder, precision, cache, _fingerprint(maker.origin).removesuffix("+knn"))
    hardware.announce("Predicting", tagger.encoder.device, precision)
    return precision


def _repeats(space: Workspace, earlier: Origin, now: Origin) -> bool:
    """Whether this is the same run, or the same model under another name, on the same input."""
    if not earlier.input or not now.input or earlier.held_out:
        return False
    maker = space.same(earlier.run, now.run) if now.run else earlier.model == now.model
    same_text = now.input.sha256 and (now.input.sha256 == earlier.input.sha256 or now.input.text == earlier.input.text)
    same_input = space.same(earlier.input.path, now.input.path) or (
        now.input.role and now.input.role == earlier.input.role
    )
    return (maker or _fingerprint(earlier) == _fingerprint(now)) and bool(same_input or same_text)


def _fingerprint(origin: Origin) -> str:
    model = model_of(Record("", None, origin))
    return model.fingerprint if model else ""


@contextmanager
def _probabilities(target: Output, origin: Origin) -> Iterator[IO[bytes] | None]:
    """The .jsonl beside a column file, unless another file has that name."""
    if target.is_stream or target.path.is_symlink():
        yield None
        return
    name, opened = target.name.removesuffix(".txt") + ".jsonl", False
    try:
        with replace(target, name=name).open(origin) as stream:
            opened = True
            yield stream
    except Problem as problem:
        if opened and not (isinstance(problem, InTheWay) and target.space.same(problem.path, name)):
            raise
        log.warning("%s is in the way, so the probabilities are not written there.", name)
        if not opened:
            yield None
