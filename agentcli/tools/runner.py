"""Carrying out an intent that was allowed, with a snapshot around whatever can change files."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager, AsyncExitStack, ExitStack
from dataclasses import dataclass, field, replace
from functools import partial

from agentcli.events import Answer, Approval, CallOutput, Channel, Notice, Progress
from agentcli.messages import Call, Result
from agentcli.policy import job_input
from agentcli.policy.decision import Decision
from agentcli.policy.fetching import Fetch
from agentcli.policy.intents import Act, Change, Command, Deed, Intent, Programs, Read
from agentcli.policy.policy import Policy
from agentcli.tools.approving import Approver, diff, refusal
from agentcli.tools.core.commands import as_on_screen, report
from agentcli.tools.jobs.starting import first_news
from agentcli.tools.launching import launcher
from agentcli.tools.workbench import Workbench
from agentcli.workspace import changes
from agentcli.workspace.process import Finished
from agentcli.workspace.running.shell import Shell
from agentcli.workspace.sandboxing.sandbox import Cell
from agentcli.workspace.snapshots.recorder import Record, Recorder, to_its_end
from agentcli.workspace.snapshots.store import SnapshotError

_NAMED = 3
_KEPT_OUTPUT = 2000


@dataclass
class SoFar:
    """What a call has done, should it be interrupted."""

    output: str = ""
    record: Record = field(default_factory=Record)
    written: Result | None = None  # a change runs to its end

    def as_result(self) -> Result:
        if self.written:
            return self.written
        text = f"Error: interrupted before it finished.\n{as_on_screen(self.output)}".rstrip()
        return Result(text, ok=False, summary="interrupted", changed=self.record.changed)


@dataclass(frozen=True)
class Job:
    """One call on its way through."""

    call: Call
    bench: Workbench
    channel: Channel
    by_user: bool = False
    decisions: list[str] = field(default_factory=list)  # for the audit log
    waits: list[float] = field(default_factory=list)  # seconds, for the person to answer
    progress: SoFar = field(default_factory=SoFar)


class Runner:
    def __init__(self, policy: Policy, shell: Shell, recorder: Recorder) -> None:
        self.shell = shell
        self._policy = policy
        self._recorder = recorder
        self._approver = Approver(policy, shell)
        self._warned_of: set[str] = set()

    async def settle(self, job: Job, decision: Decision, intent: Intent | Approval | None) -> Answer | Result:
        """Every decision passes here: the screening, the intent's, and any about leaving the sandbox."""
        if isinstance(intent, job_input.Input):
            decision = await asyncio.to_thread(
                job_input.decide, decision, self._policy, job.call, intent, self.shell
            )
            why = f" ({decision.reason})" if decision.reason else ""
            intent = replace(intent.approval, title=f"{intent.approval.title.removesuffix('?')}{why}?")
        job.decisions.append(decision.verdict + (f" ({decision.reason})" if decision.reason else ""))
        asked = time.monotonic()
        try:
            answer = await self._approver.settle(decision, intent, job.bench.project, job.channel)
        finally:
            job.waits.append(time.monotonic() - asked)
        if decision.verdict == "ask":
            job.decisions[-1] += f": {answer.verdict if isinstance(answer, Answer) else answer.summary}"
        return answer

    async def carry_out(self, job: Job, intent: Intent, decision: Decision, answer: Answer) -> Result:
        match intent:
            case Read():
                return await asyncio.to_thread(intent.perform)
            case Act():
                return await intent.perform(job.channel)
            case Deed():
                return await self._recorded(job, partial(intent.perform, answer, job.channel), intent.watched)
            case Fetch():
                from agentcli.tools.gate import Gatekeeper

                gate = Gatekeeper(self._policy, job.call, partial(self.settle, job))
                return await intent.perform(gate, job.channel)
            case Change():
                return await self._write(job, intent)
            case Command():
                return await self._command(job, intent, decision)

    async def _write(self, job: Job, change: Change) -> Result:
        def write(recording: AbstractContextManager[None]) -> Result:
            with recording:
                changes.apply(change.files)
            job.progress.written = replace(change.result, diff=diff(change, job.bench.project))
            return job.progress.written

        try:
            return await to_its_end(partial(write, self._recorder.editing(change.files)))
        except SnapshotError as error:
            refused = await self._unless_accepted(error, job.channel)
        return refused or await to_its_end(partial(write, self._recorder.editing_unrecorded()))

    async def _command(self, job: Job, command: Command, decision: Decision) -> Result:
        async def run() -> Result:
            if decision.sandboxed:
                return await self._in_sandbox(job, command)
            return (await self._execute(job, command, variables=decision.variables))[0]

        with ExitStack() as around:
            if command.background and decision.sandboxed:
                # A job's cell outlasts the snapshot, which must not take the cell's stand-ins for the job's work.
                sandbox = self._policy.sandbox
                around.enter_context(sandbox.cell(self.shell.folder, await asyncio.to_thread(sandbox.survey)))
            # What the user ran is their own work.
            result = await self._recorded(job, run, not (decision.read_only or job.by_user))
        ran = not (decision.read_only or command.background or result.refused)
        return replace(result, acted=result.ok and not decision.read_only, ran=ran)

    async def _recorded(self, job: Job, work: Callable[[], Awaitable[Result]], watched: bool) -> Result:
        if not watched:
            return await work()
        record = Record()
        async with AsyncExitStack() as recording:
            try:
                record = job.progress.record = await self._start_recording(recording, job.channel)
            except SnapshotError as error:
                if refused := await self._unless_accepted(error, job.channel):
                    return refused
            result = await work()
        if missed := [what for what in record.missed if what not in self._warned_of]:
            self._warned_of.update(missed)
            more = f" and {len(missed) - _NAMED} more" if len(missed) > _NAMED else ""
            job.channel.emit(
                Notice(f"/rewind cannot take back {', '.join(missed[:_NAMED])}{more}.", "warning")
            )
        return replace(result, changed=record.changed)

    async def _start_recording(self, recording: AsyncExitStack, channel: Channel) -> Record:
        slow = asyncio.get_running_loop().call_later(
            1, channel.emit, Progress("Saving a snapshot for /rewind")
        )
        try:
            return await recording.enter_async_context(self._recorder.command())
        finally:
            slow.cancel()

    async def _in_sandbox(self, job: Job, command: Command) -> Result:
        sandbox, shell = self._policy.sandbox, self.shell
        limits = await asyncio.to_thread(sandbox.survey)
        before = shell.folder, dict(shell.environment)
        with ExitStack() as held:
            folder = command.folder if isinstance(command, Programs) else shell.folder
            cell = held.enter_context(sandbox.cell(folder, limits))
            result, finished = await self._execute(job, command, cell=cell, held=held)
        if finished is None or not sandbox.stopped(finished):
            return result
        shell.folder, shell.environment = before  # a second run must start where the first did
        decision = await asyncio.to_thread(self._policy.decide_outside, job.call, command, shell)
        if isinstance(refused := await self.settle(job, decision, command), Result):
            told = f"{result.text}\nThe sandbox stopped it. To run it outside: "
            return replace(refused, text=told + refused.text.removeprefix("Error: "))
        return (await self._execute(job, command, variables=decision.variables))[0]

    async def _execute(
        self,
        job: Job,
        command: Command,
        *,
        variables: Mapping[str, str] | None = None,
        cell: Cell | None = None,
        held: ExitStack | None = None,
    ) -> tuple[Result, Finished | None]:
        """The result, and how the last process ended. `held` keeps the cell open, and goes with a background job."""

        def on_output(text: str) -> None:
            job.progress.output = (job.progress.output + text)[-_KEPT_OUTPUT:]
            job.channel.emit(CallOutput(job.call.id, text))

        if isinstance(command, Programs):
            with launcher(
                self.shell.at(command.folder), command.timeout, on_output, variables, cell
            ) as launch:
                return await command.perform(launch), launch.last
        if command.background:
            job.bench.session.load_group("jobs")  # it refuses if they are switched off
            started = self.shell.start_job(
                command.text, variables=variables, cell=cell, held=held or ExitStack()
            )
            return await first_news(started, on_output)
        finished = await self.shell.run(
            command.text, timeout=command.timeout, on_output=on_output, variables=variables, cell=cell
        )
        return report(finished, self.shell), finished

    async def _unless_accepted(self, error: SnapshotError, channel: Channel) -> Result | None:
        """Only a person can accept a change that cannot be taken back; --yes does not."""
        channel.emit(Notice(str(error), "warning"))
        if (
            await channel.approve(Approval("Go ahead, though /rewind will not be able to take it back?"))
        ).approved:
            self._recorder.going_without()
            return None
        return refusal(f"nothing was done, because it could not have been undone. {error}", "no snapshot")
