"""A small benchmark of our own, in the real one's layout."""

import json
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from agentcli.workspace.project import Project
from agentcli.workspace.sandbox.sandbox import Sandbox

DOUBLING = {
    "double.py": "def double(n):\n    return 0\n",
    "double_test.py": "from double import double\n\n\ndef test_it():\n    assert double(21) == 42  # TEST-ONLY\n",
    ".meta/example.py": "def double(n):\n    return n + n  # SOLUTION\n",
    ".approaches/sum/snippet.txt": "n + n  # SOLUTION\n",
}


class Benchmark:
    def __init__(self, root):
        self.root = root

    def add(self, name="python/double", files=DOUBLING, stubs=("double.py",), tests=("double_test.py",)):
        path = self.root / name.replace("/", "/exercises/practice/")
        config = json.dumps({"files": {"solution": stubs, "test": tests}})
        about = {".meta/config.json": config, ".docs/instructions.md": "Return twice the number."}
        for file, text in (about | files).items():
            (path / file).parent.mkdir(parents=True, exist_ok=True)
            (path / file).write_text(text)
        return path


@pytest.fixture
def benchmark(monkeypatch):
    """It and agentcli's home are outside /tmp, where the sandbox would hide them anyway."""
    cache = Path(os.environ["XDG_CACHE_HOME"])
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache, prefix="agentcli-test-") as name:
        monkeypatch.setenv("AGENTCLI_HOME", str(Path(name, "home")))
        yield Benchmark(Path(name, "benchmark").resolve())


@pytest.fixture
def polyglot(cli, server, benchmark, monkeypatch):
    """Runs it with this pytest. The sandbox shows that, and the benchmark's surroundings, even under /tmp."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    survey, visible = Sandbox.survey, [Path(sys.prefix), benchmark.root.parent]
    monkeypatch.setattr(Sandbox, "survey", lambda self: replace(survey(self), visible=visible))
    server.fallback = "Done."
    return lambda *argv: cli("eval", "polyglot", "--tasks", benchmark.root, "--yes", *argv)


@pytest.fixture
def sandbox(folder):
    if problem := Sandbox(Project(folder), None, network=False).problem():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)
