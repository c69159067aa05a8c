"""What the benchmarks share: their folders, and timing a whole process."""

import json
import logging
import os
import subprocess
import sys
import time
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from tabulate import tabulate

from harness import Project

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


def enter(name: str, work: Path | None = None, **config: object) -> Project:
    """Move into a working folder with this harness.toml. What other code made is used only from a given `work`."""
    folder = (work or WORK / code_fingerprint(ROOT)) / name
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    Path("harness.toml").write_text("".join(f"{key} = {json.dumps(str(value))}\n" for key, value in config.items()))
    logging.basicConfig(format="%(message)s")
    for package in ("harness", "systems"):
        logging.getLogger(package).setLevel(logging.INFO)
    return Project(folder)


def code_fingerprint(root: Path) -> str:
    """Of the three packages, and of the libraries that train."""
    files = [file for name in ("harness", "systems", "scorer") for file in sorted((root / name).rglob("*"))]
    code = [file.read_bytes() for file in files if file.suffix in (".py", ".toml")]
    return sha256(b"".join([*code, version("torch").encode(), version("transformers").encode()])).hexdigest()[:12]


def cost(command: list[Any]) -> Cost:
    """A whole process's wall time and peak memory. GNU time measures it, since a fork would inherit our own peak."""
    installed = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # an installed package is not compiled at every start
    started = time.perf_counter()
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *command], env=installed, check=True, capture_output=True, text=True
    )
    return Cost(time.perf_counter() - started, int(done.stderr.split()[-1]) / 1024, done.stdout)


def clock() -> float:
    """Seconds on the wall or, with OMP_NUM_THREADS=1 and no GPU, on the CPU, which other work hardly disturbs."""
    from systems.runtime import hardware

    is_one_thread = os.environ.get("OMP_NUM_THREADS") == "1" and hardware.device().type == "cpu"
    return time.process_time() if is_one_thread else time.perf_counter()


def show(header: list[str], rows: list[list[Any]]) -> None:
    print(tabulate(rows, header, "github", floatfmt=".2f") + "\n", flush=True)
