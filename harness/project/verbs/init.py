"""Starting a project from the organisers' files."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import tomlkit
from msgspec.structs import replace

from harness.project.files.config import CONFIG, Config, FileTable, load_config
from harness.project.files.workspace import Workspace, WrongCall
from harness.project.rehearsal.program import words_of
from harness.project.rehearsal.record import keep_rehearsal
from harness.project.rehearsal.rehearse import rehearse
from harness.project.training.corpora import Corpora
from harness.project.training.type_check import TypeCheck
from scorer import Corpus, Problem, Task, write
from scorer.declaration import Declaration, Role
from scorer.formats.atomic import whole_file
from scorer.formats.reader import Reader
from scorer.formats.sources import text_encoding
from scorer.formats.toml import load_toml, validated
from scorer.layout_inference import layouts_of, with_example
from scorer.task import built_in_tasks
from scorer.task_inference import infer_task, language_of, set_aside, task_toml
from scorer.upload.naming import submission_name

log = logging.getLogger(__name__)

TASK = "task.toml"
SPLIT = "split/train.jsonl", "split/dev.jsonl"
ENCODERS = {"arabic": "UBC-NLP/ARBERTv2", "english": "FacebookAI/roberta-base"}
MULTILINGUAL = "FacebookAI/xlm-roberta-base"
NOTES = {
    "team": "One word. It goes into the upload's name.",
    "entities": "The tables of entities that the tables of relations refer to.",
    "example": "Every upload must have the shape of this one.",
    "rehearse_on": "A labelled file of the organisers', whose gold is sent through an upload before any training.",
    "scorer": "The organisers' scorer. It runs without a shell, in a temporary folder.",
    "scorer_pattern": "The first group is their figure, in what the scorer prints or writes.",
}


@dataclass(frozen=True)
class Started:
    files: list[str]
    task: Task
    encoder: str

    def __repr__(self) -> str:
        task, count = self.task, len(self.task.labels)
        asked = f"{count} entity type{'s' if count > 1 else ''}, {'without' if task.flat else 'with'} nesting"
        if task.of_relations:
            asked = f"{count} relation labels, of which {task.negative_label or 'none'} is negative"
        if task.relations:
            asked += f", and {len(task.relations)} relation label{'s' if len(task.relations) > 1 else ''}"
        given = f" The test set gives the {task.given}." if task.given else ""
        return f"Wrote {', '.join(self.files)}. The task has {asked}.{given}\nThe encoder is {self.encoder}."


def init(
    space: Workspace,
    *,
    train: Sequence[str],
    dev: str | None,
    test: str | None,
    texts: Sequence[str] = (),
    entities: Sequence[str] = (),
    example: str | None = None,
    scorer: str | None = None,
    team: str,
    encoder: str | None,
    name: str | None,
) -> Started:
    if not train:
        raise WrongCall("Give `train=...`.")
    if text_encoding(space.reading.get("encoding", "utf-8")).name != "utf-8":
        raise WrongCall("harness.toml has no place for an encoding. Save the files as UTF-8.")
    submission_name(team, None, "")
    if scorer:
        words_of(scorer)
    hook = _begun(space, CONFIG, "layout", "files").get("layout")
    file_tables = load_config(space.path(CONFIG)).files
    stated = None if space.named_task else _begun(space, TASK, "layouts").get("layouts")
    for file in () if dev else SPLIT:
        _begun(space, file)
    space.folder.mkdir(parents=True, exist_ok=True)
    files, folders, tables = ([space.relative(path) for path in paths] for paths in (train, texts, entities))
    if tables and test and _is_folder_of_texts(space.path(test)):
        folders = list(dict.fromkeys([*folders, space.relative(test)]))
    space.config = Config(train=files, texts=folders, entities=tables, layout=hook, files=file_tables)
    if stated:
        space.layouts = validated(stated, dict[Role, Declaration], space.path(TASK))
    if tables and test:
        test = _table_of_the_test_set(space, test)
    name = name or re.sub(r"[^\w-]+", "-", space.folder.name).strip("-") or "task"
    corpora = Corpora(space, files, space.task if space.named_task else None, dev)
    task, labelled = _task_of(corpora, test, example, name)
    tables = _entity_tables(space, labelled, test, task)
    language = language_of(sentence for corpus in labelled for sentence in corpus)
    encoder, written = encoder or ENCODERS.get(language, MULTILINGUAL), [CONFIG]

    notes = {"encoder": f"The text's language or script: {language}. Any Hugging Face name or folder will do."}
    rehearsal: dict[str, str] = {"example": space.relative(example)} if example else {}
    if not dev:
        own = corpora.own_files
        rehearsal["rehearse_on"] = own[0]
        notes["train"] = f"{', '.join(own)}, less the dev set that was set aside."
        _write_split(space, space.joined(own), task)
        files, dev, written = [SPLIT[0], *corpora.other_files], SPLIT[1], [*written, *SPLIT]
    if space.named_task and space.task:
        task_name = space.named_task
    elif task in built_in_tasks().values():
        task_name = task.name
    else:
        task_name = TASK
        _write(space.path(TASK), task_toml(task))
        written.insert(1, TASK)
    keys = {"task": task_name, "train": _one_or_all(files), "dev": space.relative(dev)}
    keys["test"] = space.relative(test) if test else ""
    if folders:
        keys["texts"] = _one_or_all(folders)
    if tables:
        keys["entities"] = _one_or_all(tables)
    if hook:
        keys["layout"] = hook
    if scorer:
        rehearsal["scorer"] = scorer
    keys |= {"encoder": encoder, "team": team} | rehearsal
    _write(space.path(CONFIG), _config_text(keys, NOTES | notes, file_tables))
    _rehearse(space.folder, space.reading, keys, NOTES | notes)
    return Started(written, task, encoder)


def _is_folder_of_texts(path: Path) -> bool:
    return path.is_dir() and not any(path.glob("*.ann"))


def _table_of_the_test_set(space: Workspace, test: str) -> str:
    """Where the test set is a folder of texts whose entities are given, their table is what is to be answered."""
    if not _is_folder_of_texts(space.path(test)):
        return test
    names = {path.stem for path in space.path(test).glob("*.txt")}
    for table in space.config.entity_tables:
        if {document.id for document in space.labelled(table).documents()} <= names:
            log.info("%s gives the entities of %s, and so serves as the test set.", table, test)
            return table
    return test


def _entity_tables(space: Workspace, labelled: Sequence[Corpus], test: str | None, task: Task) -> list[str]:
    """Return the tables of entities. A test set that is one is among them, since uploads and gold refer to it."""
    tables = space.config.entity_tables
    if labelled[0].layout.own_entities:
        if tables:
            raise WrongCall(f"`entities=...` is for a table of relations, which {labelled[0].path} is not.")
        return []
    listed = {document.id for table in tables for document in space.labelled(table).documents()}
    for corpus in labelled:
        if listed.isdisjoint(document.id for document in corpus.documents()):
            message = "%s has only the entities in its relations. If the organisers list all, give `entities=...`."
            log.warning(message, corpus.path)
    for one, other in combinations(labelled if tables else (), 2):
        texts = [{(document.id, document.text) for document in corpus.documents()} for corpus in (one, other)]
        if texts[0] == texts[1]:
            message = f"refers to the same table of entities as {one.path}, so their documents cannot be told apart."
            raise Problem(other.path, None, f"{message} Give each a table of its own, as `entities=...`.")
    is_a_table = test and task.given and space.labelled(test).layout.own_entities
    return list(dict.fromkeys([*tables, space.relative(test)])) if test and is_a_table else tables


def _rehearse(folder: Path, reading: dict[str, Any], keys: dict[str, str | list[str]], notes: dict[str, str]) -> None:
    """The folder is opened anew, as any later command will find it. Its files stay if the rehearsal fails."""
    space = Workspace(folder, reading)
    try:
        shown = rehearse(space)
    except Problem as problem:
        message = f"{problem.message}\n{CONFIG} is written, and `harness run` will rehearse the upload again."
        raise Problem(problem.path, problem.line, message) from None
    if shown.pattern:
        _write(space.path(CONFIG), _config_text(keys | {"scorer_pattern": shown.pattern}, notes, space.config.files))
    keep_rehearsal(Workspace(folder, reading), shown)


def _begun(space: Workspace, file: str, *keys: str) -> dict[str, Any]:
    """Refuse to replace a file, unless the user has begun it with no other keys than these. Return what it has."""
    if not space.path(file).exists():
        return {}
    table = load_toml(space.path(file), dict) if keys else {}
    if not table or not set(table).issubset(keys):
        raise Problem(space.path(file), None, "exists already, and would be lost. Edit it, or delete it first.")
    return table


def _task_of(corpora: Corpora, test: str | None, example: str | None, name: str) -> tuple[Task, list[Corpus]]:
    """Return the task and its own labelled data. Each file is read with what the ones before it have shown."""
    space = corpora.space
    files = [file for file in corpora.files if not corpora.is_other(file)]
    files += filter(None, [corpora.dev])
    stated, has_hook = dict(space.layouts or {}), bool(space.config.layout)
    given = space.task if space.named_task else None
    if given and example:
        raise WrongCall("A task that is named has its upload already. Give either `task=...` or `example=...`.")
    labelled = [space.labelled(files[0])]
    if not given:
        space.layouts = stated | layouts_of(labelled)
    labelled += map(space.labelled, files[1:])
    asked = space.labelled(test) if test else None
    for other in filter(None, [*labelled, *map(space.labelled, corpora.files), asked]):
        if other.kind != labelled[0].kind:
            message = f"is a file of {other.kind}, but {files[0]} is one of {labelled[0].kind}. Give files of one task."
            raise Problem(other.path, None, message)
    TypeCheck(corpora).require_fit()
    task = given or infer_task(labelled, asked, name)
    if not given and task not in built_in_tasks().values():
        task = replace(task, layouts=layouts_of(labelled, asked, has_hook))
        # The example is read with no expectation of an upload, other than what the user has stated.
        space.layouts = stated | {role: each for role, each in task.layouts.items() if role != "upload"}
        if example:
            options: dict[str, Any] = {"splits": [space.path(path) for path in (test, *reversed(files)) if path]}
            task = with_example(task, Reader(space.path(example), task=task, **space.reader_options | options), asked)
        if (upload := stated.get("upload")) and task.upload:
            task = replace(task, layouts=task.layouts | {"upload": replace(task.upload, **upload.counting)})
    for corpus in labelled:
        task.require_types(corpus)
    return task, labelled


def _one_or_all(paths: list[str]) -> str | list[str]:
    return paths if len(paths) > 1 else paths[0]


def _write_split(space: Workspace, labelled: Corpus, task: Task) -> None:
    """Dev stands for the test set, so it has no negative pairs where that has none."""
    train, dev = set_aside(labelled)
    parts = train, Corpus(list(filter(task.asks, dev)))
    for part, path in zip(parts, SPLIT, strict=True):
        write(part, space.path(path), "jsonl")
    log.info("Set aside %d of %d %s as dev.", len(parts[1]), sum(map(len, parts)), dev.items)


def _config_text(keys: dict[str, str | list[str]], notes: dict[str, str], files: dict[str, FileTable]) -> str:
    config = tomlkit.document()
    for key, value in keys.items():
        if key in notes:
            config.add(tomlkit.comment(" ".join(notes[key].split())))
        if value:
            config[key] = value
        else:
            config.add(tomlkit.comment(f'{key} = ""'))
    config["training"] = tomlkit.table().add(tomlkit.comment("For every run, such as: epochs = 8"))
    return tomlkit.dumps(config) + "".join(f"\n{table.lines(path)}\n" for path, table in files.items())


def _write(path: Path, text: str) -> None:
    with whole_file(path) as stream:
        stream.write(text.encode(errors="replace"))
