"""One record as sentences, and a prediction as that record's labels.

Positions count tokens where a record lists them as strings, and else the characters of its text.
"""

import re
from abc import abstractmethod
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import msgspec

from scorer.corpus import NOTHING, Sentence
from scorer.formats import bio, characters, levels, limits
from scorer.formats.answers import Answers
from scorer.formats.decoder import Decoder
from scorer.formats.file import File
from scorer.formats.jsonl import DOCUMENT_KEYS
from scorer.formats.options import Options
from scorer.formats.records.labels import SHAPE, Style, usual_style
from scorer.formats.sources import Source
from scorer.problem import Problem, quoted
from scorer.spans import Span, reading_order

Record = dict[str, Any]

TOKEN_KEYS = "tokens", "tokenized_text", "words", "token", "sentence"
TEXT_KEYS = "text", "content", "sentence"
# The likeliest first.
LABEL_KEYS = (
    *("ner_tags", "spans", "entities", "entity_mentions", "ner", "ents"),
    *("annotations", "completions", "label", "labels", "tags"),
)
LIKE_LABELS = re.compile("span|entit|^tag|label|^ner|_ner|^ents", re.I)
OWN_KEYS = frozenset({"tokens", "spans", "candidates", "domain", "text", "offsets", "text_start"})
# The tags, the style of entities and the keys in use are learnt from this many records.
OPENING_RECORDS = 1_000


@dataclass
class Habits:
    """What a file's opening shows of the tool that wrote it."""

    key: str | None = None
    style: Style | None = None
    scheme: bio.Scheme | None = None
    # Label Studio's wrapping of an entity, which names the project's controls.
    region: Record | None = None


