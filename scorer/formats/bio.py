"""Tags to spans and back, in BIO and its relatives."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress

from scorer.corpus import SchemeName, Spelling
from scorer.formats import limits
from scorer.problem import quoted
from scorer.spans import Span, any_overlap, outermost, strongest_first

TAG = re.compile(r"O|[BI]-[^\s|]+")
FIELD = re.compile(r"[^ \t|]+")
NO_ANNOTATION = frozenset({"_", "-", "*", ""})
UNTYPED = "ENTITY"

# The prefixes of an entity's first, middle and last token, and of an entity of one token.
PREFIXES: dict[SchemeName, str] = {
    "BIO": "BIIB",
    "IOB1": "IIII",
    "IO": "IIII",
    "IOE": "IIEE",
    "BIOES": "BIES",
    "BIOS": "BIIS",
    "BILOU": "BILU",
    "BMES": "BMES",
    "BMEWO": "BMEW",
}
ROLES = dict(zip("BIMELSUW", "BIIEESSS", strict=True))
SPELLINGS: dict[Spelling, re.Pattern[str]] = {
    "B-X": re.compile(r"(?P<prefix>[BIMELSUW])-(?P<type>[^\s|]+)"),
    "B_X": re.compile(r"(?P<prefix>[BIMELSUW])_(?P<type>[^\s|]+)"),
    "X-B": re.compile(r"(?P<type>[^\s|]+)-(?P<prefix>[BIMELSUW])"),
    "X_B": re.compile(r"(?P<type>[^\s|]+)_(?P<prefix>[BIMELSUW])"),
    "B": re.compile(r"(?P<prefix>[BIMELSUW])(?P<type>)"),
    "X": re.compile(r"(?![bi]-|[o\d]\Z|\d+\Z)(?P<prefix>)(?P<type>[^\s|]+)"),
}

# A token's role (B, I, E or S) in each channel. A channel is a type, with a "|" for each level below the first.
Marks = dict[str, str]


@dataclass(frozen=True)
class Scheme:
    """How tags mark an entity's ends, and how they are spelled. `names` are the tags that numbers stand for."""

    name: SchemeName = "BIO"
    spelling: Spelling = "B-X"
    names: tuple[str, ...] = ()

    @classmethod
    def of(cls, tags: Counter[str], names: tuple[str, ...] = ()) -> "Scheme":
        """The scheme that these tags show. IOB1 shows only in their order: see `is_iob1`."""
        entities = {tag: count for tag, count in tags.items() if tag != "O" and tag not in NO_ANNOTATION}
        spelling: Spelling = "B-X"
        if entities and not any(map(TAG.fullmatch, entities)):
            fitting = (name for name, pattern in SPELLINGS.items() if all(map(pattern.fullmatch, entities)))
            spelling = next(fitting, "X")
        if spelling == "X":
            return cls("IO", "X", names) if "O" in tags else cls(names=names)
        seen: Counter[str] = Counter()
        for tag, count in entities.items():
            if match := SPELLINGS[spelling].fullmatch(tag):
                seen[match["prefix"]] += count
        return cls(_named(seen), spelling, names)

    def marks(self, cells: Sequence[str], by_column: bool = False) -> Marks:
        """A tag's level is its cell's number, or else how many tags of its type precede it.

        Raises ValueError, with the remedy, for what is not a tag.
        """
        marks: Marks = {}
        fields = [(column, tag) for column, cell in enumerate(cells) for tag in FIELD.findall(cell)]
        if len(fields) > limits.TAGS_PER_TOKEN:
            raise ValueError(f"a token has more than the limit of {limits.TAGS_PER_TOKEN:,} tags.")
        for column, field in fields:
            tag = named(field, self.names)
            if tag != "O" and tag not in NO_ANNOTATION:
                role, kind = self._parse(tag)
                channel = kind + "|" * column * by_column
                while channel in marks:
                    channel += "|"
                marks[channel] = role
        return marks

    def _parse(self, tag: str) -> tuple[str, str]:
        require_visible(tag)
        match = SPELLINGS[self.spelling].fullmatch(tag)
        if not match or match["prefix"] not in "BI" + PREFIXES[self.name]:
            raise ValueError(f"{quoted(tag)} is not a tag. {self._remedy(tag)}")
        return ROLES.get(match["prefix"], "I"), match["type"] or UNTYPED

    def _remedy(self, tag: str) -> str:
        if "\r" in tag:
            return "The file's lines end in CR alone: save it with LF or CRLF."
        if tag.isdecimal():
            return "Write the letter O for no entity, or name numbered tags in order with `tag_names=...`."
        examples = dict.fromkeys(self.spell(prefix, "TYPE") for prefix in PREFIXES[self.name])
        return f"This file's tags are O, {', '.join(examples)}. A token with a space needs tabs between the fields."

    def decode(self, rows: Sequence[Marks], discard: bool) -> tuple[tuple[Span, ...], tuple[Span, ...], list[Span]]:
        """The spans of the first level, the deeper ones, and the ill-formed of either, which `discard` leaves out.

        Each channel is decoded as conlleval and seqeval do it.
        """
        spans: list[Span] = []
        deeper: list[Span] = []
        ill_formed = []
        lawful, size = LAWFUL[self.name], len(rows)
        for start in compress(range(size), rows):
            for channel, first in rows[start].items():
                if first in "IE" and start and rows[start - 1].get(channel, "O") in "BI":
                    continue
                end, last = start + 1, first
                while last in "BI" and end < size and (role := rows[end].get(channel, "O")) in "IE":
                    end, last = end + 1, role
                span = Span(channel.rstrip("|"), start, end)
                if last not in lawful[first]:
                    ill_formed.append(span)
                    if discard:
                        continue
                (spans if span.type == channel else deeper).append(span)
        if deeper:
            known = set(spans)
            deeper = [span for span in dict.fromkeys(deeper) if span not in known]
        return tuple(spans), tuple(deeper), ill_formed

    def fault(self, span: Span, rows: Sequence[Marks]) -> str:
        """What is wrong with an ill-formed span."""
        if any(role in "IE" for channel, role in rows[span.start].items() if channel.rstrip("|") == span.type):
            return f"{self.spell('I', span.type)} opens an entity"
        return f"{self.spell('B', span.type)} opens an entity that no tag closes"

    def spell(self, prefix: str, kind: str) -> str:
        return self.spelling.replace("B", prefix).replace("X", kind)

    def encode(self, placed: Iterable[tuple[Span, int]], width: int) -> dict[int, list[str]]:
        """The rows of the tokens that have an entity, given each span's column."""
        rows: dict[int, list[str]] = defaultdict((["O"] * width).copy)
        first, middle, last, single = tuple(PREFIXES[self.name])
        for (kind, start, end), column in sorted(placed, key=lambda pair: pair[0].start):
            inside = self.spell(middle, kind)
            for position in range(start + 1, end - 1):
                rows[position][column] = inside
            rows[end - 1][column] = self.spell(last, kind)
            rows[start][column] = self.spell(first if end - start > 1 else single, kind)
            if self.name == "IOB1" and start - 1 in rows and rows[start - 1][column] in (inside, self.spell("B", kind)):
                rows[start][column] = self.spell("B", kind)
        return rows


