"""Fingerprints of a model's files."""

import hashlib
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PureWindowsPath


def checksum(file: Path) -> str:
    """Return the file's SHA-256. Git may change the line ends of a JSON file, so those do not count."""
    if file.suffix == ".json":
        return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def checksums(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """Return each existing file's SHA-256, by name."""
    present = sorted(name for name in names if (folder / name).is_file())
    with ThreadPoolExecutor() as threads:
        return dict(zip(present, threads.map(checksum, [folder / name for name in present]), strict=True))


def checksums_of_all(folder: Path) -> dict[str, str]:
    """Return the SHA-256 of every file in a folder and its subfolders, by relative path."""
    return checksums(folder, [path.relative_to(folder).as_posix() for path in folder.rglob("*")])


def is_inside(name: str) -> bool:
    """Return whether a relative path stays within the folder that it starts from, on any operating system."""
    path = PureWindowsPath(name)  # which knows drives, and both kinds of slash
    return not path.anchor and ".." not in path.parts
