"""What ten configured MCP servers add to start-up and to the first request, beside none.

Run: python benchmarks/mcp_servers.py [ROUNDS]
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from agentcli import tokens
from tests.support.scripted import ScriptedServer

NAMES = "github postgres sentry playwright filesystem slack linear notion context7 sequential-thinking"
TEN = "".join(f'[mcp_servers.{name}]\ncommand = "never-started"\n' for name in NAMES.split())


def one_turn(home, settings, server):
    """Processor seconds, which a busy machine disturbs less than the clock, and the request's tokens."""
    (home / "config.toml").write_text(settings)
    server.script("Hello.")
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(
        [sys.executable, "-m", "agentcli", "-p", "Hello", "--no-save", "--base-url", server.url],
        cwd=home / "project",
        env=os.environ | {"AGENTCLI_HOME": str(home)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
    )
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, tokens.estimate(server.sent())


with tempfile.TemporaryDirectory() as scratch:
    home, server = Path(scratch), ScriptedServer()
    (home / "project").mkdir()
    one_turn(home, "", server)  # warms the caches
    rounds = [
        (one_turn(home, "", server), one_turn(home, TEN, server))
        for _ in range(int(sys.argv[1]) if sys.argv[1:] else 15)
    ]
    server.stop()
ratios = [ten[0] / none[0] for none, ten in rounds]
none, ten = rounds[0]
print(
    f"Ten servers beside none: {statistics.median(ratios):.2f} times the processor time "
    f"({min(ratios):.2f} to {max(ratios):.2f} in {len(ratios)} rounds), and {ten[1] - none[1]} tokens more"
)
