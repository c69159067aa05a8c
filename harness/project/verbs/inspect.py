"""Looking at the data before training on it."""

from collections.abc import Sequence
from dataclasses import replace

from harness.project.files.predictions import short_names
from harness.project.files.workspace import Workspace, required
from scorer.analysis import inspection
from scorer.result import Result


def inspect(space: Workspace, paths: Sequence[str], *, top: int) -> Result:
    if paths:
        splits = dict(zip(short_names(paths), map(space.gold, paths), strict=True))
    else:
        config = space.config
        parts = [space.gold(path) for path in required(config.train_files, "the files", "train")]
        repairs = [repair for part in parts for repair in part.repairs]
        splits = {"train": replace(parts[0], sentences=[s for part in parts for s in part], repairs=repairs)}
        splits |= {name: space.gold(path) for name, path in (("dev", config.dev), ("test", config.test)) if path}
    first = next(iter(splits.values()))
    return inspection.inspect(splits, space.stated_task(first.types), top=top)
