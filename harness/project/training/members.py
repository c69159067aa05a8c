"""The members that `run` trains, and the request behind any run."""

import logging
import re
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from harness.project.files.merge_file import load_merge
from harness.project.files.uploads import packed_in
from harness.project.files.workspace import SUBMISSIONS, Workspace
from harness.project.lineage.staleness import model_of
from harness.project.training import plan
from scorer import Problem, Sentence
from systems.runs.manifest import Manifest, Request
from systems.settings import Settings, defaults_of

log = logging.getLogger(__name__)

MERGE = (SUBMISSIONS / "merge.toml").as_posix()
LOWERCASE = {"lowercase": 0.3}
PLAIN = [Request(member=system, system=system) for system in ("crf", "globalpointer", "sigmoid")]
# Lowercasing finds names that are typed without their capital, but costs a little on edited text. Through the member
# that never sees it, the merge wins most of that back.
CASE_ROBUST = [
    Request(member="crf-lowercase", system="crf", settings=LOWERCASE),
    Request(member="globalpointer", system="globalpointer"),
    Request(member="sigmoid-lowercase", system="sigmoid", settings=LOWERCASE),
]
# Each meets an unseen name in another way, so they miss different ones. In English they lose to the plain members.
ARABIC = [
    Request(member="hybrid", system="hybrid"),
    Request(member="hybrid-resplit", system="hybrid", settings={"seed_offset": 1, "word_terms": True, "resplit": 0.1}),
    Request(
        member="hybrid-invented",
        system="hybrid",
        settings={"seed_offset": 2, "word_terms": True, "invent_names": 0.3, "freeze_word_embeddings": True},
    ),
]
MARKERS = [
    Request(member="marker", system="marker"),
    Request(member="marker-2", system="marker", settings={"seed_offset": 1}),
    Request(member="marker-3", system="marker", settings={"seed_offset": 2}),
]
ARABIC_LETTER = re.compile("[\u0621-\u064a]")


def members(space: Workspace, *, vote: bool = False, fast: bool = False, folds: bool = False) -> list[Request]:
    """`fast` takes the first, so that a later call without it adds the others."""
    config = space.config
    if config.members:
        chosen = [Request(member=name) for name in config.members]
    elif space.labelled(str(config.test)).kind == "relations":
        chosen = MARKERS
    elif vote:
        chosen = PLAIN
    elif all(space.path(file).exists() for file in config.train_files):
        chosen = default_members(space.joined(config.train_files))
    else:
        chosen = next((each for each in (ARABIC, CASE_ROBUST) if space.run_folder(str(each[0].member)).is_dir()), PLAIN)
    if chosen is CASE_ROBUST and "lowercase" in config.training:
        chosen = PLAIN
    if chosen is ARABIC and not (fast or folds) and _has_merged(space, PLAIN):
        log.info("The members stay those of %s. Delete that file for today's, which score higher.", MERGE)
        chosen = PLAIN
    return chosen[:1] if fast else chosen


def default_members(train: Iterable[Sentence]) -> list[Request]:
    """Where most entities have a capital, a model leans on it."""
    mentions = [sentence.mention(span) for sentence in train for span in sentence.spans]
    if 2 * sum(bool(ARABIC_LETTER.search(mention)) for mention in mentions) > len(mentions):
        return ARABIC
    return CASE_ROBUST if 2 * sum(mention != mention.lower() for mention in mentions) > len(mentions) else PLAIN


def _has_merged(space: Workspace, requests: list[Request]) -> bool:
    """An upgrade must not cost three trainings unasked."""
    with suppress(Problem):
        names = {member.name.removesuffix(".dev") for member in load_merge(space.path(MERGE)).members}
        return names == {request.member for request in requests}
    return False


def request_of(space: Workspace, name: str, manifest: Manifest) -> Request:
    """An older run did not record what it was asked. If `run` packed it, that was nothing but harness.toml; else
    whatever differs from that file is taken to have been asked for."""
    if manifest.request:
        return manifest.request
    usual = next((m for m in PLAIN + CASE_ROBUST if m.member == name and name not in space.config.members), None)
    sources = [r.prediction.ancestry for path, r in packed_in(space) if "_run-" in path.name]
    models = [model_of(member) for origin in sources if origin for member in origin.members]
    if any(model and model.run == name and manifest.model.startswith(model.fingerprint[:16]) for model in models):
        return usual or Request(member=name)
    configured = {}
    with suppress(Problem):
        configured = msgspec.structs.asdict(plan.layers(space, Request(member=name)).applied_to(Settings, manifest))
    settings = msgspec.structs.asdict(Settings()) | defaults_of(manifest.settings) | manifest.settings
    return Request(
        member=name,
        system=manifest.system,
        train=[file.path for file in manifest.train],
        dev=manifest.dev.path if manifest.dev else None,
        no_dev=not manifest.dev,
        settings={key: value for key, value in settings.items() if configured.get(key, ...) != value},
        reading={"task": manifest.task.name} if manifest.task.name in ("auto", "adaptner", "wojood-fine") else {},
    )
