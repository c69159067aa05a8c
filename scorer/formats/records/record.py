"""One record as sentences.

Positions count tokens where a record lists them as strings, and else the characters of its text.
"""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import msgspec

from scorer.corpus import NOTHING, Sentence
from scorer.formats import bio, characters, limits
from scorer.formats.decoder import Decoder
from scorer.formats.file import File
from scorer.formats.jsonl import DOCUMENT_KEYS
from scorer.formats.options import Options
from scorer.formats.records.label_studio import annotations, entries_of, regions
from scorer.formats.records.labels import SHAPE, Record, Style, usual_style
from scorer.formats.sources import Source
from scorer.problem import Problem, quoted
from scorer.spans import Span

TOKEN_KEYS = "tokens", "tokenized_text", "words", "token", "sentence"
TEXT_KEYS = "text", "content", "sentence"
# The likeliest first.
LABEL_KEYS = (
    *("ner_tags", "spans", "entities", "entity_mentions", "ner", "ents"),
    *("annotations", "completions", "label", "labels", "tags"),
)
LIKE_LABELS = re.compile("span|entit|^tag|label|^ner|_ner|^ents", re.I)
PREDICTED = re.compile("(^|_)pred(s|icted|ictions?)?($|_)", re.I)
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
        given = self.options.given
        if not self.options.gold and not self.options.blind and not given.tags and not given.sides[1]:
            opening = (record for _, record in islice(self.records(), OPENING_RECORDS))
            predicted = (k for r in opening for k, v in r.items() if v and isinstance(v, list) and PREDICTED.search(k))
            if key := next(predicted, None):
                return (key,)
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
            elif key and not habits.style and (entries := entries_of(record, key)):
                inclusive = bool(self.tokens_key(record)) and (key == "ner" or "tokenized_text" in record)
                habits.style = Style(tuple(entries[0]) if isinstance(entries[0], dict) else (), inclusive)
                habits.region = next(iter(regions(record, key)), None)
            elif habits.style:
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
        key, scheme, tokens = self.habits.key, self.habits.scheme, self.tokens_key(record)
        unit = "character" if not tokens else "token, with inclusive ends" if self.style(record).inclusive else "token"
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
            tag_names=self.names(key) if key and scheme and type(next(iter(record.get(key) or ""), "")) is int else (),
            reading=reading,
        )

    def sentences_of(self, record: Record, line: int) -> list[Sentence]:
        """None for a document without a word, and for one that Prodigy's user turned down."""
        try:
            key, tokens_key = self._label_key(record), self.tokens_key(record)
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

    def tokens_key(self, record: Record) -> str | None:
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
        return bool(labels) and isinstance(labels[0], str | int) and bool(self.tokens_key(record))

    def names(self, key: str) -> tuple[str, ...]:
        if key not in self.names_of:
            self.names_of[key] = self.options.names or self.tag_names(key)
        return self.names_of[key]

    def _tags(self, record: Record, key: str, line: int) -> list[str]:
        """By name. Hugging Face hides a test set's tags as -1."""
        tags = record[key]
        kinds = set(map(type, tags))
        if kinds == {str}:
            return tags
        names = self.names(key)
        if kinds != {int} or max(tags) >= max(len(names), 1):
            known = f"only {len(names)} are named" if names else "nothing names them"
            message = f"{key} holds {quoted(str(tags))}, but {known}. Name the tags in order with `tag_names=...`."
            raise Problem(self.source.name, line, message)
        return [names[tag] if tag >= 0 and names else "O" for tag in tags]

    def style(self, record: Record) -> Style:
        return self.habits.style or usual_style(self.answer_key(record), not self.tokens_key(record))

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
        spans, scores = self.entities(record, key, tokens)
        return sentence.with_spans(spans, scores) if spans or scores else sentence

    def _tagged(self, sentence: Sentence, tags: list[str], line: int) -> Sentence:
        if len(tags) != len(sentence.tokens):
            raise ValueError(f"there are {len(sentence.tokens)} tokens but {len(tags)} tags. Give each token its tag.")
        for tag in set(tags).difference(self.codes):
            self.codes[tag] = self.decoder.code((tag,))
        spans, inner, faults = self.decoder.decode("".join(map(self.codes.__getitem__, tags)))
        self.repairs += [Problem(self.source.name, line, fault) for _, fault in faults]
        return sentence.with_official(spans, inner, NOTHING)

    def entities(
        self, record: Record, key: str | None, words: str | tuple[str, ...]
    ) -> tuple[list[Span], dict[Span, float]]:
        entries = entries_of(record, key) if key else []
        candidates = record["candidates"] if key == "spans" and isinstance(record.get("candidates"), list) else []
        spans, scores, style = [], {}, self.style(record) if entries or candidates else Style()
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
        if key in ("annotations", "completions") and len(annotations(record, key)) > 1:
            self.note = "documents of text; where one has several annotations, the first counts"
        place = self._place(record, text_key, key, "data" if text_key in record or len(holder) == 1 else None)
        name = place.document or str(record.get("id", line))
        whole = msgspec.structs.replace(
            place, tokens=("",), text=holder[text_key], path=self.source.name, lines=(line,), document=name
        )
        return characters.cut(whole, *self.entities(record, key, holder[text_key]), blind=self.options.blind)

    def answer_key(self, record: Record) -> str:
        if key := self._label_key(record) or self.habits.key or next(iter(self.named[1]), None):
            return key
        if self.tokens_key(record):
            return "ner" if "tokenized_text" in record else "spans"
        return "annotations" if isinstance(record.get("data"), dict) else "spans" if "tokens" in record else "label"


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
