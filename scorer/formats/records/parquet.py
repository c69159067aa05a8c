"""Records as Parquet, as the Hugging Face Hub serves them. A message's line is the row's number."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow
import pyarrow.parquet

from scorer.formats import limits
from scorer.formats.answers import Answers
from scorer.formats.records.filling import predicted_labels
from scorer.formats.records.json_file import class_names
from scorer.formats.records.labels import Record
from scorer.formats.records.record import RecordFile
from scorer.problem import Problem

BATCH_ROWS = 1_000


class ParquetFile(RecordFile):
    family = "parquet"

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

    def tag_names(self, key: str) -> tuple[str, ...]:
        with self._opened() as file:
            description = (file.schema_arrow.metadata or {}).get(b"huggingface", b"")
        return class_names(description, ["info", "features", key])

    def filled(self, answers: Answers) -> Iterator[bytes]:
        """The same table, but for the labels' column. Parquet is compressed, so its bytes are the library's."""
        keys, labels = zip(
            *(predicted_labels(self, record, line, answers) for line, record in self.records()), strict=True
        )
        with self._opened() as file:
            table = file.read()
        key, at = keys[0], table.schema.get_field_index(keys[0])
        column = pyarrow.array(
            labels if isinstance(next(filter(None, labels), [0])[0], int | str | dict) else _texts(labels)
        )
        if at < 0:
            table = table.append_column(key, column)
        elif "null" in str(kind := table.schema.field(at).type):
            table = table.set_column(at, key, column)
        else:
            table = table.set_column(at, table.schema.field(at), pyarrow.array(column.to_pylist(), kind))
        written = io.BytesIO()
        pyarrow.parquet.write_table(table, written)
        yield written.getvalue()


def _texts(labels: tuple[Any, ...]) -> list[list[list[str]]]:
    """A Parquet list has one type, so `[start, end, type]` is three strings there."""
    return [[list(map(str, entry)) for entry in entries] for entries in labels]
