"""The rehearsal: a placeholder for the test set, and dev's gold, each go through the real path to an upload."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from msgspec import structs

from harness.project.files.config import CONFIG
from harness.project.files.workspace import Workspace
from harness.project.rehearsal.figures import Scale, pattern_by_evidence
from harness.project.rehearsal.program import output_for
from harness.project.rehearsal.record import Rehearsed, labelled_file
from harness.project.rehearsal.stage import StagedUpload, quiet_readers, staged, task_for_labelled
from scorer import Corpus, Problem, Task, align, score
from scorer.formats.reader import Reader
from scorer.layout_inference import with_example
from scorer.upload.rehearsal import losses, placeholder, spoiled
from scorer.upload.shape import require_shape

log = logging.getLogger(__name__)
EXAMPLES_SHOWN = 3


@dataclass(frozen=True)
class BothFigures:
    """The score on dev by the organisers' scorer, and by ours."""

    theirs: float
    ours: float

    def __repr__(self) -> str:
        return f"On dev, the organisers' scorer gives {100 * self.theirs:.2f}, and we give {100 * self.ours:.2f}."


def rehearse(space: Workspace) -> Rehearsed:
    """Refuse a folder whose upload would be wrong, and say what an upload loses."""
    config = space.config
    test = space.gold(config.test) if config.test and space.path(config.test).exists() else None
    if test and space.task and space.task.kind == test.kind:
        with staged(space, placeholder(test, space.task), test, space.task) as upload:
            _require_shape_of_example(space, upload, test)
    if not (name := labelled_file(space)):
        if config.scorer:
            raise Problem(space.path(CONFIG), None, "has a `scorer`, but no `dev` to try it on. Add one.")
        return Rehearsed()
    gold = _asked(space, space.gold(name))
    task = task_for_labelled(space, gold)
    with staged(space, gold, gold, task) as perfect:
        _require_shape_of_example(space, perfect, test)
        maximum = score(gold, gold, task=task).value
        shown = Rehearsed(name, _tell_losses(perfect.corpus, gold, task, maximum), bool(config.example))
        return _with_their_scorer(space, shown, perfect, gold, maximum) if config.scorer else shown


def _asked(space: Workspace, gold: Corpus) -> Corpus:
    """Leave out what a test set could not have, such as negative pairs."""
    task = space.task
    return replace(gold, sentences=list(filter(task.asks, gold))) if task and task.kind == gold.kind else gold


def _tell_losses(upload: Corpus, gold: Corpus, task: Task | None, maximum: float) -> int:
    """Return how many of gold's annotations the upload lacks. One that mostly says something else is refused."""
    lost, altered, total = losses(upload, gold)
    if 2 * len(altered) > total:
        message = (
            f"does not survive an upload: {lost[0] if lost else 'its gold'} came back as {altered[0]}, like most. "
            "Correct the upload's layout in the task file."
        )
        raise Problem(gold.path, None, message)
    reached = score(upload, gold, task=task).value
    if reached >= maximum:
        log.info("Rehearsal: the gold labels of %s, packed as an upload and read back, get full marks.", gold.path)
        return 0
    message = "Rehearsal: the gold of %s scores only %.2f of %.2f as an upload, which loses %d of %d annotations: %s."
    examples = "; ".join(lost[:EXAMPLES_SHOWN]) + ("; and more" if len(lost) > EXAMPLES_SHOWN else "")
    log.warning(message, gold.path, 100 * reached, 100 * maximum, len(lost), total, examples)
    return len(lost)


