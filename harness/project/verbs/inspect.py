"""Looking at the data before training on it."""

from collections.abc import Sequence
from dataclasses import replace

from harness.project.files.predictions import short_names
from harness.project.files.workspace import Workspace, required
from harness.project.training.corpora import Corpora
from scorer import Corpus
from scorer.analysis import inspection
from scorer.result import Result


def inspect(space: Workspace, paths: Sequence[str], *, top: int) -> Result:
    if paths:
        splits = dict(zip(short_names(paths), map(space.gold, paths), strict=True))
    else:
        config = space.config
        files = required(config.train_files, "the files", "train")
        corpora = Corpora(space, files, space.stated_task(space.labelled(files[0]).types), config.dev)
        others = corpora.other_files[1:] if corpora.other_files == corpora.files else corpora.other_files
        parts = [_treated(corpora, file) for file in corpora.files if file not in others]
        repairs = [repair for part in parts for repair in part.repairs]
        splits = {"train": replace(parts[0], sentences=[s for part in parts for s in part], repairs=repairs)}
        splits |= {file: _treated(corpora, file) for file in others}
        splits |= {name: space.gold(path) for name, path in (("dev", config.dev), ("test", config.test)) if path}
    first = next(iter(splits.values()))
    return inspection.inspect(splits, space.stated_task(first.types), top=top)


def _treated(corpora: Corpora, file: str) -> Corpus:
    """Return a training file as it is learnt, with its treatment added to the account of how it was read."""
    treatment = corpora.treatment_of(file)
    corpus = treatment.marked(corpora.space.gold(file))
    reading = "; ".join(filter(None, [corpus.layout.reading, treatment.description]))
    return replace(corpus, layout=replace(corpus.layout, reading=reading))
