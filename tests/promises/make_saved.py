"""Has a released agentcli do a day's work, and keeps all that it stored as a new folder of `saved/`.

usage, on Linux: unshare -rm .venv/bin/python -m tests.promises.make_saved CLEAN_CLONE_OF_THE_RELEASE

It mounts an empty /srv, so that nothing stored names this machine. Never remake or edit a folder of `saved/`.
"""

import asyncio
import base64
import json
import os
import re
import shutil
import stat
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import httpx
from PIL import Image

from tests.support.driving import git, run_process
from tests.support.scripted import Say, ScriptedServer, Served, call
from tests.support.sdk_server import Accounts, serving
from tests.support.terminal import Terminal

SAVED = Path(__file__).parent / "saved"
PROJECT, YARD, HOME = Path("/srv/demo"), Path("/srv/yard"), Path("/srv/home")
FILES = {
    "prices.txt": b"tea 3\ncake 4\n",
    "letter.txt": b"Cher caf\xe9,\r\nno last line end",
    "data/table.bin": bytes(range(256)),
    "run.sh": b"#!/bin/sh\necho open\n",
    "private/diary.txt": b"Dear diary\n",
    "AGENTS.md": b"Prices are in euros.\n",
    ".agentcli/config.toml": b'mode = "edit"\n',
}
SETTINGS = """# Kept by hand.
max_steps = 40

[models."acme/*"]
temperature = 0.3
"""
TIDYING = "rm -r data && echo new > letter.txt && chmod 644 run.sh && echo made > made.txt"
SUMMARY = (
    "The user keeps a shop. The price of tea in prices.txt was raised from 3 to 5, as they asked, and cake "
    "stayed at 4. They showed logo.png, which is a red square. Nothing is left to do."
)
YARD_FILES = {
    "boats.py": "a = 0\nb = 0\n",
    "test_boats.py": "import unittest, boats\nclass Boats(unittest.TestCase):\n"
    "    def test_a(self): assert boats.a == 1\n    def test_b(self): assert boats.b == 2\n",
    "long.txt": "".join(f"Line {n} tells of the harbour.\n" for n in range(400)),
}


def project_files(project=PROJECT):
    """Path -> its mode, and its bytes in base64."""
    return {
        path.relative_to(project).as_posix(): [
            stat.S_IMODE(path.stat().st_mode),
            base64.b64encode(path.read_bytes()).decode(),
        ]
        for path in sorted(project.rglob("*"))
        if path.is_file()
    }


def set_up(release):
    subprocess.run(["mount", "-t", "tmpfs", "none", "/srv"], check=True)
    os.umask(0o022)
    os.environ.clear()
    os.environ.update(
        PATH="/usr/bin:/bin", LANG="C.UTF-8", HOME="/srv", AGENTCLI_HOME=str(HOME), PYTHONPATH=str(release)
    )
    for name, data in FILES.items():
        (PROJECT / name).parent.mkdir(parents=True, exist_ok=True)
        (PROJECT / name).write_bytes(data)
    (PROJECT / "run.sh").chmod(0o755)
    Image.new("RGB", (8, 8), "red").save(PROJECT / "logo.png")
    HOME.mkdir()
    (HOME / "config.toml").write_text(SETTINGS)
    where = [sys.executable, "-c", "import agentcli; print(agentcli.__file__)"]
    assert subprocess.check_output(where, cwd=PROJECT, text=True).startswith(str(release))


def run(*argv):
    ran = run_process(*argv, cwd=PROJECT)
    assert ran.code == 0, ran
    return ran


def at_the_prompt(server):
    server.script(
        call("todo", items=["[>] Raise the price", "Tidy up"]),
        call("edit_file", path="prices.txt", old_text="tea 3", new_text="tea 5"),
        "Tea costs 5 now.",
    )
    terminal = Terminal(PROJECT)
    terminal.see("[y]")  # whether to trust the project
    terminal.press("y")
    terminal.idle()
    for line, sign in [
        ("Raise the price of tea in prices.txt to 5 €", "Tea costs 5 now."),
        ("/permissions allow run_command(touch allowed.txt)", "touch allowed.txt"),
        ("/permissions deny read_file(private/**)", "private/**"),
    ]:
        terminal.say(line)
        terminal.see(sign, times=1 + line.count(sign))
        terminal.idle()
    terminal.say("/exit")
    assert terminal.exit_code() == 0


