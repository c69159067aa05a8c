"""A tuned merge as a TOML file, and matching predictions to its members."""

import logging
from collections.abc import Sequence
from pathlib import Path

import msgspec

from scorer import Corpus
from scorer.formats.atomic import whole_file
from scorer.formats.toml import load_toml
from scorer.merge.tuned import Merge

log = logging.getLogger(__name__)

HEADER = b"""\
# Written by `harness tune`, for `harness ensemble --merge`. A span's log-odds are the bias, plus its type's offset,
# plus several_words if it has several, plus for each member log_probability * log(p + 0.005), plus predicted if that
# member predicted it. The best consistent set of the spans above the threshold is kept.
"""


def save_merge(merge: Merge, path: str | Path) -> None:
    with whole_file(path) as stream:
        stream.write(HEADER + msgspec.toml.encode(merge))


def load_merge(path: str | Path) -> Merge:
    return load_toml(Path(path), Merge)


def in_merge_order(merge: Merge, members: Sequence[Corpus]) -> list[Corpus]:
    """By name where `crf.jsonl` answers to `crf.dev`; otherwise as given, and the log says how they were paired."""
    by_run = {Path(member.path).name.partition(".")[0]: member for member in members}
    wanted = [Path(member.name).name.partition(".")[0] for member in merge.members]
    if len(by_run) == len(members) and sorted(by_run) == sorted(wanted):
        return [by_run[name] for name in wanted]
    pairs = zip(members, merge.members, strict=False)
    log.info(
        "Members are matched by position: %s.", ", ".join(f"{ours.path} as {theirs.name}" for ours, theirs in pairs)
    )
    return list(members)
