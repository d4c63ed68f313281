"""How much of each prompt a real llama.cpp server takes from its cache, by its own count.

Run: python -m benchmarks.real_cache BASE_URL [PROTOCOL]
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from agentcli.events import ReplyFinished
from tests.support.driving import Driver

ACTS = [
    ("the first message, and its tool steps", "List the files here."),
    ("a new message", "What day was that?"),
    ("/btw", "/btw which file was it?"),
    ("after /btw", "And what time?"),
    ("", "/mode plan"),
    ("after a mode change", "Which room?"),
    ("after -c", "Which day again?"),
]


async def main(folder: Path) -> None:
    (folder / "notes.txt").write_text("The meeting is on Thursday at ten, in the blue room.\n")
    protocol = sys.argv[2] if sys.argv[2:] else "auto"
    chat = Driver(
        folder, base_url=sys.argv[1], protocol=protocol, mode="auto", models={"*": {"max_tokens": 80}}
    )
    for label, text in ACTS:
        if label == "after -c":
            chat_id = chat.session.chat.id
            await chat.close()
            chat.settings["mode"] = "plan"
            chat.app.resume(chat_id)
        chat.events.clear()
        await chat.say(text)
        for usage in (event.usage for event in chat.seen(ReplyFinished)):
            print(
                f"{label:<40}{usage.cached_tokens:>6} of{usage.prompt_tokens:>6} from the cache", flush=True
            )
    await chat.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as project:
        os.environ["AGENTCLI_HOME"] = home
        asyncio.run(main(Path(project).resolve()))
