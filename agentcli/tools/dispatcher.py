"""The one way in which a call is run: validate, judge, hooks, approve, carry out, lint, hooks, mask, fit, log."""

import asyncio
import logging
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from agentcli.errors import AgentError, ToolError, explained
from agentcli.events import Answer, Approval, CallFinished, CallOutput, CallStarted, Channel, Choice, Event
from agentcli.messages import Call, Result
from agentcli.policy import secrets
from agentcli.policy.decision import Decision
from agentcli.policy.intents import Change, Command, Fetch, Intent, Programs
from agentcli.policy.known_secrets import KnownSecrets
from agentcli.policy.policy import Policy
from agentcli.store.audit import Outcome
from agentcli.tools import truncate
from agentcli.tools.approvals import Refused
from agentcli.tools.context import ToolContext
from agentcli.tools.executor import Executor, PendingCall
from agentcli.tools.hooks import Hooks
from agentcli.tools.registry import Toolbox
from agentcli.tools.tool import Tool
from agentcli.workspace import interruption
from agentcli.workspace.changes import FileChange
from agentcli.workspace.shell import Shell
from agentcli.workspace.toolchain.file_kinds import IS_CODE

if TYPE_CHECKING:
    from agentcli.tools.code.lint import EditLinter


_GIVE_OUTPUT = ("run_command", "run_code", "job", "until")
_log = logging.getLogger(__name__)

_COLOUR = r"\x1b\[[0-?]*+[ -/]*+[@-~]"
_MASK_LOOKBACK = 2000  # characters before a line, which may give away that it is a secret
_MASK_FILES = (
    100  # of those that a command reads; the rest of the allowance is for those that its output names
)
_LONGEST_LINE = 100_000


class CallMask:
    """It knows the secrets of the files that the call names, so a slice of one is judged as the file is."""

    def __init__(self, call: Call, ctx: ToolContext, shell: Shell) -> None:
        self._call, self._shell, self._root = call, shell, ctx.project.root
        self._known = KnownSecrets(shell.folder, self._root)
        key = ctx.settings.api_key
        self._literal = [key] if key else []

    def __call__(self, text: str, before: str = "") -> str:
        whole = before + text
        return secrets.replaced(
            whole, secrets.spans(whole, self._literal, self._known.find(whole)), len(before)
        )

    def read_ahead(self) -> None:
        """Before the call, which may change or remove the files."""
        if isinstance(path := self._call.arguments.get("path"), str):
            self._known.add_files([str(self._root / path)])
        if self._call.name == "job":
            self.read_ahead_of_command("\n".join(job.title for job in self._shell.jobs.all))

    def read_ahead_of_command(self, line: str, files: Sequence[Path] = ()) -> None:
        """`files` are those that it reads, such as the ones that xargs hands over."""
        self._known.add_named_in_command(line)
        self._known.add_files([".env", ".env.local"])  # programs print what they load
        likeliest = sorted(files, key=lambda file: not secrets.is_settings_path(file))
        self._known.add_files(map(str, likeliest[:_MASK_FILES]))
        self._known.add_environment(self._shell.environment)

    def read_named_in(self, output: str) -> None:
        self._known.add_named_in_output(output)


