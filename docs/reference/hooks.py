"""What MkDocs adds to the manual: the README and the changelog as pages, and the reference that comes from the code.

A page asks for a part of the reference with a comment such as `<!-- keys scorer.task.Task -->`, which GitHub hides.
"""

import json
import logging
import pkgutil
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import griffe
import msgspec
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from harness.cli import STAGES
from systems import registry
from systems.settings import Effect, effects

log = logging.getLogger("mkdocs.hooks.reference")  # a warning here fails the strict build

ROOT = Path(__file__).parents[2]
TOP_PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}
LINK = re.compile(r"\[([^\]]*)\]\(((?!\w+://)[^)#]+)(#[^)]*)?\)")
EFFECTS = {
    Effect.TRAINING: "",
    Effect.PREDICTION: " *It changes only prediction.*",
    Effect.MACHINE: " *It makes nothing stale.*",
}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for source, name in TOP_PAGES.items():
        files.append(File.generated(config, name, content=(ROOT / source).read_text("utf-8")))
    return files


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    folder = ROOT if page.file.generated_by else ROOT / "docs" / Path(page.file.src_uri).parent
    markdown = LINK.sub(lambda link: site_link(link, folder, page.file.src_uri), markdown)
    markdown = re.sub(r"<!-- on GitHub -->.*?<!-- end -->", "", markdown, flags=re.DOTALL)
    parts = {"commands": commands, "settings": settings, "keys": keys, "api": api}
    return re.sub(
        rf"<!-- ({'|'.join(parts)})\b(.*?)-->",
        lambda asked: "\n".join(parts[asked[1]](*asked[2].split())),
        markdown,
        flags=re.DOTALL,
    )


def site_link(link: re.Match[str], folder: Path, page: str) -> str:
    """Turn a link that works on GitHub into one for the site. One to a file that the site lacks becomes plain text."""
    text, path, anchor = link.groups("")
    target = (folder / path).resolve()
    if target.is_relative_to(ROOT / "docs"):
        return f"[{text}]({path.removeprefix('docs/')}{anchor})"
    if target.parent == ROOT.resolve() and target.name in TOP_PAGES:
        return f"[{text}]({'../' * page.count('/')}{TOP_PAGES[target.name]}{anchor})"
    if not target.exists():
        log.warning("%s links to %s, which does not exist.", page, path)
    return text


def commands() -> Iterator[str]:
    for stage, members in STAGES.items():
        yield f"## {stage}\n"
        for command in members:
            yield "::: mkdocs-click"
            yield f"    :module: {command.callback.__module__}"
            yield f"    :command: {command.name}"
            yield f"    :prog_name: harness {command.name}"
            yield "    :depth: 2\n"
            yield f"**Example:**\n\n```sh\n{command.example}\n```\n"


def api(*names: str) -> Iterator[str]:
    """Hand these objects to mkdocstrings. `Class:one,other` shows only those members, and `Class:` shows none."""
    for name, is_limited, members in (name.partition(":") for name in names):
        options = f"    options: {{members: [{members}]}}\n" if is_limited else ""
        yield f"::: {name}\n{options}"


def keys(name: str) -> Iterator[str]:
    """Return a table of the keys that a struct reads from a TOML file."""
    struct = pkgutil.resolve_name(name)
    return table("Key", ((key.name, default_of(key), meaning(struct, key)) for key in msgspec.structs.fields(struct)))


def settings() -> Iterator[str]:
    """Return a table for each group of systems that shares some settings."""
    defaults: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for system in registry.BUILT_IN:
        struct = registry.find(system).Settings
        for setting in msgspec.structs.fields(struct):
            text = meaning(struct, setting) + EFFECTS[effects(struct)[setting.name]]
            defaults[setting.name, text][system] = default_of(setting)
    groups = defaultdict(list)
    for (name, text), by_system in defaults.items():
        usual, *others = (value for value, _ in Counter(by_system.values()).most_common())
        exceptions = [f"{value} for {listed(one for one in by_system if by_system[one] == value)}" for value in others]
        groups[tuple(by_system)].append((name, "; ".join([usual, *exceptions]), text))
    for systems in groups:
        yield f"### {group_title(systems)}\n"
        yield from table("Setting", groups[systems])


def group_title(systems: tuple[str, ...]) -> str:
    others = [system for system in registry.BUILT_IN if system not in systems]
    return f"For all systems but {listed(others)}" if len(others) < 5 else f"For {listed(systems)}"


def listed(names: Iterable[object], conjunction: str = "and") -> str:
    *first, last = (f"`{name}`" for name in names)
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def table(heading: str, rows: Iterable[tuple[str, str, str]]) -> Iterator[str]:
    yield f"| {heading} | Default | Meaning |\n|---|---|---|"
    yield from (f"| `{name}` | {default} | {text} |" for name, default, text in rows)
    yield ""


def default_of(field: msgspec.structs.FieldInfo) -> str:
    if field.required:
        return "required"
    value = None if field.default is msgspec.NODEFAULT else field.default
    return "not set" if value in (None, "", ()) or isinstance(value, msgspec.Struct) else f"`{json.dumps(value)}`"


def meaning(struct: type, field: msgspec.structs.FieldInfo) -> str:
    """Return the docstring under a field, from the nearest class that has one, and the values that the field takes."""
    for owner in (owner for owner in struct.__mro__ if field.name in vars(owner).get("__annotations__", ())):
        package, _, module = owner.__module__.partition(".")
        if docstring := source_of(package)[f"{module}.{owner.__qualname__}.{field.name}"].docstring:
            text, values = " ".join(docstring.value.split()), literals(field.type)
            if any(f"`{value}`" not in text for value in values):
                text += f" It may be {listed(values, 'or')}."
            return text
    log.warning("%s.%s has no docstring under it.", struct.__qualname__, field.name)
    return ""


def literals(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    parts = () if get_origin(annotation) is dict else get_args(annotation)
    return [value for part in parts for value in literals(part)]


@cache
def source_of(package: str) -> Any:
    return griffe.load(package, search_paths=[ROOT])
