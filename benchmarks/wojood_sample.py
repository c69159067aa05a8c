"""The main job on the public Wojood sample, for every system. Finished runs are kept, so it can be stopped."""

from benchmarks.shell import MBERT, MINILM, WOJOOD, XLMR, enter, show
from harness import Project
from systems.runs.migration import FIRST_DEFAULTS

MEMBERS = ["crf", "globalpointer", "sigmoid"]
RUNS = {system: {"system": system} for system in [*MEMBERS, "softmax", "flat", "joint"]} | {
    "crf-mbert": {"system": "crf", "encoder": MBERT, "epochs": 2},
    "crf-xlmr": {"system": "crf", "encoder": XLMR, "epochs": 2},
}
RUNS = {name: options | FIRST_DEFAULTS for name, options in RUNS.items()}
RUNS |= {f"{system}-default": {"system": system} for system in ("globalpointer", "sigmoid", "flat")}


def sample() -> Project:
    files = {"train": WOJOOD / "train.txt", "dev": WOJOOD / "val.txt", "test": WOJOOD / "test.txt"}
    return enter("wojood", **files, encoder=MINILM, team="sample")


def row(project: Project, name: str, dev_f1: float | None = None, minutes: float | None = None) -> list[object]:
    [test] = project.compare(name).systems
    flat = project.convert(name, to="flat", output=f"outermost/{name}.txt")
    outermost = project.score(flat, "outermost/gold.txt").overall.f1
    figures = [dev_f1, test.precision, test.recall, test.f1, test.ci_low, test.ci_high, outermost]
    return [name, *(figure and 100 * figure for figure in figures), minutes]


def main() -> None:
    project, rows = sample(), []
    project.convert(WOJOOD / "test.txt", to="flat", output="outermost/gold.txt")
    for name, options in RUNS.items():
        run = project.train(name=name, reuse=True, **options)
        project.predict(name, no_knn=True)
        rows.append(row(project, name, run.dev_f1, sum(epoch.seconds for epoch in run.manifest.epochs) / 60))

    knn = project.knn("joint")
    project.predict("joint", output="submissions/joint-knn.txt")
    rows.append(row(project, "joint-knn", knn.dev_f1))

    project.ensemble(MEMBERS, min_votes=2)
    rows.append(row(project, "ensemble"))
    show(["Run", "Val F1", "P", "R", "Test F1", "95% low", "95% high", "Outermost F1", "Minutes"], rows)
    print(f"kNN: k {knn.k}, lambda {knn.model_weight}")
    print(project.validate(project.submit("ensemble", force=True)))
    project.report(MEMBERS, "ensemble")


if __name__ == "__main__":
    main()
