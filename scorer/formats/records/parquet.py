"""Records as Parquet, as the Hugging Face Hub serves them. A message's line is the row's number."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow
import pyarrow.parquet

from scorer.declaration import Declaration
from scorer.formats import limits
from scorer.formats.answers import Answers
from scorer.formats.options import Options
from scorer.formats.records.fields import Record
from scorer.formats.records.filling import filled_records
from scorer.formats.records.json_file import class_names
from scorer.formats.records.record import RecordFile
from scorer.formats.sources import Source
from scorer.problem import Problem

BATCH_ROWS = 1_000


class ParquetFile(RecordFile):
    family = "parquet"

    def __init__(self, source: Source, options: Options) -> None:
        super().__init__(source, options, Declaration(container="parquet"))

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            with self.source.open() as stream:
                file = pyarrow.parquet.ParquetFile(stream)
                groups = [file.metadata.row_group(at) for at in range(file.num_row_groups)]
                # Repeated values pack into almost nothing, so their number counts beside their bytes.
                values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
                size = values + sum(group.total_byte_size for group in groups)
                limits.require_size(self.source.name, size, limits.UNPACKED_ZIP_BYTES)
                yield file
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError, EOFError) as error:
            reason = str(error).partition("\n")[0]
            raise Problem(self.source.name, None, f"is not readable Parquet ({reason}). Download it again.") from None

    def records(self) -> Iterator[tuple[int, Record]]:
        with self._opened() as file:
            batches = file.iter_batches(BATCH_ROWS, use_threads=False)
            yield from enumerate((record for batch in batches for record in batch.to_pylist()), 1)

    def class_names(self, field: str) -> tuple[str, ...]:
        with self._opened() as file:
            description = (file.schema_arrow.metadata or {}).get(b"huggingface", b"")
        return class_names(description, ["info", "features", *field.split(".")])

    def filled(self, answers: Answers) -> Iterator[bytes]:
        """Yield the same table with other labels. Parquet is compressed, so its bytes are the library's."""
        pairs = list(filled_records(self, answers))
        with self._opened() as file:
            table = file.read()
        for key in dict.fromkeys(key for old, new in pairs for key in new if new[key] is not old.get(key)):
            values, at = [_of_one_type(new.get(key)) for _, new in pairs], table.schema.get_field_index(key)
            if at < 0:
                table = table.append_column(key, pyarrow.array(values))
            elif "null" in str(kind := table.schema.field(at).type):
                table = table.set_column(at, key, pyarrow.array(values))
            else:
                table = table.set_column(at, table.schema.field(at), pyarrow.array(values, kind))
        yield _as_bytes(table)


def written(records: Iterable[Record], declared: Declaration) -> Iterator[bytes]:
    rows = [{key: _of_one_type(value) for key, value in record.items()} for record in records]
    yield _as_bytes(pyarrow.Table.from_pylist(rows))


def _as_bytes(table: Any) -> bytes:
    stream = io.BytesIO()
    pyarrow.parquet.write_table(table, stream)
    return stream.getvalue()


def _of_one_type(value: Any) -> Any:
    """A Parquet list has one type, so `[start, end, type]` is three strings there."""
    if not isinstance(value, list):
        return value
    if set(map(type, value)) == {int, str}:
        return list(map(str, value))
    return list(map(_of_one_type, value))
