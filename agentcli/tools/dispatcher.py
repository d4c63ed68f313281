"""The one way in which a call is run: validate, judge, approve, carry out, fit."""

import asyncio
import logging
from dataclasses import replace

from agentcli.errors import AgentError, ToolError
from agentcli.events import Answer, Approval, CallFinished, CallOutput, CallStarted, Channel, Notice
from agentcli.messages import Call, Result
from agentcli.policy.intents import Act, Change, Command, Deed, Intent, Read
from agentcli.policy.policy import Decision, Policy
from agentcli.tools import fitting
from agentcli.tools.core.commands import report
from agentcli.tools.toolbox import Toolbox
from agentcli.tools.workbench import Workbench
from agentcli.workspace import changes
from agentcli.workspace.project import Project
from agentcli.workspace.shell import Shell

_log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, toolbox: Toolbox, policy: Policy, shell: Shell) -> None:
        self._toolbox = toolbox
        self._policy = policy
        self._shell = shell

    async def run(
        self,
        call: Call,
        bench: Workbench,
        channel: Channel,
        *,
        intent: Intent | None = None,
        by_user: bool = False,
    ) -> Result:
        """A failure is a result too; only cancellation is raised.

        A slash command may bring its own `intent`. What the user typed themselves (`by_user`) needs no approval.
        """
        subject = call.subject
        channel.emit(CallStarted(call, subject))
        try:
            result = await self._run(call, intent, bench, channel, by_user=by_user)
        except AgentError as error:
            result = _failure(str(error))
        except Exception as error:  # a tool's bug must not end the turn
            _log.debug("%s failed", call.name, exc_info=True)
            result = _failure(f"{call.name} failed ({type(error).__name__}: {error}). Try another way.")
        result = replace(result, text=fitting.fit(result.text, bench.result_tokens, bench.saved_results))
        channel.emit(CallFinished(call, subject, result))
        return result

    async def _run(
        self, call: Call, given: Intent | None, bench: Workbench, channel: Channel, *, by_user: bool
    ) -> Result:
        intent = given or await self._intent(call, bench)
        if isinstance(intent, Result):
            return intent
        answer = Answer("yes") if by_user else await self._permit(intent, bench.project, channel)
        if isinstance(answer, Result):
            return answer
        return await self._carry_out(call, intent, answer, bench.project, channel)

    async def _intent(self, call: Call, bench: Workbench) -> Intent | Result:
        if call.problem:
            raise ToolError(call.problem)
        tool = self._toolbox.find(call.name)
        if bench.chat:
            bench.chat.load_group(tool.group)
        intent: Intent | Result = await asyncio.to_thread(tool, bench, **call.arguments)
        return intent

    async def _permit(self, intent: Intent, project: Project, channel: Channel) -> Answer | Result:
        decision = self._policy.decide(intent)
        if decision.verdict == "allow" or (isinstance(intent, Change) and not intent.files):
            return Answer("yes")
        if decision.verdict == "deny":
            return _refusal(f"refused: {decision.reason}.", decision.reason)
        approval = self._approval(intent, decision, project)
        answer = await channel.approve(approval)
        if answer.approved:
            return answer
        if answer.verdict == "nobody":
            fix = f" {approval.flag} would allow it." if approval.flag else ""
            channel.emit(Notice(f"Refused, with nobody to ask: {approval.title}{fix}", "warning"))
            return _refusal(f"refused: this needs an approval, and nobody can give one.{fix}", "not approved")
        said = f" They said: {answer.reason}" if answer.reason else ""
        return _refusal(f"the user declined this.{said}", "declined")

    def _approval(self, intent: Intent, decision: Decision, project: Project) -> Approval:
        why = f" ({decision.reason})" if decision.reason else ""
        if isinstance(intent, Deed):
            return replace(intent.approval, flag=decision.flag)
        if isinstance(intent, Command):
            place = "" if self._shell.folder == project.root else f" in {project.show(self._shell.folder)}"
            return Approval(f"Run this command{place}{why}?", intent.text, "shell", flag=decision.flag)
        assert isinstance(intent, Change)
        names = ", ".join(project.show(file.path) for file in intent.files)
        verb = "Create" if all(file.before is None for file in intent.files) else "Change"
        return Approval(f"{verb} {names}{why}?", _diff(intent, project), "diff", flag=decision.flag)

    async def _carry_out(
        self, call: Call, intent: Intent, answer: Answer, project: Project, channel: Channel
    ) -> Result:
        match intent:
            case Read():
                return await asyncio.to_thread(intent.perform)
            case Act():
                return await intent.perform(channel)
            case Deed():
                return await intent.perform(answer, channel)
            case Change():
                # Not in a thread: a cancellation must not fall between the write and its record.
                changes.apply(intent.files)
                return replace(intent.result, diff=_diff(intent, project))
            case Command():
                finished = await self._shell.run(
                    intent.text,
                    timeout=intent.timeout,
                    on_output=lambda text: channel.emit(CallOutput(call.id, text)),
                )
                return report(finished, self._shell)


def _diff(change: Change, project: Project) -> str:
    return "".join(changes.diff(file, project.show(file.path)) for file in change.files)


def _failure(message: str) -> Result:
    return Result(f"Error: {message}", ok=False, summary=message.partition("\n")[0])


def _refusal(message: str, summary: str) -> Result:
    return Result(f"Error: {message} Do not try it again.", ok=False, summary=summary, refused=True)
