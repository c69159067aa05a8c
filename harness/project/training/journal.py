"""Optuna's storage for a sweep: a journal file that survives a kill and a full disk, or the user's database."""

from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock
from optuna.storages.journal import JournalFileBackend

from scorer.formats.atomic import whole_file

ENTRY_START = b'{"op_code"'


class JournalLock:
    """The system frees this lock when its holder dies. Whoever takes it first drops an entry that was cut short."""

    def __init__(self, journal: Path) -> None:
        self.journal = journal
        self.lock = FileLock(journal.with_name(f".{journal.name}.lock"))

    def acquire(self) -> bool:
        self.lock.acquire()
        with self.journal.open("rb+") as stream:
            stream.seek(max(self.journal.stat().st_size - 1, 0))
            if stream.read() not in (b"", b"\n"):
                stream.seek(0)
                stream.truncate(stream.read().rfind(b"\n") + 1)
        return True

    def release(self) -> None:
        self.lock.release()


def open_storage(journal: Path, address: str | None) -> Any:
    if address:
        return optuna.storages.RDBStorage(address)
    lock = JournalLock(journal)
    with lock.lock:
        journal.touch()
        _drop_broken_entries(journal)
    return optuna.storages.JournalStorage(JournalFileBackend(str(journal), lock))


def _drop_broken_entries(journal: Path) -> None:
    """Where a full disk cut an entry short, Optuna's own lock let the next entry continue that line."""
    lines = journal.read_bytes().splitlines(keepends=True)
    mended = [line[max(line.rfind(ENTRY_START), 0) :] for line in lines if line.endswith(b"\n")]
    if mended != lines:
        with whole_file(journal) as stream:
            stream.writelines(mended)
