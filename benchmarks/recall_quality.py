"""How often `recall` has the right file in its top three, with all-MiniLM-L6-v2 and with keywords alone.

Run: python benchmarks/recall_quality.py FOLDER [held_out|tuning], in a clone. FOLDER keeps the snapshot of
the source that is searched, the model (a download of 90 MB) and the embeddings, so a second run is quick.
"""

import asyncio
import io
import os
import subprocess
import sys
import tarfile
import time
import tomllib
from pathlib import Path

from agentcli.app import App
from agentcli.engine.catalog import EMBEDDING_REPO
from agentcli.events import Progress
from agentcli.tools.memory import sources

HERE = Path(__file__).resolve().parent
QUESTIONS = tomllib.loads((HERE / "recall_questions.toml").read_text(encoding="utf-8"))


class Log:
    def emit(self, event):
        if isinstance(event, Progress) and event.label.startswith("Indexing"):
            print(f"{event.label}: {event.done} of {event.total}", end="\r", file=sys.stderr)


def snapshot(folder):
    if not (folder / "agentcli").is_dir():
        archive = ["git", "archive", QUESTIONS["commit"], "agentcli", ":!agentcli/evals/tasks"]
        data = subprocess.run(archive, cwd=HERE.parent, check=True, capture_output=True).stdout
        with tarfile.open(fileobj=io.BytesIO(data)) as tar:
            tar.extractall(folder, filter="data")
    return folder / "agentcli"


async def places(root, model, questions):
    """Where each question's file came, from 1; None if it was not found."""
    app = App(root, {"embedding_model": model, "embedded": "always"}, "print")
    found = []
    try:
        for question, file in questions.items():
            ranking = await sources.search_files(app.session.tool_context(), question, root, Log())
            assert model == "none" or not ranking.no_meaning, ranking.no_meaning
            paths = [passage.source for passage in ranking.scores]
            found.append(paths.index(file) + 1 if file in paths else None)
    finally:
        await app.close()
    return found


def main(folder, which="held_out"):
    folder = Path(folder).resolve()
    os.environ["AGENTCLI_HOME"] = str(folder / "home")
    root, questions = snapshot(folder), QUESTIONS[which]
    if missing := [file for file in questions.values() if not (root / file).is_file()]:
        sys.exit(f"Commit {QUESTIONS['commit']} has no {', '.join(missing)}. Give each path as it was there.")
    for model in (EMBEDDING_REPO, "none"):
        started = time.monotonic()
        found = asyncio.run(places(root, model, questions))
        first, three = (sum(place is not None and place <= top for place in found) for top in (1, 3))
        name = "keywords alone" if model == "none" else model
        print(
            f"{name}: top three {three} of {len(found)}, first {first} ({time.monotonic() - started:.0f} s)"
        )
        print("  places:", *(place or "-" for place in found))


if __name__ == "__main__":
    main(*sys.argv[1:])
