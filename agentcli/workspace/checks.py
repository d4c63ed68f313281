"""The commands that a project really has for testing, checking and building itself. Nothing is run here."""

import json
import os
import re
import shlex
import shutil
import sys
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from agentcli.workspace import listing, text

Kind = Literal["build", "test", "lint", "types", "format"]

_MAX_BYTES = 1_000_000
_MAX_ENTRIES = 5_000
_NAMES: dict[Kind, tuple[str, ...]] = {  # of scripts and targets
    "build": ("build",),
    "test": ("test", "tests"),
    "lint": ("lint",),
    "types": ("typecheck", "type-check", "types"),
    "format": ("format", "fmt"),
}
_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_PYTHON_LOCKS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm", "Pipfile.lock": "pipenv"}
_PYTHON_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")
_PYTHON_TOOLS: tuple[tuple[Kind, str, tuple[str, ...]], ...] = (
    ("lint", "ruff", ("check", ".")),
    ("lint", "flake8", ()),
    ("types", "mypy", (".",)),
    ("types", "pyright", ()),
    ("format", "black", (".",)),
    ("format", "ruff", ("format", ".")),
)
_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")


@dataclass(frozen=True)
class Check:
    kind: Kind
    argv: tuple[str, ...]  # to run in the project's folder
    before_arguments: tuple[str, ...] = ()
    default_arguments: tuple[str, ...] = ()
    first: tuple[tuple[str, ...], ...] = ()  # what must succeed before it

    def line(self, arguments: Sequence[str] = ()) -> str:
        """For the shell; each argument stays one word."""
        rest = (*self.before_arguments, *arguments) if arguments else ()
        if all(argument.startswith("-") for argument in arguments):
            rest += self.default_arguments
        return chained([*self.first, (*self.argv, *rest)])


_BY_MANIFEST = {
    "Cargo.toml": (
        Check("build", ("cargo", "build")),
        Check("test", ("cargo", "test")),
        Check("lint", ("cargo", "clippy")),
        Check("format", ("cargo", "fmt")),
    ),
    "go.mod": (
        Check("build", ("go", "build"), default_arguments=("./...",)),
        Check("test", ("go", "test"), default_arguments=("./...",)),
        Check("lint", ("go", "vet"), default_arguments=("./...",)),
        Check("format", ("go", "fmt"), default_arguments=("./...",)),
    ),
    "pom.xml": (Check("build", ("mvn", "compile")), Check("test", ("mvn", "test"))),
    "gradlew": (Check("build", ("./gradlew", "assemble")), Check("test", ("./gradlew", "test"))),
}


def find(root: Path) -> dict[Kind, Check]:
    """One command of each kind. What the project wrote down itself comes before a language's default."""
    found: dict[Kind, Check] = {}
    for finder in _FINDERS:
        for check in finder(root):
            found.setdefault(check.kind, check)
    return {kind: found[kind] for kind in _NAMES if kind in found}


def chained(commands: Sequence[Sequence[str]]) -> str:
    """A line that runs each command if the one before it succeeded."""
    if sys.platform != "win32":
        return " && ".join(map(shlex.join, commands))
    first, *rest = commands  # Windows PowerShell has no &&
    words = [
        w if re.fullmatch(r"[\w./\\-]+", w) else "'" + re.sub("(['‘’‚‛])", r"\1\1", w) + "'" for w in first
    ]
    line = "& " * words[0].startswith("'") + " ".join(words)
    return f"{line}; if ($?) {{ {chained(rest)} }}" if rest else line


def manifest(path: Path) -> dict[str, Any]:
    """A JSON or TOML file's table; empty when it is missing or broken."""
    try:
        table = (json.loads if path.suffix == ".json" else tomllib.loads)(_read(path))
    except (ValueError, RecursionError):
        return {}
    return table if isinstance(table, dict) else {}


def _read(path: Path) -> str:
    try:
        return text.read_text(path, _MAX_BYTES)
    except OSError:
        return ""


def _scripts(root: Path) -> Iterator[Check]:
    for kind, names in _NAMES.items():
        for path in (
            f"{d}/{name}{end}" for d in ("scripts", "script") for name in names for end in ("", ".sh")
        ):
            if (root / path).is_file():
                runs_itself = sys.platform != "win32" and os.access(root / path, os.X_OK)
                yield Check(kind, (path,) if runs_itself else ("bash", path))


