"""`harness run` against the winner's two-of-three vote of the first release's members, over seeds.

Members stop, and the merge is tuned, on data like train. A shifted dev set chooses the recipe, and only --test scores
the test set. Runs and predictions stay on disk, so a stopped call goes on where it was.
"""

import argparse
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.gains import gain_interval
from benchmarks.shell import DATA, MINILM, WOJOOD, enter, show
from harness import Project
from harness.project.files.workspace import Workspace
from harness.project.training.members import PLAIN, members
from harness.project.verbs.train import Trained
from scorer import Corpus, Layout, Span, read, write
from scorer.merge.tuned import has_probabilities
from scorer.metric.scoring import evaluate
from scorer.spans import outermost
from systems.runs.migration import FIRST_DEFAULTS

WNUT, DANPLUS, ARABIC = DATA / "wnut17", DATA / "danplus", DATA / "arabic-shift"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
WOJOOD_TYPES = {"PERS": "PER", "GPE": "LOC", "LOC": "LOC", "FAC": "LOC", "ORG": "ORG"}


class Data(NamedTuple):
    """Without `dev`, the last tenth of train serves. `apart` is a domain of the target that is not shifted."""

    train: Path
    dev: Path | None
    shifted: Path | None
    test: Path | None
    encoder: str
    epochs: int
    task: str = "auto"
    apart: str | None = None


PRESETS = {
    "arabic": Data(ARABIC / "train-third.txt", ARABIC / "val.txt", ARABIC / "dev", ARABIC / "test", MINILM, 4),
    "wojood": Data(WOJOOD / "train.txt", WOJOOD / "val.txt", None, WOJOOD / "test.txt", MINILM, 8, "adaptner"),
    "wnut": Data(WNUT / "train.conll", WNUT / "dev.conll", None, WNUT / "test.conll", ENGLISH, 4),
    "danplus": Data(DANPLUS / "train.tsv", None, DANPLUS / "dev", None, MINILM, 3, apart="news"),
}


class Row(NamedTuple):
    """One seed's prediction of the target, with the seconds of training, and of all else that it needed."""

    prediction: Corpus
    training: float
    predicting: float


def kept(name: str, target: Path, runs: Sequence[Trained], make: Callable[[], Any]) -> Row:
    """`run` replaces its own files, so each result is copied aside, under the models that made it."""
    models = "".join(run.manifest.model[:4] for run in runs)
    path = Path("kept", f"{name}.{target.stem}.{models}.jsonl")
    if not path.exists():
        started = time.monotonic()
        made = Path(make())
        path.parent.mkdir(exist_ok=True)
        path.with_suffix(".seconds").write_text(f"{time.monotonic() - started}")
        write(read(made.with_suffix(".jsonl") if made.with_suffix(".jsonl").exists() else made), path, Layout("jsonl"))
    # Every epoch counts as its run's quickest, which other work on the machine disturbed least.
    training = sum(len(run.manifest.epochs) * min(epoch.seconds for epoch in run.manifest.epochs) for run in runs)
    return Row(read(path), training, float(path.with_suffix(".seconds").read_text()))


def member(project: Project, target: Path, system: str, name: str, settings: dict[str, Any]) -> tuple[Trained, Row]:
    run = project.train(system, name=name, settings=settings, reuse=True)
    return run, kept(name, target, [run], partial(project.predict, name, str(target)))


def against_the_vote(project: Project, target: Path) -> dict[str, Row]:
    systems = {f"first-{request.system}": str(request.system) for request in PLAIN}
    runs, rows = zip(*(member(project, target, systems[name], name, FIRST_DEFAULTS) for name in systems), strict=True)
    vote = kept("vote", target, runs, partial(project.ensemble, list(systems), output="submissions/vote.txt"))
    found = {"vote": vote._replace(predicting=vote.predicting + sum(row.predicting for row in rows))}
    found |= dict(zip(systems, rows, strict=True))

    first = members(Workspace(project.folder)).requests[0]
    fast = project.train(first.system, name=first.name, settings=first.settings, reuse=True)
    found["run --fast"] = kept("fast", target, [fast], lambda: project.run(fast=True).prediction)
    outcome = project.run()
    names = [run.folder.name for run in outcome.members]
    merged = partial(project.ensemble, names, output="submissions/merged.jsonl")
    found["run"] = kept("run", target, outcome.members, lambda: outcome.prediction)
    found["its merge"] = kept("merge", target, outcome.members, partial(merged, merge=outcome.tuning))
    lines = Path(outcome.tuning or "").read_text().splitlines()
    Path("alone.toml").write_text("\n".join(line for line in lines if not line.startswith("repeats")))
    found["its merge without repeats"] = kept("alone", target, outcome.members, partial(merged, merge="alone.toml"))
    found["its members' vote"] = kept("own-vote", target, outcome.members, merged)
    for name, run in zip(names, outcome.members, strict=True):
        found[name] = kept(name, target, [run], partial(Path, "submissions", f"{name}.jsonl"))
    print(*runs, *outcome.members, sep="\n")
    return found


