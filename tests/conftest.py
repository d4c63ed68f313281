import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_environment(tmp_path_factory, monkeypatch):
    """No test sees the developer's settings, servers or git identity."""
    for name in list(os.environ):
        if name.startswith(("AGENTCLI_", "GIT_", "OPENAI_", "LM_")) or name in (
            "NO_COLOR",
            "VISUAL",
            "EDITOR",
        ):
            monkeypatch.delenv(name)
    private = tmp_path_factory.mktemp("private")
    (private / "gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(private / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("AGENTCLI_HOME", str(private / "agentcli"))
    monkeypatch.setenv("AGENTCLI_DISCOVERY_PORTS", "[]")


@pytest.fixture
def folder(tmp_path):
    """An empty project folder."""
    path = tmp_path.resolve() / "project"
    path.mkdir()
    return path
