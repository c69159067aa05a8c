"""Tagging a file with a run or a released model."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec

from harness.project.files.given_entities import Entities, candidates_for, entities_in
from harness.project.files.outputs import LIKE, InTheWay, Output, Written, layout_for
from harness.project.files.workspace import (
    ANSWER_SUFFIXES,
    RUNS,
    SUBMISSIONS,
    Workspace,
    WrongCall,
    required,
    run_name,
    scores_beside,
)
from harness.project.lineage.inputs import (
    RELEASED_MODEL,
    RUN,
    SEEN,
    TEXT,
    manifest_of,
    run_input,
    text_input,
    texts_behind,
)
from scorer import Layout, Problem, Sentence, Task
from scorer.corpus import Form
from scorer.formats.like import Template
from scorer.formats.reader import Reader
from scorer.formats.writer import Writer
from scorer.relations.candidates import Candidates
from systems.encoding.provenance import located, weights_fingerprint
from systems.ensembles.folder import EnsembleFolder
from systems.predictor import EncoderPredictor, Predictor, related, tagged
from systems.runs.loading import load_run
from systems.runs.run import Run
from systems.runs.step import Input, Step
from systems.runtime import processes

log = logging.getLogger(__name__)


class Maker(NamedTuple):
    name: str
    predictor: Predictor
    task: Task
    record: Input
    splitting: Callable[[str], Sentence] | None = None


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
    if bool(model) == bool(system or run):
        raise WrongCall("Give `system=...` or `run=...` for a run of yours, or `model=...` for a released model.")
    saved = None if model else Run(space.run_folder(run or run_name(str(system))))
    ensemble = EnsembleFolder(saved.folder if saved else space.path(str(model)))
    if design := ensemble.design() if ensemble.exists() else None:
        if precision != "float32" or batch_subwords or no_knn or normalise_arabic:
            raise WrongCall("An exported ensemble predicts as its members did, so it takes no options for the model.")
        saved = None
    if saved and (candidates := candidates_for(space, saved.manifest())):
        if raw or to not in (None, "jsonl") or not (output or "-").lower().endswith((".jsonl", "-")):
            message = "Relations are found between given entities and written as .jsonl, which `submit` converts."
            raise WrongCall(f"{message} For raw text, predict the entities first or use `graph`.")
        entities = entities_in(space, source, candidates)
        maker = _saved(space, saved, system, no_knn)
        precision = _tuned_to_the_machine(space, maker, precision, batch_subwords)
        return _relate(space, maker, entities, output, precision, system)
    source = space.data(required(source or space.config.test, "the input", "test"))
    trained_for = saved.manifest().task if saved else design.task if design else None
    reading = {"task": answer_task(space, trained_for)} if trained_for else {}
    reader = space.reader(source, raw, **reading)
    if trained_for:
        trained_for.require_kind(next(iter(reader)), f"the run {saved.folder}" if saved else "this ensemble")
    counter = count()  # of the sentences in this first pass, which finds a bad row before the model is loaded
    given = text_input(space, source, (sentence for sentence, _ in zip(reader, counter, strict=False)))
    total, read = next(counter), [given]
    if design and design.task.given and source != "-":  # its entities are checked, and are an input too
        read = entities_in(space, source, Candidates(design.task)).inputs

    if design:
        maker = _exported(space, ensemble, system)
    else:
        maker = _saved(space, saved, system, no_knn) if saved else _released(space, str(model), normalise_arabic)
    task, reader.splitting = answer_task(space, maker.task), maker.splitting
    precision = _tuned_to_the_machine(space, maker, precision, batch_subwords)
    usual, suffix = (to, ".jsonl" if to == "jsonl" else ".txt") if to else usual_answer(reader, task)
    if not output:
        stem = maker.name if given.key == "test" else f"{maker.name}.{space.path(source).resolve().stem}"
        output = "-" if source == "-" else str(SUBMISSIONS / (stem + suffix))
    layout = layout_for(output, to, replace(task.layout(), newline=reader.layout.newline), task)
    form = layout.form if to or output.lower().endswith(".jsonl") else usual
    options = {"to": to, "raw": raw, "no_knn": no_knn, "normalise_arabic": normalise_arabic}
    step = prediction_step(space, maker.record, read, output, form, precision, system=system, **options)
    target = Output(space, output, lambda earlier: _repeats(space, earlier, step), [source])

    found = tagged(maker.predictor, reader, maker.task, shared=True)
    if not processes.is_first():
        deque(found, maxlen=0)
        return Written(target.path.absolute(), form, 0)
    from tqdm import tqdm

    with _probabilities(target, step) if form != "jsonl" else nullcontext() as beside:
        shown = tqdm(found, total=total, unit=" sentences", leave=False, disable=output == "-" or None)
        sentences = _also(shown, Writer(beside, Layout("jsonl"), task)) if beside else shown
        if form == LIKE:
            return target.fill(Template(reader, task), sentences, step)
        return target.write(sentences, Layout("jsonl") if form == "jsonl" else layout, task, step)


def _relate(
    space: Workspace, maker: Maker, entities: Entities, output: str | None, precision: str, system: str | None
) -> Written:
    """Write the entities with the relations that a run finds between them."""
    candidates = candidates_for(space, manifest_of(maker.record))
    assert candidates
    if not output:
        text = _subject_of(entities.inputs)
        stem = maker.name if text.key == "test" else f"{maker.name}.{space.path(text.path).resolve().stem}"
        output = "-" if entities.path == "-" else str(SUBMISSIONS / f"{stem}.jsonl")
    named = {"source": entities.name} if entities.name else {}
    step = prediction_step(space, maker.record, entities.inputs, output, "jsonl", precision, system=system, **named)
    target = Output(space, output, lambda earlier: _repeats(space, earlier, step), [entities.path])
    if not processes.is_first():
        return Written(target.path.absolute(), "jsonl", 0)
    from tqdm import tqdm

    found, total = related(maker.predictor, entities.sentences, candidates), len(entities.sentences)
    shown = tqdm(found, total=total, unit=" sentences", leave=False, disable=output == "-" or None)
    return target.write(shown, Layout("jsonl"), candidates.task, step)


def _subject_of(read: Sequence[Input]) -> Input:
    """Return the text that a prediction answers, also where it has read another prediction of that text."""
    return read[0] if read[0].role == TEXT else next(iter(texts_behind(read[0].step)), read[0])


def prediction_step(
    space: Workspace,
    maker: Input,
    read: Sequence[Input],
    output: str,
    form: str,
    precision: str = "float32",
    *,
    system: str | None = None,
    **options: Any,
) -> Step:
    """`maker` is the run or the released model, and `read` begins with its input. `options` go to `predict` too."""
    arguments: dict[str, Any] = {"source": None if read[0].key == "test" else read[0].path}
    if maker.role == RELEASED_MODEL and not maker.content:
        arguments["model"] = maker.path
    else:
        arguments["run"] = Path(maker.path).name if Path(maker.path).parent == RUNS else maker.path
    if system and ":" in system:  # a run never imports its system's code unless that is named again
        arguments["system"] = system
    if precision != "float32":
        arguments["precision"] = precision
    arguments |= options | space.reading | {"output": space.relative(output)}
    return Step("predict", arguments, {"form": form, "precision": precision}, [maker, *read])


def answer_task(space: Workspace, trained_for: Task) -> Task:
    """How to answer may change in the project's task without retraining."""
    stated = space.task if space.named_task or space.config.task else None
    return stated if stated and stated.kind == trained_for.kind and stated.labels == trained_for.labels else trained_for


