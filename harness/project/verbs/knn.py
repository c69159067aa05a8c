"""Adding nearest neighbours to a run."""

from collections.abc import Sequence

from harness.project.files.workspace import Workspace, listed, run_name
from harness.project.lineage import leakage
from scorer import Problem
from scorer.fingerprint import DataFile
from systems.runs.loading import load_run
from systems.runs.manifest import KnnChoice, Reading
from systems.runs.run import Run


def knn(
    space: Workspace,
    run: str,
    *,
    train: str | Sequence[str] = (),
    dev: str | None = None,
    allow_test_labels: bool = False,
) -> KnnChoice:
    """Store the training words of a `flat` or `joint` run, and choose on dev how much say they get."""
    names_system = ":" in run and not space.path(run).is_dir()
    saved = Run(space.run_folder(run_name(run) if names_system else run))
    manifest = saved.manifest()
    if not manifest.finished:
        raise Problem(saved.folder, None, "is unfinished. Train it to the end first.")
    data = [space.labelled(name) for name in listed(train) or [file.path for file in manifest.train]]
    dev = dev or (manifest.dev.path if manifest.dev else space.config.dev)
    by = space.relative(saved.folder)
    reads = [leakage.fresh(by, Reading("knn", "learnt", DataFile.of(corpus)), corpus) for corpus in data]
    gold = space.labelled(dev) if dev else None
    if not gold or leakage.trained_on(reads + leakage.recalled(space, by, manifest.readings), gold):
        message = "has no dev set to choose k on. Give `dev=...`, with data that neither it nor its store has learnt."
        raise Problem(saved.folder, None, message)
    reads.append(leakage.fresh(by, Reading("knn dev", "chosen on", DataFile.of(gold)), gold))
    reads = [read.against(space.test_text) for read in reads]
    leakage.require_no_leak(reads, allow_test_labels)

    from systems.knn.tuning import add_knn

    with saved.locked():
        loaded = load_run(saved, run, knn=False, base=space.folder)
        saved.save_sentence_keys({**saved.sentence_keys(), **leakage.keys_of(reads)})
        return add_knn(saved, loaded, data, gold, [read.reading for read in reads])
