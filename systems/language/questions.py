"""What a model is asked for each kind of task, and how its answer is read. Nothing is taken that the text lacks."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any, Protocol

from scorer import Sentence, Span, Task
from scorer.relations.mentions import squeezed
from scorer.relations.pair import Pair
from systems.language.answers import Answer

# An object with no other inside it. Those that were finished before an answer was cut off still count.
FLAT_OBJECT = re.compile(r'\{(?:[^{}"]|"(?:[^"\\]|\\.)*+")*+\}')
THOUGHTS = re.compile(r"<think>.*?(</think>|$)", re.S)
UNREADABLE = "answers that could not be read"


class Asking(Protocol):
    """`schema` is the answer's, in JSON Schema. `choices` are the labels, where an answer is one of them."""

    instructions: str
    schema: dict[str, Any]
    choices: tuple[str, ...]

    def question(self, item: Any) -> str: ...

    def answer(self, item: Any) -> str: ...

    def understood(self, item: Any, answer: Answer, fallback: str, faults: Counter[str]) -> Sentence: ...


class ForEntities:
    def __init__(self, task: Task) -> None:
        self.types, self.choices = {label.casefold(): label for label in task.labels}, tuple[str, ...]()
        self.instructions = (
            f"List the named entities of the sentence. The types are: {', '.join(task.labels)}. "
            f"Copy each entity's words exactly{'' if task.flat else ', and list an entity inside another too'}. "
            'Answer in JSON: {"entities": [{"text": "...", "type": "..."}]}'
        )
        entity = _object(text={"type": "string"}, type={"type": "string", "enum": list(task.labels)})
        self.schema = _object(entities={"type": "array", "items": entity})

    def question(self, item: Sentence) -> str:
        return item.text if item.text and item.offsets else " ".join(item.tokens)

    def answer(self, item: Sentence) -> str:
        entities = [{"text": item.mention(span), "type": span.type} for span in item.view("all")]
        return json.dumps({"entities": entities}, ensure_ascii=False)

    def understood(self, item: Sentence, answer: Answer, fallback: str, faults: Counter[str]) -> Sentence:
        """A name is tagged wherever whole tokens spell it; if none do, wherever they do but for capitals and marks."""
        objects = list(_objects(answer.text))
        faults[UNREADABLE] += not objects and "[]" not in answer.text and not answer.is_cut
        spans = []
        for text, kind in {(str(o["text"]), str(o.get("type"))) for o in objects if "text" in o}:
            places = _places(item.tokens, "".join(text.split())) or _places(
                tuple(squeezed(token)[0] for token in item.tokens), squeezed(text)[0]
            )
            if places and kind.casefold() in self.types:
                spans += [Span(self.types[kind.casefold()], *place) for place in places]
            else:
                faults["entities dropped as of no known type" if places else "entities dropped as not in the text"] += 1
        return item.with_spans(spans)


class ForRelations:
    def __init__(self, task: Task) -> None:
        self.choices = tuple(label for label in task.labels if task.test_has_negatives or label != task.negative_label)
        none = f" Where none of the others holds, it is {task.negative_label}." * (task.negative_label in self.choices)
        self.instructions = (
            "Name the relation of the subject to the object in the sentence. "
            f'It is one of: {"; ".join(self.choices)}.{none} Answer in JSON: {{"relation": "..."}}'
        )
        self.schema = _object(relation={"type": "string", "enum": list(self.choices)})

    def question(self, item: Pair) -> str:
        subject, other = (m.text + (f" ({m.type})" if m.type else "") for m in (item.subject, item.object))
        return f"Sentence: {item.text}\nSubject: {subject}\nObject: {other}"

    def answer(self, item: Pair) -> str:
        return json.dumps({"relation": item.label}, ensure_ascii=False)

    def understood(self, item: Pair, answer: Answer, fallback: str, faults: Counter[str]) -> Pair:
        if answer.probabilities:
            return item.with_likeliest(answer.probabilities)
        said = next((str(o["relation"]) for o in _objects(answer.text) if "relation" in o), answer.text)
        label = next((one for one in self.choices if one.casefold() == said.strip(' \n".').casefold()), None)
        faults[f"answers that name no label, and became {fallback}"] += label is None
        return item.with_label(label or fallback, {label or fallback: 1.0})


def asking_for(task: Task) -> Asking:
    return ForRelations(task) if task.of_relations else ForEntities(task)


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _objects(answer: str) -> Iterator[dict[str, Any]]:
    for text in FLAT_OBJECT.findall(THOUGHTS.sub("", answer)):
        with suppress(ValueError, RecursionError):
            yield json.loads(text)


def _places(tokens: tuple[str, ...], wanted: str) -> list[tuple[int, int]]:
    ends = list(accumulate(map(len, tokens), initial=0))
    first, after = {end: at for at, end in enumerate(ends)}, {end: at for at, end in reversed(list(enumerate(ends)))}
    found = re.finditer(f"(?={re.escape(wanted)})", "".join(tokens)) if wanted else ()
    edges = ((match.start(), match.start() + len(wanted)) for match in found)
    return [(first[start], after[end]) for start, end in edges if start in first and end in after]