def usual_answer(reader: Reader, task: Task) -> tuple[str, str]:
    """Return the form and the file ending of a prediction of this input. A folder that is filled in has no ending."""
    first = next(iter(reader))
    declared = reader.layout.declaration
    lacks_texts = declared and declared.container != "brat" and not declared.words
    if task.upload or lacks_texts or reader.layout.family == "table":
        return "jsonl", ".jsonl"  # it keeps the texts, without which nobody can tell what an answer is for
    if task.follows_test and reader.layout.family != "text":
        return LIKE, "" if reader.is_folder else ANSWER_SUFFIXES.get(reader.layout.family, ".ann")
    form = "jsonl" if first.offsets else task.layout().form
    return form, ".jsonl" if form == "jsonl" else ".txt"


def _also(sentences: Iterable[Sentence], writer: Writer) -> Iterator[Sentence]:
    for sentence in sentences:
        writer.add(sentence)
        yield sentence


def _saved(space: Workspace, run: Run, system: str | None, no_knn: bool) -> Maker:
    if system and system != (trained_as := run.manifest().system):
        raise Problem(run.folder, None, f"is a {trained_as} run, not {system}. Name it with `run=...` alone.")
    predictor, manifest = load_run(run, system, knn=not no_knn, base=space.folder)
    record = run_input(space.relative(run.folder), manifest, knn=not no_knn)
    return Maker(run.folder.name or run.folder.resolve().name, predictor, manifest.task, record, run.splitting())


