"""`harness score` against seqeval, whole process against whole process, on copies of the Wojood sample."""

import argparse
import gzip
import json
import math
import random
import sys
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from statistics import median

import pyarrow.parquet
from msgspec.structs import replace

from benchmarks.shell import HARNESS, ROOT, WOJOOD, Cost, cost, enter, show
from scorer import Sentence, Span, load_task, read, write
from scorer.formats.bio import Scheme
from scorer.formats.levels import placed, tag_rows

BASELINES = ("seqeval report", "seqeval lean")
LAYOUTS = ("conll", "germeval.tsv", "csv", "txt.gz", "tags.jsonl", "parquet", "gliner.json", "doccano.jsonl", "brat")
COPIES = {"small": 0, "1m": 37, "10m": 370}


def degraded(sentence: Sentence, rng: random.Random) -> Sentence:
    """A stand-in for a prediction: it misses a tenth of the spans, and cuts a tenth to their last word."""
    kept = [span for span in sentence.spans if rng.random() > 0.1]
    return sentence.with_spans(Span(s.type, s.end - 1, s.end) if rng.random() < 0.1 else s for s in kept)


def copy_of(sample: list[Sentence], number: int, rare: set[str]) -> list[Sentence]:
    """Each copy has rare words of its own, so that the vocabulary grows to the size of a real corpus's."""
    return [replace(s, tokens=tuple(f"{t}{number}" if t in rare else t for t in s.tokens)) for s in sample]


def write_files() -> None:
    sample = [sentence for name in ("train", "val", "test") for sentence in read(WOJOOD / f"{name}.txt")]
    once = [token for token, count in Counter(t for s in sample for t in s.tokens).items() if count == 1]
    rare = set(once[::2])
    layout = load_task("adaptner").layout()
    for size, copies in COPIES.items():
        gold = [sentence for number in range(copies) for sentence in copy_of(sample, number, rare)] or sample[:100]
        write(gold, f"gold-{size}.txt", layout)
        for member in "abc" if size == "1m" else "a":
            rng = random.Random(member)
            write((degraded(sentence, rng) for sentence in gold), f"{member}-{size}.txt", layout)
    print(f"1m is {COPIES['1m'] * sum(len(sentence.tokens) for sentence in sample):,} tokens.\n")


def table(sentences: list[Sentence], row: str, scheme: Scheme, comment: str = "") -> str:
    """`row` is a pattern of the token, its number, its sentence's number, and its outer and inner tag."""
    lines = []
    for number, sentence in enumerate(sentences):
        rows = tag_rows(sentence, placed(sentence, 2, None), 2, scheme)
        lines.append(comment.format(number))
        for position, (token, (outer, inner)) in enumerate(zip(sentence.tokens, rows, strict=True), 1):
            quoted = '"' + token.replace('"', '""') + '"'
            lines.append(row.format(token=token, quoted=quoted, n=position, sentence=number, outer=outer, inner=inner))
        lines.append("\n")
    return "".join(lines)


def document(sentences: Sequence[Sentence]) -> tuple[str, list[tuple[int, int, str]]]:
    text, entities = "", []
    for sentence in sentences:
        starts = list(accumulate((len(token) + 1 for token in sentence.tokens), initial=len(text)))
        entities += [(starts[start], starts[end] - 1, kind) for kind, start, end in sentence.spans]
        text += " ".join(sentence.tokens) + "\n"
    return text, entities


