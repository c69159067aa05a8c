"""The members that `run` trains, and the request behind any run."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec

from harness.project import plan
from harness.project.lineage import model_of
from harness.project.uploads import packed_in
from harness.project.workspace import Workspace
from scorer import Problem, Sentence
from systems.manifest import Manifest, Request
from systems.settings import Settings

LOWERCASE = {"lowercase": 0.3}
PLAIN = [Request(member=system, system=system) for system in ("crf", "globalpointer", "sigmoid")]
# Lowercasing finds names that are typed without their capital, but costs a little on edited text. Through the member
# that never sees it, the merge wins most of that back.
CASE_ROBUST = [
    Request(member="crf-lowercase", system="crf", settings=LOWERCASE),
    Request(member="globalpointer", system="globalpointer"),
    Request(member="sigmoid-lowercase", system="sigmoid", settings=LOWERCASE),
]


def members(space: Workspace, vote: bool) -> list[Request]:
    config = space.config
    if config.members or vote or "lowercase" in config.training:
        return [Request(member=name) for name in config.members] or PLAIN
    if not all(space.path(file).exists() for file in config.train_files):
        return CASE_ROBUST if space.run_folder(str(CASE_ROBUST[0].member)).is_dir() else PLAIN
    return default_members(sentence for file in config.train_files for sentence in space.labelled(file))


def default_members(train: Iterable[Sentence]) -> list[Request]:
    """Where most entities have a capital, a model leans on it. Arabic has none to lean on."""
    mentions = [sentence.mention(span) for sentence in train for span in sentence.spans]
    return CASE_ROBUST if 2 * sum(mention != mention.lower() for mention in mentions) > len(mentions) else PLAIN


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
        configured = msgspec.structs.asdict(plan.layers(space, Request(member=name)).applied_to(Settings))
    settings = msgspec.structs.asdict(Settings()) | manifest.settings
    return Request(
        member=name,
        system=manifest.system,
        train=[file.path for file in manifest.train],
        dev=manifest.dev.path if manifest.dev else None,
        no_dev=not manifest.dev,
        settings={key: value for key, value in settings.items() if configured.get(key, ...) != value},
        reading={"task": manifest.task.name} if manifest.task.name in ("auto", "adaptner", "wojood-fine") else {},
    )
