"""Time and peak memory on huge inputs, beside the least that Python needs for the same bytes.

Run `python benchmarks/floods.py` on Linux or macOS. Each case runs in a process of its own.
"""

import asyncio
import subprocess
import tempfile
import time
from pathlib import Path

import fresh_process
from fresh_process import tool_context

from agentcli.tools.core.grep import grep
from agentcli.tools.core.run_command import report
from agentcli.workspace.shell import Shell

FLOOD = "yes 'a line of output from a noisy command' | head -c 1000000000"
FILES = {"lines.log": b"2026-01-01 12:00:00 INFO request served in 12 ms\n", "one-line.js": b"var a=1;"}


def drain_pipe(folder: Path) -> None:
    with subprocess.Popen(FLOOD, shell=True, stdout=subprocess.PIPE, bufsize=0) as child:
        while child.stdout.read(65_536):
            pass


def run_flood(folder: Path) -> None:
    shell = Shell(folder)
    finished = asyncio.run(shell.run(FLOOD, timeout=120, on_output=lambda text: None))
    assert report(FLOOD, finished, shell).ok and finished.dropped >= 998_000_000


def scan_lines(folder: Path) -> None:
    with (folder / "lines.log").open(encoding="utf-8") as file:
        assert sum("needle" in line for line in file) == 1


def search(folder: Path, name: str, pattern: str) -> None:
    result = grep(tool_context(folder), pattern=pattern, path=name).perform()
    assert result.summary == "1 match in 1 file", result.text


# The first of each group is its baseline.
GROUPS = [
    {"1 GB: read and discard": drain_pipe, "1 GB: run_command": run_flood},
    {
        "200 MB: `in` on each line": scan_lines,
        "200 MB: grep a word": lambda folder: search(folder, "lines.log", "needle"),
        "200 MB: grep a regex": lambda folder: search(folder, "lines.log", r"ne+dle\s+\d+"),
        "200 MB: grep a lookahead": lambda folder: search(folder, "lines.log", r"needle(?= 4)"),
        "200 MB: grep with [^x]": lambda folder: search(folder, "lines.log", r"needle[^x]"),
        "200 MB: grep line by line": lambda folder: search(folder, "lines.log", r"\Aneedle"),
        "200 MB: grep one long line": lambda folder: search(folder, "one-line.js", "needle"),
    },
]


def perform(name: str, folder: Path) -> tuple[float]:
    case = next(group[name] for group in GROUPS if name in group)
    started = time.perf_counter()
    case(folder)
    return (time.perf_counter() - started,)


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        for name, unit in FILES.items():
            with (folder / name).open("wb") as file:
                file.writelines(unit * (1_000_000 // len(unit)) for _ in range(200))
                file.write(b"needle 42\n")
        for group in GROUPS:
            baseline = None
            for name in group:
                seconds, megabytes = fresh_process.measure(perform, name, folder)
                baseline = baseline or seconds
                print(f"{name:28} {seconds:6.2f} s {seconds / baseline:5.1f}x {megabytes:5.0f} MB")


if __name__ == "__main__":
    main()