class Dispatcher:
    def __init__(
        self, toolbox: Toolbox, policy: Policy, executor: Executor, hooks: Hooks, audit: Callable[..., None]
    ) -> None:
        """`audit` is `Audit.record`, already told the project and the chat."""
        self._toolbox = toolbox
        self._policy = policy
        self._executor = executor
        self._hooks = hooks
        self._audit = audit

    @property
    def folder(self) -> Path:
        """Where the next command will start."""
        return self._executor.shell.folder

    @property
    def shell(self) -> Shell:
        return self._executor.shell

    async def run(
        self,
        call: Call,
        ctx: ToolContext,
        channel: Channel,
        *,
        intent: Intent | None = None,
        by_user: bool = False,
        keep: Callable[[Result], None] = lambda result: None,
    ) -> Result:
        """A failure is a result too; only cancellation is raised.

        A slash command may bring its own `intent`. What the user typed themselves (`by_user`) needs no approval.
        `keep` is given the result even when the call is cancelled.
        """
        mask = CallMask(call, ctx, self.shell)
        ctx, channel = replace(ctx, mask=mask), MaskedChannel(channel, mask)
        pending, started = PendingCall(call, ctx, channel, by_user), time.monotonic()
        channel.emit(CallStarted(call, call.subject))
        result, carried_out = None, list[Intent]()
        try:
            with interruption.passed_to_threads():
                result = await self._result(pending, mask, intent, carried_out)
            channel.flush()
            match carried_out:
                case [Change(files)] if result.ok:
                    result = await _with_remaining_uses(result, files, ctx)
                    if ctx.settings.lint_edits:
                        result = await self._linter.amended(result, files, ctx, channel)
            if carried_out and not by_user:
                result = await self._hooks.after_tool(call, carried_out[0], result, channel)
        except asyncio.CancelledError:
            channel.flush()
            pending.progress.output = channel.shown  # masked before it was cut
            # A change that was written stays one, though what follows it was cut short.
            keep(self._close(pending, mask, result or pending.progress.as_result(), started, "interrupted"))
            raise
        result = self._close(
            pending, mask, result, started, "refused" if result.refused else "ok" if result.ok else "error"
        )
        keep(result)
        return result

    @cached_property
    def _linter(self) -> "EditLinter":
        from agentcli.tools.code.lint import EditLinter  # its patterns take a while to compile

        return EditLinter(self._policy)

    def _close(
        self, pending: PendingCall, mask: CallMask, result: Result, started: float, outcome: Outcome
    ) -> Result:
        call, ctx, seconds = pending.call, pending.ctx, time.monotonic() - started - sum(pending.waits)
        decision = "; ".join(dict.fromkeys(pending.decisions)) or "invalid"
        self._audit(call, decision=decision, seconds=seconds, outcome=outcome, mask=mask)
        mask.read_named_in(f"{result.diff}\n{result.text}")
        text = truncate.fit(
            mask(result.text),
            ctx.result_tokens,
            ctx.saved_results,
            is_output=call.name in _GIVE_OUTPUT,
        )
        result = replace(result, text=text, summary=mask(result.summary), diff=mask(result.diff))
        pending.channel.emit(CallFinished(call, call.subject, result))
        return result

    async def _result(
        self, pending: PendingCall, mask: CallMask, intent: Intent | None, carried_out: list[Intent]
    ) -> Result:
        try:
            return await self._run(pending, mask, intent, carried_out)
        except Refused as refused:
            return refused.result
        except AgentError as error:
            return _failure(str(error))
        except OSError as error:
            return _failure(f"{pending.call.name} failed: {explained(error)}")
        except UnicodeEncodeError as error:  # a file name, in a Latin-1 locale
            return _failure(
                f"{error.object[error.start]!r} cannot be written in this system's encoding ({error.encoding}). "
                "Leave it out, or ask the user to start agentcli with PYTHONUTF8=1."
            )
        except Exception as error:  # a tool's bug must not end the turn
            _log.debug("%s failed", pending.call.name, exc_info=True)
            return _failure(f"{pending.call.name} failed ({type(error).__name__}: {error}). Try another way.")

    async def _run(
        self, pending: PendingCall, mask: CallMask, intent: Intent | None, carried_out: list[Intent]
    ) -> Result:
        call, policy, executor = pending.call, self._policy, self._executor
        if call.problem:
            raise ToolError(call.problem)
        if self._toolbox.is_off(call.name) and not pending.by_user:
            screened = Decision("deny", f"{call.name} is switched off")
        else:
            screened = await asyncio.to_thread(policy.screen, call, by_user=pending.by_user)
        if screened.verdict != "allow" and isinstance(
            refused := await executor.settle(pending, screened, None), Result
        ):
            return refused
        made = await self._intent(
            pending, mask, intent, consented=pending.by_user or screened.verdict == "ask"
        )
        if isinstance(made, Result):  # nothing is left to do, but it may quote a file that a hook guards
            return await self._blocked(pending, None) or made
        if isinstance(made, Command) and secrets.has_mask(made.text):
            raise ToolError(
                "this command holds a masked secret, which would replace the real one. Use edit_file."
            )
        decision = await asyncio.to_thread(policy.decide, call, made, executor.shell, by_user=pending.by_user)
        if decision.verdict != "deny" and (blocked := await self._blocked(pending, made)):
            return blocked
        decision = await executor.weigh_losses(pending, made, decision)
        if isinstance(answer := await executor.settle(pending, decision, made), Result):
            return answer
        if answer.mode == policy.mode == "auto":  # the sandbox holds from this command on
            decision = await asyncio.to_thread(policy.decide, call, made, executor.shell)
            decision = await executor.weigh_losses(pending, made, decision)
            if isinstance(answer := await executor.settle(pending, decision, made), Result):
                return answer
        if isinstance(made, Command):
            code = made.preview if isinstance(made, Programs) else ""
            await asyncio.to_thread(mask.read_ahead_of_command, f"{made.text}\n{code}", decision.files_read)
        carried_out.append(made)
        result = await executor.carry_out(pending, made, decision, answer)
        if isinstance(made, Fetch) and made.then and result.ok:
            carried_out.clear()
            return await self._run(pending, mask, await asyncio.to_thread(made.then), carried_out)
        return result

    async def _blocked(self, pending: PendingCall, intent: Intent | None) -> Result | None:
        if pending.by_user:
            return None
        if refusal := await self._hooks.before_tool(pending.call, intent, pending.channel):
            pending.decisions.append("deny (a hook)")
        return refusal

    async def _intent(
        self, pending: PendingCall, mask: CallMask, given: Intent | None, *, consented: bool
    ) -> Intent | Result:
        """`consented`: the person agreed to the reading of the file that the call names."""
        if given:
            await asyncio.to_thread(mask.read_ahead)
            return given
        await self._toolbox.start(pending.call.name, pending.channel)
        tool, ctx = self._toolbox.find(pending.call.name), pending.ctx
        _check_subject(pending.call, tool)
        if not pending.by_user:
            ctx.load_group(self._toolbox.group_of[tool.name])
        if consented:
            named = [path for path in self._policy.named_paths(pending.call) if path.is_file()]
            ctx = replace(ctx, may_read=lambda path: path in named or pending.ctx.may_read(path))

        def make() -> Intent | Result:  # in one trip to a thread, since each costs every step
            mask.read_ahead()
            try:
                intent: Intent | Result = tool(ctx, **pending.call.arguments)
            except ToolError as error:
                tool.checked(pending.call.arguments)  # a hook is never given a malformed call
                return _failure(str(error))
            return intent

        return await asyncio.to_thread(make)


