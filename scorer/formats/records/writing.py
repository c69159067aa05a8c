"""A new file in a declared layout."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from scorer.declaration import Declaration
from scorer.formats.records import hook, json_file, pubtator, table
from scorer.formats.records.fields import Record


def written(records: Iterable[Record], declared: Declaration, python_file: Path | None = None) -> Iterator[bytes]:
    if declared.container == "python":
        return hook.written(records, declared, python_file)
    if declared.container == "parquet":
        from scorer.formats.records import parquet  # pyarrow would slow every other upload

        return parquet.written(records, declared)
    writers = {"table": table.written, "pubtator": pubtator.written}
    return writers.get(str(declared.container), json_file.written)(records, declared)
