"""The user's own commands, run around calls and turns. Exit code 2 objects, and says why on standard error."""

import asyncio
import json
import os
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from agentcli.events import Channel, Notice
from agentcli.messages import Call, Json, Result
from agentcli.policy import job_input
from agentcli.policy.intents import Intent
from agentcli.policy.policy import Policy
from agentcli.policy.rules import Rule
from agentcli.settings import enclosing
from agentcli.settings.layers import Config
from agentcli.settings.schema import Hook, Settings
from agentcli.workspace import process
from agentcli.workspace.keeper import Keeper
from agentcli.workspace.process import Finished
from agentcli.workspace.project import Project
from agentcli.workspace.shell import Shell
from agentcli.workspace.shell_start import COMMAND_VARIABLE, job_argv
from agentcli.workspace.snapshots.recorder import Recorder
from agentcli.workspace.snapshots.store import SnapshotError

_OBJECTION_CODE = 2
_FLOOD_BYTES = 16_000_000
_LOOK_SECONDS = 0.05
_KEPT_BYTES = 20_000  # of each stream, from its end


@dataclass(frozen=True)
class Heard:
    objection: str = ""
    output: str = ""


def matchers(config: Config, project: Project) -> "dict[Hook, Matcher]":
    """Raises UsageError for a `match` that is no rule."""
    return {hook: Matcher(hook, project, config) for hook in config.settings.hooks if hook.match}


@dataclass(frozen=True)
class Hooks:
    """Those of one chat."""

    _hooks: list[Hook]
    _matchers: "dict[Hook, Matcher]"
    _chat_id: str
    _shell: Shell
    _recorder: Recorder

    async def before_tool(self, call: Call, intent: Intent | None, channel: Channel) -> Result | None:
        """The refusal, if a hook blocks the call. One that failed or answered at once has no `intent`."""
        hooks = await self._concerning("before_tool", call, intent)
        if objection := (
            await self._run(hooks, {"tool": call.name, "arguments": call.arguments}, channel)
        ).objection:
            summary = f"blocked by a hook: {objection.partition(chr(10))[0]}"
            return Result(
                f"Error: the user's hook blocked this: {objection}", ok=False, summary=summary, refused=True
            )
        return None

    async def after_tool(self, call: Call, intent: Intent, result: Result, channel: Channel) -> Result:
        hooks = await self._concerning("after_tool", call, intent)
        facts = {"tool": call.name, "arguments": call.arguments, "result": result.text}
        if objection := (await self._run(hooks, facts, channel, watched=bool(result.changed))).objection:
            summary = f"{result.summary}; a hook objects".removeprefix("; ")
            return replace(
                result, text=f"{result.text}\nThe user's hook objects: {objection}", summary=summary
            )
        return result

    async def user_message(self, text: str, channel: Channel) -> Heard:
        return await self._run(self._of("user_message"), {"message": text}, channel)

    async def stop(self, answer: str, channel: Channel, *, after_changes: bool) -> str:
        """Why the model must go back to work; empty if it need not."""
        return (
            await self._run(self._of("stop"), {"message": answer}, channel, watched=after_changes)
        ).objection

    def switch_off(self) -> None:
        self._hooks.clear()

    def _of(self, event: str) -> list[Hook]:
        return [hook for hook in self._hooks if hook.event == event]

    async def _concerning(self, event: str, call: Call, intent: Intent | None) -> list[Hook]:
        def matching() -> list[Hook]:
            return [h for h in hooks if not h.match or self._matchers[h].concerns(call, intent, self._shell)]

        return await asyncio.to_thread(matching) if (hooks := self._of(event)) else []

    async def _run(self, hooks: list[Hook], facts: Json, channel: Channel, *, watched: bool = False) -> Heard:
        """In order, until one objects. `watched`: a formatter's work must be rewound with the edit before it."""
        outputs = []
        async with AsyncExitStack() as recording:
            if hooks and watched:
                with suppress(SnapshotError):
                    await recording.enter_async_context(self._recorder.command())
            for hook in hooks:
                try:
                    finished = await self._execute(hook, facts)
                except (process.StartError, OSError) as error:
                    finished = Finished(127, stderr=str(error).encode())
                if finished.exit_code == _OBJECTION_CODE and not finished.timed_out:
                    return Heard(finished.errors.strip() or finished.output.strip() or "no reason was given.")
                if finished.ok:
                    outputs.append(finished.output.strip())
                else:
                    channel.emit(Notice(_failure(hook, finished), "warning"))
        return Heard(output="\n".join(filter(None, outputs)))

    async def _execute(self, hook: Hook, facts: Json) -> Finished:
        """In the folder whose settings name it, and with nothing that the model exported."""
        shell, folder = self._shell, _folder_of(hook, self._shell.root)
        given = {"event": hook.event, "chat": self._chat_id, "cwd": str(folder), **facts}
        if folder != shell.root and "arguments" in facts:
            given["arguments"] = _with_paths_below(shell.root.relative_to(folder), facts["arguments"])
        with (
            process.scratch_file(json.dumps(given).encode() + b"\n") as stdin,
            process.scratch_file() as out,  # on a full disk, a hook would fail before it could object
            process.scratch_file() as err,
            Keeper() as keeper,
        ):
            variables = shell.original | {COMMAND_VARIABLE: hook.command}
            child = process.spawn(
                job_argv(shell.program), cwd=folder, env=variables, stdin=stdin, stdout=out, stderr=err
            )
            keeper.keep(child)
            draining = asyncio.create_task(_drain(out, err))
            try:
                exit_code = await asyncio.wait_for(asyncio.to_thread(child.wait), hook.timeout)
            except TimeoutError:
                return Finished(-1, timed_out=True)
            finally:
                draining.cancel()
                if child.returncode is None:
                    child.kill_tree()
            for stream in (out, err):
                stream.seek(max(stream.seek(0, 2) - _KEPT_BYTES, 0))
            return Finished(exit_code, out.read(), err.read())