def _require_shape_of_example(space: Workspace, upload: StagedUpload, test: Corpus | None) -> None:
    """The example is read afresh, since the task file may have been edited."""
    config, task = space.config, space.task
    if not config.example or not task:
        return
    others = {role: layout for role, layout in task.layouts.items() if role != "upload"}
    options: dict[str, Any] = space.reader_options | {"layouts": others}
    options["splits"] = [*options["splits"], *map(space.path, space.own_train_files)]
    with quiet_readers():
        example = Reader(space.path(config.example), task=task, **options)
        wanted = with_example(structs.replace(task, layouts=others), example, test)
    remedy = f"Correct the task file, or remove `example` from {CONFIG}."
    if wanted.upload:
        # How offsets count is the task file's to say, since an example's may be made up.
        counting = task.upload.counting if task.upload else {}
        try:
            require_shape(upload.corpus, structs.replace(wanted.upload, **counting))
        except Problem as problem:
            difference = problem.message.replace("the task's upload", "the example").removesuffix(
                " Pack it with submit."
            )
            raise Problem(
                config.example, None, f"has another shape than our upload. Ours {difference} {remedy}"
            ) from None
    elif (wanted.form, wanted.scheme, wanted.spelling) != (task.form, task.scheme, task.spelling):
        message = (
            f"has the form {wanted.form} with {wanted.scheme} tags, but the task has {task.form} with {task.scheme}."
        )
        raise Problem(config.example, None, f"{message} {remedy}")


def _with_their_scorer(
    space: Workspace, shown: Rehearsed, perfect: StagedUpload, gold: Corpus, maximum: float
) -> Rehearsed:
    task, gold_file = task_for_labelled(space, gold), Path(gold.path)
    on_perfect = output_for(space, perfect.path, gold_file)
    with staged(space, spoiled(gold, task), gold, task) as upload:
        on_spoiled, ours = output_for(space, upload.path, gold_file), score(upload.corpus, gold, task=task)
    pattern = space.config.scorer_pattern or pattern_by_evidence(on_perfect, on_spoiled, ours.value)
    if not space.config.scorer_pattern:
        log.info(
            "The pattern '%s' finds the figure in their scorer's output. `scorer_pattern` in %s sets it.",
            pattern,
            CONFIG,
        )
    scale = Scale.of(pattern, on_perfect)
    best, theirs = scale.figure(on_perfect), scale.figure(on_spoiled)
    if not best.reaches(maximum):
        message = (
            f"as an upload, its own gold gets {100 * best.value:.2f} from the organisers' scorer, and not "
            f"{100 * maximum:.2f}. So nothing is trained. Check the upload's layout and the metric in the task file, "
            f"and `scorer` and `scorer_pattern` in {CONFIG}."
        )
        raise Problem(gold.path, None, message)
    agrees = theirs.equals(ours.value)
    if agrees:
        message = "The organisers' scorer gives that upload full marks, and one with deliberate errors %.2f, as we do."
        log.info(message, 100 * theirs.value)
    else:
        message = (
            "The organisers' scorer gives that upload full marks. But it gives one with deliberate errors %.2f, "
            "and we give %.2f by %s. Training aims at our figure, so state their metric under [metric] in the task "
            "file."
        )
        log.warning(message, 100 * theirs.value, 100 * ours.value, ours.metric.title)
    return structs.replace(shown, pattern=pattern, full_marks=scale.full_marks, agrees=agrees)


def both_figures(space: Workspace, shown: Rehearsed, prediction: Corpus) -> BothFigures | None:
    """Score a prediction of dev with the organisers' scorer and with ours."""
    dev = space.gold(str(space.config.dev))
    gold, task = _asked(space, dev), task_for_labelled(space, dev)
    answers = Corpus(
        [ours for ours, theirs in zip(*align(prediction, dev), strict=True) if not task or task.asks(theirs)]
    )
    try:
        with staged(space, answers, gold, task) as upload, ExitStack() as stack:
            gold_file = Path(gold.path)
            if not space.same(shown.gold, space.config.dev):  # it was set aside, and is not in the organisers' layout
                gold_file = stack.enter_context(staged(space, gold, gold, task)).path
            theirs = Scale(str(shown.pattern), shown.full_marks).figure(output_for(space, upload.path, gold_file))
            return BothFigures(theirs.value, score(upload.corpus, gold, task=task).value)
    except Problem as problem:
        log.warning("The organisers' scorer could not score dev. %s", problem)
        return None
