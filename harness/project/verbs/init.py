"""Starting a project from the organisers' files."""

import json
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.project.files.config import CONFIG
from harness.project.files.workspace import Workspace, WrongCall, listed
from scorer import Corpus, Problem, Task, write
from scorer.formats.atomic import whole_file
from scorer.kinds import kind_of
from scorer.task import built_in_tasks
from scorer.task_inference import language_of, task_toml
from scorer.upload.naming import submission_name

log = logging.getLogger(__name__)

TASK = "task.toml"
SPLIT = "split/train.jsonl", "split/dev.jsonl"
ENCODERS = {"arabic": "UBC-NLP/ARBERTv2", "english": "FacebookAI/roberta-base"}
MULTILINGUAL = "FacebookAI/xlm-roberta-base"


@dataclass(frozen=True)
class Started:
    files: list[str]
    task: Task
    encoder: str

    def __repr__(self) -> str:
        shape = "types, flat" if self.task.flat else "types, nested"
        if self.task.of_relations:
            shape = f"labels, of which {self.task.negative_label or 'none'} is negative"
        return f"Wrote {', '.join(self.files)}: {len(self.task.labels)} {shape}, with the encoder {self.encoder}."


def init(
    space: Workspace,
    *,
    train: str | Sequence[str] = (),
    dev: str | None = None,
    test: str | None = None,
    team: str = "MyTeam",
    encoder: str | None = None,
    name: str | None = None,
) -> Started:
    """Write harness.toml and a task file from what the files hold. With no `dev`, a tenth of train is set aside."""
    if not listed(train):
        raise WrongCall("Give `train=...`.")
    if space.encoding != "utf-8":
        raise WrongCall("harness.toml has no place for an encoding. Save the files as UTF-8.")
    submission_name(team, None, "")
    for file in (CONFIG, *[TASK] * (not space.task), *SPLIT * (not dev)):
        if space.path(file).exists():
            raise Problem(space.path(file), None, "exists already, and would be lost. Edit it, or delete it first.")
    space.folder.mkdir(parents=True, exist_ok=True)
    files = [space.relative(path) for path in listed(train)]
    labelled = [space.labelled(path) for path in (*files, *filter(None, [dev]))]
    name = name or re.sub(r"[^\w-]+", "-", space.folder.name).strip("-") or "task"
    task = (
        space.rules
        if space.task and space.rules
        else kind_of(labelled[0]).infer_task(labelled, space.labelled(test) if test else None, name)
    )
    for corpus in labelled:
        task.require_types(corpus)
    language = language_of(sentence for corpus in labelled for sentence in corpus)
    encoder, written = encoder or ENCODERS.get(language, MULTILINGUAL), [CONFIG]

    notes = {"encoder": f"The text's language or script: {language}. Any Hugging Face name or folder will do."}
    if not dev:
        notes["train"] = f"{', '.join(files)}, less the dev set that was set aside."
        whole = space.joined(files)
        _write_split(space, kind_of(task).set_aside(whole, task))
        files, dev, written = [SPLIT[0]], SPLIT[1], [*written, *SPLIT]
    task_name = space.task if space.rules and space.task else task.name if task in built_in_tasks().values() else TASK
    if task_name == TASK and not (space.task and space.rules):
        _write(space.path(TASK), task_toml(task))
        written.insert(1, TASK)
    keys = {"task": task_name, "train": files if len(files) > 1 else files[0], "dev": space.relative(dev)}
    keys |= {"test": space.relative(test) if test else "", "encoder": encoder, "team": team}
    _write(space.path(CONFIG), _config_text(keys, notes | {"team": "One word. It goes into the upload's name."}))
    return Started(written, task, encoder)


def _write_split(space: Workspace, parts: Sequence[Corpus]) -> None:
    for part, path in zip(parts, SPLIT, strict=True):
        write(part, space.path(path), "jsonl")
    log.info("Set aside %d of %d %s as dev.", len(parts[1]), sum(map(len, parts)), parts[1].items)


def _config_text(keys: dict[str, str | list[str]], notes: dict[str, str]) -> str:
    lines = []
    for key, value in keys.items():
        lines += [f"# {' '.join(notes[key].split())}"] if key in notes else []
        lines.append(f"{'' if value else '# '}{key} = {json.dumps(value, ensure_ascii=False)}")
    return "\n".join([*lines, "", "[training]", "# For every run, such as: epochs = 8", ""])


def _write(path: Path, text: str) -> None:
    with whole_file(path) as stream:
        stream.write(text.encode(errors="replace"))