def _make(root: Path) -> Iterator[Check]:
    makefile = _read(root / "GNUmakefile") or _read(root / "Makefile") or _read(root / "makefile")
    rules = re.findall(r"^(\w[\w .-]*):(?!:?=)", makefile, re.MULTILINE)
    targets = {target for rule in rules for target in rule.split()}
    for kind, names in _NAMES.items():
        yield from (Check(kind, ("make", name)) for name in names if name in targets)
    if "all" in targets:
        yield Check("build", ("make", "all"))
    if "check" in targets:
        yield Check("test", ("make", "check"))


def _node(root: Path) -> Iterator[Check]:
    package = manifest(root / "package.json")
    scripts = package.get("scripts")
    if not isinstance(scripts, dict):
        return
    runner = str(package.get("packageManager")).partition("@")[0]
    if runner not in ("npm", *_NODE_LOCKS.values()):
        runner = next((name for lock, name in _NODE_LOCKS.items() if (root / lock).exists()), "npm")
    for kind, names in _NAMES.items():
        for name in names:
            if name in scripts and "no test specified" not in str(scripts[name]):
                short = name == "test" and runner != "bun"  # `bun test` is bun's own runner
                yield Check(
                    kind, (runner, name) if short else (runner, "run", name), ("--",) * (runner == "npm")
                )


def _by_manifest(root: Path) -> Iterator[Check]:
    for name, checks in _BY_MANIFEST.items():
        if (root / name).is_file():
            yield from checks


def _cmake(root: Path) -> Iterator[Check]:
    if not (script := _read(root / "CMakeLists.txt")):
        return
    caches = [*root.glob("build/CMakeCache.txt"), *sorted(root.glob("*build*/CMakeCache.txt"))]
    folder = caches[0].parent.name if caches else "build"
    configure, build = ("cmake", "-S", ".", "-B", folder), ("cmake", "--build", folder)
    yield Check("build", build, first=(configure,))
    if re.search(r"enable_testing|include\s*\(\s*CTest", script, re.IGNORECASE):
        yield Check("test", ("ctest", "--test-dir", folder, "--output-on-failure"), first=(configure, build))


def _python(root: Path) -> Iterator[Check]:
    settings = "\n".join(_read(root / name) for name in _PYTHON_SETTINGS)

    def configured(tool: str) -> bool:
        own_files = (f"{dot}{tool}{end}" for dot in ("", ".") for end in (".toml", ".ini", "config.json"))
        section = re.search(rf"^\[(tool[.:])?{tool}\b", settings, re.MULTILINE)
        return bool(section) or any((root / name).is_file() for name in (*own_files, f".{tool}"))

    python = _interpreter(root)
    tests = [path for path in listing.survey(root, limit=_MAX_ENTRIES).paths if _PYTHON_TEST.search(path)]
    wants_pytest = configured("pytest") or "pytest" in settings or (root / "conftest.py").exists()
    if tests and not wants_pytest and all(_is_unittest(_read(root / path)) for path in tests[:20]):
        folder = tests[0].rpartition("/")[0]
        hidden = folder and not (root / folder / "__init__.py").exists()  # discovery enters only packages
        yield Check("test", (*python, "-m", "unittest", *(("discover", "-s", folder) if hidden else ())))
    elif tests or configured("pytest"):
        yield Check("test", (*python, "-m", "pytest", "-q"))
    for kind, tool, arguments in _PYTHON_TOOLS:
        if configured(tool):
            yield Check(kind, (*python, "-m", tool, *arguments))


def _is_unittest(source: str) -> bool:
    return "TestCase" in source and not re.search(r"pytest|^(async )?def test", source, re.MULTILINE)


def _interpreter(root: Path) -> tuple[str, ...]:
    """The project's Python. Ours has our packages, not the project's."""
    for folder in (".venv", "venv", "env"):
        for program in ("bin/python", "Scripts/python.exe"):
            if (root / folder / program).exists():
                return (f"{folder}/{program}",)
    for lock, manager in _PYTHON_LOCKS.items():
        if (root / lock).exists() and shutil.which(manager):
            return (manager, "run", "python")
    return ("python" if shutil.which("python") else "python3",)


_FINDERS: tuple[Callable[[Path], Iterator[Check]], ...] = (
    _scripts,
    _make,
    _node,
    _by_manifest,
    _cmake,
    _python,
)
