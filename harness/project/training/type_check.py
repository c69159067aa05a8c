"""Refusing training files whose types do not fit together, with the lines of harness.toml that make them fit."""

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property

from msgspec.structs import replace

from harness.project.files.config import CONFIG, FileTable, heading_of
from harness.project.training.corpora import Corpora
from scorer import Problem
from scorer.problem import choices
from scorer.tag_sets import Match, TagSet, match_of

log = logging.getLogger(__name__)


class TypeCheck:
    """Each file of entities is compared with the main one, which is taken to follow the task's guidelines."""

    def __init__(self, corpora: Corpora) -> None:
        self.corpora, self.space = corpora, corpora.space
        files = corpora.without_dev
        has_several = len(files) > 1 and all(self.space.labelled(file).kind == "entities" for file in files)
        self.files = files if has_several else []
        self.own = [file for file in self.files if not corpora.is_other(file)]

    def require_known_types(self) -> None:
        """Refuse a type that the task lacks. Unlike `require_fit`, this never goes by how often types occur."""
        if any(map(self._foreign_types, self.files)):
            self.require_fit()

    def require_fit(self) -> None:
        for path in self.space.config.files if self.files else ():
            if "*" not in path and not self.space.path(path).exists():
                log.warning("%s has the table %s, but there is no such file.", CONFIG, heading_of(path))
        for file in self.files:
            if file != self._main:
                self._require_like_main(file)
        for file in self.files:
            self._require_no_gap(file)

    @cached_property
    def _tag_sets(self) -> dict[str, TagSet]:
        return {file: TagSet(self.space.labelled(file)) for file in self.files}

    @cached_property
    def _main(self) -> str:
        """The file whose types are most like those of dev, or else of the task. Of equals, it is the first."""
        wanted = self.corpora.dev_types or set(self.corpora.task.labels if self.corpora.task else ())

        def likeness(file: str) -> float:
            types = self.space.labelled(file).types
            return len(types & wanted) / max(len(types | wanted), 1)

        return max(self.own, key=likeness)

    def _labels_for(self, file: str) -> Sequence[str]:
        """Return the task's types, as far as they are known without this file."""
        if self.corpora.task:
            return self.corpora.task.labels
        own = [self._main] if file in self.own else self.own
        return sorted(self.corpora.dev_types.union(*(self.space.labelled(each).types for each in own)))

    def _foreign_types(self, file: str) -> set[str]:
        """Where the data gives the types, the task's own files may bring new ones, but another corpus may not."""
        if not self.corpora.task and file in self.own:
            return set()
        return self.space.labelled(file).types.difference(self._labels_for(file))

    def _require_like_main(self, file: str) -> None:
        theirs, ours = self._tag_sets[file], self._tag_sets[self._main]
        table, labels, foreign = self.space.table_of(file), self._labels_for(file), self._foreign_types(file)
        if wrong := min(foreign.intersection(table.rename.values()), default=None):
            message = f"{heading_of(file)} renames a type to {wrong}, which the task lacks. {choices(wrong, labels)}"
            raise Problem(self.space.path(CONFIG), None, message)
        unsettled = sorted(set(theirs.counts).difference(table.rename.values(), table.unknown or ()))
        matches = {kind: match for kind in unsettled if (match := match_of(kind, theirs, ours, set(labels)))}
        lacking = [kind for kind in labels if kind in ours.counts and kind not in theirs.counts]
        surplus = [kind for kind in unsettled if kind not in labels]
        differs = theirs.lacks_much_of(ours, lacking) or ours.lacks_much_of(theirs, surplus)
        needs_table = differs and table == FileTable()
        if not needs_table and not table.says_something:
            # A part of the same corpus may have a rare type of its own, even one whose name is like another's.
            is_vouched_for = table.unknown == ()
            matches = {
                kind: match
                for kind, match in matches.items()
                if kind in foreign or (not is_vouched_for and _is_telling(match, kind in labels))
            }
        if matches or needs_table:
            renamed = {match.type for match in matches.values()}
            raise self._refusal(file, matches, [kind for kind in lacking if kind not in renamed])

    def _refusal(self, file: str, matches: Mapping[str, Match], lacking: Sequence[str]) -> Problem:
        table = self.space.table_of(file)
        rename = table.rename | {kind: match.type for kind, match in matches.items() if match.type}
        drop = (*table.drop, *(kind for kind, match in matches.items() if not match.type))
        wanted = replace(table, rename=rename, drop=drop) if matches else FileTable(unknown=tuple(lacking))
        is_new = table == FileTable()
        lines = [f"does not have the types of {self._main}, which is taken as the task's own data."]
        lines += [f"  {match.why}." for match in matches.values()]
        if lacking and is_new:
            lines.append(f"  It has no {', '.join(lacking)}.")
        lines.append(self._advice(file, wanted))
        if lacking and is_new:
            lines.append("The types that it lacks are then unknown in it, and not absent.")
        if kept := next((kind for kind in matches if kind in self._labels_for(file)), None):
            lines.append(f'To learn {kept} as it stands, rename it to itself: {kept} = "{kept}".')
        if is_new and not self._foreign_types(file):
            lines.append("If both files follow the same guidelines, give the table only this line: unknown = []")
        return Problem(self.space.path(file), None, "\n".join(lines).rstrip())

    def _require_no_gap(self, file: str) -> None:
        """Refuse to learn a type as absent from a file where another file shows that it is common."""
        ours, table = self._tag_sets[file], self.space.table_of(file)
        settled = {*ours.counts, *self.corpora.treatment_of(file).unknown}
        gaps = [
            (theirs, set(theirs.counts).difference(settled, self.space.table_of(other).unknown or ()))
            for other, theirs in self._tag_sets.items()
        ]
        lacking = sorted({kind for _, gap in gaps for kind in gap})
        if not lacking or table.unknown == ():
            return
        names = ", ".join(lacking)
        if not any(ours.lacks_much_of(theirs, gap) for theirs, gap in gaps):
            log.info("%s has no %s. What it lacks is learnt as absent from it.", file, names)
        elif table.unknown:
            log.warning("%s has no %s. What `unknown` does not list is learnt as absent from it.", file, names)
        else:
            advice = self._advice(file, replace(table, unknown=tuple(lacking)))
            message = f"has no {names}, of which another training file has many.\n{advice}\n"
            raise Problem(self.space.path(file), None, f"{message}If its texts have none, write unknown = [] there.")

    def _advice(self, file: str, wanted: FileTable) -> str:
        is_new = self.space.table_of(file) == FileTable()
        place = "add them to the end of" if is_new else "put them in the place of its table in"
        return f"Check these lines, and {place} {CONFIG}:\n\n{wanted.lines(self.space.relative(file))}\n"


def _is_telling(match: Match, is_of_the_task: bool) -> bool:
    """Whether a match alone shows another corpus: a task's type is used otherwise, or a new one is a task's renamed."""
    return match.type is None if is_of_the_task else match.type is not None
