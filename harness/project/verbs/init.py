"""Starting a project from the organisers' files."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from harness.project.files.config import CONFIG
from harness.project.files.workspace import Workspace, WrongCall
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
    train: Sequence[str],
    dev: str | None,
    test: str | None,
    team: str,
    encoder: str | None,
    name: str | None,
) -> Started:
    if not train:
        raise WrongCall("Give `train=...`.")
    if "encoding" in space.reading:
        raise WrongCall("harness.toml has no place for an encoding. Save the files as UTF-8.")
    submission_name(team, None, "")
    to_write = [CONFIG] if space.named_task else [CONFIG, TASK]
    for file in to_write if dev else [*to_write, *SPLIT]:
        if space.path(file).exists():
            raise Problem(space.path(file), None, "exists already, and would be lost. Edit it, or delete it first.")
    space.folder.mkdir(parents=True, exist_ok=True)
    files = [space.relative(path) for path in train]
    labelled = [space.labelled(path) for path in (*files, *filter(None, [dev]))]
    for other in (*labelled[1:], *([space.labelled(test)] if test else [])):
        if other.kind != labelled[0].kind:
            message = f"is a file of {other.kind}, but {files[0]} is one of {labelled[0].kind}. Give files of one task."
            raise Problem(other.path, None, message)
    name = name or re.sub(r"[^\w-]+", "-", space.folder.name).strip("-") or "task"
    task = (
        space.task
        if space.named_task and space.task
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
    task_name = (
        space.named_task
        if space.task and space.named_task
        else task.name
        if task in built_in_tasks().values()
        else TASK
    )
    if task_name == TASK and not (space.named_task and space.task):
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
    config = tomlkit.document()
    for key, value in keys.items():
        if key in notes:
            config.add(tomlkit.comment(" ".join(notes[key].split())))
        if value:
            config[key] = value
        else:
            config.add(tomlkit.comment(f'{key} = ""'))
    config["training"] = tomlkit.table().add(tomlkit.comment("For every run, such as: epochs = 8"))
    return tomlkit.dumps(config)


def _write(path: Path, text: str) -> None:
    with whole_file(path) as stream:
        stream.write(text.encode(errors="replace"))