def _exported(space: Workspace, folder: EnsembleFolder, system: str | None) -> Maker:
    """An exported ensemble is recorded as a released model, with the texts that it has seen."""
    ensemble, place = folder.load(system, space.folder), folder.folder
    content = {SEEN: msgspec.to_builtins(ensemble.design.seen), "repeats": "repeats" in ensemble.design.contexts}
    record = Input(RELEASED_MODEL, space.relative(place), weights_fingerprint(str(place)), content=content)
    return Maker(place.resolve().name, ensemble, ensemble.task, record, ensemble.splitting)


def _released(space: Workspace, model: str, normalise_arabic: bool) -> Maker:
    from systems.heads.released import load_released

    place = located(model, space.path("."))
    tagger = load_released(place, space.task, normalise_arabic=normalise_arabic, strict=bool(space.named_task))
    record = Input(RELEASED_MODEL, model, weights_fingerprint(place))
    return Maker(Path(place).resolve().name, tagger, tagger.task, record)


def _tuned_to_the_machine(space: Workspace, maker: Maker, precision: str, batch_subwords: int | None) -> str:
    """Returns the precision in force."""
    tagger = maker.predictor
    if not isinstance(tagger, EncoderPredictor):
        return "float32"
    from systems.encoding.precision import set_precision
    from systems.runtime import hardware

    tagger.batch_subwords = batch_subwords
    cache, model = None, ""
    if maker.record.role == RUN:
        cache, model = Run(space.path(maker.record.path)).int8_path, manifest_of(maker.record).model[:16]
    precision = set_precision(tagger.encoder, precision, cache, model)
    hardware.announce("Predicting", tagger.encoder.device, precision)
    return precision


def _repeats(space: Workspace, earlier: Step, now: Step) -> bool:
    """Whether this is the same run, or the same model under another name, on the same text."""

    def is_same(then: Input, given: Input) -> bool:
        marks = [(then.fingerprint, given.fingerprint), (then.sha256, given.sha256), (then.key, given.key)]
        return space.same(then.path, given.path) or any(ours and ours == theirs for ours, theirs in marks)

    if earlier.verb != now.verb:
        return False
    (maker_then, *read_then), (maker, *read) = earlier.inputs, now.inputs
    return is_same(maker_then, maker) and (not read_then or is_same(_subject_of(read_then), _subject_of(read)))


@contextmanager
def _probabilities(target: Output, step: Step) -> Iterator[IO[bytes] | None]:
    """Open the .jsonl file beside the answer, unless another file has that name."""
    if target.is_stream or target.path.is_symlink():
        yield None
        return
    name, opened = scores_beside(target.name), False
    try:
        with replace(target, name=name).open(step) as stream:
            opened = True
            yield stream
    except Problem as problem:
        if opened and not (isinstance(problem, InTheWay) and target.space.same(problem.path, name)):
            raise
        log.warning("%s is in the way, so the probabilities are not written there.", name)
        if not opened:
            yield None
