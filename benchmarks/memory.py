"""`recall` over 10,000 memories beside a bare scan of the same rows, and what one edit has embedded again.

Run: python benchmarks/memory.py. A stand-in with 384 dimensions takes the embedding model's place, so the
times leave out the one request for the query's vector.
"""

import asyncio
import os
import random
import shutil
import statistics
import tempfile
import time
from array import array
from contextlib import nullcontext
from itertools import accumulate
from pathlib import Path
from unittest.mock import patch

from agentcli.app import App
from agentcli.connect.embedding import Embeddings
from agentcli.tools.memory import facts
from agentcli.tools.memory.database import Database, Memory
from agentcli.tools.memory.recall import recall

MEMORIES, QUERIES, DIMENSIONS = 10_000, 40, 384
SOURCE = Path(__file__).resolve().parent.parent / "agentcli" / "model"
DICE = random.Random(0)
WORDS = ["".join(DICE.choices("abcdefghiklmnoprstu", k=7)) for _ in range(5000)]
ZIPF = list(accumulate(1 / rank for rank in range(10, len(WORDS) + 10)))


class StandIn:
    model = identity = "stand-in"

    def __init__(self):
        self.embedded = []

    async def query(self, text):
        signed = array("b", random.Random(text).randbytes(DIMENSIONS))
        return array("f", [value / 1000 for value in signed])

    async def passages(self, texts):
        self.embedded += texts
        return [await self.query(text) for text in texts]


class Quiet:
    def emit(self, event):
        pass


def sentence(length):
    return " ".join(DICE.choices(WORDS, cum_weights=ZIPF, k=length))


def fill(memories):
    """In one transaction, since each commit waits for the disk."""
    with (
        memories._database.transaction(write=True) as db,
        patch.object(Database, "transaction", return_value=nullcontext(db)),
    ):
        for _ in range(MEMORIES):
            memories.save(Memory(sentence(14)))


async def timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    await work()
    return (time.perf_counter() - wall) * 1000, (time.process_time() - cpu) * 1000


async def report(name, ctx):
    def search():
        return recall(ctx, query=sentence(5)).perform(Quiet())

    def scan():
        return asyncio.to_thread(facts.memories_of(ctx).texts)

    await search()  # which embeds them
    await ctx.resources.close()
    first = await timed(search)
    rounds = [(*await timed(search), *await timed(scan)) for _ in range(QUERIES)]
    wall, cpu, _, bare = map(statistics.median, zip(*rounds, strict=True))
    print(f"{name}: median {wall:.0f} ms ({cpu:.0f} of CPU), {cpu / bare:.1f} times a scan; ", end="")
    print(f"a chat's first {first[0]:.0f} ms ({first[1]:.0f} of CPU)")


async def after_an_edit(ctx, model):
    async def embedded():
        model.embedded = []
        await ctx.resources.close()  # so that only the disk's cache helps
        await recall(ctx, query="retry", source="files").perform(Quiet())
        return f"{len(model.embedded)} passages", {text.partition(":")[0] for text in model.embedded}

    count, names = await embedded()
    print(f"the first index: {count} of {len(names)} files")
    file = ctx.project.root / "client.py"
    file.write_text(file.read_text(encoding="utf-8") + "LATEST = 1\n", encoding="utf-8")
    print("after an edit of client.py:", *await embedded())


async def main(folder):
    os.environ["AGENTCLI_HOME"] = str(folder / "home")
    app = App(shutil.copytree(SOURCE, folder / "project"), {"embedding_model": "none"}, "print")
    ctx, model = app.session.tool_context(), StandIn()
    fill(facts.memories_of(ctx))
    await report(f"{MEMORIES:,} memories by keywords", ctx)
    with patch.object(Embeddings, "embedder", return_value=model):
        await report("by keywords and meaning", ctx)
        await after_an_edit(ctx, model)
    await app.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch).resolve()))
