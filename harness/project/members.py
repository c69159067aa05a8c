"""The members that `run` trains, and the request behind any run."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec

from harness.project import plan
from harness.project.lineage import model_of
from harness.project.merge_file import load_merge
from harness.project.uploads import packed_in
from harness.project.workspace import SUBMISSIONS, Workspace
from scorer import Problem, Sentence
from systems.manifest import Manifest, Request
from systems.settings import Settings, defaults_of

log = logging.getLogger(__name__)

MERGE = (SUBMISSIONS / "merge.toml").as_posix()
LOWERCASE = {"lowercase": 0.3}
PLAIN = [Request(member=system, system=system) for system in ("crf", "globalpointer", "sigmoid")]
# What `run` trained up to release 0.3, besides PLAIN, where entities have capitals.
CASE_ROBUST = [
    Request(member="crf-lowercase", system="crf", settings=LOWERCASE),
    Request(member="globalpointer", system="globalpointer"),
    Request(member="sigmoid-lowercase", system="sigmoid", settings=LOWERCASE),
]
FAST = Request(member="hybrid", system="hybrid")
# Each meets an unseen name in another way, so they miss different ones.
VARIANTS: dict[str, dict[str, Any]] = {
    "hybrid-resplit": {"seed_offset": 1, "word_terms": True, "resplit": 0.1},
    "hybrid-invented": {"seed_offset": 2, "word_terms": True, "invent_names": 0.3, "freeze_word_embeddings": True},
}


def members(space: Workspace, *, vote: bool = False, fast: bool = False, folds: bool = False) -> list[Request]:
    config = space.config
    if fast:
        return [FAST]
    if config.members or vote:
        return [Request(member=name) for name in config.members] or PLAIN
    if not folds and (kept := _merged_before(space)):
        log.info("The members stay those of %s. Delete that file for today's, which score higher.", MERGE)
        return kept
    if "lowercase" in config.training:
        return default_members(lowercase=False)
    if not all(space.path(file).exists() for file in config.train_files):
        cased = default_members(lowercase=True)
        return cased if space.run_folder(str(cased[-1].member)).is_dir() else default_members(lowercase=False)
    return default_members(lowercase=has_capitals(space.joined(config.train_files)))


def default_members(*, lowercase: bool) -> list[Request]:
    """Lowercasing finds names that are typed without their capital, but costs a little on edited text. Through the
    member that never sees it, the merge wins most of that back."""
    suffix, more = ("-lowercase", LOWERCASE) if lowercase else ("", {})
    return [FAST, *(Request(name + suffix, "hybrid", settings=own | more) for name, own in VARIANTS.items())]


def has_capitals(train: Iterable[Sentence]) -> bool:
    """Where most entities have a capital, a model leans on it. Arabic has none to lean on."""
    mentions = [sentence.mention(span) for sentence in train for span in sentence.spans]
    return 2 * sum(mention != mention.lower() for mention in mentions) > len(mentions)


def _merged_before(space: Workspace) -> list[Request] | None:
    """An upgrade must not cost three trainings unasked."""
    with suppress(Problem):
        names = {member.name.removesuffix(".dev") for member in load_merge(space.path(MERGE)).members}
        return next((known for known in (PLAIN, CASE_ROBUST) if names == {each.member for each in known}), None)
    return None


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