def rest_of_the_chat(server):
    def say(text, *replies, flags=("--yes",)):
        server.script(*replies)
        ran = run("-c", "-p", text, "--output", "json", *flags)
        assert not server.replies, server.replies
        return ran.json

    say("What is in @logo.png", Say("A red square.", reasoning="It is all one colour."))
    say("/compact", SUMMARY)
    say(
        "Tidy up, and mind @logo.png",
        call("load_tools", group="files"),
        call("manage_file", action="move", path="prices.txt", to="menu/prices.txt"),
        call("run_command", command=TIDYING),
        call("read_file", path="logo.png"),
        call("read_file", path="missing.txt"),
        "All is tidy.",
    )
    say(
        "Have a sub-agent find the price of cake",
        call("delegate", task="Find the price of cake", role="explorer"),
        call("grep", pattern="cake"),
        "Cake costs 4, in menu/prices.txt:2.",
        "Cake costs 4.",
    )
    say("Write a slogan", call("write_file", path="slogan.txt", content="Best tea\n"), "Written.")
    say("/rewind 5")
    return say("What would you do next?", "I would open the shop.", flags=("--mode", "plan"))["chat"]


def memories(server):
    for line in [
        "/memory add Our delivery car is red",
        "/memory add --global I prefer small commits",
        "/memory add The oven is old",
        "/memory edit m3 The oven is new",
        "/memory add The shop shuts on Mondays",
        "/memory delete m4",
        "/memory search car",
        "/profile save shop",
    ]:
        run("-p", line, "--yes")
    assert "Our delivery car is red" in server.embedded


def learn_of_a_model():
    server = ScriptedServer(kind="generic", models=[Served("acme/plain")], drops_tools=True)
    server.fallback = "Hello."
    run("-p", "Say hello", "--base-url", server.url, "--no-save")


def in_the_yard():
    """A second project, for what is stored since 0.2.0: a late group, a removed repository, attempts, a claim."""
    YARD.mkdir()
    for name, text in YARD_FILES.items():
        (YARD / name).write_text(text)
    git(YARD, "init", "-q", "-b", "main", "--template=")
    git(YARD, "add", "boats.py")
    git(YARD, "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-qm", "Add the boats")
    server = ScriptedServer(models=[Served("qwen3.5-9b", context=None)])
    made = {"server": server.url, "files_at_first": project_files(YARD)}

    def say(text, *replies, flags=()):
        server.script(*replies)
        run("-C", YARD, "--base-url", server.url, "--yes", *flags, "-p", text)
        assert not server.replies, server.replies

    def fix(name, value):
        return call("edit_file", path="boats.py", old_text=f"{name} = 0", new_text=f"{name} = {value}")

    say(
        "What is six sevens?",
        call("read_file", path="long.txt"),
        call("load_tools", group="data"),
        call("use_tool", name="calculate", arguments={"expression": "6*7"}),
        "It is 42.",
    )
    say("Drop the history", call("run_command", command="rm -rf .git"), "Dropped.", flags=["-c"])
    say(
        "Mend the boats",
        *(replace(fix("a", 1), reasoning="One at a time."), "First.", "No.", "No.", "No."),
        *(replace(fix("a", 1), reasoning="Both, then."), fix("b", 2), "Mended."),
        flags=["-c", "--until", "python3 -B -m unittest", "--attempts", "2"],
    )
    return made | {"last_request": server.requests[-1], "files_at_last": project_files(YARD)}


async def sign_in():
    def as_the_user(url):
        servers = json.dumps({"shop": {"url": url}})
        terminal = Terminal(YARD, "-p", "/mcp login shop", "--no-save", AGENTCLI_MCP_SERVERS=servers)
        terminal.see("Waiting for you")
        httpx.get(re.search(r"http://127\.0\.0\.1:\d+/\w+", terminal.text)[0], follow_redirects=True)
        assert terminal.exit_code() == 0

    async with serving(accounts := Accounts()) as shop:
        await asyncio.to_thread(as_the_user, shop.url)
    return {"url": shop.url, "token": next(iter(accounts.access))}


def keep(release, made):
    folder = SAVED / run("--version").out.split()[-1]
    shutil.copytree(HOME, folder / "home", ignore=shutil.ignore_patterns("lock", "*.lock"))
    (folder / "made.json").write_text(json.dumps(made, indent=1) + "\n")
    for path in filter(Path.is_file, folder.rglob("*")):
        assert not any(os.fsencode(local) in path.read_bytes() for local in (release, sys.prefix)), path


def main(release):
    assert not git(release, "status", "--porcelain"), "the clone has changes"
    made = {"commit": git(release, "rev-parse", "--short", "HEAD").strip()}
    set_up(release)
    server = ScriptedServer(
        models=[Served(context=32768, vision=True), Served("acme/embed", embedding=True, size=80_000_000)]
    )
    os.environ["AGENTCLI_BASE_URL"] = server.url
    made["files_at_first"] = project_files()
    at_the_prompt(server)
    made["chat"] = rest_of_the_chat(server)
    made |= {"last_request": server.requests[-1], "files_at_last": project_files()}
    memories(server)
    learn_of_a_model()
    made |= {"yard": in_the_yard(), "sign_in": asyncio.run(sign_in())}
    keep(release, made)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
