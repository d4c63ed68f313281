"""Passes and time for one try, --until and --attempts 3, beside pi. Prints a Markdown table. Linux only.

    python benchmarks/until.py SCRATCH --base-url URL --model NAME

The results are kept in SCRATCH: run it again to go on. It needs what peer_tasks.py needs.

Every agent gets native calls, no thinking, one cap on replies, and temperature 0 unless it asks for another. Each is
told the test command in its prompt. The first attempt of `--attempts 3` is a run of `--until`, so one run gives both
rows. A pass is judged afresh, with the original tests.
"""

import argparse
import json
import sys
import tempfile
import time
import tomllib
from pathlib import Path

import fenced
from peer_agents import AGENTS, Setting, commit_all, usual_variables

from agentcli.errors import AgentError, ServerError
from agentcli.evals import folder
from agentcli.model.address import ServerAddress
from agentcli.store import private
from agentcli.workspace import process

CHECK = "python3 -m unittest"
TASKS = tomllib.loads(Path(__file__).with_name("until_tasks.toml").read_text())
RUNS = {"once": 1, "attempts": 3, "pi": 1}  # and how many times the time limit each gets
FORMAT = 1


def parse():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("scratch", type=lambda text: Path(text).resolve())
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--model", required=True, help="as the server lists it")
    parser.add_argument("--context", type=int, default=8192, help="the length that it is loaded with")
    parser.add_argument("--max-tokens", type=int, default=250, help="of one reply")
    parser.add_argument("--max-steps", type=int, default=8, help="of one attempt")
    parser.add_argument("--timeout", type=float, default=480, help="seconds for one attempt")
    return parser.parse_args()


def tests(cases):
    methods = (
        f"    def test_{number}(self):\n        self.assertEqual(lib.{call}, {value})\n"
        for number, (call, value) in enumerate(cases.items(), 1)
    )
    return (
        "import unittest\n\nimport lib\n\n\nclass Lib(unittest.TestCase):\n" + "\n".join(methods)
    ).encode()


def passes(code, cases):
    with folder.holding({"lib.py": code, "test_lib.py": tests(cases)}) as root:
        argv = fenced.offline(CHECK.split(), folder=root, writable={root: root}, readable=[])
        ran = process.capture(argv, cwd=root, env=usual_variables(root), timeout=30)
        return ran.ok and f"Ran {len(cases)} test" in ran.output + ran.errors


def level(body, cap):
    options = body.get("chat_template_kwargs", {}) | {"enable_thinking": False}
    return fenced.levelled(body, cap) | {
        "temperature": body.get("temperature", 0),
        "chat_template_kwargs": options,
    }


def run(options, kind, task):
    start = {"lib.py": task["code"].encode(), "test_lib.py": tests(task["shown"])}
    seconds = options.timeout * RUNS[kind]
    with (
        folder.holding(start) as root,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        fenced.bridge(ServerAddress.parse(options.base_url).root, options.max_tokens, level) as bridge,
    ):
        commit_all(root)
        prompt = f"{task['prompt']} The tests run with `{CHECK}`."
        setting = Setting(
            options.scratch, Path(home), options.model, options.context, options.max_tokens, prompt
        )
        argv, variables = AGENTS["pi" if kind == "pi" else "agentcli"].start(setting)
        if kind != "pi":
            own = {"protocol": "native", "think": "off", "output": "json", "max_steps": options.max_steps}
            own |= {"timeout": seconds} | ({"until": CHECK, "attempts": 3} if kind == "attempts" else {})
            variables |= {f"AGENTCLI_{name.upper()}": value for name, value in own.items()}
        # One path for every run, since pi's system prompt names it and the server could not reuse that.
        place = Path("/tmp/project")
        command = fenced.offline(
            [sys.executable, "-I", fenced.__file__, bridge.server_address, *argv],
            folder=place,
            writable={place: root, home: home},
            readable=[bridge.server_address, options.scratch],
        )
        variables = {name: str(value) for name, value in (usual_variables(home) | variables).items()}
        began = time.time()
        ran = process.capture(command, cwd=root, env=variables, timeout=seconds + 20 * (kind != "pi"))
        if bridge.fault or not bridge.requests:
            raise ServerError(f"That run is not counted: {bridge.fault or (ran.output + ran.errors)[-800:]}")
        code = folder.read(root, start).get("lib.py", b"")
        result = {"seconds": ran.seconds, "done": ran.ok, "log": (ran.errors + ran.output)[-8000:]}
        result |= {
            "passed": passes(code, task["shown"]),
            "hidden": passes(code, task["shown"] | task["hidden"]),
        }
        return result | ({"first": first_attempt(Path(home), began, result)} if kind == "attempts" else {})


def first_attempt(home, began, whole):
    record = next(home.rglob("attempts.json"))
    attempts = json.loads(record.read_text())["attempts"]
    if len(attempts) == 1:
        return {name: whole[name] for name in ("seconds", "done", "passed", "hidden")}
    entries = private.read_lines(record.with_name("chat.jsonl"))
    ended = next(entry["time"] for entry in entries if entry.get("id") == attempts[0]["head"])
    return {"seconds": ended - began, "done": False, "passed": False, "hidden": False}


def table(results):
    rows = {
        "One try": results["once"],
        "`--until`": [one["first"] for one in results["attempts"]],
        "`--until --attempts 3`": results["attempts"],
        AGENTS["pi"].label: results["pi"],
    }
    lines = ["| | Pass | Hidden cases too | Exit 0, yet failing | Seconds a task |", "|---|--:|--:|--:|--:|"]
    for label, runs in rows.items():
        passed, hidden = (sum(one[name] for one in runs) for name in ("passed", "hidden"))
        wrong = sum(one["done"] and not one["passed"] for one in runs)
        seconds = sum(one["seconds"] for one in runs) / len(runs)
        lines.append(f"| {label} | {passed}/{len(runs)} | {hidden} | {wrong} | {seconds:.0f} |")
    return "\n".join(lines)


def main():
    options = parse()
    for name, task in TASKS.items():
        solved = passes(task["solution"].encode(), task["shown"] | task["hidden"])
        if passes(task["code"].encode(), task["shown"]) or not solved:
            raise AgentError(f"{name} must fail as it is, and pass with its solution.")
    AGENTS["pi"].install(options.scratch)
    results = {kind: [] for kind in RUNS}
    for kind in RUNS:
        for name, task in TASKS.items():
            path = options.scratch / "until" / Path(options.model).name / f"{kind}-{name}.json"
            if not (result := private.read_document(path, FORMAT)):
                private.write_document(path, FORMAT, result := run(options, kind, task))
            results[kind].append(result)
            print(
                kind,
                name,
                "passed" if result["passed"] else "failed",
                f"{result['seconds']:.0f} s",
                file=sys.stderr,
            )
    print(table(results))


if __name__ == "__main__":
    try:
        main()
    except AgentError as error:
        sys.exit(str(error))
