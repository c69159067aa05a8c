"""Entities and relations in documents: SciERC end to end, CrossRE's given pairs, and `packed` beside `marker`.

Finished runs are kept, so it can be stopped. Name some parts to make only those.
"""

import argparse
import time
from pathlib import Path
from statistics import mean

import scorer
import systems
from benchmarks.shell import DATA, enter, show
from harness import Project
from systems.encoding.precision import set_precision
from systems.runs.model import Model

SCIERC, CROSSRE = DATA / "tasks/scierc", DATA / "tasks/crossre"
SMALL = "sentence-transformers/all-MiniLM-L6-v2"
UNCASED, CASED = "google-bert/bert-base-uncased", "google-bert/bert-base-cased"
# bf16 is twice as quick on a CPU that has it, and float32 is used on one that has not.
TRAINING = {"precision": "bf16", "reuse": True}
SCIERC_MEMBERS = """
precision = "bf16"
[members]
hybrid = { system = "hybrid", epochs = 5 }
hybrid-2 = { system = "hybrid", epochs = 5, seed_offset = 1 }
packed = { system = "packed", epochs = 3 }
"""
SEEDS = (1, 2, 3)


def begun(name: str, work: Path | None, data: Path, test: str, encoder: str) -> Project:
    project = enter(name, work)
    for file in ("harness.toml", "task.toml"):
        Path(file).unlink(missing_ok=True)
    project.init(train=data / "train.json", dev=data / "dev.json", test=data / test, encoder=encoder)
    return project


def scierc(work: Path | None) -> None:
    project = begun("scierc", work, SCIERC, "test.json", UNCASED)
    with Path("harness.toml").open("a") as config:
        config.write(SCIERC_MEMBERS)
    outcome = project.run()
    found = project.score(outcome.path, SCIERC / "gold.json")
    figures = [100 * counts.f1 for counts in (found.overall, found.relations, found.strict_relations)]
    print(*outcome.members, outcome.tuning, sep="\n")
    show(["SciERC, end to end", "Entities", "Relations", "Strict relations"], [["test", *figures]])


def crossre(work: Path | None) -> None:
    project = begun("crossre", work, CROSSRE, "test-pairs.json", CASED)
    with Path("task.toml").open("a") as task:
        task.write('\n[metric]\naverage = "macro"\ntypes = "gold"\n')
    rows = []
    for seed in SEEDS:
        name = f"packed-{seed}"
        project.train("packed", name=name, seed=seed, no_dev=True, epochs=6, batch_size=4, **TRAINING)
        found = project.score(project.predict(name, precision="bf16").path, CROSSRE / "gold.json")
        rows.append([f"seed {seed}", 100 * found.value, 100 * found.relations.f1])
    rows.append(["mean", *(mean(row[column] for row in rows) for column in (1, 2))])
    show(["CrossRE, given pairs", "Macro-F1", "Micro-F1"], rows)


def timed(model: Model, gold: scorer.Corpus) -> list[float]:
    """Return the CPU seconds that relating gold's entities takes, without loading, and the relations' F1."""
    set_precision(model.encoder, "bf16")
    started = time.process_time()
    found = list(model.predict(sentence.with_relations(()) for sentence in gold))
    seconds = time.process_time() - started
    return [seconds, 100 * scorer.score(found, gold).relations.f1]


def speed(work: Path | None) -> None:
    project, gold = begun("scierc-small", work, SCIERC, "test.json", SMALL), scorer.read(SCIERC / "gold.json")
    rows = []
    for system, epochs in (("packed", 6), ("marker", 2)):
        run = project.train(system, epochs=epochs, **TRAINING)
        rows.append([system, 100 * run.dev_f1, *timed(systems.load(run.folder), gold)])
    show(["MiniLM, gold entities", "Dev F1", "CPU seconds on test", "Test F1"], rows)


PARTS = {part.__name__: part for part in (scierc, crossre, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--work", type=Path, help="A folder of earlier runs to go on with.")
    arguments = parser.parse_args()
    work = arguments.work and arguments.work.resolve()
    for name in arguments.parts or PARTS:
        PARTS[name](work)