def screened(project: Project, target: Path, ideas: list[list[str]]) -> dict[str, Row]:
    """Single members against the first release's `crf`. An idea is a system, then any NAME=VALUE in JSON."""
    found = {"first-crf": member(project, target, "crf", "first-crf", FIRST_DEFAULTS)[1]}
    for system, *pairs in ideas:
        settings = {name: json.loads(value) for name, value in (pair.split("=") for pair in pairs)}
        name = "-".join(["new", system, *(f"{name}={value}" for name, value in settings.items())])
        found[name] = member(project, target, system, name, settings)[1]
    return found


def last_tenth_apart(train: Path) -> tuple[Path, Path]:
    sentences, most, tenth = read(train).sentences, Path("most.txt"), Path("tenth.txt")
    write(sentences[: -(len(sentences) // 10)], most, Layout())
    write(sentences[-(len(sentences) // 10) :], tenth, Layout())
    return most, tenth


def wojood_in_three_types() -> Path:
    """A second Arabic target, which costs no training."""
    sentences = []
    for sentence in read(WOJOOD / "train.txt"):
        spans = [Span(WOJOOD_TYPES[kind], start, end) for kind, start, end in sentence.spans if kind in WOJOOD_TYPES]
        sentences.append(sentence.with_spans(outermost(sorted(spans, key=lambda s: -s.length), across_types=True)))
    write(sentences, path := Path("wojood.txt").resolve(), Layout())
    return path


def calibration_error(prediction: Corpus, gold: Corpus) -> float:
    """Over the listed spans in ten bins: the mean gap between stated probability and share of right spans."""
    pairs = zip(prediction, gold, strict=True)
    chances, right = np.array([(p, span in g.view("all")) for s, g in pairs for span, p in s.scores.items()]).T
    return float(np.abs(np.bincount(np.minimum(chances * 10, 9).astype(int), chances - right)).sum() / len(chances))


def report(title: str, seeds: list[dict[str, Row]], gold: Corpus, wanted: Callable[[str | None], bool]) -> None:
    """The first row is the baseline."""

    def part(corpus: Corpus) -> Corpus:
        return replace(corpus, sentences=[ours for ours, true in zip(corpus, gold, strict=True) if wanted(true.domain)])

    truth, table = part(gold), []
    found = {name: [part(seed[name].prediction) for seed in seeds] for name in seeds[0]}
    costs = {name: np.sum([seed[name][1:] for seed in seeds], 0) for name in found}
    scores = {name: 100 * np.array([evaluate(one, truth).value for one in found[name]]) for name in found}
    base = next(iter(found))
    for name, predictions in found.items():
        low, high = gain_interval(predictions, found[base], truth)
        gain = f"{np.mean(scores[name] - scores[base]):+.2f} ({100 * low:+.2f} to {100 * high:+.2f})"
        errors = [100 * calibration_error(one, truth) for one in predictions if has_probabilities(one)]
        whole = costs[name].sum() / costs[base].sum() if name == "run --fast" else None
        each = ", ".join(f"{score:.2f}" for score in scores[name])
        error = np.mean(errors) if errors else None
        table.append([name, each, scores[name].mean(), gain, error, costs[name][0] / costs[base][0], whole])
    show([title, "F1 by seed", "Mean", "Gain (95%)", "Calibration error", "Training time", "With prediction"], table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help=f"{', '.join(PRESETS)}, or a name for your own files")
    for flag in ("--train", "--dev", "--target", "--work"):
        parser.add_argument(flag, type=lambda path: Path(path).resolve())
    parser.add_argument("--test", action="store_true", help="score the test set, once the recipe is fixed")
    parser.add_argument("--wojood", action="store_true", help="score the Wojood sample as PER, LOC and ORG")
    parser.add_argument("--screen", nargs="+", action="append", metavar="SYSTEM NAME=VALUE", help="one member alone")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--encoder")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--precision", default="auto")
    given = parser.parse_args()
    data = Data(given.train, given.dev, None, None, MINILM, 8) if given.train else PRESETS.get(given.name)
    if not data:
        parser.error(f"give --train and --target, or one of {', '.join(PRESETS)}")
    encoder = str(Path(given.encoder).resolve()) if given.encoder and Path(given.encoder).is_dir() else given.encoder
    training = {"epochs": given.epochs or data.epochs, "precision": given.precision}

    seeds = []
    for seed in given.seeds:
        enter(folder := f"{given.name}-{seed}", given.work)
        target = given.target or (
            wojood_in_three_types() if given.wojood else data.test if given.test else data.shifted
        )
        if not target:
            parser.error("this has no such target. Give --target, or try with or without --test")
        train, dev = (data.train, data.dev) if data.dev else last_tenth_apart(data.train)
        config = {"train": train, "dev": dev, "test": target, "encoder": encoder or data.encoder, "task": data.task}
        project = enter(folder, given.work, **config, team="benchmark")
        with Path("harness.toml").open("a") as file:
            file.write("[training]\n" + "".join(f"{k} = {v!r}\n" for k, v in (training | {"seed": seed}).items()))
        seeds.append(screened(project, target, given.screen) if given.screen else against_the_vote(project, target))
    report(target.name, seeds, read(target), lambda domain: not data.apart or domain != data.apart)
    if data.apart:
        report(data.apart, seeds, read(target), lambda domain: domain == data.apart)


if __name__ == "__main__":
    main()
