"""The working folder as an object, with a method for each command.

A method imports its verb when it is called, so that scoring starts at once and without torch.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from harness.demo.folder import ENCODER
from harness.project.arguments import (
    File,
    Files,
    Reading,
    ReadingPredictions,
    command,
    path_of,
    paths_of,
    plain,
    split_settings,
)
from harness.project.files.workspace import Workspace
from scorer.corpus import Form, KindName, Nesting
from scorer.metric.definition import Average, Match, View

if TYPE_CHECKING:
    from harness.project.files.outputs import Written
    from harness.project.files.uploads import Packed
    from harness.project.training.run_settings import RunSettings
    from harness.project.verbs.init import Started
    from harness.project.verbs.run import Outcome
    from harness.project.verbs.submit import Valid
    from harness.project.verbs.sweep import Swept
    from harness.project.verbs.train import Trained
    from harness.project.verbs.tune import TunedMerge
    from harness.tables.status import Status
    from scorer import Score
    from scorer.analysis.agreement import Agreement
    from scorer.analysis.errors import ErrorAnalysis
    from systems.runs.manifest import KnnChoice

log = logging.getLogger(__name__)

Device = Literal["cpu", "cuda", "mps"]


def _log_commands(step: object) -> None:
    if isinstance(step, str):
        log.info("%s", step)


class Project:
    """A working folder, with `harness.toml`, `runs/` and `submissions/`. Relative paths start there.

    Each command is a method that takes the command's options as keywords, and returns its result. A result that stands
    for a file or a run can be the next call's argument. Bad input raises `scorer.Problem`, and progress goes to
    `logging`.
    """

    def __init__(self, folder: File = ".") -> None:
        self.folder = Path(folder).expanduser().resolve()

    def __repr__(self) -> str:
        return f"Project({str(self.folder)!r})"

    def _space(self, reading: Mapping[str, Any]) -> Workspace:
        """Each call gets a workspace of its own, since the files may have changed."""
        return Workspace(self.folder, plain(dict(reading)))

    @command
    def demo(
        self,
        *,
        encoder: File = ENCODER,
        epochs: int = 6,
        device: Device | None = None,
        watch: Callable[[object], None] = _log_commands,
    ) -> "Packed":
        """Fill an empty folder with a small model-labelled Arabic corpus, and train, vote, score and pack there."""
        from harness.project.verbs.demo import demo

        return demo(self._space({}), encoder=path_of(encoder), epochs=epochs, watch=watch)

    @command
    def init(
        self,
        *,
        train: Files = (),
        dev: File | None = None,
        test: File | None = None,
        texts: Files = (),
        entities: Files = (),
        example: File | None = None,
        scorer: str | None = None,
        team: str = "MyTeam",
        encoder: File | None = None,
        name: str | None = None,
        **reading: Unpack[Reading],
    ) -> "Started":
        """Write harness.toml and a task file from the organisers' files, and rehearse an upload.

        With no `dev`, a tenth of train is set aside. The result has the written `files`, the `task` and the `encoder`.
        """
        from harness.project.verbs.init import init

        return init(
            self._space(reading),
            train=paths_of(train),
            dev=path_of(dev),
            test=path_of(test),
            texts=paths_of(texts),
            entities=paths_of(entities),
            example=path_of(example),
            scorer=scorer,
            team=team,
            encoder=path_of(encoder),
            name=name,
        )

    @command
    def inspect(self, *files: Files, top: int = 10, **reading: Unpack[Reading]) -> Any:
        """Return the sizes, overlap and doubtful labels of train, dev and test, or of these files with train first."""
        from harness.project.verbs.inspect import inspect

        return inspect(self._space(reading), paths_of(*files), top=top)

    @overload
    def train(
        self,
        system: str | None = None,
        *,
        name: str | None = None,
        train: Files = (),
        dev: File | None = None,
        no_dev: bool = False,
        recipe: File | None = None,
        learn: KindName | None = None,
        seeds: tuple[()] = (),
        folds: int | None = None,
        self_train: Files = (),
        force: bool = False,
        reuse: bool = False,
        allow_test_labels: bool = False,
        device: Device | None = None,
        settings: dict[str, Any] | None = None,
        **more_settings: Any,
    ) -> "Trained": ...
    @overload
    def train(self, system: str | None = None, *, seeds: Sequence[int], **options: Any) -> "list[Trained]": ...
    @command
    def train(
        self,
        system: str | None = None,
        *,
        name: str | None = None,
        train: Files = (),
        dev: File | None = None,
        no_dev: bool = False,
        recipe: File | None = None,
        learn: KindName | None = None,
        seeds: Sequence[int] = (),
        folds: int | None = None,
        self_train: Files = (),
        force: bool = False,
        reuse: bool = False,
        allow_test_labels: bool = False,
        device: Device | None = None,
        settings: dict[str, Any] | None = None,
        **more_settings: Any,
    ) -> "Trained | list[Trained]":
        """Train a system into runs/NAME, or resume that training. Any setting or reading option is a keyword too.

        The result has the run's `folder`, its `manifest`, its `dev_score` by the task's metric and its `dev_f1`. With
        `seeds`, it is a list of the runs NAME-seedN. With `folds`, runs/NAME-all learns train and dev, and the result
        also has `out_of_fold_score` and the counts `out_of_fold`. `learn` is for a system that can learn entities or
        relations.
        """
        from harness.project.training.request import Request
        from harness.project.verbs.train import train as train_run

        settings, reading = split_settings(settings, more_settings)
        space = self._space(reading)
        request = Request(
            name=name or system,
            system=system,
            recipe=path_of(recipe),
            learn=learn,
            train=paths_of(train),
            dev=path_of(dev),
            no_dev=no_dev,
            folds=folds,
            self_train=paths_of(self_train),
            settings=settings,
            allow_test_labels=allow_test_labels,
            reading=space.reading,
        )
        return train_run(space, request, seeds=seeds, force=force, reuse=reuse)

    @command
    def predict(
        self,
        run: File | None = None,
        source: File | None = None,
        *,
        system: str | None = None,
        model: File | None = None,
        output: File | None = None,
        to: Form | None = None,
        raw: bool | None = None,
        precision: Literal["float32", "bf16", "fp16", "int8"] = "float32",
        batch_subwords: int | None = None,
        no_knn: bool = False,
        normalise_arabic: bool = False,
        device: Device | None = None,
        **reading: Unpack[Reading],
    ) -> "Written":
        """Tag the test set, or `source`, with a run or with a released `model`.

        The result has the file's `path`, its `form`, and the number of spans `dropped` because that form cannot hold
        them. The probabilities go to a .jsonl file beside it. A run of relations takes its entities from `source`,
        which is a prediction of entities or a test set that gives them.
        """
        from harness.project.verbs.predict import predict

        return predict(
            self._space(reading),
            path_of(run),
            path_of(source),
            system=system,
            model=path_of(model),
            output=path_of(output),
            to=to,
            raw=raw,
            precision=precision,
            batch_subwords=batch_subwords,
            no_knn=no_knn,
            normalise_arabic=normalise_arabic,
        )

    @command
    def ensemble(
        self,
        *names: Files,
        min_votes: float | None = None,
        weights: Sequence[float] | None = None,
        merge: File | None = None,
        output: File | None = None,
        to: Form | None = None,
        ignore_tokens: bool = False,
        **reading: Unpack[ReadingPredictions],
    ) -> "Written":
        """Keep the spans that have `min_votes`, by default more than half, or apply the file `merge` from `tune`.

        The result has `path`, `form` and `dropped`, like that of `predict`.
        """
        from harness.project.verbs.ensemble import ensemble

        return ensemble(
            self._space(reading),
            paths_of(*names),
            min_votes=min_votes,
            weights=weights,
            merge=path_of(merge),
            output=path_of(output),
            to=to,
            ignore_tokens=ignore_tokens,
        )

    @command
    def tune(
        self,
        *names: Files,
        gold: File | None = None,
        output: File = "merge.toml",
        ignore_tokens: bool = False,
        allow_test_labels: bool = False,
        **reading: Unpack[ReadingPredictions],
    ) -> "TunedMerge":
        """Fit a merge on the members' predictions of `gold`, for `ensemble(merge=...)`.

        By default the gold is dev or, for held-out predictions, the data that was held out. The result has the merge
        file's `path` and the counts `voted` and `merged`. Its `voted_score`, `merged_score` and `gain` are by the
        task's metric.
        """
        from harness.project.verbs.tune import tune

        return tune(
            self._space(reading),
            paths_of(*names),
            gold=path_of(gold),
            output=path_of(output),
            ignore_tokens=ignore_tokens,
            allow_test_labels=allow_test_labels,
        )

    @command
    def validate(self, file: File, *, against: File | None = None, **reading: Unpack[Reading]) -> "Valid":
        """Check a prediction or an upload against the task's rules, and raise the first fault.

        The result has the numbers of `sentences` and `entities`, and any `warnings`.
        """
        from harness.project.verbs.submit import validate

        return validate(self._space(reading), path_of(file), path_of(against))

    @command
    def submit(
        self,
        file: File,
        *,
        against: File | None = None,
        team: str | None = None,
        output: File | None = None,
        force: bool = False,
        allow_test_labels: bool = False,
        **reading: Unpack[ReadingPredictions],
    ) -> "Packed":
        """Pack a current prediction for upload, if the rules would accept it.

        The result has the zip's `path`, the path of its `record`, and the predicted `entities`.
        """
        from harness.project.verbs.submit import submit

        return submit(
            self._space(reading),
            path_of(file),
            against=path_of(against),
            team=team,
            output=path_of(output),
            force=force,
            allow_test_labels=allow_test_labels,
        )

    @command
    def convert(
        self,
        file: File,
        *,
        output: File,
        to: Form | None = None,
        like: File | None = None,
        ignore_tokens: bool = False,
        **reading: Unpack[ReadingPredictions],
    ) -> "Written":
        """Write a file in the form `to`, or write a copy of the file `like` with these entities filled in.

        A prediction keeps its lineage. The result has `path`, `form` and `dropped`, like that of `predict`.
        """
        from harness.project.verbs.convert import convert

        space = self._space(reading)
        return convert(
            space, path_of(file), output=path_of(output), to=to, like=path_of(like), ignore_tokens=ignore_tokens
        )

    @command
    def run(
        self,
        *,
        vote: bool = False,
        fast: bool = False,
        folds: int | None = None,
        allow_test_labels: bool = False,
        device: Device | None = None,
        watch: Callable[[object], None] | None = None,
        **reading: Unpack[Reading],
    ) -> "Outcome":
        """Train the members, tune their merge on dev, and pack the zip. Only what is stale is made again.

        `vote` trains the plain members and takes their majority vote, and `fast` trains one member. With `folds`, the
        members learn dev too, and the merge is tuned on their out-of-fold predictions. `watch` is called with each
        step's command and result.

        The result has the `members`, the `tuning`, the packed `prediction`, and the zip's `path` and `record`. Its
        `method` is "merge", "vote", or "member" where a single member beats its own merge. Where relations were found
        between predicted entities, `entities` is the prediction of those entities.
        """
        from harness.project.verbs.run import run

        space, watch = self._space(reading), watch or _log_commands
        return run(space, vote=vote, fast=fast, folds=folds, allow_test_labels=allow_test_labels, watch=watch)

    @overload
    def status(self, **reading: Unpack[Reading]) -> "Status": ...
    @overload
    def status(self, name: Files, /, *names: Files, **reading: Unpack[Reading]) -> "RunSettings": ...
    @command
    def status(self, *names: Files, **reading: Unpack[Reading]) -> "Status | RunSettings":
        """List every run, prediction, merge and zip as current or stale. Given runs, list their settings instead.

        The list has `runs`, `predictions`, `merges`, `zips` and `as_dict()`.
        """
        from harness.project.training.run_settings import settings_of
        from harness.project.verbs.status import status

        space, runs = self._space(reading), paths_of(*names)
        return settings_of(space, runs) if runs else status(space)

    @command
    def score(
        self,
        prediction: File,
        gold: File | None = None,
        *,
        nesting: Nesting | None = None,
        match: Match | None = None,
        average: Average | None = None,
        rank_by: View | None = None,
        ignore_tokens: bool = False,
        **reading: Unpack[ReadingPredictions],
    ) -> "Score":
        """Score a prediction by the task's metric, also by type and by domain. `gold` is the test set by default."""
        from harness.project.verbs.analyse import score

        view = {"nesting": nesting, "match": match, "average": average, "ignore_tokens": ignore_tokens}
        return score(self._space(reading), path_of(prediction), path_of(gold), rank_by=rank_by, **view)

    @command
    def compare(
        self,
        *names: Files,
        gold: File | None = None,
        by: Literal["type", "domain", "seed"] | None = None,
        average: Average | None = None,
        rank_by: View | None = None,
        resamples: int = 10_000,
        seed: int = 1,
        nesting: Nesting | None = None,
        match: Match | None = None,
        ignore_tokens: bool = False,
        **reading: Unpack[ReadingPredictions],
    ) -> Any:
        """Return a leaderboard with intervals and a paired test.

        With `by`, return a table of the score by "type" or by "domain", or of its mean over runs by "seed".
        """
        from harness.project.verbs.analyse import compare

        test = {"resamples": resamples, "seed": seed}
        view = {"nesting": nesting, "match": match, "average": average, "ignore_tokens": ignore_tokens}
        return compare(self._space(reading), paths_of(*names), path_of(gold), by, test, rank_by=rank_by, **view)

    @command
    def errors(
        self,
        prediction: File,
        gold: File | None = None,
        *,
        train: Files = (),
        top: int = 20,
        nesting: Nesting | None = None,
        ignore_tokens: bool = False,
        **reading: Unpack[ReadingPredictions],
    ) -> "ErrorAnalysis":
        """Return the kinds of error that a prediction makes. `train` tells seen mentions from unseen ones."""
        from harness.project.verbs.analyse import errors

        space, view = self._space(reading), {"nesting": nesting, "ignore_tokens": ignore_tokens}
        return errors(space, path_of(prediction), path_of(gold), train=paths_of(train), top=top, **view)

    @command
    def report(
        self,
        *names: Files,
        gold: File | None = None,
        output: File = "report.html",
        resamples: int = 10_000,
        seed: int = 1,
        rank_by: View | None = None,
        nesting: Nesting | None = None,
        ignore_tokens: bool = False,
        **reading: Unpack[ReadingPredictions],
    ) -> Path:
        """Write an HTML page with a leaderboard, charts and the predictions in their sentences, and return its path."""
        from harness.project.verbs.analyse import report

        method = {"resamples": resamples, "seed": seed, "nesting": nesting, "ignore_tokens": ignore_tokens}
        return report(self._space(reading), paths_of(*names), path_of(gold), path_of(output), rank_by=rank_by, **method)

    @command
    def agree(
        self,
        first: File,
        second: File,
        *,
        nesting: Nesting | None = None,
        ignore_tokens: bool = False,
        **reading: Unpack[Reading],
    ) -> "Agreement":
        """Return Cohen's kappa and F1 per tag between two annotations, and their span F1."""
        from harness.project.verbs.analyse import agree

        return agree(
            self._space(reading), path_of(first), path_of(second), nesting=nesting, ignore_tokens=ignore_tokens
        )

    @command
    def graph(
        self,
        source: File,
        *,
        entities: File,
        relations: File,
        output: File = "graph.jsonl",
        raw: bool | None = None,
        device: Device | None = None,
        **reading: Unpack[Reading],
    ) -> Path:
        """Find the entities of a text with one run and their relations with another, and return the triples' file.

        An `output` that ends in .csv is written as a table.
        """
        from harness.project.verbs.graph import graph

        runs = {"entities": path_of(entities), "relations": path_of(relations)}
        return graph(self._space(reading), path_of(source), **runs, output=path_of(output), raw=raw)

    @command
    def sweep(
        self,
        system: str | None = None,
        *,
        vary: dict[str, Any] | None = None,
        name: str | None = None,
        recipe: File | None = None,
        trials: int | None = None,
        minutes: float | None = None,
        keep: int | None = None,
        storage: str | None = None,
        device: Device | None = None,
        settings: dict[str, Any] | None = None,
        **more_settings: Any,
    ) -> "Swept":
        """Search the settings in `vary`, each a list or "LOW..HIGH", or resume that search. The runs are NAME-N.

        Lists alone make a grid, unless `trials` is smaller. No trial begins after `minutes`. The `keep` best runs keep
        their weights. Any setting or reading option is a keyword too. The result has the `trials`, the best one's
        `lines` for harness.toml, and its run's `folder`.
        """
        from harness.project.training.request import Request
        from harness.project.training.search_space import SearchSpace
        from harness.project.verbs.sweep import sweep

        settings, reading = split_settings(settings, more_settings)
        space, search = self._space(reading), SearchSpace(plain(vary or {}))
        request = Request(name=system, system=system, recipe=path_of(recipe), settings=settings, reading=space.reading)
        return sweep(space, request, search, name=name, trials=trials, minutes=minutes, keep=keep, storage=storage)

    @command
    def export(
        self,
        run: File,
        *,
        gold: Files = (),
        output: File | None = None,
        system: str | Sequence[str] | None = None,
        no_knn: bool = False,
        device: Device | None = None,
        **reading: Unpack[Reading],
    ) -> Path:
        """Write a run, or the whole system behind a prediction or an upload, to exports/NAME with a model card.

        It is scored on `gold`, by default dev and the test set if labelled. `systems.load` loads the folder.
        """
        from harness.project.verbs.export import export

        return export(
            self._space(reading),
            path_of(run),
            gold=paths_of(gold),
            output=path_of(output),
            system=system,
            no_knn=no_knn,
        )

    @command
    def adapt(
        self,
        *texts: Files,
        name: str = "adapted",
        raw: bool | None = None,
        device: Device | None = None,
        settings: dict[str, Any] | None = None,
        **more_settings: Any,
    ) -> Path:
        """Continue an encoder's masked-language training, or resume that. Returns the folder encoders/NAME."""
        from harness.project.verbs.adapt import adapt

        settings, reading = split_settings(settings, more_settings)
        return adapt(self._space(reading), paths_of(*texts), settings, name=name, raw=raw)

    @command
    def holdout(
        self,
        system: str,
        *,
        train: Files | None = None,
        dev: File | None = None,
        name: str | None = None,
        force: bool = False,
        allow_test_labels: bool = False,
        device: Device | None = None,
        settings: dict[str, Any] | None = None,
        **more_settings: Any,
    ) -> "Score":
        """Score each training domain with a run that never saw it, and write submissions/NAME.holdout.jsonl."""
        from harness.project.training.request import Request
        from harness.project.verbs.holdout import holdout

        settings, reading = split_settings(settings, more_settings)
        space = self._space(reading)
        request = Request(
            name=name or system,
            system=system,
            train=[space.relative(path) for path in paths_of(train or ())],
            dev=space.relative(path_of(dev)) if dev else None,
            settings=settings,
            allow_test_labels=allow_test_labels,
            reading=space.reading,
        )
        return holdout(space, request, force=force)

    @command
    def knn(
        self,
        run: File,
        *,
        train: Files = (),
        dev: File | None = None,
        allow_test_labels: bool = False,
        device: Device | None = None,
        **reading: Unpack[Reading],
    ) -> "KnnChoice":
        """Store the training words of a `flat` or `joint` run, and choose on dev how much weight they get.

        The result has `k`, `model_weight`, `dev_f1` and `dev_f1_without`. Its `on_dev.score` and `on_dev.score_without`
        are by the task's metric.
        """
        from harness.project.verbs.knn import knn

        space = self._space(reading)
        return knn(space, path_of(run), train=paths_of(train), dev=path_of(dev), allow_test_labels=allow_test_labels)

    def systems(self) -> dict[str, str]:
        """Return each built-in and installed system, with its class."""
        from systems import registry

        return registry.installed()

    @command
    def recipes(self, name: File | None = None) -> dict[str, str]:
        """Return the text of each published recipe, or of the one named."""
        from harness.project.verbs.recipes import recipes

        return recipes(self._space({}), path_of(name))
