"""What a submission's files are called."""

import re
from pathlib import PurePath

from scorer.corpus import Corpus
from scorer.formats.like import Template
from scorer.problem import Problem, quoted
from scorer.task import Task


def submission_name(team: str, task: Task | None, label: str) -> str:
    if not re.fullmatch(r"\w[\w-]*|\{team\}", team):
        raise Problem(None, None, f"the team name {quoted(team)} is not one word. Use letters, digits, '-' and '_'.")
    return f"{team}{(task.file_marker if task else '') or '_pred_'}{label}"


def file_names(task: Task, team: str, test: Corpus, template: Template) -> list[str]:
    """In the order of the test set. Unless the task names them, several files are called as the test set's are."""
    usual = submission_name(team, task, re.sub(r"[^\w-]", "-", task.name))
    if task.follows_test:
        own = template.names
        names = own if template.is_folder or own[0].endswith(".ann") else [usual + PurePath(own[0]).suffix]
        domains = [PurePath(name).stem for name in own]
    elif task.per_domain:
        domains = [re.sub(r"[/\\]", "-", domain or "all") for domain in dict.fromkeys(s.domain for s in test)]
        names = [f"{domain}.txt" for domain in domains]
    else:
        names, domains = [f"{usual}.txt"], ["all"]
    if task.file_name:
        names = [task.file_name.replace("{team}", team).replace("{domain}", domain) for domain in domains]
    if len(set(names)) < len(names):
        message = f"has {len(names)} files, which would share a name. Put {{domain}} in the task's file_name."
        raise Problem(test.path, None, message)
    return names


def is_named(name: str, pattern: str) -> bool:
    return bool(re.fullmatch(re.escape(pattern).replace(r"\{team\}", r"\w[\w-]*").replace(r"\{domain\}", ".+"), name))
