"""Relations on SemEval-2010, language models as members, and the Arabic sample from training to its zip.

Finished runs are kept, so it can be stopped. Name some parts to make only those; two may run side by side.
"""

import argparse
from pathlib import Path

import scorer
from benchmarks.shell import DATA, MINILM, enter, show
from harness import Project
from scorer.task_inference import set_aside

SEMEVAL, WNUT = DATA / "semeval2010", DATA / "wnut17"
SMALL, BERT = "sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-uncased"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MARKERS = ["marker", "marker-2", "marker-3"]
WNUT_SYSTEMS = ["uh_ritual", "spinningbytes.txt", "sjtu_adapt.txt"]
PAIRS, SENTENCES = 300, 100


def folder(name: str, work: Path | None, **config: object) -> Project:
    """bf16 is twice as quick on a CPU that has it, and float32 is used on one that has not."""
    project = enter(name, work, **config, task="auto", team="bench")
    with Path("harness.toml").open("a") as file:
        file.write('[training]\nprecision = "bf16"\n')
    return project


def semeval(work: Path | None) -> Project:
    return folder("semeval", work, **{key: SEMEVAL / f"{key}.jsonl" for key in ("train", "dev", "test")}, encoder=SMALL)


def predicted(project: Project, name: str, system: str, source: str | None = None, **settings: object) -> None:
    project.train(system, name=name, reuse=True, **settings)
    if not Path(f"submissions/{name}.jsonl").exists():
        project.predict(name, source, output=f"submissions/{name}.txt")


def opening(name: object, size: int, form: str = "jsonl") -> str:
    path = f"opening/{Path(str(name)).name}"
    scorer.write(scorer.read(str(name))[:size], path, form)
    return path


def table(project: Project, title: str, names: dict[str, object], gold: object) -> None:
    rows = []
    for label, name in names.items():
        [found] = project.compare(name, gold=gold).systems
        rows.append([label, *(100 * x for x in (found.precision, found.recall, found.f1, found.ci_low, found.ci_high))])
    show([title, "P", "R", "F1", "95% low", "95% high"], rows)


def minilm(work: Path | None) -> None:
    project = semeval(work)
    outcome = project.run()
    names = {"the real answer file": SEMEVAL / "attention-lstm.txt", **{name: name for name in MARKERS}}
    names["their majority"] = project.ensemble(MARKERS, output="submissions/majority.txt")
    table(project, "SemEval test", names | {f"run ({outcome.method})": outcome.path}, "test")


def bert(work: Path | None) -> None:
    predicted(project := semeval(work), "bert", "marker", encoder=BERT)
    table(project, "SemEval test", {"marker with BERT": "bert"}, "test")


def lora(work: Path | None) -> None:
    predicted(project := semeval(work), "lora", "lora", encoder=SMOL, epochs=1, learning_rate=1e-3)
    table(project, "SemEval test", {"lora": "lora"}, "test")


def prompt(work: Path | None) -> None:
    project = semeval(work)
    gold = opening(SEMEVAL / "test.jsonl", PAIRS)
    for shots in (0, 19):
        predicted(project, f"prompt-{shots}", "prompt", gold, encoder=SMOL, shots=shots, no_dev=True)
    table(project, f"SemEval, {PAIRS} pairs", {"no examples": "prompt-0", "19 examples": "prompt-19"}, gold)


def votes(work: Path | None) -> None:
    """After minilm, lora and prompt."""
    project = semeval(work)
    whole = {name: f"submissions/{name}.jsonl" for name in [*MARKERS, "lora"]}
    cut = {name: opening(path, PAIRS) for name, path in whole.items()}
    cut["prompt"] = "submissions/prompt-19.jsonl"
    for files, gold in ((whole, "test"), (cut, opening(SEMEVAL / "test.jsonl", PAIRS))):
        names = {}
        for more in ([], *([name] for name in files if name not in MARKERS)):
            label, output = " + ".join(["markers", *more]), f"votes/{len(files)}-{''.join(more)}.txt"
            names[label] = project.ensemble([files[name] for name in [*MARKERS, *more]], output=output)
        table(project, f"Average on {gold}", names, gold)


def wnut(work: Path | None) -> None:
    project = folder("wnut-prompt", work, train=WNUT / "train.conll", encoder=SMOL)
    gold = opening(WNUT / "test.conll", SENTENCES, "flat")
    for shots in (0, 6):
        predicted(project, f"prompt-{shots}", "prompt", gold, shots=shots, max_answer_tokens=96)
    real = [opening(WNUT / "submissions" / name, SENTENCES, "flat") for name in WNUT_SYSTEMS]
    names = {"no examples": "prompt-0", "6 examples": "prompt-6"}
    names["two of three real submissions"] = project.ensemble(real, min_votes=2, output="votes/without.txt")
    names["two of those and prompt"] = project.ensemble(real, "prompt-6", min_votes=2, output="votes/with.txt")
    table(project, f"WNUT-17, {SENTENCES} sentences", names, gold)


def arabic(work: Path | None) -> None:
    project = enter("arabic-relations", work)
    pairs = scorer.read(DATA / "wojood-relations-sample/triples.jsonl")
    for part, name in zip(set_aside(pairs, 0.2), ("train", "test"), strict=True):
        scorer.write(part, f"{name}.jsonl", "jsonl")
    for file in [Path("harness.toml"), *Path("split").glob("*")]:
        file.unlink()
    project.init(train="train.jsonl", test="test.jsonl", encoder=MINILM)
    with Path("harness.toml").open("a") as config:
        config.write("epochs = 8\nbatch_size = 8\n")
    upload = project.run(fast=True).path
    print(project.validate(upload))
    table(project, "Arabic sample, a fifth", {"marker": upload}, "test")


PARTS = {part.__name__: part for part in (minilm, bert, lora, prompt, votes, wnut, arabic)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--work", type=Path, help="A folder of earlier runs to go on with.")
    arguments = parser.parse_args()
    for name in arguments.parts or PARTS:
        PARTS[name](arguments.work and arguments.work.resolve())