# For the role that opens an entity, the roles that may end it.
_ANY, _CLOSED = dict.fromkeys("BIES", "BIES"), {"B": "E", "S": "S", "I": "", "E": ""}
LAWFUL: dict[SchemeName, dict[str, str]] = dict.fromkeys(PREFIXES, _CLOSED) | {
    "BIO": _CLOSED | {"B": "BI"},
    "BIOS": _CLOSED | {"B": "I"},
    "IOB1": _ANY,
    "IO": _ANY,
    "IOE": _ANY,
}


def _named(prefixes: Counter[str]) -> SchemeName:
    """A rare stray prefix is a slip, to be refused at its line. A scheme that lacks a letter needs some evidence."""
    if 50 * sum(prefixes[letter] for letter in "MELSUW") <= prefixes["B"]:
        return "BIO"
    if prefixes["L"] + prefixes["U"] > prefixes["E"] + prefixes["S"]:
        return "BILOU"
    if prefixes["W"] or prefixes["M"]:
        return "BMEWO" if prefixes["W"] > prefixes["S"] else "BMES"
    if prefixes["E"] >= 10 and not prefixes["B"] + prefixes["S"]:
        return "IOE"
    return "BIOS" if prefixes["I"] >= 10 and not prefixes["E"] else "BIOES"


def is_iob1(sentences: Iterable[Sequence[Marks]]) -> bool:
    """Whether `I-` opens entities by design: `B-` then only parts two neighbours of one type."""
    opened = parted = 0
    for rows in sentences:
        for position in compress(range(len(rows)), rows):
            for channel, role in rows[position].items():
                follows = position > 0 and channel in rows[position - 1]
                if role == "B" and not follows:
                    return False
                opened += not follows
                parted += role == "B"
    return opened >= (2 if parted else 5)


def rejoined(
    spans: tuple[Span, ...], deeper: tuple[Span, ...], ill_formed: Sequence[Span], rows: Sequence[Marks]
) -> tuple[tuple[Span, ...], tuple[Span, ...]]:
    """A lone `I-` that has slipped from the first column into a later one, as in DaN+, still continues its entity."""
    lone = [span for span in ill_formed if len(rows[span.start]) == 1 and span.type not in rows[span.start]]
    strays = {(span.type, span.start): span for span in lone if "I" in rows[span.start].values()}
    joined = {span: strays[span.type, span.end] for span in spans if (span.type, span.end) in strays}
    longer = tuple(span._replace(end=joined[span].end) if span in joined else span for span in spans)
    return longer, tuple(span for span in deeper if span not in joined.values())


def official_view(spans: tuple[Span, ...]) -> tuple[tuple[Span, ...], tuple[Span, ...]]:
    """Spans from several levels as (official, inner), those that start together in their given order."""
    spans = tuple(sorted(spans, key=lambda span: span.start))
    if not any_overlap(spans):
        return spans, ()
    official = set(outermost(strongest_first(spans, {})))
    return tuple(s for s in spans if s in official), tuple(s for s in spans if s not in official)


def named(tag: str, names: Sequence[str]) -> str:
    return names[int(tag)] if names and len(tag) < 9 and tag.isdecimal() and int(tag) < len(names) else tag


def require_visible(tag: str) -> None:
    """Editors put direction marks beside Arabic. In a tag, one would make a type that looks right and matches none."""
    for mark in "" if tag.isascii() else tag:
        if unicodedata.category(mark) == "Cf" and mark not in "\u200c\u200d":  # the joiners spell Persian and Hindi
            raise ValueError(f"{quoted(tag)} holds an invisible {unicodedata.name(mark).lower()}. Delete it.")
