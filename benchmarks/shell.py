"""What the benchmarks share: their folders, and running the harness as a user does."""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from tabulate import tabulate

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("BENCHMARK_DATA", ROOT.parent / "shared/data")).resolve()
WORK = Path(os.environ.get("BENCHMARK_WORK", ROOT / "benchmarks/work")).resolve()
WOJOOD = DATA / "wojood-sample"
HARNESS = [sys.executable, "-m", "harness"]

MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MBERT = "google-bert/bert-base-multilingual-cased"
XLMR = "FacebookAI/xlm-roberta-base"


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def enter(name: str, **config: object) -> None:
    """Move into a working folder with this harness.toml."""
    (WORK / name).mkdir(parents=True, exist_ok=True)
    os.chdir(WORK / name)
    Path("harness.toml").write_text("".join(f"{key} = {json.dumps(str(value))}\n" for key, value in config.items()))


def harness(line: str) -> str:
    print(f"$ harness {line}", file=sys.stderr, flush=True)
    return subprocess.run([*HARNESS, *shlex.split(line)], check=True, stdout=subprocess.PIPE, text=True).stdout


def manifest(name: str) -> dict[str, Any]:
    path = Path("runs", name, "manifest.json")
    return json.loads(path.read_text()) if path.exists() else {}


def train_once(name: str, flags: str) -> None:
    if not manifest(name).get("finished"):
        harness(f"train --name {name} {flags}")


def cost(command: list[Any]) -> Cost:
    """A whole process's wall time and peak memory. GNU time measures it, since a fork would inherit our own peak."""
    started = time.perf_counter()
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *command], check=True, capture_output=True, text=True)
    return Cost(time.perf_counter() - started, int(done.stderr.split()[-1]) / 1024, done.stdout)


def show(header: list[str], rows: list[list[Any]]) -> None:
    print(tabulate(rows, header, "github", floatfmt=".2f") + "\n", flush=True)
