"""A system that is trained in milliseconds, and with another seed is sure to answer otherwise."""

import random

import msgspec

from scorer import Problem, Span


class Guesser:
    kinds = ("entities", "relations")

    class Settings(msgspec.Struct):
        seed: int = 1
        parallel: int = 1

    def fit(self, data, run):
        if (data.base / "outage").exists() and data.settings.seed % 2:
            raise Problem(None, None, "the service is down.")
        with (data.base / "trainings.log").open("a") as log:
            print(data.settings.seed, data.settings.parallel, file=log)
        (run.folder / "seed").write_text(f"{data.settings.seed}/{data.settings.parallel}")

    def load(self, run):
        self.seed = (run.folder / "seed").read_text()
        return self

    def predict(self, sentences):
        for s in sentences:
            coin = random.Random(f"{self.seed}{s.identity}")
            if s.kind == "relations":
                yield s.with_label(coin.choice(["leads", "visits"]))
            else:
                yield s.with_spans([Span("GPE", at, at + 1) for at in range(len(s.tokens)) if coin.random() < 0.7])
