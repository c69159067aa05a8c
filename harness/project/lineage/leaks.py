"""Which texts a result has seen, and whether the test set or a dev set is among them. Text is known by its content."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from harness.project.files.workspace import Workspace
from harness.project.lineage.inputs import (
    MERGE_FILE,
    PREDICTION,
    RELEASED_MODEL,
    RUN,
    SEEN,
    behind,
    is_held_out,
    manifest_of,
)
from harness.project.lineage.staleness import home_of
from scorer import Corpus, Problem, Sentence
from scorer.fingerprint import DataFile, has_runs, mostly_among, sentence_key, shared, text_keys
from systems.runs.manifest import TYPES, Manifest, SeenText
from systems.runs.run import Run
from systems.runs.step import Input

log = logging.getLogger(__name__)
NEARLY_ALL = 0.75


class Exposure(NamedTuple):
    """A text that the run or merge `by` has seen, with the hashes of its words where they are known.

    `allowed` says that the user has agreed to its being the test set.
    """

    by: str
    text: SeenText
    keys: Set[str] | None
    allowed: bool = False

    def against(self, test: Corpus | None) -> "Exposure":
        """Return the same exposure, with what it shares with this test set."""
        if not test or self.keys is None:
            return self
        # The source of a relation run's types holds sentences, and not pairs.
        asked = [Sentence(item.tokens) for item in test] if self.text.role.startswith(TYPES) else test
        count, is_test = shared(self.keys, asked)
        return self._replace(
            text=replace(self.text, data=replace(self.text.data, test_sentences=count, is_test=is_test))
        )

    @property
    def leaks(self) -> bool:
        return self.text.data.is_test and self.text.labels != "unseen"


def exposure_to(corpus: Corpus, by: str, text: SeenText) -> Exposure:
    return Exposure(by, text, text_keys(corpus))


def recalled(space: Workspace, by: str, texts: Iterable[SeenText], allowed: bool = False) -> list[Exposure]:
    """Return these texts with the hashes that the folder `by` keeps, or else with those of the unchanged file.

    A text that was known to be the test set when it was read must have been allowed then.
    """
    kept, found = Run(space.path(by)).text_keys(), []
    for text in texts:
        keys: Set[str] | None = kept.get(text.data.sha256)
        if not keys or not has_runs(keys):
            keys = _keys_from_file(space, text) or keys
        found.append(Exposure(by, text, keys, allowed or text.data.is_test))
    return found


def _keys_from_file(space: Workspace, text: SeenText) -> Set[str] | None:
    with suppress(Problem):
        if space.path(text.data.path).is_file() or space.path(text.data.path).is_dir():
            unseen = text.labels == "unseen" and not text.role.startswith(TYPES)
            corpus = Corpus(list(space.reader(text.data.path))) if unseen else space.labelled(text.data.path)
            now = (DataFile.of(corpus, labels=not unseen, relations=relations) for relations in (False, True))
            if any(file.sha256 == text.data.sha256 for file in now):
                return text_keys(corpus)
    return None


def of_run(space: Workspace, folder: str, manifest: Manifest) -> list[Exposure]:
    """Return all that a run and its nearest neighbours have seen."""
    texts = [*manifest.seen_texts, *(manifest.knn.read if manifest.knn else [])]
    return recalled(space, folder, texts, bool(manifest.step.arguments.get("allow_test_labels")))


def of_result(space: Workspace, result: Input, *, held_out: bool = True) -> Iterator[Exposure]:
    """Yield all that went into a prediction. Without `held_out`, the runs of a held-out prediction are left out."""
    if not (step := result.step):
        return
    home = home_of(space, result) or space
    for given in step.inputs:
        if given.role == RUN and (held_out or not is_held_out(step)):
            yield from of_run(home, given.path, manifest_of(given))
        elif given.role == RELEASED_MODEL and given.content:
            yield from recalled(home, given.path, msgspec.convert(given.content[SEEN], list[SeenText]))
        elif given.role == PREDICTION:
            yield from of_result(home, given, held_out=held_out)
        elif given.role == MERGE_FILE and (gold := (given.content or {}).get("tuned_on")):
            allowed = bool(given.step and given.step.arguments.get("allow_test_labels"))
            text = SeenText("tuning", "chosen on", msgspec.convert(gold, DataFile))
            yield from recalled(home, given.path, [text], allowed)
            yield from of_result(home, given)


def compares_sentences(result: Input) -> bool:
    """Whether a merge behind a prediction let a sentence's tags depend on the rest of the text."""
    merges = (*behind(result.step, MERGE_FILE), *behind(result.step, RELEASED_MODEL))
    return any((merge.content or {}).get("repeats") for merge in merges)


