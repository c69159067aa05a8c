"""A model card, from a run's record and from scores that were just measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
from huggingface_hub import EvalResult, ModelCardData

from harness.tables.render import Cell, Table, markdown_text, render
from harness.tables.results import score_tables
from scorer import Score
from systems.runs.manifest import Manifest

LANGUAGES = {"arabic": "ar", "english": "en"}
# Made up, as no training text may appear: a sentence, and two mentions in it.
EXAMPLES = {
    "ar": ("تعمل ليلى حسن في جامعة القاهرة .", "ليلى حسن", "جامعة القاهرة"),
    "en": ("Maria Lopez works at the University of Oslo .", "Maria Lopez", "University of Oslo"),
}


@dataclass(frozen=True)
class Measured:
    """`caveat` says how the model has met this data before, if it has."""

    data: str
    score: Score
    caveat: str


def model_card(name: str, manifest: Manifest, loader: str, scores: Sequence[Measured], language: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    environment.filters |= {"text": markdown_text, "python": repr, "table": lambda table: render([table], "markdown")}
    chosen = manifest.deciding_settings | {"learning_rate": manifest.learning_rate, "precision": manifest.precision}
    settings: list[list[Cell]] = [[key, str(value)] for key, value in chosen.items() if value is not None]
    read: list[list[Cell]] = [[r.role, r.data.path, r.data.sentences, r.data.sha256[:12]] for r in manifest.seen_texts]
    items = "Pairs" if manifest.task.of_relations else "Sentences"
    return environment.get_template("card.md").render(
        metadata=_metadata(name, manifest, loader, scores, LANGUAGES.get(language)),
        name=name,
        manifest=manifest,
        task=manifest.task,
        loader=loader,
        example=EXAMPLES[LANGUAGES.get(language, "en")],
        scores=[(one, score_tables(one.score)[0]) for one in scores],
        data=Table("", ["Role", "File", items, "Fingerprint"], read),
        saw_test=any(r.data.is_test and r.labels != "unseen" for r in manifest.seen_texts),
        settings=Table("", ["Setting", "Value"], settings),
        versions=Table("", ["Library", "Version"], list(manifest.versions.items())),
    )


def _metadata(name: str, manifest: Manifest, loader: str, scores: Sequence[Measured], language: str | None) -> str:
    """Only scores on unmet data go into the index, which leaderboards read."""
    relations, encoder = manifest.task.of_relations, manifest.settings.get("encoder", "")
    kind = "text-classification" if relations else "token-classification"
    metric = manifest.metric
    measure, full_name = metric.measure_name.lower(), metric.full_name
    results = [
        EvalResult(kind, one.data, one.data, measure, round(100 * one.score.value, 2), metric_name=full_name)
        for one in scores
        if not one.caveat
    ]
    fields: dict[str, Any] = {
        "language": language,
        "library_name": {"": "nested-ner-harness", "peft": "peft"}.get(loader, "transformers"),
        "pipeline_tag": kind if loader == "pipeline" else None,
        "base_model": encoder if "/" in encoder else None,
        "tags": ["relation-extraction" if relations else "named-entity-recognition"],
    }
    return ModelCardData(model_name=name, eval_results=results or None, **fields).to_yaml()
