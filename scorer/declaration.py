"""Where a file of records keeps its ids, texts, entities and relations, as a task file's `[layouts]` state it.

A field is a key, a column's name or a position from 1, and a dot leads into a nested value: `metadata.title`. In an
object that is keyed by id, `@key` is the key, and `@value` is a value that is no object. What a declaration leaves
out is worked out from the file.
"""

from typing import Any, Literal

import msgspec

KEY, VALUE = "@key", "@value"

Role = Literal["train", "test", "upload"]
Container = Literal["json lines", "json array", "json object", "table", "parquet", "pubtator", "brat", "python"]
Listing = Literal[
    "list", "ranges", "rows", "columns", "by id", "by sentence", "by type", "by type and quote", "tags", "characters"
]
Ends = Literal["exclusive", "inclusive"]
Units = Literal["code points", "utf-16", "utf-8"]


class Entities(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Where a record keeps its entities, and the fields of one entity."""

    field: str | None = None
    """The field of a record that holds its entities."""
    listing: Listing | None = None
    """How the entities are listed. `ranges` is a list of texts like `"0 4"`, `rows` is a table with a row for each
    entity, `columns` is an object of lists, and `characters` is a list of positions."""
    start: str | None = None
    """The field with an entity's start."""
    end: str | None = None
    """The field with its end."""
    length: str | None = None
    """The field with its length, in place of `end`."""
    span: str | None = None
    """The one field that has both offsets, in place of `start` and `end`."""
    span_like: str | None = None
    """How `span` is written: like `"0-4,9-12"`, `"[0, 4]"` or `"[[0, 4]]"`. The first and the last can hold a
    discontinuous entity."""
    type: str | None = None
    """The field with the entity's type."""
    type_in_list: bool = False
    """The type is written as a list with one item."""
    type_by_number: bool = False
    """The type is written as a number."""
    quote: str | None = None
    """The field with the entity's own words."""
    check_quote: bool = True
    """The quote must be the text that stands at the offsets."""
    part: str | None = None
    """In a record with several texts, the field that names the text in which the offsets count."""
    parts: tuple[str, ...] = ()
    """The names that `part` uses, in the order of the texts."""
    restart_by_sentence: bool = False
    """Offsets, or lists of tags, start again in each sentence."""
    score: str | None = None
    """The field with the entity's probability."""
    id: str | None = None
    """The field with the entity's id. An upload gets a running number there."""
    id_prefix: str = ""
    """The text before that running number, such as `T`."""
    first_token: str | None = None
    """A field with the number of the entity's first token, beside its character offsets."""
    last_token: str | None = None
    """A field with the number of its last token."""
    fields: tuple[str, ...] = ()
    """All the fields that are written for an entity, in order."""
    constants: dict[str, Any] = {}
    """The values of those fields that never change."""
    skip: dict[str, tuple[Any, ...]] = {}
    """An entity that has one of these values is left out, as in `{ answer = ["reject"] }`."""
    needs: str | None = None
    """An item that lacks this field is no entity."""
    under: str | None = None
    """Where `field` holds a version for each annotator, the key under which a version has its entities. The first
    version counts."""
    preferred: str | None = None
    """The flag that marks the version to take in place of the first."""
    cancelled: str | None = None
    """The flag that marks a version that never counts."""

    @property
    def places(self) -> tuple[str, ...]:
        """The fields that say what and where an entity is."""
        return tuple(filter(None, (self.start, self.end, self.length, self.span, self.type, self.quote, self.part)))

    @property
    def is_complete(self) -> bool:
        return bool(self.fields) or self.listing in ("tags", "characters")


class Relations(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Where a record keeps its relations, and the fields of one relation."""

    field: str | None = None
    """The field of a record that holds its relations. A prediction beside gold is in a field such as
    `predicted_relations`."""
    listing: Literal["list", "by sentence", "columns", "rows"] | None = None
    """How the relations are listed. `columns` is an object of lists, and `rows` is a table with a row for each
    relation."""
    label: str | None = None
    """The field with a relation's label."""
    label_in_list: bool = False
    """The label is written as a list with one item."""
    first_position: Literal[0, 1] | None = None
    """If set, the `id` of the head and of the tail is a position in the record's list of entities, counted from this
    number."""
    score: str | None = None
    """The field with the relation's probability."""
    id: str | None = None
    """The field with the relation's id. An upload gets a running number there."""
    id_prefix: str = ""
    """The text before that running number, such as `R`."""
    fields: tuple[str, ...] = ()
    """All the fields that are written for a relation, in order."""
    constants: dict[str, Any] = {}
    """The values of those fields that never change."""
    needs: str | None = None
    """An item that lacks this field is no relation."""
    reversed: dict[str, tuple[Any, ...]] = {}
    """A relation that has one of these values runs from tail to head, as in `{ direction = ["left"] }`."""
    head: Entities = Entities()
    """A table with the keys of an entity. It has either an `id`, perhaps after an `id_prefix` such as `Arg1:`, or the
    offsets with `type`, `quote` and `part`."""
    tail: Entities = Entities()
    """A table like `head`, for the second entity."""

    def __bool__(self) -> bool:
        return self != NO_RELATIONS

    @property
    def sides(self) -> tuple[Entities, Entities]:
        return self.head, self.tail

    @property
    def by_id(self) -> bool:
        """Whether the arguments are the ids of entities."""
        return bool(self.head.id) and self.first_position is None

    @property
    def places(self) -> tuple[str, ...]:
        """The fields that say what a relation is, and between which entities."""
        return tuple(filter(None, (self.label, *self.head.places, self.head.id, *self.tail.places, self.tail.id)))


NO_RELATIONS = Relations()


class Declaration(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The layout of a file of records. A file with neither `text` nor `tokens` finds its texts by its ids."""

    container: Container | None = None
    """The kind of file. `python` means that your own `layout` file reads and writes it."""
    suffix: str | None = None
    """The ending of an upload's file name."""
    under: str | None = None
    """The key of an object under which the JSON array stands."""
    beside: dict[str, Any] = {}
    """The other values of that object."""
    delimiter: str | None = None
    """The character between the cells of a table."""
    header: bool = True
    """A table has a first row of column names."""
    python_lists: bool = False
    """Lists in a table's cells are written as Python writes them, and not as JSON."""
    id: str | None = None
    """The field with a document's id."""
    id_suffix: str = ""
    """The ending that this file adds to each id, such as `.txt`."""
    id_is_number: bool = False
    """The id is written without quotes."""
    text: str | tuple[str, ...] = ()
    """The field with the text, or a list of such fields. Offsets then count characters."""
    tokens: str | None = None
    """The field with the tokens, in place of `text`. Offsets then count tokens."""
    ends: Ends | None = None
    """Whether an entity's end is the position after it (`exclusive`) or its last position (`inclusive`)."""
    units: Units | None = None
    """What character offsets count. In `utf-16`, an emoji counts as two."""
    crlf: Literal[1, 2] | None = None
    """Whether a Windows line end counts as one character or as two."""
    first: Literal[0, 1] | None = None
    """The number of the first position."""
    gap: int | None = None
    """Where offsets run on through several texts, the number of characters between two texts."""
    fields: tuple[str, ...] = ()
    """The fields of an upload's record, in order. One that is neither an answer nor a constant is copied from the test
    set."""
    constants: dict[str, Any] = {}
    """The values of those fields that never change."""
    skip: dict[str, tuple[Any, ...]] = {}
    """A record that has one of these values is left out, as in `{ answer = ["reject"] }`."""
    entities: Entities = Entities()
    """The table that describes a record's entities."""
    relations: Relations = NO_RELATIONS
    """The table that describes a record's relations."""

    def __post_init__(self) -> None:
        if self.text and self.tokens:
            raise ValueError("a layout has either text or tokens")
        if self.delimiter is not None and len(self.delimiter) != 1:
            raise ValueError("a delimiter is one character")

    @property
    def texts(self) -> tuple[str, ...]:
        return (self.text,) if isinstance(self.text, str) else self.text

    @property
    def words(self) -> tuple[str, ...]:
        """The fields that hold the tokens or the texts."""
        return (self.tokens,) if self.tokens else self.texts

    @property
    def by_rows(self) -> bool:
        """Whether each record is one entity or one relation, and not a document."""
        return "rows" in (self.entities.listing, self.relations.listing)

    @property
    def row_fields(self) -> tuple[str, ...]:
        if self.relations.listing == "rows":
            return self.relations.fields
        return self.entities.fields if self.by_rows else ()

    @property
    def counting(self) -> dict[str, Any]:
        """What it states of how offsets count."""
        stated = {"ends": self.ends, "units": self.units, "crlf": self.crlf, "first": self.first}
        return {key: value for key, value in stated.items() if value is not None}
