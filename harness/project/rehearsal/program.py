"""Running the organisers' own scorer, as `harness.toml` gives its command."""

import shlex
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from harness.project.files.config import CONFIG
from harness.project.files.workspace import Workspace
from scorer import Problem

PREDICTION, GOLD = "{prediction}", "{gold}"
# No more than this is read of what the scorer prints, or of each file that it writes.
MOST_BYTES = 1_000_000
LINES_SHOWN = 8


def words_of(command: str) -> list[str]:
    """Split the command as a shell would, but keep backslashes, which are part of a path on Windows."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        words = list(lexer)
    except ValueError as error:
        raise Problem(None, None, f"the scorer's command cannot be read: {error}.") from None
    if not any(PREDICTION in word for word in words):
        example = f"python evaluate.py {PREDICTION} {GOLD}"
        raise Problem(None, None, f"the scorer's command needs {PREDICTION}, as in '{example}'.")
    if shell_word := next((word for word in words if word in ("|", "||", "&&", ";", ">", ">>", "<", "2>&1")), None):
        message = f"the scorer's command runs without a shell, so it cannot have {shell_word}. Put that in a script."
        raise Problem(None, None, message)
    return words


def files_named(space: Workspace) -> list[str]:
    """Return the project's files that the command names, such as its script."""
    values = [word.rpartition("=")[2] for word in words_of(str(space.config.scorer))]
    return [value for value in values if _is_in_project(space, value) and space.path(value).is_file()]


def output_for(space: Workspace, upload: Path, gold: Path) -> str:
    """Score an upload in a temporary folder. Returns all that the scorer printed, and then the files that it wrote."""
    with TemporaryDirectory() as scratch, TemporaryFile() as printed:
        # It gets copies, so that it cannot change the user's data.
        paths = {PREDICTION: _copied(upload, Path(scratch, "prediction")), GOLD: _copied(gold, Path(scratch, "gold"))}
        given = set(Path(scratch).rglob("*"))
        words = [_filled(space, word, paths) for word in words_of(str(space.config.scorer))]
        seconds, config = space.config.scorer_seconds, space.path(CONFIG)
        try:
            ended = subprocess.run(
                words, cwd=scratch, stdin=subprocess.DEVNULL, stdout=printed, stderr=printed, timeout=seconds
            )
        except subprocess.TimeoutExpired:
            raise Problem(config, None, f"the scorer took over {seconds:g} seconds. Raise `scorer_seconds`.") from None
        except OSError as error:
            message = f"the scorer {words[0]} cannot be started: {error.strerror}. Correct `scorer`."
            raise Problem(config, None, message) from None
        printed.seek(max(printed.seek(0, 2) - MOST_BYTES, 0))
        texts = [printed.read()]
        for file in sorted(path for path in set(Path(scratch).rglob("*")) - given if path.is_file()):
            with file.open("rb") as stream:
                texts.append(stream.read(MOST_BYTES))
    output = b"\n".join(text for text in texts if b"\0" not in text).decode(errors="replace")
    if ended.returncode:
        said = last_lines(texts[0].decode(errors="replace"))
        message = f"the scorer ended with status {ended.returncode}, after this:\n{said}\n"
        raise Problem(config, None, f"{message}Correct `scorer`, or the upload's layout in the task file.")
    return output


def last_lines(output: str) -> str:
    lines = [line[:200] for line in output.splitlines() if line.strip()]
    return "\n".join(f"    {line}" for line in lines[-LINES_SHOWN:] or ["(nothing)"])


def _copied(source: Path, folder: Path) -> Path:
    folder.mkdir()
    target = folder / source.resolve().name
    if source.is_dir():
        return shutil.copytree(source, target, copy_function=shutil.copyfile)
    return shutil.copyfile(source, target)


def _filled(space: Workspace, word: str, paths: dict[str, Path]) -> str:
    """The scorer runs elsewhere, so a word that names a file or a folder of the project becomes its whole path."""
    option, equals, value = word.rpartition("=")
    if _is_in_project(space, value):
        return f"{option}{equals}{space.path(value).absolute()}"
    for placeholder, path in paths.items():
        word = word.replace(placeholder, str(path))
    return word


def _is_in_project(space: Workspace, value: str) -> bool:
    """`.` stays the temporary folder, where the scorer may write."""
    with suppress(OSError):  # a word may be too long to be a path
        return value not in ("", ".", "./", "-") and space.path(value).exists()
    return False
