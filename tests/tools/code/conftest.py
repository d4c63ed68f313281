import os
import sysconfig
from pathlib import Path

import pytest

from agentcli.events import CallFinished
from tests.support.scripted import call

RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")  # before a test replaces HOME


@pytest.fixture
def use(chat, server, monkeypatch):
    """Has the model make one call, and gives its result. The tests' own ruff, mypy and the like are on PATH."""
    monkeypatch.setenv("PATH", f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    chat.settings["guards"] = False

    async def make(tool, /, **arguments):
        server.script(call(tool, **arguments), "Done.")
        await chat.say("Go")
        return chat.seen(CallFinished)[-1].result

    return make
