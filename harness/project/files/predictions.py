"""From a name to one prediction, with its lineage."""

import dataclasses
import io
import logging
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from harness.project.files.workspace import ANSWER_SUFFIXES, SUBMISSIONS, Workspace
from harness.project.lineage.inputs import RUN, behind, manifest_of, relates_entities, text_fingerprint, texts_behind
from harness.project.lineage.models import Model, model_of
from harness.project.lineage.notes import describe, may_have_note, noted_files
from scorer import Corpus, Problem, Sentence
from scorer.alignment import align, brought_to
from scorer.corpus import documents_of
from scorer.formats.texts import NoTexts
from scorer.formats.writer import Writer
from scorer.placing import is_text, visible
from scorer.type_names import Renaming
from systems.runs.step import Input, Step

if TYPE_CHECKING:
    from harness.project.lineage.staleness import Stale
    from systems.runs.manifest import Manifest

log = logging.getLogger(__name__)


@dataclass
class Prediction:
    """Lineage is looked at only for a file that has a note, so scoring any other starts at once."""

    space: Workspace
    path: str

    @cached_property
    def corpus(self) -> Corpus:
        return self.read()

    @cached_property
    def renaming(self) -> Renaming:
        return self.space.renaming_of(self.path, is_ours=self.has_lineage)

    def read(self, **options: Any) -> Corpus:
        """What the harness wrote is known to be of relations, however short, and to have its task's labels."""
        step = self.step if self.step and not self.record.edited else None
        if step and step.settings.get("form") == "labels":
            options["kind"] = "relations"
        corpus = self.space.read(self.path, renaming=self.renaming, **options)
        return dataclasses.replace(corpus, vetted=True) if step and step.verb != "convert" else corpus

    def answering(self, asked: Corpus, ignore_tokens: bool = False) -> Corpus:
        """Read it as the answers to this gold or test set."""
        self.require_text(asked)
        if asked.kind == "relations":
            return self.read(kind=asked.kind)
        if self.step and not asked.layout.declaration:
            return self.corpus
        return brought_to(self.read(against=asked), asked, ignore_tokens)

    def require_text(self, asked: Corpus) -> None:
        """Refuse answers that are matched by their ids, if their record says that they were given for another text."""
        if not asked.has_words or not self.step or (asked.kind != "relations" and not self._lacks_its_texts):
            return
        for text in texts_behind(self.step):
            if not _covers(self.space, text, asked):
                remedy = f"Predict {asked.path} again."
                if self.stale:
                    remedy = f"Refresh it with: {' && '.join(self.stale.commands)}"
                was = f"{text.path} as it was then" if self.space.same(text.path, asked.path) else text.path
                raise Problem(self.path, None, f"answers {was}, which is another text than {asked.path}. {remedy}")

    @property
    def _lacks_its_texts(self) -> bool:
        """Of the harness's own files, only one that is written like the organisers' can."""
        if not self.step or self.step.verb != "convert" or not self.step.arguments.get("like"):
            return False
        declared = self.corpus.layout.declaration
        return bool(declared and not declared.words)

    @cached_property
    def record(self) -> Input:
        """The file as the input of a further step."""
        return describe(self.space.path(self.path), self.space.relative(self.path))

    @cached_property
    def step(self) -> Step | None:
        """What made the file, also if it has been edited since."""
        return self.record.step if may_have_note(self.space.path(self.path)) else None

    @property
    def has_lineage(self) -> bool:
        return self.step is not None

    @cached_property
    def stale(self) -> "Stale | None":
        if not self.step:
            return None
        from harness.project.lineage.staleness import staleness

        stale = staleness(self.space, replace(self.record, edited=False))
        if self.record.edited and stale and stale.unusable:
            log.warning("%s was edited by hand, and is used as it is. But %s.", self.path, stale.why)
        return None if self.record.edited else stale

    @cached_property
    def model(self) -> Model | None:
        return model_of(self.step)

    @cached_property
    def manifest(self) -> "Manifest | None":
        """The manifest of the run that predicted it, as that was then."""
        if not self.step or self.step.verb != "predict" or self.record.edited:
            return None
        return manifest_of(run) if (run := self.step.input_as(RUN)) else None

    @property
    def is_current(self) -> bool:
        return bool(self.step and not self.record.edited and not self.stale)

    @property
    def is_unusable(self) -> bool:
        return bool(self.stale and self.stale.unusable)

    def require_current(self) -> "Prediction":
        if self.is_unusable:
            raise Problem(self.path, None, f"is stale: {self.stale}")
        return self


