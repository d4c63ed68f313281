"""The one way in which a call is run: validate, judge, approve, carry out, fit."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

from agentcli.errors import AgentError, ToolError
from agentcli.events import Answer, CallFinished, CallOutput, CallStarted, Channel
from agentcli.messages import Call, Result
from agentcli.policy.decision import Decision
from agentcli.policy.intents import Act, Change, Command, Deed, Intent, Read
from agentcli.policy.policy import Policy
from agentcli.tools import fitting
from agentcli.tools.approving import Approver, diff
from agentcli.tools.core.commands import report
from agentcli.tools.toolbox import Toolbox
from agentcli.tools.workbench import Workbench
from agentcli.workspace import changes
from agentcli.workspace.process import Finished
from agentcli.workspace.sandbox import Cell
from agentcli.workspace.shell import Shell

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """One call on its way through."""

    call: Call
    bench: Workbench
    channel: Channel


class Dispatcher:
    def __init__(self, toolbox: Toolbox, policy: Policy, shell: Shell) -> None:
        self._toolbox = toolbox
        self._policy = policy
        self._shell = shell
        self._approver = Approver(policy, shell)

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
            result = await self._run(Job(call, bench, channel), intent, by_user=by_user)
        except AgentError as error:
            result = _failure(str(error))
        except Exception as error:  # a tool's bug must not end the turn
            _log.debug("%s failed", call.name, exc_info=True)
            result = _failure(f"{call.name} failed ({type(error).__name__}: {error}). Try another way.")
        result = replace(result, text=fitting.fit(result.text, bench.result_tokens, bench.saved_results))
        channel.emit(CallFinished(call, subject, result))
        return result

    async def _run(self, job: Job, intent: Intent | None, *, by_user: bool) -> Result:
        call, policy = job.call, self._policy
        if call.problem:
            raise ToolError(call.problem)
        screened = await asyncio.to_thread(policy.screen, call, by_user=by_user)
        if isinstance(answer := await self._settle(job, screened, None), Result):
            return answer
        made = intent or await self._intent(job, consented=by_user or screened.verdict == "ask")
        if isinstance(made, Result):
            return made
        decision = await asyncio.to_thread(policy.decide, call, made, self._shell, by_user=by_user)
        if isinstance(answer := await self._settle(job, decision, made), Result):
            return answer
        return await self._carry_out(job, made, decision, answer)

    async def _intent(self, job: Job, *, consented: bool) -> Intent | Result:
        """`consented`: the person agreed to the reading of the file that the call names."""
        tool, bench = self._toolbox.find(job.call.name), job.bench
        if bench.chat:
            bench.chat.load_group(tool.group)
        if consented:
            named = [path for path in self._policy.named_paths(job.call) if path.is_file()]
            bench = replace(bench, may_read=lambda path: path in named or job.bench.may_read(path))
        intent: Intent | Result = await asyncio.to_thread(tool, bench, **job.call.arguments)
        return intent

    async def _settle(self, job: Job, decision: Decision, intent: Intent | None) -> Answer | Result:
        """Every decision passes here: the screening, the intent's, and any about leaving the sandbox."""
        return await self._approver.settle(decision, intent, job.bench.project, job.channel)

    async def _carry_out(self, job: Job, intent: Intent, decision: Decision, answer: Answer) -> Result:
        match intent:
            case Read():
                return await asyncio.to_thread(intent.perform)
            case Act():
                return await intent.perform(job.channel)
            case Deed():
                return await intent.perform(answer, job.channel)
            case Change():
                # Not in a thread: a cancellation must not fall between the write and its record.
                changes.apply(intent.files)
                return replace(intent.result, diff=diff(intent, job.bench.project))
            case Command() if decision.sandboxed:
                return await self._in_sandbox(job, intent)
            case Command():
                return report(await self._execute(job, intent, variables=decision.variables), self._shell)

    async def _in_sandbox(self, job: Job, command: Command) -> Result:
        sandbox, shell = self._policy.sandbox, self._shell
        limits = await asyncio.to_thread(sandbox.survey)
        before = shell.folder, dict(shell.environment)
        with sandbox.cell(shell.folder, limits) as cell:
            finished = await self._execute(job, command, cell=cell)
        if not sandbox.stopped(finished):
            return report(finished, shell)
        shell.folder, shell.environment = before  # a second run must start where the first did
        decision = await asyncio.to_thread(self._policy.decide_outside, command, shell)
        if isinstance(refusal := await self._settle(job, decision, command), Result):
            told = f"{report(finished, shell).text}\nThe sandbox stopped it. To run it outside: "
            return replace(refusal, text=told + refusal.text.removeprefix("Error: "))
        return report(await self._execute(job, command, variables=decision.variables), shell)

    async def _execute(
        self,
        job: Job,
        command: Command,
        *,
        variables: Mapping[str, str] | None = None,
        cell: Cell | None = None,
    ) -> Finished:
        return await self._shell.run(
            command.text,
            timeout=command.timeout,
            on_output=lambda text: job.channel.emit(CallOutput(job.call.id, text)),
            variables=variables,
            cell=cell,
        )


def _failure(message: str) -> Result:
    return Result(f"Error: {message}", ok=False, summary=message.partition("\n")[0])
