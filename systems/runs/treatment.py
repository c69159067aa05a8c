"""How a training treats a file whose annotation is not quite the task's."""

from dataclasses import replace
from typing import Literal

import msgspec

from scorer import Corpus
from scorer.type_names import Renaming

Stage = Literal["early", "all"]


class Treatment(Renaming, frozen=True, omit_defaults=True):
    """The renaming that a file was read with, the task's types that are `unknown` in it, and when it is learnt."""

    unknown: tuple[str, ...] = ()
    stage: Stage = "all"

    @property
    def sets_apart(self) -> bool:
        """Whether the file is another corpus, which is learnt, but never stands for the task's own data."""
        return bool(self.unknown) or self.stage == "early"

    @property
    def description(self) -> str:
        parts = [f"{name} as {new}" for name, new in self.rename.items() if name != new]
        if self.drop:
            parts.append(f"{', '.join(self.drop)} dropped")
        if self.unknown:
            parts.append(f"{', '.join(self.unknown)} unknown")
        if self.stage == "early":
            parts.append("learnt in the first half of the epochs")
        return "; ".join(parts)

    def marked(self, corpus: Corpus) -> Corpus:
        """Return the renamed corpus with its unknown types noted on each sentence, and without mentions of those."""
        if not self.unknown:
            return corpus
        unknown, known = frozenset(self.unknown), Renaming(drop=self.unknown).applied_to(corpus)
        return replace(corpus, sentences=[msgspec.structs.replace(sentence, unknown=unknown) for sentence in known])


def early_epochs(epochs: int) -> int:
    """Return the number of epochs in the early stage."""
    return (epochs + 1) // 2
