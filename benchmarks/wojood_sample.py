"""The main job on the public Wojood sample, for every system. Finished runs are kept, so it can be stopped."""

import json
from pathlib import Path

from benchmarks.shell import MBERT, MINILM, WOJOOD, XLMR, enter, harness, manifest, show, train_once

MEMBERS = ["crf", "globalpointer", "sigmoid"]
RUNS = {system: f"--system {system}" for system in [*MEMBERS, "softmax", "flat", "joint"]} | {
    "crf-mbert": f"--system crf --encoder {MBERT} --epochs 2",
    "crf-xlmr": f"--system crf --encoder {XLMR} --epochs 2",
}


def row(name: str, dev_f1: float | None = None, minutes: float | None = None) -> list[object]:
    [test] = json.loads(harness(f"compare {name} --format json"))["systems"]
    harness(f"convert submissions/{name}.txt --to flat -o outermost.txt")
    outermost = json.loads(harness("score outermost.txt outermost-gold.txt --format json"))["overall"]["f1"]
    figures = [dev_f1, test["precision"], test["recall"], test["f1"], test["ci_low"], test["ci_high"], outermost]
    return [name, *(figure and 100 * figure for figure in figures), minutes]


def main() -> None:
    files = {"train": WOJOOD / "train.txt", "dev": WOJOOD / "val.txt", "test": WOJOOD / "test.txt"}
    enter("wojood", **files, encoder=MINILM, team="sample")
    harness(f"convert '{files['test']}' --to flat -o outermost-gold.txt")
    rows = []
    for name, flags in RUNS.items():
        train_once(name, flags)
        if not Path(f"submissions/{name}.txt").exists():
            harness(f"predict --run {name} --no-knn")
        epochs = manifest(name)["epochs"]
        rows.append(row(name, max(e["dev"]["f1"] for e in epochs), sum(e["seconds"] for e in epochs) / 60))

    if not manifest("joint")["knn"]:
        harness("knn --run joint")
    harness("predict --run joint -o submissions/joint-knn.txt")
    rows.append(row("joint-knn", manifest("joint")["knn"]["dev_f1"]))

    harness(f"ensemble {' '.join(MEMBERS)} --min-votes 2")
    rows.append(row("ensemble"))
    show(["Run", "Val F1", "P", "R", "Test F1", "95% low", "95% high", "Outermost F1", "Minutes"], rows)
    print("kNN:", manifest("joint")["knn"])
    print(harness(f"validate {harness('submit ensemble --force').strip()}"))
    harness(f"report {' '.join(MEMBERS)} ensemble")


if __name__ == "__main__":
    main()
