"""One attempt: the model works, code runs the check, and the failures go back until it passes or is stuck."""

from dataclasses import dataclass, replace

from agentcli import tokens
from agentcli.agent import loop
from agentcli.agent.session import Session
from agentcli.agent.turn import Ending, Turn
from agentcli.agent.until import files
from agentcli.agent.until.check import Verdict
from agentcli.agent.until.record import RunRecord
from agentcli.agent.until.trial import Trial
from agentcli.events import Ran, Status
from agentcli.messages import UserMessage
from agentcli.tools import failures
from agentcli.workspace.snapshots.states import State

PATIENCE = 3  # rounds without progress


@dataclass
class Rounds:
    session: Session
    turn: Turn
    trial: Trial
    run: RunRecord

    async def work(self, message: UserMessage, bounds: loop.Bounds, ending: Ending) -> Ending | None:
        """From the model's first `ending` on. None if the attempt is stuck."""
        attempt, facts, baseline = self.run.attempts[-1], self.turn.facts, self.run.baseline
        ranks: list[tuple[int, ...]] = []
        changed: dict[str, State] = {}
        idle = 0
        while True:
            attempt.answer = ending.answer
            if ending.status is Status.REFUSED:
                return ending
            if self.session.policy.mode == "plan":
                return self._unchecked(ending)
            earlier, changed_earlier = attempt.verdict or baseline, changed
            verdict, changed = await self._round()
            if verdict.passed and baseline.passed:  # which proves nothing, so the model's own ending stands
                return ending
            if verdict.passed:
                facts.refused = False
                return Ending(Status.DONE, ending.answer, syntax=None)
            if facts.refused and not attempt.files and self.session.policy.mode == "ask":  # it may not edit
                return replace(ending, status=Status.REFUSED, error=f"`{self.run.command}` still fails.")
            # Only the first round is held to the baseline: to mend what that broke is progress too.
            idle = 0 if verdict.rank > max(ranks, default=baseline.rank) else idle + 1
            ranks.append(verdict.rank)
            if idle >= PATIENCE or self.turn.steps >= bounds.last_step:
                return None
            # A small model is guided by the request alone, so that names the failure too.
            gist = tokens.head(failures.reason(verdict.output), 60)
            request = replace(message, text=f"{message.text}\n\nThe tests still fail: {gist}")
            advice = _advice(verdict, earlier, gist, untouched=changed == changed_earlier)
            note = f"[The user's check] `{self.run.command}` {verdict.state}. {advice}"
            ending = await loop.go_on(self.session, request, note, self.turn, bounds)

    def _unchecked(self, ending: Ending) -> Ending:
        """A plan that the user asked for is done. To a script that gave a check, `done` means that it passed."""
        is_promised = "until" in self.session.config.pinned and not self.session.interactive
        if not (self.run.message or is_promised):
            return ending
        error = ending.error or f"`{self.run.command}` is not run in plan mode, so it has not passed."
        return replace(ending, status=Status.UNFINISHED, error=error)

    async def _round(self) -> tuple[Verdict, dict[str, State]]:
        """Also gives the files that the attempt has changed, as they are now."""
        run, attempt = self.run, self.run.attempts[-1]
        verdict = await self.trial.verdict()
        attempt.rounds, attempt.verdict = attempt.rounds + 1, verdict
        changes = await files.changes(self.session, run.since)
        attempt.files = files.listed(changes)
        run.save(self.session.chat)
        self.turn.facts.runs[run.command] = Ran(run.command, verdict.passed)
        self.turn.facts.unchecked, self.turn.facts.worth_telling = [], True
        self.turn.emit(run.checked(len(run.attempts)))
        return verdict, {path: changes.aims[path].expected for path in attempt.files}


def _advice(verdict: Verdict, earlier: Verdict, gist: str, *, untouched: bool) -> str:
    if not untouched:
        return f"Mend the code, not the tests.\n{verdict.output}"
    # A small model shows its fix and believes it made. Given the same failure again, it blames the test.
    is_same = verdict.rank == earlier.rank and failures.reason(verdict.output) == failures.reason(
        earlier.output
    )
    return (
        "No file has changed since it last ran: code in a reply is not saved. "
        f"Make the change now, with edit_file or write_file.\n{gist if is_same else verdict.output}"
    )
