"""The kinds of input that a result can have, and how each gets its fingerprint."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from harness.project.files.workspace import Workspace
from scorer import Sentence, Task
from scorer.fingerprint import DataFile
from scorer.formats.sources import sources
from scorer.formats.toml import validated
from scorer.type_names import NO_RENAMING
from systems.runs.step import Input, Step, fingerprint_of

if TYPE_CHECKING:
    from systems.runs.manifest import Manifest

# The roles. A prediction, a merge file and a template are known by their bytes.
RUN = "run"
RELEASED_MODEL = "released model"
TEXT = "text"
GIVEN = "list of given entities"
GOLD = "gold"
GOLD_RELATIONS = "gold of the relations"
PREDICTION = "prediction"
ANSWER = "prediction's other file"  # the answer that was written along with the probabilities
MERGE_FILE = "merge file"
TEMPLATE = "template"
# In the content of a released model that is an exported ensemble, this key has the texts that it has seen.
SEEN = "seen"
# With a prediction's path, this names a setting.
RENAMING = "the renaming of "


def sha256(path: Path) -> str | None:
    """Return the SHA-256 of a file, or of a folder's data files in order. A pipe has none, as it can be read once."""
    if path.is_file():
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    if not path.is_dir():
        return None
    digest = hashlib.sha256()
    for source in sources(path) if any(path.iterdir()) else ():
        for chunk in source.chunks():
            digest.update(chunk)
    return digest.hexdigest()


def text_fingerprint(sentences: Iterable[Sentence]) -> str:
    digest = hashlib.sha256()
    for sentence in sentences:
        digest.update(msgspec.json.encode(sentence.question))
    return digest.hexdigest()


def text_input(space: Workspace, source: str, sentences: Iterable[Sentence] | None = None) -> Input:
    """A text is known by its words, so that saving it with other line ends changes nothing."""
    key = next((key for key in ("test", "dev") if space.same(source, getattr(space.config, key))), None)
    digest = None if space.config.texts or space.config.entities else sha256(space.path(source))  # parts lie elsewhere
    fingerprint = text_fingerprint(space.reader(source) if sentences is None else sentences)
    return Input(TEXT, space.relative(source), fingerprint, key=key, sha256=digest)


def given_input(text: Input, sentences: Iterable[Sentence], task: Task) -> Input:
    """Return the entities, and perhaps the pairs, that a task gives with this text."""
    digest = hashlib.sha256()
    for sentence in sentences:
        digest.update(msgspec.json.encode(task.posed(sentence).relation_content))
    return Input(GIVEN, text.path, digest.hexdigest(), key=text.key)


def gold_input(space: Workspace, files: Sequence[str], members: Sequence[Input]) -> Input:
    """Labelled files, read as one, are known by their words and by the labels that these predictions are about."""
    of_relations = any(has_relation_run(member.step) for member in members)
    role = GOLD_RELATIONS if of_relations else GOLD
    if not all(space.path(file).exists() for file in files):
        return Input(role, " + ".join(map(space.relative, files)))
    gold = DataFile.of(space.joined(files), relations=of_relations)
    return Input(role, gold.path, gold.sha256)


def run_input(path: str, manifest: "Manifest", *, knn: bool = True) -> Input:
    """A run is known by its model, by how that was trained, and by its nearest neighbours if they are used."""
    if not knn:
        manifest = msgspec.structs.replace(manifest, knn=None)
    fingerprint = fingerprint_of([manifest.model, manifest.knn]) if manifest.knn else manifest.model
    return Input(RUN, path, fingerprint, manifest.step, content=msgspec.to_builtins(manifest))


def manifest_of(run: Input) -> "Manifest":
    """Return the run's manifest as it was when the step read it."""
    from systems.runs.manifest import Manifest  # which would slow the scoring of a file without lineage

    return validated(run.content, Manifest, run.path)


def renamings(space: Workspace, predictions: Iterable[Input]) -> dict[str, str]:
    """Return, as settings of a step, how the types of each prediction from another tool are renamed.

    A file that the harness wrote is listed only if it has a table, so that its step stays as earlier releases have it.
    """
    stated = ((one, space.renaming_of(one.path, is_ours=bool(one.step)).in_words) for one in predictions)
    return {RENAMING + one.path: words for one, words in stated if not one.step or words != NO_RENAMING}


def behind(step: Step | None, role: str) -> Iterator[Input]:
    """Yield the inputs in this role of a step, and of the steps behind the predictions that it read."""
    for given in step.inputs if step else ():
        if given.role == role:
            yield given
        if given.role == PREDICTION:
            yield from behind(given.step, role)


def texts_behind(step: Step | None) -> list[Input]:
    """Return the distinct texts that the runs behind a file were given to predict."""
    if not step:
        return []
    texts = step.inputs_as(TEXT) if step.verb == "predict" else []
    texts += [text for source in step.inputs_as(PREDICTION) for text in texts_behind(source.step)]
    return list({text.fingerprint: text for text in texts if text.fingerprint}.values())


def relates_entities(run: Input) -> bool:
    """Whether this run has learnt the relations of documents."""
    return "candidates" in (run.content or {}).get("relations", {})


def has_relation_run(step: Step | None) -> bool:
    """Whether a file answers for the relations of its documents, even if none was found."""
    return any(map(relates_entities, behind(step, RUN)))


def is_held_out(step: Step) -> bool:
    """Whether each sentence was predicted by one of several runs, which had learnt the other sentences."""
    return step.verb in ("train", "holdout")


def held_out_files(members: Sequence[Input]) -> list[str]:
    """Return the files that these predictions are of, if they are held-out predictions."""
    step = members[0].step if members else None
    return [text.path for text in step.inputs_as(TEXT)] if step and is_held_out(step) else []
