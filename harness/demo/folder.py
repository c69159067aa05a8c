"""Laying out the demo's working folder."""

import shutil
from pathlib import Path

from scorer import Problem
from scorer.formats.atomic import whole_file
from scorer.task import DEFAULT, built_in_tasks

DATA = Path(__file__).with_name("data")
ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MARK = "# Written by `harness demo`, which replaces this file and its own runs each time."
SYSTEMS = ("crf", "globalpointer", "sigmoid")


def lay_out(folder: Path, encoder: str, epochs: int) -> None:
    import tomlkit  # every command imports this file, for the name of the encoder

    config = folder / "harness.toml"
    is_ours = config.is_file() and config.read_bytes().startswith(MARK.encode())
    if folder.is_dir() and any(folder.iterdir()) and not is_ours:
        raise Problem(folder, None, "holds files of yours. Give the demo a new folder: harness demo DIR.")
    domains = sorted(file.stem for file in (DATA / "test").glob("*.txt"))
    data = {"task": "task.toml", "train": "data/train.txt", "dev": "data/dev.txt", "test": "data/test"}
    settings = data | {"encoder": encoder, "team": "demo", "training": {"epochs": epochs, "batch_size": 8}}
    task = {"name": "demo", "types": list(built_in_tasks()[DEFAULT].types), "domains": domains}
    files = {
        config: f"{MARK}\n{tomlkit.dumps(settings)}",
        folder / "task.toml": f"# AdaptNER's types and rules, with the demo's test domains.\n{tomlkit.dumps(task)}",
    }
    for path, text in files.items():
        with whole_file(path) as stream:
            stream.write(text.encode())
    shutil.copytree(DATA, folder / "data", dirs_exist_ok=True, copy_function=shutil.copyfile)