async def _with_remaining_uses(result: Result, files: Sequence[FileChange], ctx: ToolContext) -> Result:
    if not (ctx.held_back and any(file.before and IS_CODE.search(file.path.name) for file in files)):
        return result
    from agentcli.tools.code import remaining_uses

    told = await asyncio.to_thread(remaining_uses.told, ctx, files)
    return replace(result, text=f"{result.text}\n{told}") if told else result


def _check_subject(call: Call, tool: Tool) -> None:
    """Rules match a call's action and subject, so an argument that the tool ignores must not pass for either."""
    known = tool.spec.parameters.get("properties", {})
    used = replace(call, arguments={name: value for name, value in call.arguments.items() if name in known})
    if used.action and used.subject != call.subject:
        raise ToolError(f"{call.name} was given a parameter that it lacks. Call it as {tool.signature}.")


def _failure(message: str) -> Result:
    summary = message.partition("\n")[0]
    if summary.endswith(":"):  # it leads in to lines that only the model gets
        sentences, stop, _ = summary.rpartition(". ")
        summary = f"{sentences}." if stop else summary.removesuffix(":")
    return Result(f"Error: {message}", ok=False, summary=summary)


class MaskedChannel:
    """Passes output on in whole lines, since a secret may arrive in two pieces."""

    def __init__(self, channel: Channel, mask: CallMask) -> None:
        self._channel, self._mask = channel, mask
        self._before = ""
        self._held = CallOutput("", "")
        self.shown = ""  # the end of what was passed on

    @property
    def present(self) -> bool:
        return self._channel.present

    async def approve(self, approval: Approval) -> Answer:
        self.flush()
        return await self._channel.approve(approval)

    async def choose(self, choice: Choice) -> int | None:
        return await self._channel.choose(choice)

    def emit(self, event: Event) -> None:
        if not isinstance(event, CallOutput):
            self._channel.emit(event)
            return
        if event.call_id != self._held.call_id:
            self.flush()
        text = self._held.text + event.text
        end = max(text.rfind("\n"), text.rfind("\r")) + 1
        if len(text) - end > _LONGEST_LINE:
            end = max(text.rfind(" ", 0, -_MASK_LOOKBACK) + 1, end) or len(text)
        self._held = replace(event, text=text[end:])
        self._pass_on(replace(event, text=text[:end]))

    def flush(self) -> None:
        held, self._held = self._held, CallOutput("", "")
        self._pass_on(held)

    def _pass_on(self, output: CallOutput) -> None:
        if not output.text:
            return
        plain = re.sub(_COLOUR, "", output.text)  # a colour may stand between a name and its value
        self._mask.read_named_in(plain)
        masked = self._mask(plain, self._before)
        self._before, self.shown = (
            (self._before + plain)[-_MASK_LOOKBACK:],
            (self.shown + masked)[-_MASK_LOOKBACK:],
        )
        self._channel.emit(output if masked == plain else replace(output, text=masked))
