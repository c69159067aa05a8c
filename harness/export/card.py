"""A model card, from a run's record and from scores that were just measured."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest
from string import Template
from typing import Any

import jinja2
from huggingface_hub import EvalResult, ModelCardData

from harness.tables.render import Cell, Table, markdown_text, render
from harness.tables.results import score_tables
from scorer import Score
from systems.runs.manifest import Manifest
from systems.system import Usage

NOT_IN_HUB_ID = re.compile(r"[^A-Za-z0-9_.-]+")
TAGS = {"entities": "named-entity-recognition", "relations": "relation-extraction"}
LANGUAGES = {"arabic": "ar", "english": "en"}
# A sentence and two mentions in it. They are made up, since no training text may appear.
EXAMPLES = {
    "ar": ("تعمل ليلى حسن في جامعة القاهرة .", "ليلى حسن", "جامعة القاهرة"),
    "en": ("Maria Lopez works at the University of Oslo .", "Maria Lopez", "University of Oslo"),
}


@dataclass(frozen=True)
class Measured:
    """A score on the file called `data`. `caveat` says how the model has seen this data before, if it has."""

    data: str
    score: Score
    caveat: str


def model_card(
    name: str, manifest: Manifest, usage: Usage, scores: Sequence[Measured], language: str, *, saw_test: bool
) -> str:
    """Return the README.md of an export. `saw_test` says that the model has seen the labels of the test set."""
    example = example_in(language)
    return rendered(
        "card.md",
        metadata=metadata(name, [manifest], usage, scores, language),
        name=name,
        manifest=manifest,
        task=manifest.task,
        candidates=manifest.relations.candidates,
        labels=usage.labels or manifest.relations.labels or manifest.task.labels,
        instructions=Template(usage.instructions).safe_substitute(folder=repr(name), sentence=repr(example[0])),
        arguments=load_arguments(name, [manifest]),
        example=example,
        scores=[(measured, score_tables(measured.score)[0]) for measured in scores],
        data=data_table(manifest),
        settings=settings_table(manifest),
        versions=versions_table(manifest),
        saw_test=saw_test,
        limits=usage.limits,
    )


def rendered(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    environment.filters |= {
        "text": lambda text: markdown_text(" ".join(str(text).split())),  # a line break would end the heading or item
        "python": repr,
        "percent": lambda share: f"{100 * share:.2f}",
        "table": lambda table: render([table], "markdown"),
    }
    return environment


def example_in(language: str) -> tuple[str, str, str]:
    return EXAMPLES[LANGUAGES.get(language, "en")]


def load_arguments(name: str, manifests: Sequence[Manifest]) -> list[str | list[str]]:
    """Return the arguments of `systems.load`, which imports a user's own system only if that is named again."""
    own = sorted({manifest.system for manifest in manifests if ":" in manifest.system})
    return [name, own] if len(own) > 1 else [name, *own]


def versions_table(manifest: Manifest) -> Table:
    return Table("", ["Library", "Version"], list(manifest.versions.items()))


def data_table(manifest: Manifest) -> Table:
    unit = "Pairs" if manifest.stated_task.of_relations else "Sentences"
    rows: list[list[Cell]] = [
        [text.role, text.data.path, text.data.sentences, text.data.sha256[:12]] for text in manifest.seen_texts
    ]
    header, treatments = ["Role", "File", unit, "Fingerprint"], [each.description for _, each in manifest.treated]
    if any(treatments):  # the training files come first
        header.append("Labels")
        rows = [[*row, treatment] for row, treatment in zip_longest(rows, treatments, fillvalue="")]
    return Table("", header, rows)


def settings_table(manifest: Manifest) -> Table:
    used = manifest.deciding_settings | {"learning_rate": manifest.learning_rate, "precision": manifest.precision}
    rows: list[list[Cell]] = [[setting, str(value)] for setting, value in used.items() if value is not None]
    return Table("", ["Setting", "Value"], rows)


def metadata(name: str, manifests: Sequence[Manifest], usage: Usage, scores: Sequence[Measured], language: str) -> str:
    """Return the card's YAML. Only scores on data that the model has not seen go in, since leaderboards read it."""
    kinds = sorted({manifest.task.kind for manifest in manifests})
    encoders = sorted({encoder for manifest in manifests if "/" in (encoder := manifest.settings.get("encoder") or "")})
    results: list[EvalResult] = []
    for measured in scores:
        if measured.caveat:
            continue
        result = EvalResult(
            task_type="text-classification" if kinds == ["relations"] else "token-classification",
            dataset_type=_dataset_id(measured.data, taken=[earlier.dataset_type for earlier in results]),
            dataset_name=measured.data,
            metric_type=measured.score.metric.measure_name.lower(),
            metric_value=round(100 * measured.score.value, 2),
            metric_name=measured.score.metric.full_name,
        )
        results.append(result)
    fields: dict[str, Any] = {
        "language": LANGUAGES.get(language),
        "library_name": usage.library,
        "pipeline_tag": usage.pipeline_tag,
        "base_model": encoders if len(encoders) > 1 else next(iter(encoders), None),
        "tags": [TAGS[kind] for kind in kinds],
    }
    return ModelCardData(model_name=name, eval_results=results or None, **fields).to_yaml()


def _dataset_id(file_name: str, taken: Sequence[str]) -> str:
    """Return an id that the hub accepts. The hub would merge the scores of two data sets that have the same id."""
    stem = NOT_IN_HUB_ID.sub("-", file_name).strip("-.") or "data"
    candidate, number = stem, 1
    while candidate in taken:
        number += 1
        candidate = f"{stem}-{number}"
    return candidate
