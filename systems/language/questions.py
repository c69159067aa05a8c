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

# A JSON object with no other inside it. Those that were finished before an answer was cut off still count.
FLAT_OBJECT = re.compile(r'\{(?:[^{}"]|"(?:[^"\\]|\\.)*+")*+\}')
# What a model puts around a bare label.
DECORATION = " \n\"'.*`"


class QuestionFormat(Protocol):
    """`schema` is the answer's JSON Schema. `choices` holds the labels, where an answer is one of them."""

    instructions: str
    schema: dict[str, Any]
    choices: tuple[str, ...]

    def question(self, item: Any) -> str: ...

    def answer(self, item: Any) -> str:
        """Return the right answer for a labelled item, to show as an example."""

    def labelled(self, item: Any, answer: Answer, fallback: str, faults: Counter[str]) -> Sentence:
        """Return the item with the labels that the answer gives it, and count in `faults` what could not be used."""


class EntityQuestions:
    def __init__(self, task: Task) -> None:
        self.types = {label.casefold(): label for label in task.labels}
        self.choices: tuple[str, ...] = ()
        nesting = "" if task.flat else ", and list an entity inside another too"
        self.instructions = (
            f"List the named entities of the sentence. The types are: {', '.join(task.labels)}. "
            f"Copy each entity's words exactly{nesting}. "
            'Answer in JSON: {"entities": [{"text": "...", "type": "..."}]}'
        )
        entity = _object_schema(text={"type": "string"}, type={"type": "string", "enum": list(task.labels)})
        self.schema = _object_schema(entities={"type": "array", "items": entity})

    def question(self, item: Sentence) -> str:
        return item.text if item.text and item.offsets else " ".join(item.tokens)

    def answer(self, item: Sentence) -> str:
        entities = [{"text": item.mention(span), "type": span.type} for span in item.view("all")]
        return json.dumps({"entities": entities}, ensure_ascii=False)

    def labelled(self, item: Sentence, answer: Answer, fallback: str, faults: Counter[str]) -> Sentence:
        objects = list(_objects(answer.final_text))
        if not objects and "[]" not in answer.final_text and not answer.is_cut:
            faults["answers that could not be read"] += 1
        spans = []
        for name, kind in {(str(found["text"]), str(found.get("type"))) for found in objects if "text" in found}:
            places = _places_of_name(item.tokens, name)
            if not places:
                faults["entities dropped as not in the text"] += 1
            elif kind.casefold() not in self.types:
                faults["entities dropped as of no known type"] += 1
            else:
                spans += [Span(self.types[kind.casefold()], start, end) for start, end in places]
        return item.with_spans(spans)


class RelationQuestions:
    def __init__(self, task: Task) -> None:
        self.choices = tuple(label for label in task.labels if task.test_has_negatives or label != task.negative_label)
        negative = ""
        if task.negative_label in self.choices:
            negative = f" Where none of the others holds, it is {task.negative_label}."
        self.instructions = (
            "Name the relation of the subject to the object in the sentence. "
            f'It is one of: {"; ".join(self.choices)}.{negative} Answer in JSON: {{"relation": "..."}}'
        )
        self.schema = _object_schema(relation={"type": "string", "enum": list(self.choices)})

    def question(self, item: Pair) -> str:
        subject, other = (f"{m.text} ({m.type})" if m.type else m.text for m in (item.subject, item.object))
        return f"Sentence: {item.text}\nSubject: {subject}\nObject: {other}"

    def answer(self, item: Pair) -> str:
        return json.dumps({"relation": item.label}, ensure_ascii=False)

    def labelled(self, item: Pair, answer: Answer, fallback: str, faults: Counter[str]) -> Pair:
        if answer.probabilities:
            return item.with_likeliest(answer.probabilities)
        in_json = (str(found["relation"]) for found in _objects(answer.final_text) if "relation" in found)
        label = self._label_named(next(in_json, answer.final_text))
        if label is None:
            faults[f"answers that name no label, and became {fallback}"] += 1
            label = fallback
        return item.with_label(label, {label: 1.0})

    def _label_named(self, said: str) -> str | None:
        if said in self.choices:
            return said
        bare = said.strip(DECORATION).casefold()
        return next((label for label in self.choices if label.casefold() == bare), None)


def question_format(task: Task) -> QuestionFormat:
    return RelationQuestions(task) if task.of_relations else EntityQuestions(task)


def _object_schema(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _objects(answer: str) -> Iterator[dict[str, Any]]:
    for text in FLAT_OBJECT.findall(answer):
        with suppress(ValueError, RecursionError):
            yield json.loads(text)


def _places_of_name(tokens: tuple[str, ...], name: str) -> list[tuple[int, int]]:
    """Return where whole tokens spell the name. If none do, capitals and vowel marks are ignored."""
    if exact := _places(tokens, "".join(name.split())):
        return exact
    return _places(tuple(squeezed(token)[0] for token in tokens), squeezed(name)[0])


def _places(tokens: tuple[str, ...], wanted: str) -> list[tuple[int, int]]:
    """Return the start and end of each run of tokens that, joined without spaces, equals `wanted`."""
    if not wanted:
        return []
    offsets = list(enumerate(accumulate(map(len, tokens), initial=0)))
    # An empty token shares its offset with the next one, and stays outside the run.
    start_at = {offset: number for number, offset in offsets}
    end_at = {offset: number for number, offset in reversed(offsets)}
    starts = (match.start() for match in re.finditer(f"(?={re.escape(wanted)})", "".join(tokens)))
    return [(start_at[at], end_at[at + len(wanted)]) for at in starts if at in start_at and at + len(wanted) in end_at]
