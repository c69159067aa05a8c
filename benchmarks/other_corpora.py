"""What a news corpus with three flat types adds to the Wojood sample, under each treatment.

Finished runs are kept, so it can be stopped. `--val-only` leaves the test set alone while a choice is still open.
"""

import argparse
import json
from pathlib import Path
from statistics import mean

from benchmarks.shell import DATA, MINILM, WOJOOD, enter, show
from harness import Project
from harness.project.files.config import heading_of
from scorer import read, write

NEWS = DATA / "arabic-shift/train-third.txt"
MASKED = 'rename = { PER = "PERS" }\ndrop = ["LOC"]\n'
# The lines of the news corpus's table.
TREATMENTS = {
    "alone": None,
    "concatenated": 'rename = { PER = "PERS", LOC = "LOC" }\nunknown = []\n',
    "masked": MASKED + 'stage = "all"\n',
    "two-stages": MASKED + 'stage = "early"\n',
}
SHOWN_TYPES = "PERS", "ORG", "GPE"


def project_of(treatment: str, work: Path | None, news_sentences: int) -> Project:
    project = enter(treatment, work, dev=WOJOOD / "val.txt", test=WOJOOD / "test.txt", encoder=MINILM)
    table = TREATMENTS[treatment]
    write(read(NEWS)[:news_sentences], Path("news.txt"), "flat")
    train = [WOJOOD / "train.txt", "news.txt"] if table else [WOJOOD / "train.txt"]
    with Path("harness.toml").open("a") as config:
        config.write(f"train = {json.dumps(list(map(str, train)))}\n")
        if table:
            config.write(f"{heading_of('news.txt')}\n{table}")
    return project


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TREATMENTS, default=list(TREATMENTS))
    parser.add_argument("--val-only", action="store_true")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--system", default="crf")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--news-sentences", type=int, default=667, help="the first so many, of 1,334")
    parser.add_argument("--precision", default="bf16")
    parser.add_argument("--work", type=Path)
    given = parser.parse_args()
    settings = {"epochs": given.epochs, "precision": given.precision}
    rows = []
    for treatment in given.only:
        project = project_of(treatment, given.work, given.news_sentences)
        runs = project.train(system=given.system, seeds=given.seeds, **settings)
        val = [100 * run.dev_f1 for run in runs]
        row = [treatment, ", ".join(f"{figure:.2f}" for figure in val), mean(val)]
        if not given.val_only:
            scores = []
            for run in runs:
                project.predict(run.folder.name)
                scores.append(project.score(run.folder.name, "test"))
            test = [100 * score.overall.f1 for score in scores]
            row += [", ".join(f"{figure:.2f}" for figure in test), mean(test)]
            row += [mean(100 * score.by_type[kind].f1 for score in scores) for kind in SHOWN_TYPES]
        rows.append(row)
    show(["Treatment", "Val F1 by seed", "Mean", "Test F1 by seed", "Mean", *SHOWN_TYPES][: len(rows[0])], rows)


if __name__ == "__main__":
    main()
