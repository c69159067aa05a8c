"""The labels that a language model may write, as a tree of their tokens."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

from scorer import Problem

Tokens = tuple[int, ...]


class LabelTree:
    """A fork is a prefix that labels continue with different tokens.

    `paths` holds each label's tokens. `forks` holds, for each fork, the labels that each next token leads to.
    """

    def __init__(self, paths: dict[str, Tokens]) -> None:
        if len(set(paths.values())) < len(paths):
            raise Problem(None, None, "this model's tokenizer cannot tell the labels apart. Choose another model.")
        branches: dict[Tokens, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
        for label, path in paths.items():
            for at, token in enumerate(path):
                branches[path[:at]][token].append(label)
        self.paths = paths
        self.forks = {prefix: dict(onward) for prefix, onward in branches.items() if len(onward) > 1}

    def forks_of(self, label: str) -> list[Tokens]:
        """Return the forks on the way to a label, the shortest first."""
        path = self.paths[label]
        return [path[:at] for at in range(len(path)) if path[:at] in self.forks]

    def fork_between(self, labels: Sequence[str]) -> Tokens:
        return common_prefix([self.paths[label] for label in labels])

    def branch_to(self, label: str, fork: Tokens) -> int:
        """Return the number of the fork's branch that leads to the label."""
        return list(self.forks[fork]).index(self.paths[label][len(fork)])


def common_prefix(rows: Sequence[Tokens]) -> Tokens:
    columns = zip(*rows, strict=False)
    return tuple(column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns))
