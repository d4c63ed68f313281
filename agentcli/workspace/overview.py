"""What code can find out about a project: its purpose, commands, layout and conventions."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from agentcli.workspace import checks, listing, text
from agentcli.workspace.project import Project

_MAX_ENTRIES = 20_000
_MAX_ROWS = 20
_NAMED_IN_A_FOLDER = 5
_SAMPLED_FILES = 12
_LANGUAGES = {
    "Python": ".py",
    "JavaScript": ".js .jsx .mjs .cjs",
    "TypeScript": ".ts .tsx",
    "Rust": ".rs",
    "Go": ".go",
    "C": ".c",
    "C++": ".cc .cpp .cxx .hpp",
    "C#": ".cs",
    "Java": ".java",
    "Kotlin": ".kt",
    "Swift": ".swift",
    "Ruby": ".rb",
    "PHP": ".php",
    "Shell": ".sh",
}
_LANGUAGE_OF = {suffix: name for name, suffixes in _LANGUAGES.items() for suffix in suffixes.split()}
_CONVENTION_FILES = {
    "CONTRIBUTING.md": "has the rules for contributors",
    ".editorconfig": "sets whitespace",
    ".pre-commit-config.yaml": "lists the checks that run on commit",
    ".clang-format": "sets the formatting",
    ".prettierrc": "sets the formatting",
    "rustfmt.toml": "sets the formatting",
    ".github/workflows": "has the checks that CI runs",
}
_DESCRIPTIONS = (("pyproject.toml", "project"), ("Cargo.toml", "package"), ("package.json", ""))
_NOT_LAYOUT = re.compile(r"\.|(AGENTS|CLAUDE|README|LICEN[CS]E|COPYING)\b|[^/]*[.-]lock\b")


@dataclass(frozen=True)
class Overview:
    name: str
    purpose: str
    commands: dict[checks.Kind, str]
    layout: list[str]
    conventions: list[str]
    paths: list[str]


def survey(project: Project, may_read: Callable[[Path], bool]) -> Overview:
    root = project.root
    paths = [p for p in listing.survey(root, project, limit=_MAX_ENTRIES).paths if may_read(root / p)]
    tables = (_table(checks.manifest(root / name), key) for name, key in _DESCRIPTIONS if name in paths)
    about = next((table for table in tables if table.get("name")), {})
    readme = next((_start_of(root / path) for path in paths if re.fullmatch(r"(?i)readme(\.\w+)?", path)), "")
    return Overview(
        str(about.get("name", root.name))[:80],
        (_first_paragraph(readme) or str(about.get("description", "")))[:400],
        {kind: check.line() for kind, check in checks.find(root).items()},
        _layout([path for path in paths if not _NOT_LAYOUT.match(path)]),
        list(_conventions(root, paths)),
        paths,
    )


def _table(table: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in filter(None, keys):
        table = inner if isinstance(inner := table.get(key), dict) else {}
    return table


def _start_of(path: Path) -> str:
    try:
        return text.read_text(path, 8000)
    except OSError:
        return ""


def _first_paragraph(readme: str) -> str:
    """Past the title, the badges and any code."""
    prose = re.sub(r"(?ms)^```.*?^```|^#[^\n]*$|^[^\n]+\n[=~-]{3,}$", "", readme)
    paragraphs = (" ".join(paragraph.split()) for paragraph in prose.split("\n\n"))
    return next((paragraph for paragraph in paragraphs if re.match(r"[*`_]{0,2}\w", paragraph)), "")


def _layout(paths: list[str]) -> list[str]:
    folders: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        if "/" in path:
            top, _, rest = path.partition("/")
            folders[top].append(rest)
    largest = sorted(folders, key=lambda name: -len(folders[name]))[:_MAX_ROWS]
    files = [f"`{path}`" for path in paths if "/" not in path]
    return [_folder_row(name, folders[name]) for name in sorted(largest)] + files[: _MAX_ROWS - len(largest)]


def _folder_row(folder: str, inside: list[str]) -> str:
    entries = Counter("".join(path.partition("/")[:2]) for path in inside if not path.startswith(("_", ".")))
    names = [name for name, _ in entries.most_common(_NAMED_IN_A_FOLDER)]
    if len(names) == 1 and (only := names[0]).endswith("/"):  # as in src/package/
        return _folder_row(f"{folder}/{only[:-1]}", [p[len(only) :] for p in inside if p.startswith(only)])
    more = f" and {len(entries) - len(names)} more" if len(entries) > len(names) else ""
    return f"`{folder}/`: {', '.join(names)}{more}".removesuffix(": ")


def _conventions(root: Path, paths: list[str]) -> Iterator[str]:
    sources = defaultdict(list)
    for path in paths:
        if language := _LANGUAGE_OF.get(PurePosixPath(path).suffix):
            sources[language].append(path)
    for language in sorted(sources, key=lambda name: -len(sources[name]))[:3]:
        indent = _indent([_start_of(root / path) for path in sources[language][:_SAMPLED_FILES]])
        yield f"{language}, indented with {indent}." if indent else f"{language}."
    settings = checks.manifest(root / "pyproject.toml")
    if version := _table(settings, "project").get("requires-python"):
        yield f"Runs on Python {version}."
    if length := (_table(settings, "tool", "black") | _table(settings, "tool", "ruff")).get("line-length"):
        yield f"Lines are at most {length} characters."
    yield from (f"`{name}` {says}." for name, says in _CONVENTION_FILES.items() if (root / name).exists())


def _indent(sources: list[str]) -> str:
    first_levels = Counter(found for source in sources for found in re.findall(r"[:{]\n(\t| +)\S", source))
    if not first_levels:
        return ""
    unit = min(first_levels, key=lambda indent: (len(indent), -first_levels[indent]))
    return "tabs" if unit == "\t" else f"{len(unit)} spaces"
