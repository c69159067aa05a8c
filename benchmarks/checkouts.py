"""The same work under several checkouts, in turns, such as an earlier release and this one.

  run     `harness run --fast` on the Wojood sample, for each seed
  lora    `harness predict` on SemEval's test set, with an adapter that the first checkout trains briefly in float32
  memory  the memory of one process after each of several trainings in bf16

Times are CPU seconds, so give it one thread: OMP_NUM_THREADS=1. Each measurement is kept, and is not made twice.
"""

import argparse
import json
import resource
import sys
from pathlib import Path
from typing import Any

import scorer
from benchmarks.relations import SEMEVAL, SMOL
from benchmarks.shell import HARNESS, MINILM, ROOT, WOJOOD, WORK, code_fingerprint, cost, enter, show

LORA_TRAINING_PAIRS = 400
TRAININGS = """
import harness, psutil
for seed in {seeds}:
    harness.Project().train("sigmoid", seed=seed, epochs=1, precision="bf16", no_dev=True, force=True)
    print(psutil.Process().memory_info().rss // 2**20)
"""


def measured(checkout: Path, name: str, command: list[Any]) -> dict[str, Any]:
    """Run a command on a checkout's code, and return its CPU seconds, peak memory and output, which `name` keeps."""
    record = Path(f"{name}.cost.json")
    if not record.exists():
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        _, megabytes, output = cost(["env", f"PYTHONPATH={checkout}", *command])
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        record.write_text(json.dumps({"seconds": seconds, "megabytes": round(megabytes), "output": output}))
    return json.loads(record.read_text())


def opening(source: Path, size: int | None, name: str, **changes: str) -> str:
    """Write the first pairs of a file under this name, with these fields changed."""
    pairs = [json.loads(line) | changes for line in source.read_text("utf-8").splitlines()[:size]]
    Path(name).write_text("".join(json.dumps(pair) + "\n" for pair in pairs))
    return name


def fast_run(checkouts: list[Path], seeds: list[int]) -> None:
    files = {"train": WOJOOD / "train.txt", "dev": WOJOOD / "val.txt", "test": WOJOOD / "test.txt"}
    rows = []
    for seed in seeds:
        for checkout in checkouts:
            enter(f"fast-{seed}", WORK / code_fingerprint(checkout), **files, encoder=MINILM, team="sample")
            with Path("harness.toml").open("a") as config:
                config.write(f"[training]\nseed = {seed}\n")
            spent = measured(checkout, "run", [*HARNESS, "run", "--fast"])
            [manifest] = [json.loads(path.read_text()) for path in Path("runs").glob("*/manifest.json")]
            dev = [100 * epoch["dev"]["f1"] for epoch in manifest["epochs"]]
            figures = [len(dev), max(dev), spent["seconds"], spent["megabytes"]]
            rows.append([checkout.name, seed, manifest["precision"], *figures])
    show(["Checkout", "Seed", "Precision", "Epochs", "Dev F1", "CPU seconds", "Peak MB"], rows)


def lora(checkouts: list[Path], pairs: int | None) -> None:
    """Each checkout's answers are compared with those of the first."""
    enter("lora", WORK, train="train.jsonl", encoder=SMOL, task="auto")
    opening(SEMEVAL / "train.jsonl", LORA_TRAINING_PAIRS, "train.jsonl")
    settings = [f"--set={setting}" for setting in ("precision=float32", "learning_rate=1e-3", "batch_size=4")]
    measured(checkouts[0], "train", [*HARNESS, "train", "--system=lora", "--epochs=1", "--no-dev", *settings])
    # The test set goes without its labels, since it has one that so few training pairs lack.
    test = opening(SEMEVAL / "test.jsonl", pairs, f"test-{pairs or 'all'}.jsonl", relation="")
    rows, first = [], None
    for checkout in checkouts:
        name = f"{code_fingerprint(checkout)}-{pairs or 'all'}"
        spent = measured(checkout, name, [*HARNESS, "predict", test, "--run=lora", "-o", f"{name}.jsonl"])
        answers = scorer.read(f"{name}.jsonl").sentences
        first = first or answers
        both = list(zip(answers, first, strict=True))
        changed = sum(ours.label != theirs.label for ours, theirs in both)
        gap = max(
            abs(p - theirs.probabilities.get(k, 0)) for ours, theirs in both for k, p in ours.probabilities.items()
        )
        rows.append([checkout.name, len(answers), spent["seconds"], spent["megabytes"], changed, f"by {gap:.0e}"])
    show(["Checkout", "Pairs", "CPU seconds", "Peak MB", "Other labels", "Probabilities differ"], rows)


def memory(checkouts: list[Path], seeds: list[int]) -> None:
    rows = []
    for checkout in checkouts:
        enter("memory", WORK / code_fingerprint(checkout), train=WOJOOD / "test.txt", encoder=MINILM)
        name = "-".join(map(str, seeds))
        spent = measured(checkout, name, [sys.executable, "-c", TRAININGS.format(seeds=seeds)])
        rows.append([checkout.name, ", ".join(spent["output"].split()), spent["megabytes"], spent["seconds"]])
    show(["Checkout", "MB after each training", "Peak MB", "CPU seconds"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["run", "lora", "memory"])
    parser.add_argument("checkouts", type=Path, nargs="*", default=[ROOT], help="such as ../release and .")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--pairs", type=int, help="how many of SemEval's test pairs to predict, if not all")
    arguments = parser.parse_args()
    checkouts = [checkout.resolve() for checkout in arguments.checkouts]
    if arguments.job == "lora":
        lora(checkouts, arguments.pairs)
    else:
        (fast_run if arguments.job == "run" else memory)(checkouts, arguments.seeds)


if __name__ == "__main__":
    main()
