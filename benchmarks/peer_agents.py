"""The agents that are compared: how each is installed, started unattended, and read."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from fenced import URL

from agentcli import __version__

AIDER, PI = "0.86.2", "1.10.0"


@dataclass(frozen=True)
class Setting:
    """What one run is given."""

    scratch: Path  # where the peers are installed
    home: Path  # empty, and the agent's to write in
    model: str
    context: int
    cap: int
    prompt: str


@dataclass(frozen=True)
class Agent:
    label: str
    start: Callable  # Setting -> (argv, variables)
    answer: Callable = lambda setting, printed: printed
    install: Callable = lambda scratch: None


def _agentcli(setting, **variables):
    # The fence is its sandbox here, as it is for the others.
    flags = [
        "--base-url",
        URL,
        "--model",
        setting.model,
        "--context",
        setting.context,
        "--mode",
        "edit",
        "--yes",
    ]
    argv = [sys.executable, "-P", "-m", "agentcli", "-p", *flags, "--no-input", "--", setting.prompt]
    return argv, {"AGENTCLI_HOME": setting.home, **variables}


def _install_aider(scratch):
    if not (scratch / "aider/bin/aider").exists():
        _run(sys.executable, "-m", "venv", scratch / "aider")  # aider needs Python 3.12 or older
        _run(scratch / "aider/bin/pip", "install", "--quiet", f"aider-chat=={AIDER}")


def _aider(setting):
    name, metadata = f"openai/{setting.model}", setting.home / "metadata.json"
    limits = {"max_input_tokens": setting.context, "max_output_tokens": setting.cap}
    # Told about the model, aider does not go looking for its catalogue.
    metadata.write_text(json.dumps({name: limits | {"litellm_provider": "openai", "mode": "chat"}}))
    off = "check-update analytics show-release-notes show-model-warnings detect-urls auto-commits gitignore"
    argv = [
        *(setting.scratch / "aider/bin/aider", "--model", name, "--model-metadata-file", metadata),
        *(f"--no-{feature}" for feature in (*off.split(), "pretty", "fancy-input")),
        *("--yes-always", "--disable-playwright", "--chat-history-file", setting.home / "chat.md"),
        *("--input-history-file", setting.home / "typed", f"--message={setting.prompt}"),
    ]
    return argv, {"OPENAI_API_BASE": URL, "OPENAI_API_KEY": "unused", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}


def _aider_answer(setting, printed):
    """Its last reply. In its log, the user's lines start with #### and its own reports with >."""
    log = setting.home / "chat.md"
    parts = re.split(r"(?m)^(?:>|####).*$", log.read_text(errors="replace") if log.is_file() else "")
    return next((part for part in reversed(parts[1:]) if part.strip()), "")


def _install_pi(scratch):
    if not (scratch / "node/bin/node").exists():
        packages = ("nodejs=22", "ripgrep", "fd-find")
        _run(
            "micromamba", "create", "--quiet", "--yes", "-p", scratch / "node", "-c", "conda-forge", *packages
        )
    if not (scratch / "pi/node_modules/.bin/pi").exists():
        package, variables = f"@earendil-works/pi-coding-agent@{PI}", os.environ | _with_node(scratch)
        _run("npm", "install", "--no-audit", "--no-fund", "--prefix", scratch / "pi", package, env=variables)


def _pi(setting):
    model = {"id": setting.model, "contextWindow": setting.context, "maxTokens": setting.cap}
    provider = {"baseUrl": URL, "api": "openai-completions", "apiKey": "unused", "models": [model]}
    (setting.home / "models.json").write_text(json.dumps({"providers": {"local": provider}}))
    # Its usual reserve is larger than a small window, so it would compact for ever.
    reserves = dict.fromkeys(("reserveTokens", "keepRecentTokens"), setting.context // 4)
    (setting.home / "settings.json").write_text(json.dumps({"compaction": reserves}))
    program = setting.scratch / "pi/node_modules/.bin/pi"
    quiet = {"PI_OFFLINE": 1, "PI_SKIP_VERSION_CHECK": 1, "PI_TELEMETRY": 0}
    argv = [program, "--provider", "local", "--model", setting.model, "-p", "--", setting.prompt]
    return argv, {"PI_CODING_AGENT_DIR": setting.home, **quiet, **_with_node(setting.scratch)}


def _with_node(scratch):
    return {"PATH": f"{scratch / 'node/bin'}{os.pathsep}{os.environ['PATH']}"}


def _run(*argv, **options):
    subprocess.run([str(word) for word in argv], check=True, stdout=sys.stderr, **options)


AGENTS = {
    "agentcli": Agent(f"agentcli {__version__}", _agentcli),
    "bare": Agent(
        "agentcli, repairs and guards off",
        partial(_agentcli, AGENTCLI_REPAIRS="false", AGENTCLI_GUARDS="false"),
    ),
    "aider": Agent(f"aider {AIDER}", _aider, _aider_answer, _install_aider),
    "pi": Agent(f"pi {PI}", _pi, install=_install_pi),
}