def _folder_of(hook: Hook, root: Path) -> Path:
    return hook.folder if isinstance(hook, enclosing.InheritedHook) else root


def _with_paths_below(project: Path, arguments: Json) -> Json:
    """A hook further up reads a call's paths from its own folder."""
    paths = {key: arguments[key] for key in ("path", "to") if isinstance(arguments.get(key), str)}
    return arguments | {key: (project / one).as_posix() for key, one in paths.items() if one[:2] != "~/"}


async def _drain(*outputs: IO[bytes]) -> None:
    """Output may be held in memory, so a flood of it is thrown away as it comes."""
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        for output in outputs:
            if os.fstat(output.fileno()).st_size > _FLOOD_BYTES:
                os.lseek(output.fileno(), 0, os.SEEK_SET)  # first, or a write in between would leave a gap
                os.ftruncate(output.fileno(), 0)


def _failure(hook: Hook, finished: Finished) -> str:
    what = f"The {hook.event} hook `{hook.command[:60]}`"
    if finished.timed_out:
        return (
            f"{what} was stopped after {hook.timeout:g} s, and counts for nothing. Its `timeout` allows more."
        )
    said = finished.errors.strip().rpartition("\n")[2][:200]
    return f"{what} failed with exit code {finished.exit_code}, and is ignored: only code 2 blocks. {said}".strip()


class Matcher:
    def __init__(self, hook: Hook, project: Project, config: Config) -> None:
        """Raises UsageError if its `match` is not a rule."""
        folder, rules = _folder_of(hook, project.root), [str(Rule.parse(hook.match))]
        self._rules = rules if folder == project.root else enclosing.rules_from(project.root, rules, folder)
        without_grants = replace(config.folders, data=config.folders.data / "none")
        self._policy = Policy(
            project, Settings.model_validate({"deny": self._rules, "yes": True}), without_grants
        )

    def concerns(self, call: Call, intent: Intent | None, shell: Shell) -> bool:
        """For a call that the real policy does not refuse."""
        policy = self._policy
        if policy.screen(call).verdict == "deny":
            return True
        if intent is None:
            return False
        decision = policy.decide(call, intent, shell)
        if isinstance(intent, job_input.Input):
            decision = job_input.decide(decision, policy, call, intent, shell)
        # Not for want of an allow rule.
        return decision.verdict == "deny" and any(rule in decision.reason for rule in self._rules)