def _covers(space: Workspace, text: Input, asked: Corpus) -> bool:
    """Whether a recorded text has all that is asked, under the same ids. Its gold may have further fields."""

    def identities(items: Iterable[Sentence]) -> set[tuple[str, str]]:
        if asked.kind == "entities":
            return {(document.id or "", document.identity) for document in documents_of(items)}
        return {(getattr(item, "triple_id", ""), item.identity) for item in items}

    if text.fingerprint == text_fingerprint(asked):
        return True
    with suppress(Problem):
        recorded = list(space.reader(text.path)) if space.path(text.path).exists() else []
        return text.fingerprint == text_fingerprint(recorded) and identities(asked) <= identities(recorded)
    return False


def find(space: Workspace, name: str, *, scores: bool = False, as_written: bool = False) -> Prediction:
    """A name that is no file means its answer, such as NAME.txt, or with `scores` the NAME.jsonl beside it.

    A bare name is looked for in submissions/. Only `as_written` prefers an answer that is not a row per token.
    """
    if name == "-" or space.path(name).is_file():
        return Prediction(space, name)
    stem = str(SUBMISSIONS / name) if Path(name).name == name else name
    if space.path(name).exists() and stem == name and not (scores and may_have_note(space.path(name))):
        return Prediction(space, name)
    paths = [stem + suffix for suffix in (*ANSWER_SUFFIXES.values(), ".ann", "") if space.path(stem + suffix).exists()]
    answers, scored = [Prediction(space, path) for path in paths], Prediction(space, f"{stem}.jsonl")
    if not space.path(scored.path).is_file():
        if not answers and not space.path(name).exists():
            return _with_any_ending(space, name, stem)
        return answers[0] if answers else Prediction(space, name)
    if not answers:
        return scored
    answer = next((one for one in answers if _are_twins(one, scored)), answers[0])
    prefers_scores = scores or not (as_written or answer.path.endswith(".txt"))
    return _only_one(name, answer, scored) or (scored if prefers_scores else answer)


def _with_any_ending(space: Workspace, name: str, stem: str) -> Prediction:
    """Return the one prediction that the harness wrote under this name, with an ending that the user chose."""
    place = space.path(stem)
    endings = sorted(file.suffix for file in noted_files(place.parent) if file.stem == place.name)
    paths = [stem + ending for ending in endings if ending != ".toml"]
    if len(paths) > 1:
        raise Problem(name, None, f"could mean {' or '.join(paths)}. Name the file.")
    if not paths:
        message = f"is not a file, and neither is {stem}.txt or {stem}.jsonl. Check the name, or predict it first."
        raise Problem(name, None, message)
    return Prediction(space, paths[0])


def as_made(space: Workspace, names: Sequence[str]) -> Workspace:
    """Return the workspace with these predictions' negative label, where neither the call nor a task names one."""
    if "negative" in space.reading or (space.task and space.task.of_relations):
        return space
    paths = [path for name in names for path in (name, f"{name}.txt", f"{SUBMISSIONS / name}.txt")]
    runs = (run for path in paths for run in behind(Prediction(space, path).step, RUN))
    stated = ((run.content or {}).get("task", {}).get("negative") for run in runs if not relates_entities(run))
    return space.reading_as({"negative": next(filter(None, stated), None)})


def _are_twins(one: Prediction, other: Prediction) -> bool:
    """Whether one command wrote both."""
    return bool(one.step) and one.step == other.step


def _only_one(name: str, tagged: Prediction, scored: Prediction) -> Prediction | None:
    """Return the file that the name means to every command, or None where the two files are one prediction."""
    pair = (tagged, scored)
    twins = _are_twins(tagged, scored)
    edited = [one for one in pair if one.record.edited]
    if twins and len(edited) == 1:
        log.info("%s was edited by hand, so %s means that file.", edited[0].path, name)
        return edited[0]
    if not edited:
        if twins:
            return None
        if tagged.step and scored.step and len(current := [one for one in pair if not one.stale]) == 1:
            return current[0]
        if _agree(tagged.corpus, scored.corpus):
            return next((one for one in pair if one.is_unusable), None)
    message = f"could mean {tagged.path} or {scored.path}, which differ. Name the file, or remove the other."
    raise Problem(name, None, message)


