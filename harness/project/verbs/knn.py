"""Adding nearest neighbours to a run."""

from collections.abc import Sequence

from harness.project.files.workspace import Workspace, run_name
from harness.project.lineage import leaks
from harness.project.lineage.leaks import exposure_to
from scorer import Problem
from scorer.fingerprint import DataFile
from systems.runs.loading import load_run, system_of
from systems.runs.manifest import KnnChoice, SeenText
from systems.runs.run import Run


def knn(space: Workspace, run: str, *, train: Sequence[str], dev: str | None, allow_test_labels: bool) -> KnnChoice:
    names_system = ":" in run and not space.path(run).is_dir()
    saved = Run(space.run_folder(run_name(run) if names_system else run))
    manifest = saved.manifest()
    if not manifest.finished:
        raise Problem(saved.folder, None, "is unfinished. Train it to the end first.")
    apart = [file.path for file, treatment in manifest.treated if treatment.sets_apart]
    names = train or [file.path for file in manifest.train if file.path not in apart]
    if not names or any(space.table_of(name).unknown or space.relative(name) in apart for name in names):
        message = "needs neighbours that are labelled as the task's data is. Give `train=...` without other corpora."
        raise Problem(saved.folder, None, message)
    data = [space.labelled(name) for name in names]
    dev = dev or (manifest.dev.path if manifest.dev else space.config.dev)
    by = space.relative(saved.folder)
    exposures = [exposure_to(corpus, by, SeenText("knn", "learnt", DataFile.of(corpus))) for corpus in data]
    gold = space.labelled(dev) if dev else None
    if not gold or leaks.trained_on(exposures + leaks.recalled(space, by, manifest.seen_texts), gold):
        message = "has no dev set to choose k on. Give `dev=...`, with data that neither it nor its store has learnt."
        raise Problem(saved.folder, None, message)
    exposures.append(exposure_to(gold, by, SeenText("knn dev", "chosen on", DataFile.of(gold))))
    exposures = [exposure.against(space.test_text) for exposure in exposures]
    leaks.require_no_leak(exposures, allow_test_labels)

    from systems.knn.tuning import add_knn

    with saved.locked():
        loaded = load_run(saved, run, knn=False, base=space.folder)
        saved.save_text_keys({**saved.text_keys(), **leaks.keys_of(exposures)})
        return add_knn(
            saved,
            system_of(saved, loaded.manifest, run, space.folder),
            loaded,
            data,
            gold,
            [exposure.text for exposure in exposures],
        )
