"""Fingerprints of a model's files."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def checksum(file: Path) -> str:
    """SHA-256. Git may change the line ends of a JSON file, which does it no harm."""
    if file.suffix == ".json":
        return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def checksums(folder: Path, names: list[str]) -> dict[str, str]:
    """Of those that exist."""
    present = sorted(name for name in names if (folder / name).is_file())
    with ThreadPoolExecutor() as threads:
        return dict(zip(present, threads.map(checksum, [folder / name for name in present]), strict=True))