class RecordFile(File):
    def __init__(self, source: Source, options: Options) -> None:
        super().__init__(source, options)
        self.codes: dict[str, str] = {}
        self.names_of: dict[str, tuple[str, ...]] = {}

    @abstractmethod
    def records(self) -> Iterator[tuple[int, Record]]:
        """Each with its line."""

    def tag_names(self, key: str) -> tuple[str, ...]:
        """Those that the file itself gives to numbered tags."""
        return ()

    @cached_property
    def named(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The keys to look for the tokens or the text under, and for the labels."""
        named = self.options.named
        side = named.sides[0 if self.options.gold else 1]
        return tuple(k for k in [named.token] if isinstance(k, str)), tuple(
            k for k in (side, *named.tags) if isinstance(k, str)
        )

    @cached_property
    def label_keys(self) -> tuple[str, ...]:
        """Our own `spans` come first, unless they are WikiANN's quotations of its tags."""
        for _, record in islice(self.records(), OPENING_RECORDS):
            spans = record.get("spans")
            if "ner_tags" not in record or (isinstance(spans, list) and spans and isinstance(spans[0], dict)):
                return (*self.named[1], "spans", *LABEL_KEYS)
        return self.named[1] + LABEL_KEYS

    @cached_property
    def habits(self) -> Habits:
        habits, tags = Habits(), []
        for line, record in islice(self.records(), OPENING_RECORDS):
            key = self._label_key(record)
            habits.key = habits.key or key
            if key and self._are_tags(record, key):
                tags.append(self._tags(record, key, line))
            elif key and not habits.style and (entries := _entries(record, key)):
                inclusive = bool(self._tokens_key(record)) and (key == "ner" or "tokenized_text" in record)
                habits.style = Style(tuple(entries[0]) if isinstance(entries[0], dict) else (), inclusive)
                habits.region = next(iter(_regions(record, key)), None)
            elif key == "spans" and "ner_tags" not in record and habits.style:
                break
        if tags:
            habits.scheme = bio.Scheme.of(Counter(t for row in tags for cell in row for t in bio.FIELD.findall(cell)))
            is_bio = habits.scheme == bio.Scheme() and all(map(bio.TAG.fullmatch, {t for row in tags for t in row}))
            if is_bio and bio.is_iob1([{t[2:]: t[0]} if t != "O" else {} for t in row] for row in tags):
                habits.scheme = bio.Scheme("IOB1")
        return habits

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder(self.habits.scheme or bio.Scheme(), self.options.repair == "discard")

    def sentences(self) -> Iterator[Sentence]:
        for number, (line, record) in enumerate(self.records()):
            yield from self.sentences_of(record, line)
            if not number:
                self._describe(record)

    def _describe(self, record: Record) -> None:
        key, scheme, tokens = self.habits.key, self.habits.scheme, self._tokens_key(record)
        unit = "character" if not tokens else "token, with inclusive ends" if self._style(record).inclusive else "token"
        labels = f"{scheme.name} tags in {key}" if scheme else f"entities in {key}, by {unit}" if key else "no labels"
        reading = f"{f'tokens in {tokens}' if tokens else 'documents of text'}; {labels}"
        is_own = tokens == "tokens" and key in ("spans", None)
        self.note = self.note or ("" if is_own else reading)
        self.layout = replace(
            self.layout,
            newline=self.source.newline,
            scheme=scheme.name if scheme else "BIO",
            spelling=scheme.spelling if scheme else "B-X",
            tag_columns=(key,) if key and not is_own else (),
            tag_names=self._names(key) if key and scheme and type(next(iter(record.get(key) or ""), "")) is int else (),
            reading=reading,
        )

    def sentences_of(self, record: Record, line: int) -> list[Sentence]:
        """None for a document without a word, and for one that Prodigy's user turned down."""
        try:
            key, tokens_key = self._label_key(record), self._tokens_key(record)
            if not key:
                _require_no_labels(record)
            if tokens_key:
                return [self._tokenised(record, tokens_key, key, line)]
            if record.get("answer") in ("reject", "ignore"):
                self.note = "documents of text, without those whose answer is reject or ignore"
                return []
            return self._document(record, key, line)
        except (ValueError, msgspec.ValidationError) as error:
            raise Problem(self.source.name, line, str(error)) from None

    def _tokens_key(self, record: Record) -> str | None:
        """Prodigy's tokens are objects, and its spans count characters."""
        for key in self.named[0] + TOKEN_KEYS:
            if isinstance(tokens := record.get(key), list) and not (tokens and isinstance(tokens[0], dict)):
                return key
        return None

    def _label_key(self, record: Record) -> str | None:
        for key in self.label_keys:
            if isinstance(record.get(key), list):
                return key
        return None

    def _are_tags(self, record: Record, key: str) -> bool:
        labels = record[key]
        return bool(labels) and isinstance(labels[0], str | int) and bool(self._tokens_key(record))

    def _names(self, key: str) -> tuple[str, ...]:
        if key not in self.names_of:
            self.names_of[key] = self.options.names or self.tag_names(key)
        return self.names_of[key]

    def _tags(self, record: Record, key: str, line: int) -> list[str]:
        """By name. Hugging Face hides a test set's tags as -1."""
        tags = record[key]
        kinds = set(map(type, tags))
        if kinds == {str}:
            return tags
        names = self._names(key)
        if kinds != {int} or max(tags) >= max(len(names), 1):
            known = f"only {len(names)} are named" if names else "nothing names them"
            message = f"{key} holds {quoted(str(tags))}, but {known}. Name the tags in order with `tag_names=...`."
            raise Problem(self.source.name, line, message)
        return [names[tag] if tag >= 0 and names else "O" for tag in tags]

    def _style(self, record: Record) -> Style:
        return self.habits.style or usual_style(self._answer_key(record), not self._tokens_key(record))

    def _place(self, record: Record, *read: str | None) -> Sentence:
        """A sentence with all but its words. Labels under another key are not handed on to a prediction."""
        extra = {k: v for k, v in record.items() if k not in OWN_KEYS and k not in read and not k.endswith("ner_tags")}
        document = next((record[key] for key in DOCUMENT_KEYS if key in extra), None) if extra else None
        domain = record.get("domain")
        return Sentence(
            (),
            domain=str(domain) if domain not in (None, "") else self.source.domain,
            document=str(document) if isinstance(document, str | int) else None,
            extra=extra or NOTHING,
        )

    def _tokenised(self, record: Record, tokens_key: str, key: str | None, line: int) -> Sentence:
        tokens = tuple(record[tokens_key])
        size, place = len(tokens), self._place(record, tokens_key, key)
        if size > limits.SENTENCE_TOKENS:
            raise limits.too_long(self.source.name, line)
        if not set(map(type, tokens)) <= {str} or not all(tokens):
            raise ValueError(f"a token in {tokens_key} is empty or no string. Write it like {SHAPE}.")
        text = record["text"] if isinstance(record.get("text"), str) else None
        offsets, start = _offsets(record, size, text) if record.get("offsets") else ((), 0)
        where = self.source.name, (line,) * size, place.document, start, place.extra
        sentence = Sentence(tokens, (), (), NOTHING, place.domain, text, offsets, *where)
        if key and self._are_tags(record, key):
            return self._tagged(sentence, self._tags(record, key, line), line)
        spans, scores = self._entities(record, key, tokens)
        return sentence.with_spans(spans, scores) if spans or scores else sentence

    def _tagged(self, sentence: Sentence, tags: list[str], line: int) -> Sentence:
        if len(tags) != len(sentence.tokens):
            raise ValueError(f"there are {len(sentence.tokens)} tokens but {len(tags)} tags. Give each token its tag.")
        for tag in set(tags).difference(self.codes):
            self.codes[tag] = self.decoder.code((tag,))
        spans, inner, faults = self.decoder.decode("".join(map(self.codes.__getitem__, tags)))
        self.repairs += [Problem(self.source.name, line, fault) for _, fault in faults]
        return sentence.with_official(spans, inner, NOTHING)

    def _entities(
        self, record: Record, key: str | None, words: str | tuple[str, ...]
    ) -> tuple[list[Span], dict[Span, float]]:
        entries = _entries(record, key) if key else []
        candidates = record["candidates"] if key == "spans" and isinstance(record.get("candidates"), list) else []
        spans, scores, style = [], {}, self._style(record) if entries or candidates else Style()
        for entry in candidates + entries:
            span, quotation, score = style.read(entry)
            if isinstance(words, str):
                characters.require_within(span, words, quotation)
            else:
                _require_within(span, words, None if key == "spans" else quotation)
            spans.append(span)
            if score is not None and score == score:  # NaN would make the ranking arbitrary
                scores[span] = score
        return spans[len(candidates) :], scores

    def _document(self, record: Record, key: str | None, line: int) -> list[Sentence]:
        holder = record["data"] if isinstance(record.get("data"), dict) else record
        text_key = next((k for k in self.named[0] + TEXT_KEYS + ("data",) if isinstance(holder.get(k), str)), None)
        if not text_key:
            raise ValueError(
                f"this has no list of tokens and no text. Write it like {SHAPE}, or give `token_column=...`."
            )
        if key in ("annotations", "completions") and len(_annotations(record, key)) > 1:
            self.note = "documents of text; where one has several annotations, the first counts"
        place = self._place(record, text_key, key, "data" if text_key in record or len(holder) == 1 else None)
        name = place.document or str(record.get("id", line))
        whole = msgspec.structs.replace(
            place, tokens=("",), text=holder[text_key], path=self.source.name, lines=(line,), document=name
        )
        return characters.cut(whole, *self._entities(record, key, holder[text_key]), blind=self.options.blind)

    def _answer_key(self, record: Record) -> str:
        if key := self._label_key(record) or self.habits.key or next(iter(self.named[1]), None):
            return key
        if self._tokens_key(record):
            return "ner" if "tokenized_text" in record else "spans"
        return "annotations" if isinstance(record.get("data"), dict) else "spans" if "tokens" in record else "label"

    def answer(self, record: Record, line: int, answers: Answers) -> tuple[str, object]:
        """The key for a record's labels, and their predicted value. What the record has right stays as it is."""
        key, asked = self._answer_key(record), self.sentences_of(record, line)
        if not asked:
            return key, record.get(key, [])
        tokens_key = self._tokens_key(record)
        answer = answers.take(asked[0]) if tokens_key else asked[0]
        if tokens_key and (self.habits.scheme or (key.endswith(("tags", "labels")) and not self.habits.style)):
            is_right = answer.spans and set(answer.view("all")) == set(asked[0].view("all"))
            return key, record[key] if is_right else self._answer_tags(record, key, answer, answers)
        spans = sorted(answer.view("all"), key=reading_order) if tokens_key else answers.take_text(asked)
        words = asked[0].tokens if tokens_key else "".join(sentence.text or "" for sentence in asked)
        if key in record and set(spans) == set(self._entities(record, key, words)[0]):
            return key, record[key]
        style = self._style(record)
        entries = [
            style.write(
                span, (" " if tokens_key else "").join(words[span.start : span.end]), _others(record, span, number)
            )
            for number, span in enumerate(spans, 1)
        ]
        if key not in ("annotations", "completions") or (self.habits.style and not self.habits.region):
            return key, entries
        region = self.habits.region or {"from_name": "label", "to_name": "text", "type": "labels"}
        controls = {name: region[name] for name in ("from_name", "to_name", "type") if name in region}
        return key, [{"result": [controls | {"value": entry} for entry in entries]}]

    def _answer_tags(self, record: Record, key: str, answer: Sentence, answers: Answers) -> list[Any]:
        old = record.get(key) or []
        numbered = type(old[0]) is int if old else bool(self._names(key))
        names = self._names(key) if numbered else ()
        if numbered and not names:
            raise Problem(self.source.name, None, f"{key} takes numbers. Name the tags in order with `tag_names=...`.")
        usual = answers.conventions
        scheme = bio.Scheme.of(Counter(names)) if names else self.habits.scheme
        if not scheme or (scheme == bio.Scheme() and not names):
            scheme = bio.Scheme(usual.scheme, usual.spelling) if answers.task else bio.Scheme()
        placed = levels.placed(answer, 1, answers.task)
        answers.dropped += len(answer.view("all")) - len(placed)
        rows = levels.tag_rows(answer, placed, 1, replace(scheme, names=names))
        return [int(tag) if names else tag for (tag,) in rows]


def _annotations(record: Record, key: str) -> list[Record]:
    """Label Studio's, one per annotator."""
    found = [entry for entry in record[key] if isinstance(entry, dict) and isinstance(entry.get("result"), list)]
    return [entry for entry in found if not entry.get("was_cancelled")]


def _regions(record: Record, key: str) -> list[Record]:
    results = [result for annotation in _annotations(record, key)[:1] for result in annotation["result"]]
    return [r for r in results if isinstance(r, dict) and isinstance(r.get("value"), dict) and "labels" in r["value"]]


def _entries(record: Record, key: str) -> list[Any]:
    entries = record[key]
    if not (entries and isinstance(entries[0], dict) and "result" in entries[0]):
        return entries
    values = [region["value"] for region in _regions(record, key)]
    return [
        value | {"labels": [kind]}
        for value in values
        for kind in (value["labels"] if isinstance(value["labels"], list) else [None])
    ]


def _others(record: Record, span: Span, number: int) -> Record:
    """Prodigy also counts an entity's tokens, with an inclusive end."""
    tokens = record.get("tokens")
    listed = tokens if isinstance(tokens, list) else []
    starts: list[Any] = [token.get("start") for token in listed if isinstance(token, dict)]
    if not starts or set(map(type, starts)) != {int}:
        return {"id": number}
    return {
        "id": number,
        "token_start": bisect_left(starts, span.start + 1) - 1,
        "token_end": bisect_left(starts, span.end) - 1,
    }


def _offsets(record: Record, size: int, text: str | None) -> tuple[tuple[tuple[int, int], ...], int]:
    offsets = msgspec.convert(record["offsets"], tuple[tuple[int, int], ...], strict=False)
    if len(offsets) != size:
        raise ValueError(f"there are {size} tokens but {len(offsets)} offsets. Give one each.")
    points = [0, *(point for pair in offsets for point in pair), *([] if text is None else [len(text)])]
    if points != sorted(points) or any(start == end for start, end in offsets):
        raise ValueError("the offsets are not in order within the text. Give each token's start and exclusive end.")
    return offsets, msgspec.convert(record.get("text_start", 0), int, strict=False)


def _require_within(span: Span, tokens: tuple[str, ...], quotation: object) -> None:
    remedy = "Beside a list of tokens, positions count tokens from 0, and `end` is exclusive."
    if not 0 <= span.start < span.end <= len(tokens):
        raise ValueError(f"the span {span.start} to {span.end} does not fit {len(tokens)} tokens. {remedy}")
    words = "".join(tokens[span.start : span.end])
    if isinstance(quotation, str) and sum(map(str.isalnum, quotation)) != sum(map(str.isalnum, words)):
        raise ValueError(f"the span {span.start} to {span.end} is not {quoted(quotation)}. {remedy}")


def _require_no_labels(record: Record) -> None:
    """Labels under an unknown key must not be read as no labels."""
    for key, value in record.items():
        if value and (isinstance(value, list | dict) or key in LABEL_KEYS[:6]) and LIKE_LABELS.search(key):
            remedy = (
                f"If these are the labels, give `tag_columns={key!r}`"
                if isinstance(value, list)
                else f"Write it like {SHAPE}"
            )
            raise ValueError(f"this has {quoted(key)}, but no list of labels under a known key. {remedy}.")