def write_layouts(side: str) -> None:
    """The million tokens again, in a file of each family."""
    sentences = list(read(f"{side}-1m.txt"))
    tagged = [
        {"id": number, "tokens": s.tokens, "ner_tags": [tag for (tag,) in tag_rows(s, placed(s, 1, None), 1, Scheme())]}
        for number, s in enumerate(sentences)
    ]
    gliner = [{"tokenized_text": s.tokens, "ner": [[a, b - 1, kind] for kind, a, b in s.spans]} for s in sentences]
    documents = [document(sentences[start : start + 20]) for start in range(0, len(sentences), 20)]
    texts = {
        "conll": table(sentences, "{token} NN B-NP {outer}\n", Scheme("BIOES")),
        "germeval.tsv": table(sentences, "{n}\t{token}\t{outer}\t{inner}\n", Scheme(), "#\tsource {}\n"),
        "csv": "sentence_id,word,tag\n" + table(sentences, "{sentence},{quoted},{outer}\n", Scheme()),
        "tags.jsonl": "\n".join(json.dumps(record, ensure_ascii=False) for record in tagged),
        "gliner.json": json.dumps(gliner, ensure_ascii=False),
        "doccano.jsonl": "\n".join(
            json.dumps({"text": t, "label": found}, ensure_ascii=False) for t, found in documents
        ),
    }
    Path(f"{side}.brat").mkdir(exist_ok=True)
    for number, (text, entities) in enumerate(documents):
        notes = (f"T{at}\t{kind} {a} {b}\t{text[a:b]}\n" for at, (a, b, kind) in enumerate(entities, 1))
        texts |= {f"brat/{number}.txt": text, f"brat/{number}.ann": "".join(notes)}
    for name, text in texts.items():
        Path(f"{side}.{name}").write_text(text, "utf-8")
    Path(f"{side}.txt.gz").write_bytes(gzip.compress(Path(f"{side}-1m.txt").read_bytes(), 6))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(tagged), f"{side}.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--slow-rounds", type=int, default=1, help="of seqeval and of ten million tokens")
    parser.add_argument("--quick", action="store_true", help="leave out seqeval's report and ten million tokens")
    parser.add_argument("--release", type=lambda path: Path(path).resolve(), help="a checkout to compare with")
    arguments = parser.parse_args()
    if arguments.quick:
        del COPIES["10m"]
    left_out = ("seqeval report", "score, 10m") if arguments.quick else ()
    enter("scorer")
    write_files()
    for side in ("a", "gold"):
        write_layouts(side)
    commands = {
        "score": [*HARNESS, "score", "a-1m.txt", "gold-1m.txt", "--format", "json"],
        **{name: [*HARNESS, "score", f"a.{name}", f"gold.{name}"] for name in LAYOUTS},
        "vote": [*HARNESS, "ensemble", "a-1m.txt", "b-1m.txt", "c-1m.txt", "-o", "vote.txt"],
        "score, small": [*HARNESS, "score", "a-small.txt", "gold-small.txt"],
        "--help": [*HARNESS, "--help"],
        "import pandas": [sys.executable, "-c", "import pandas"],
        "score, 10m": [*HARNESS, "score", "a-10m.txt", "gold-10m.txt"],
        **{
            name: [sys.executable, ROOT / "benchmarks/seqeval_scorer.py", name.split()[1], "a-1m.txt", "gold-1m.txt"]
            for name in BASELINES
        },
    }
    commands = {name: command for name, command in commands.items() if name not in left_out}
    compared = ("score", *LAYOUTS, "vote", "score, small") if arguments.release else ()
    commands |= {f"release {name}": ["env", f"PYTHONPATH={arguments.release}", *commands[name]] for name in compared}
    # Each command runs right beside the release's.
    commands = dict(sorted(commands.items(), key=lambda item: item[0].removeprefix("release ")))
    runs: dict[str, list[Cost]] = {name: [] for name in commands}
    for turn in range(arguments.rounds):
        for name, command in commands.items():
            if turn < arguments.slow_rounds or name not in (*BASELINES, "score, 10m"):
                Path("vote.txt").unlink(missing_ok=True)  # one checkout would not replace the other's output
                runs[name].append(cost(command))
    ours = json.loads(runs["score"][0].output)["overall"]["f1"]
    if not all(math.isclose(ours, float(runs[name][0].output)) for name in BASELINES if name in runs):
        sys.exit("The two scorers disagree.")
    seconds = {name: median(run.seconds for run in costs) for name, costs in runs.items()}
    memory = {name: median(run.megabytes for run in costs) for name, costs in runs.items()}
    show(["Command", "Seconds", "Peak MB"], [[name, seconds[name], round(memory[name])] for name in commands])
    pairs = [(name, "score") for name in (*BASELINES, "score, 10m", "vote", *LAYOUTS) if name in runs]
    pairs += [("score, small", "import pandas"), ("--help", "import pandas")]
    pairs += [(name, f"release {name}") for name in compared]
    show(
        ["Ratio", "Time", "Memory"], [[f"{a} / {b}", seconds[a] / seconds[b], memory[a] / memory[b]] for a, b in pairs]
    )


if __name__ == "__main__":
    main()