def _agree(tagged: Corpus, scored: Corpus) -> bool:
    if len(tagged) != len(scored) or (tagged.layout.form == "columns" and scored.types - set(tagged.layout.columns)):
        return False
    writer = Writer(io.BytesIO(), tagged.layout)
    held = (sentence.with_spans(writer.held(sentence)) for sentence in scored)
    return all(
        set(ours.view("all")) == set(theirs.view("all")) and set(ours.types) == set(theirs.types)
        for ours, theirs in zip(tagged, held, strict=True)
    )


def members(space: Workspace, names: Sequence[str], *, scores: bool) -> list[Prediction]:
    """Return predictions that may be combined: each is current, is of a model of its own, and answers the same text."""
    found = [find(space, name, scores=scores).require_current() for name in names]
    for one, other in combinations(found, 2):
        stems = {space.path(each.path).resolve().with_suffix("") for each in (one, other)}
        twins = len(stems) == 1 and {Path(each.path).suffix for each in (one, other)} == {".txt", ".jsonl"}
        known = one.model and other.model and one.model.fingerprint == other.model.fingerprint
        if space.same(one.path, other.path) or known or (twins and not (one.model and other.model)):
            message = (
                f"and {one.path} are one model's prediction, given twice. Use `weights=...` to favour it in a vote."
            )
            raise Problem(other.path, None, message)
        if (
            one.record.fingerprint
            and one.record.fingerprint == other.record.fingerprint
            and not (one.model and other.model)
        ):
            log.warning("%s and %s are identical. If one is a copy, that model has two votes.", one.path, other.path)
        _require_same_text(one, other)
    return found


def read_together(members: Sequence[Prediction], ignore_tokens: bool = False) -> list[Corpus]:
    """Read the members of a merge. Those from other tools get the tokens of the text that the members answer.

    That text is a member's that the harness wrote, or else the project's test or dev set, or else any member's.
    """
    corpora: dict[str, Corpus] = {}
    for member in members:
        with suppress(NoTexts):
            corpora[member.path] = member.corpus
    read = list(corpora.values())
    ours = [corpora[one.path] for one in members if one.step and one.path in corpora]
    if len(ours) == len(members) or (read and read[0].kind == "relations"):
        return [member.corpus for member in members]
    text = next((each for each in ours if each.has_words), None) or _split_of(members[0].space, read)
    text = text or min((each for each in read if each.has_words), key=is_text, default=None)
    together = []
    for member in members:
        corpus = corpora.get(member.path) or member.read(against=text)
        if text and not corpus.has_words:
            corpus = align(corpus, text)[0]
        together.append(brought_to(corpus, text, ignore_tokens) if text else corpus)
    return together


def _split_of(space: Workspace, members: Sequence[Corpus]) -> Corpus | None:
    """Return the test or dev set that these members answer, by their words or else by their sentences' lengths."""
    worded = [member for member in members if member.has_words]

    def content(corpus: Corpus) -> object:
        if worded:
            return visible("".join(sentence.identity for sentence in corpus))
        return [len(sentence.tokens) for sentence in corpus]

    for name in filter(None, (space.config.test, space.config.dev) if members else ()):
        with suppress(Problem):
            if content(split := space.reader(name).corpus()) == content((worded or members)[0]):
                return split
    return None


def _require_same_text(one: Prediction, other: Prediction) -> None:
    """Answers that are matched by their ids would not show that they are of different texts."""
    for ours, theirs in product(texts_behind(one.step), texts_behind(other.step)):
        if ours.fingerprint == theirs.fingerprint or one.corpus.kind != "relations":
            continue
        with suppress(Problem):
            asked = Corpus(list(one.space.reader(ours.path)))
            if text_fingerprint(asked) == ours.fingerprint and _covers(one.space, theirs, asked):
                continue
        message = (
            f"answers another text ({theirs.path}) than {one.path} does ({ours.path}). Predict the same text with both."
        )
        raise Problem(other.path, None, message)


def short_names(paths: Sequence[str]) -> list[str]:
    """Return what to call each prediction in a table: its stem, or its path where stems clash."""
    stems = [re.sub(r"\.(txt|jsonl?|tsv|csv|conll|zip|parquet)$", "", Path(path).name) or path for path in paths]
    names = [stem if stems.count(stem) == 1 else path for stem, path in zip(stems, paths, strict=True)]
    return [name if name not in names[:at] else f"{name} ({at + 1})" for at, name in enumerate(names)]
