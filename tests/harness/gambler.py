"""A system that needs no torch, can be exported, and errs at random: it nests, crosses and doubts its answers."""

import json
import random
import shutil

import msgspec

from scorer import Span
from systems.system import System, Usage


class Gambler:
    kinds = ("entities", "relations")

    class Settings(msgspec.Struct):
        seed: int = 1

    def fit(self, data, run):
        names = {s.mention(span): span.type for s in data.train for span in s.view("all")}
        (run.folder / "model.json").write_text(json.dumps([data.settings.seed, names, data.task.labels]))

    def load(self, run):
        self.seed, self.names, self.labels = json.loads((run.folder / "model.json").read_text())
        return self

    def export(self, export):
        shutil.copy(export.run.folder / "model.json", export.target.folder)
        return Usage()

    def predict(self, sentences):
        for s in sentences:
            coin = random.Random(f"{self.seed}{s.identity}")
            if s.kind == "relations":
                odds = {label: coin.random() ** 3 for label in self.labels}
                yield s.with_likeliest({label: each / sum(odds.values()) for label, each in odds.items()})
                continue
            scores = {}
            for start in range(len(s.tokens)):
                for end in range(start + 1, min(start + 4, len(s.tokens) + 1)):
                    if known := self.names.get(s.mention(Span("", start, end))):
                        scores[Span(known, start, end)] = coin.uniform(0.3, 1)
                    scores.setdefault(Span(coin.choice(self.labels[:2]), start, end), coin.uniform(0.01, 0.7))
            yield s.with_spans([span for span, score in scores.items() if score > 0.5], scores)


class Relater(Gambler):
    kinds = ("relations",)


class Hermit(Gambler):
    """Has no `export`."""

    export = System.export
