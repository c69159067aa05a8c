"""`prompt`: a language model that is asked, with or without examples, and learns nothing."""

import logging
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Annotated, Any

import msgspec

from scorer import Sentence
from scorer.formats.atomic import whole_file
from systems import settings
from systems.language.answers import Answers, Message, Question, Respondent
from systems.language.questions import Asking, asking_for
from systems.runs.run import Run
from systems.system import Data, System

log = logging.getLogger(__name__)
OPENING = "prompt.json"
CHUNK = 1_000
# Examples are chosen among this many of the training set's, and are at most this many words long if they can be.
CANDIDATES, EXAMPLE_WORDS = 5_000, 40


class Opening(msgspec.Struct):
    """What precedes each question. `fallback` is the label for a pair whose answer cannot be used."""

    messages: list[Message]
    fallback: str


class Prompt(System):
    kinds = ("entities", "relations")

    class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
        encoder: str = "Qwen/Qwen3-8B"
        server: settings.ForPrediction[str | None] = None
        shots: Annotated[int, msgspec.Meta(ge=0, le=1000)] = 8
        instructions: str = ""
        seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] = 1
        max_answer_tokens: settings.ForPrediction[settings.Count] = 512
        precision: settings.ForPrediction[settings.Precision] = "auto"
        four_bit: settings.ForPrediction[bool] = False
        parallel: settings.ForMachine[Annotated[int, msgspec.Meta(ge=1, le=256)]] = 4
        timeout: settings.ForMachine[Annotated[float, msgspec.Meta(gt=0, le=86_400)]] = 120.0
        retries: settings.ForMachine[Annotated[int, msgspec.Meta(ge=0, le=100)]] = 6

        def __post_init__(self) -> None:
            if self.server and any(mark in self.server for mark in "@?#"):
                raise ValueError("server is stored, so it takes no key or query. Put a key in OPENAI_API_KEY")

    def fit(self, data: Data, run: Run) -> None:
        chosen, task = data.settings, data.task
        _respondent(chosen, run)  # a wrong name or address fails now
        asking, asked = asking_for(task), [item for item in data.train if task.asks(item)]
        messages = [Message("system", f"{asking.instructions} {chosen.instructions}".strip())]
        for example in _examples(asked, chosen.shots, random.Random(chosen.seed)):
            messages += [Message("user", asking.question(example)), Message("assistant", asking.answer(example))]
        usual = Counter(span.type for item in asked for span in item.view("all")).most_common(1)[0][0]
        data.manifest.relations.labels = list(asking.choices)
        with whole_file(run.folder / OPENING) as stream:
            opening = Opening(messages, (task.test_has_negatives and task.negative_label) or usual)
            stream.write(msgspec.json.format(msgspec.json.encode(opening)))

    def load(self, run: Run) -> "Prompted":
        opening = msgspec.json.decode((run.folder / OPENING).read_bytes(), type=Opening)
        answers = Answers(_respondent(run.settings(self.Settings), run), run.folder.parent)
        return Prompted(asking_for(run.manifest().task), opening, answers)


class Prompted:
    def __init__(self, asking: Asking, opening: Opening, answers: Answers) -> None:
        self.asking, self.opening, self.answers = asking, opening, answers

    def predict(self, sentences: Iterable[Sentence]) -> Iterator[Sentence]:
        stream, asking, faults = iter(sentences), self.asking, Counter[str]()
        while chunk := list(islice(stream, CHUNK)):
            talks = [[*self.opening.messages, Message("user", asking.question(item))] for item in chunk]
            answers = self.answers.to([Question(talk, asking.schema, asking.choices) for talk in talks])
            for item, answer in zip(chunk, answers, strict=True):
                faults["answers cut off at max_answer_tokens"] += answer.is_cut
                yield asking.understood(item, answer, self.opening.fallback, faults)
        if self.answers.reused:
            log.info("Answers: %d new, %d from the cache.", self.answers.asked, self.answers.reused)
        if +faults:
            log.warning("Of the model's output: %s.", "; ".join(f"{what}: {n:,}" for what, n in (+faults).items()))


def _respondent(chosen: Any, run: Run) -> Respondent:
    if chosen.server:
        from systems.runtime.extras import require_extra

        require_extra("openai", "openai")
        from systems.language.server import Server

        return Server(chosen)
    from systems.language.local import Local

    return Local(chosen, run)


def _examples(train: Sequence[Sentence], shots: int, rng: random.Random) -> list[Sentence]:
    """Short ones, each with labels that have been shown least."""
    pool = rng.sample(train, min(len(train), CANDIDATES))
    pool.sort(key=lambda item: max(len(item.tokens), EXAMPLE_WORDS))
    labels = [{span.type for span in item.view("all")} or {""} for item in pool]
    shown, chosen = Counter[str](), []
    for _ in range(min(shots, len(pool))):
        at = min(range(len(pool)), key=lambda at: min(shown[label] for label in labels[at]))
        shown.update(labels.pop(at))
        chosen.append(pool.pop(at))
    return chosen
