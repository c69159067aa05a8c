"""Typing a pair's mentions from an entity corpus or an entity run, of which the relation run keeps what it needs."""

import logging
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path

import msgspec

from scorer import Corpus, Problem, Sentence, read
from scorer.fingerprint import DataFile
from scorer.formats.atomic import whole_file
from scorer.relations.mentions import Place, placed, squeezed
from scorer.relations.pair import Pair
from systems.predictor import tagged
from systems.runs.exporting import export_run
from systems.runs.loading import load_run
from systems.runs.manifest import TYPES, SeenText
from systems.runs.run import Run
from systems.system import Export

log = logging.getLogger(__name__)
TYPES_TABLE, TYPES_RUN = "types.json", "types"

# A sentence's entities. They count the characters of its `squeezed` text, so that tokenisation does not matter.
Entities = list[tuple[str, int, int]]
Lookup = Callable[[Sequence[str]], Iterable[Entities]]


def types_fingerprint(source: Path) -> str | None:
    """Return the fingerprint of the entity run or corpus, or None if it is gone."""
    if not source.exists():
        return None
    return Run(source).manifest().model if Run(source).exists() else DataFile.of(_corpus(source)).sha256


def seen_texts(source: str, base: Path) -> list[SeenText]:
    """Return the texts behind the source of types. They count as unlabelled, since they hold no relation's label."""
    run = Run(base / source)
    if run.exists():
        return [SeenText(f"{TYPES}' {text.role}", "unseen", text.data) for text in run.manifest().seen_texts]
    return [SeenText(TYPES, "unseen", DataFile.of(replace(_corpus(base / source), path=source)))]


def keep_source(source: Path, run: Run) -> None:
    """Copy the source of types into the run. A corpus is kept as hashes and offsets, without its text."""
    if Run(source).exists():
        manifest = Run(source).manifest()
        if manifest.task.of_relations or not manifest.finished:
            raise Problem(source, None, "is not a finished run of entities. Name one as types_from.")
        shutil.copytree(source, run.folder / TYPES_RUN, dirs_exist_ok=True)
        return
    table = {_key(" ".join(sentence.tokens)): _entities(sentence) for sentence in _corpus(source)}
    with whole_file(run.folder / TYPES_TABLE) as stream:
        stream.write(msgspec.json.encode(table, order="sorted"))


def export_source(export: Export) -> None:
    """Export the entity run that types the mentions along with the relation run. A corpus cannot be published."""
    if (export.run.folder / TYPES_TABLE).exists():
        message = (
            f"looks up its mentions' types in {export.manifest.settings['types_from']}, which an export cannot hold, "
            "and would answer otherwise without them. Train it with types_from set to a run of entities, or on "
            "records that have subject_type and object_type."
        )
        raise Problem(export.run.folder, None, message)
    source, target = Run(export.run.folder / TYPES_RUN), export.target.folder / TYPES_RUN
    export_run(source, target, base=export.base, no_knn=export.no_knn)


def kept_source(run: Run) -> Lookup:
    """Return the function that finds the entities of texts, from the source that the run keeps."""
    if (run.folder / TYPES_TABLE).exists():
        table = msgspec.json.decode((run.folder / TYPES_TABLE).read_bytes(), type=dict[str, Entities])
        return lambda texts: (table.get(_key(text), []) for text in texts)
    tagger = Run(run.folder / TYPES_RUN)
    predictor, manifest = load_run(tagger)
    splitting = tagger.splitting()
    return lambda texts: map(_entities, tagged(predictor, map(splitting, texts), manifest.task))


def typed(pairs: Sequence[Pair], source: Lookup | None) -> list[Pair]:
    """Give each mention without a type that of the entity which overlaps it most, if they overlap by half."""
    texts = list(dict.fromkeys(str(pair.text) for pair in pairs if not is_typed(pair)))
    if not source or not texts:
        return list(pairs)
    entities = dict(zip(texts, source(texts), strict=True))
    return [pair if is_typed(pair) else _typed(pair, entities[str(pair.text)]) for pair in pairs]


def is_typed(pair: Pair) -> bool:
    return bool(pair.subject.type and pair.object.type)


def _typed(pair: Pair, entities: Entities) -> Pair:
    found = placed(pair)
    origin = squeezed(found.text)[1]

    def type_at(place: Place) -> str | None:
        start, end = (sum(at < edge for at in origin) for edge in place)
        overlaps = [(_overlap(start, end, *edges), kind) for kind, *edges in entities]
        overlap, kind = max(overlaps, key=lambda entry: entry[0], default=(0.0, ""))
        return kind if overlap >= 0.5 else None

    subject, other = (
        msgspec.structs.replace(mention, type=mention.type or type_at(place))
        for mention, place in ((pair.subject, found.subject), (pair.object, found.object))
    )
    return msgspec.structs.replace(pair, subject=subject, object=other)


def _overlap(start: int, end: int, other_start: int, other_end: int) -> float:
    """Return the intersection over union of two ranges of characters. It is negative if they lie apart."""
    union = max(end, other_end) - min(start, other_start)
    return (min(end, other_end) - max(start, other_start)) / (union or 1)


def _corpus(source: Path) -> Corpus:
    if not source.exists():
        raise Problem(source, None, "does not exist. Set types_from to an entity corpus, or a run such as runs/crf.")
    corpus = read(source, gold=True, any_order=True)
    if corpus.kind != "entities":
        raise Problem(source, None, "has relations. Set types_from to an entity corpus, or a run such as runs/crf.")
    return corpus.require_entities("the source of types")


def _key(text: str) -> str:
    return blake2b(squeezed(text)[0].encode(errors="replace"), digest_size=8).hexdigest()


def _entities(sentence: Sentence) -> Entities:
    ends = [0]
    for token in sentence.tokens:
        ends.append(ends[-1] + len(squeezed(token)[0]))
    return [(span.type, ends[span.start], ends[span.end]) for span in sentence.view("all")]
