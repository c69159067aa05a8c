"""What a result has read, and whether the test set or a dev set is among it. Text is known by its content."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from harness.project.files.workspace import Workspace
from harness.project.lineage.notes import Origin, Record
from harness.project.lineage.staleness import home_of, manifest_of
from scorer import Corpus, Problem, Sentence
from scorer.fingerprint import DataFile, sentence_key, sentence_keys, shared
from systems.runs.manifest import TYPES, Reading
from systems.runs.run import Run

log = logging.getLogger(__name__)


class Read(NamedTuple):
    """A reading, with the hashes of its sentences where they are known."""

    by: str
    reading: Reading
    keys: Set[str] | None

    def against(self, test: Corpus | None) -> "Read":
        """With what it shares with this test set."""
        if not test or self.keys is None:
            return self
        asked = (Sentence(item.tokens) for item in test) if self.reading.role.startswith(TYPES) else test
        count, is_test = shared(self.keys, asked)
        data = replace(self.reading.data, test_sentences=count, is_test=is_test)
        return self._replace(reading=replace(self.reading, data=data))

    @property
    def leaks(self) -> bool:
        return self.reading.data.is_test and self.reading.labels != "unseen"


def fresh(by: str, reading: Reading, corpus: Corpus) -> Read:
    return Read(by, reading, sentence_keys(corpus))


def recalled(space: Workspace, by: str, readings: Iterable[Reading]) -> list[Read]:
    """With the hashes that the folder `by` keeps, or else those of the file, if it is still the same."""
    kept = Run(space.path(by)).sentence_keys()
    return [Read(by, reading, kept.get(reading.data.sha256) or _from_file(space, reading)) for reading in readings]


def _from_file(space: Workspace, reading: Reading) -> Set[str] | None:
    with suppress(Problem):
        if space.path(reading.data.path).is_file() or space.path(reading.data.path).is_dir():
            unseen = reading.labels == "unseen" and not reading.role.startswith(TYPES)
            corpus = Corpus(list(space.reader(reading.data.path))) if unseen else space.labelled(reading.data.path)
            if DataFile.of(corpus, labels=not unseen).sha256 == reading.data.sha256:
                return sentence_keys(corpus)
    return None


def read_by(space: Workspace, record: Record, *, held_out: bool = True) -> Iterator[Read]:
    """All that went into a prediction. A held-out sentence was tagged by a run that had not learnt it."""
    if not (origin := record.ancestry):
        return
    home = home_of(space, record.path, origin) or space
    for made in [origin, *origin.held_out * held_out]:
        if made.run:
            manifest = manifest_of(made)
            neighbours = manifest.knn.read if made.knn and manifest.knn else []
            yield from recalled(home, made.run, [*manifest.readings, *neighbours])
    yield from _tuned_on(home, origin)
    for source in origin.sources:
        yield from read_by(home, source, held_out=held_out)


def _tuned_on(space: Workspace, origin: Origin) -> Iterator[Read]:
    if origin.merge and origin.merge_file and (gold := origin.merge.get("tuned_on")):
        reading = Reading("tuning", "chosen on", msgspec.convert(gold, DataFile))
        yield from recalled(space, origin.merge_file.path, [reading])
        yield from read_by(space, origin.merge_file)


def compares_sentences(record: Record) -> bool:
    """Whether a merge behind a prediction let a sentence's tags depend on the rest of the text."""
    origin = record.ancestry
    return bool(origin and ((origin.merge or {}).get("repeats") or any(map(compares_sentences, origin.sources))))


def without_lineage(record: Record) -> list[str]:
    """The files behind a prediction of which nothing can be said."""
    sources = record.origin.sources if record.origin else []
    return [path for source in sources for path in without_lineage(source)] if record.origin else [record.path]


def require_no_leak(reads: Iterable[Read], allowed: bool) -> None:
    """Refuse the test set's labels. Its text alone gets a warning, and a few repeated sentences a count."""
    for read in reads:
        data = read.reading.data
        if read.leaks and not allowed:
            message = (
                f"has {data.test_sentences:,} of the test set's sentences, with labels, and would be read as "
                f"{read.reading.role}. A score on the test set would mean nothing. Leave them out or, "
                "if the rules allow it, give `allow_test_labels=True`, which the zip's record will state."
            )
            raise Problem(data.path, None, message)
        if read.leaks:
            log.warning("%s has the test set's labels. The zip's record will say so.", data.path)
        elif data.is_test:
            log.warning("%s is the test set's text. Check that the task's rules allow training on it.", data.path)
        elif data.test_sentences:
            log.info("%s shares %d of its sentences with the test set.", data.path, data.test_sentences)


def trained_on(reads: Iterable[Read], gold: Corpus) -> Read | None:
    """The first reading that has learnt this gold, beyond the few sentences that corpora repeat."""
    learnt = [read for read in reads if read.reading.labels == "learnt"]
    together = set().union(*(read.keys or () for read in learnt))
    for read in learnt:
        if (
            shared(read.keys, gold).is_copy
            if read.keys is not None
            else read.reading.data.sha256 == DataFile.of(gold).sha256
        ):
            return read
    return learnt[0] if len(learnt) > 1 and shared(together, gold).is_copy else None


def would_learn(train: Iterable[Corpus], gold: Corpus) -> bool:
    """`trained_on`, before there is a run."""
    return bool(trained_on([fresh("", Reading("train", "learnt", DataFile.of(part)), part) for part in train], gold))


def has_labels_of(corpus: Corpus, gold: Corpus) -> bool:
    """Whether the two agree on every sentence that they share, and there are entities in those."""
    right = {sentence_key(sentence): set(sentence.spans) for sentence in gold}
    pairs = [(set(sentence.spans), right[key]) for sentence in corpus if (key := sentence_key(sentence)) in right]
    return any(ours for ours, _ in pairs) and all(ours == theirs for ours, theirs in pairs)


def mostly_learnt(dev: Read, reads: Iterable[Read]) -> bool:
    """`trained_on`, for a dev of which only the hashes are left."""
    learnt = [read for read in reads if read.reading.labels == "learnt"]
    if dev.keys is None:
        return any(read.reading.data.sha256 == dev.reading.data.sha256 for read in learnt)
    return 2 * len(dev.keys & set().union(*(read.keys or () for read in learnt))) > len(dev.keys)


def keys_of(reads: Iterable[Read]) -> Mapping[str, Set[str]]:
    """For `Run.save_sentence_keys`."""
    return {read.reading.data.sha256: read.keys for read in reads if read.keys is not None}
