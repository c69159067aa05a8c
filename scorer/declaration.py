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
    """The `field` of a record that holds its entities, how they are listed there, and the fields of one entity.

    An entity has a `start` with an `end` or a `length`, or one `span` that is written like `span_like`. Its `part`
    names the one of `parts` in which its offsets count. `fields` are all that is written, in order.
    """

    field: str | None = None
    listing: Listing | None = None
    start: str | None = None
    end: str | None = None
    length: str | None = None
    span: str | None = None
    span_like: str | None = None
    type: str | None = None
    type_in_list: bool = False
    type_by_number: bool = False
    quote: str | None = None
    check_quote: bool = True
    part: str | None = None
    parts: tuple[str, ...] = ()
    restart_by_sentence: bool = False
    score: str | None = None
    id: str | None = None
    id_prefix: str = ""
    first_token: str | None = None
    last_token: str | None = None
    fields: tuple[str, ...] = ()
    constants: dict[str, Any] = {}
    # An entity is left out if it has one of these values, or lacks the field that it `needs`.
    skip: dict[str, tuple[Any, ...]] = {}
    needs: str | None = None
    # Where `field` holds several annotators' versions, each with its entities `under` a key, the first one counts,
    # unless another has the flag that is `preferred`. One with the flag `cancelled` never counts.
    under: str | None = None
    preferred: str | None = None
    cancelled: str | None = None

    @property
    def places(self) -> tuple[str, ...]:
        """The fields that say what and where an entity is."""
        return tuple(filter(None, (self.start, self.end, self.length, self.span, self.type, self.quote, self.part)))

    @property
    def is_complete(self) -> bool:
        return bool(self.fields) or self.listing in ("tags", "characters")


class Relations(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The `field` of a record that holds its relations, how they are listed there, and the fields of one relation.

    The `head` and the `tail` are each written out like an entity, or have only an `id`. That is the id of an entity
    or, where the layout has a `first_position`, its position among the record's entities.
    """

    field: str | None = None
    listing: Literal["list", "by sentence", "columns", "rows"] | None = None
    label: str | None = None
    label_in_list: bool = False
    first_position: Literal[0, 1] | None = None
    score: str | None = None
    id: str | None = None
    id_prefix: str = ""
    fields: tuple[str, ...] = ()
    constants: dict[str, Any] = {}
    # An item is no relation if it lacks the field that it `needs`. It runs from tail to head if it has a value that is
    # listed as `reversed`.
    needs: str | None = None
    reversed: dict[str, tuple[Any, ...]] = {}
    head: Entities = Entities()
    tail: Entities = Entities()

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
    """One layout. A file with neither `text` nor `tokens` finds them by its ids.

    Offsets count from `first`, in `units`, with `crlf` for a Windows line end. Where there are several texts, they
    either restart in each, or run on with `gap` characters between two. Beside `tokens` they count those.
    """

    container: Container | None = None
    suffix: str | None = None
    # An array may stand `under` a key of an object, `beside` other values.
    under: str | None = None
    beside: dict[str, Any] = {}
    delimiter: str | None = None
    header: bool = True
    python_lists: bool = False
    id: str | None = None
    id_suffix: str = ""
    id_is_number: bool = False
    text: str | tuple[str, ...] = ()
    tokens: str | None = None
    ends: Ends | None = None
    units: Units | None = None
    crlf: Literal[1, 2] | None = None
    first: Literal[0, 1] | None = None
    gap: int | None = None
    fields: tuple[str, ...] = ()
    constants: dict[str, Any] = {}
    skip: dict[str, tuple[Any, ...]] = {}
    entities: Entities = Entities()
    relations: Relations = NO_RELATIONS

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