def without_lineage(result: Input) -> list[str]:
    """Return the files behind a prediction of which nothing can be said."""
    if not result.step or result.edited:
        return [result.path]
    return [path for source in result.step.inputs_as(PREDICTION) for path in without_lineage(source)]


def require_no_leak(exposures: Iterable[Exposure], allowed: bool) -> None:
    """Refuse to read the test set's labels. Its text alone gets a warning, and a few repeated sentences a count."""
    for exposure in exposures:
        data = exposure.text.data
        if exposure.leaks and not allowed:
            raise _refusal(data, f"would be read as {exposure.text.role}", "Leave them out")
        if exposure.leaks:
            log.warning("%s has the test set's labels. The zip's record will say so.", data.path)
        elif data.is_test:
            log.warning("%s is the test set's text. Check that the task's rules allow training on it.", data.path)
        elif data.test_sentences:
            log.info("%s shares %d of its sentences with the test set.", data.path, data.test_sentences)


def require_no_past_leak(exposures: Iterable[Exposure], test: Corpus | None, allowed: bool) -> None:
    """Refuse a result that read the test set's labels unnoticed, for instance before the test set had come."""
    if allowed:
        return
    for exposure in exposures:
        if not exposure.allowed and (exposure := exposure.against(test)).leaks:
            happened = f"{exposure.by} has read it as {exposure.text.role}"
            raise _refusal(exposure.text.data, happened, "Leave them out and make that again")


def _refusal(data: DataFile, happened: str, remedy: str) -> Problem:
    message = (
        f"has {data.test_sentences:,} of the test set's sentences, with labels, and {happened}. "
        f"A score on the test set would mean nothing. {remedy} or, if the rules allow it, "
        "give `allow_test_labels=True`, which the zip's record will state."
    )
    return Problem(data.path, None, message)


def trained_on(exposures: Iterable[Exposure], gold: Corpus) -> Exposure | None:
    """Return the first exposure that has learnt this gold, beyond the few sentences that corpora repeat."""
    learnt = [exposure for exposure in exposures if exposure.text.labels == "learnt"]
    for exposure in learnt:
        if exposure.keys is None:
            if exposure.text.data.sha256 == DataFile.of(gold).sha256:
                return exposure
        elif shared(exposure.keys, gold).is_copy:
            return exposure
    return learnt[0] if len(learnt) > 1 and shared(_all_keys(learnt), gold).is_copy else None


def spoils_dev(exposures: Sequence[Exposure], dev: Corpus) -> Exposure | None:
    """Return the first exposure that makes this dev set unfit to choose on.

    Where training is allowed to share sentences with the test set, a dev set that shares some too is a fair stand-in.
    """
    learnt = [exposure for exposure in exposures if exposure.text.labels == "learnt"]
    found = trained_on(learnt, dev)
    if found and found.keys and any(exposure.leaks for exposure in learnt):
        is_fair = shared(_all_keys(learnt), dev).sentences < NEARLY_ALL * len(set(map(sentence_key, dev)))
        return None if is_fair else found
    return found


def would_learn(train: Iterable[Corpus], gold: Corpus) -> bool:
    """Whether a run on these corpora would learn this gold."""
    exposures = [exposure_to(part, "", SeenText("train", "learnt", DataFile.of(part))) for part in train]
    return bool(trained_on(exposures, gold))


def mostly_learnt(dev: Exposure, exposures: Iterable[Exposure]) -> bool:
    """Whether a run has learnt its own dev set, of which only the hashes may be left."""
    learnt = [exposure for exposure in exposures if exposure.text.labels == "learnt"]
    if dev.keys is None:
        return any(exposure.text.data.sha256 == dev.text.data.sha256 for exposure in learnt)
    return mostly_among(dev.keys, _all_keys(learnt))


def has_labels_of(corpus: Iterable[Sentence], gold: Corpus) -> bool:
    """Whether the two agree on every sentence that they share, and there are entities in those."""
    right = {sentence_key(sentence): set(sentence.spans) for sentence in gold}
    pairs = [(set(sentence.spans), right[key]) for sentence in corpus if (key := sentence_key(sentence)) in right]
    return any(ours for ours, _ in pairs) and all(ours == theirs for ours, theirs in pairs)


def keys_of(exposures: Iterable[Exposure]) -> Mapping[str, Set[str]]:
    """Return the hashes of each text by its fingerprint, as a run keeps them."""
    return {exposure.text.data.sha256: exposure.keys for exposure in exposures if exposure.keys is not None}


def _all_keys(exposures: Iterable[Exposure]) -> set[str]:
    return {key for exposure in exposures for key in exposure.keys or ()}
