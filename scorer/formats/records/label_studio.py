"""Label Studio wraps each entity in a region, and those in an annotation."""

from typing import Any

from scorer.formats.records.labels import Record


def annotations(record: Record, key: str) -> list[Record]:
    """One per annotator."""
    found = [entry for entry in record[key] if isinstance(entry, dict) and isinstance(entry.get("result"), list)]
    return [entry for entry in found if not entry.get("was_cancelled")]


def regions(record: Record, key: str) -> list[Record]:
    results = [result for annotation in annotations(record, key)[:1] for result in annotation["result"]]
    return [r for r in results if isinstance(r, dict) and isinstance(r.get("value"), dict) and "labels" in r["value"]]


def entries_of(record: Record, key: str) -> list[Any]:
    """A record's entities, unwrapped if they are Label Studio's."""
    entries = record[key]
    if not (entries and isinstance(entries[0], dict) and "result" in entries[0]):
        return entries
    values = [region["value"] for region in regions(record, key)]
    return [
        value | {"labels": [kind]}
        for value in values
        for kind in (value["labels"] if isinstance(value["labels"], list) else [None])
    ]
