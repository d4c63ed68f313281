"""What the checkpoint around a command costs, beside two bare scandir-and-stat walks of the same project.

Run `python benchmarks/checkpoints.py [FILES ...]`. Times are this process's CPU time, the median of nine rounds.
"""

import asyncio
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from agentcli.store.chat import Chat
from agentcli.workspace.project import Project
from agentcli.workspace.snapshots.recorder import Record, Recorder

ROUNDS = 9
FILES_IN_A_FOLDER = 20


def build(root: Path, files: int) -> None:
    for number in range(files):
        group = number // FILES_IN_A_FOLDER
        folder = root / f"package{group // 25}" / f"module{group % 25}"
        if number % FILES_IN_A_FOLDER == 0:
            folder.mkdir(parents=True)
        (folder / f"file{number}.py").write_text(f"value = {number}\n" * 50)
    (root / ".gitignore").write_text("*.pyc\nbuild/\ndist/\n.env\n")
    (root / ".git").mkdir()


def walk(folder: str) -> None:
    with os.scandir(folder) as scan:
        for entry in scan:
            entry.stat(follow_symlinks=False)
            if entry.is_dir(follow_symlinks=False):
                walk(entry.path)


def two_walks(root: Path) -> float:
    started = time.process_time()
    walk(str(root))
    walk(str(root))
    return time.process_time() - started


async def checkpoint(recorder: Recorder, root: Path) -> tuple[float, Record]:
    """Around a command that changes one file."""
    started = time.process_time()
    async with recorder.command() as record:
        (root / "package0/module0/file0.py").write_text(str(started))
    assert record.missed or record.changed == ("package0/module0/file0.py",)
    return time.process_time() - started, record


async def measure(folder: Path, files: int) -> None:
    root = folder / "project"
    build(root, files)

    def start() -> Recorder:
        return Recorder(Project(root), folder / "data/snapshots", Chat(folder / "data/chats/chat", {}))

    first, record = await checkpoint(start(), root)
    recorder = start()
    restarted, _ = await checkpoint(recorder, root)
    rounds = [(two_walks(root), (await checkpoint(recorder, root))[0]) for _ in range(ROUNDS)]
    bare, later = map(statistics.median, zip(*rounds, strict=True))
    print(f"{files:,} files" + "".join(f"; not captured: {missed}" for missed in record.missed))
    figures = {
        "two bare walks": bare,
        "a checkpoint": later,
        "first of a run": restarted,
        "first ever": first,
    }
    for name, seconds in figures.items():
        print(f"  {name:15} {seconds * 1000:8.0f} ms {seconds / bare:6.2f}x")


def main() -> None:
    for files in map(int, sys.argv[1:] or (20_000, 200_000)):
        with tempfile.TemporaryDirectory() as temporary:
            asyncio.run(measure(Path(temporary).resolve(), files))


if __name__ == "__main__":
    main()
