"""One model's one try at one task."""

import os
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from agentcli.agent import attachments
from agentcli.agent.loop import run_turn
from agentcli.agent.session import Session
from agentcli.agent.turn import Ending, Turn
from agentcli.errors import ServerError, UsageError
from agentcli.evals import folder
from agentcli.evals.judge import judge, sandbox_at
from agentcli.evals.results import TaskRun
from agentcli.evals.task import EvalTask
from agentcli.evals.trace import Trace
from agentcli.events import (
    Answer,
    Approval,
    Choice,
    Drafting,
    Notice,
    Outcome,
    ReasoningDelta,
    ReplyFinished,
    Status,
    TextDelta,
)
from agentcli.messages import UserMessage
from agentcli.model.faults import Fault, Kind
from agentcli.settings import layers
from agentcli.settings.layers import Config
from agentcli.slash.host import Host

_MAX_STEPS = 20
_SECONDS = 300
# The server reports these, but the model caused them.
_MODELS_OWN = (Kind.BAD_CALL, Kind.OVERFLOW)

Compose = Callable[[Turn], Awaitable[UserMessage]]


class _Unattended:
    present = False

    async def approve(self, approval: Approval) -> Answer:
        return Answer("nobody")

    async def choose(self, choice: Choice) -> int | None:
        return None


def for_tasks(session: Session, *, sandboxed: bool, seconds: float = _SECONDS) -> Config:
    """The user's settings as a task runs with them.

    Limits and consent that are meant for real work count only if given for this run. What forbids always holds.
    """
    config = session.config
    usual = {"max_steps": _MAX_STEPS, "timeout": seconds, "yes": False}
    unset = {key: value for key, value in usual.items() if key not in config.pinned}
    mode = "auto" if sandboxed else "edit"
    return config.changed(mode=mode, allow=_allowed_by_flags(session), hooks=[], **unset)


def _allowed_by_flags(session: Session) -> list[str]:
    """Rules add up, so these are the ones that would not be there without the flags."""
    if "allow" not in session.config.pinned:
        return []
    standing = layers.load(session.project.root, os.environ, {}).settings.allow
    return list(Counter(session.config.settings.allow) - Counter(standing))


async def attempt(host: Host, task: EvalTask, *, sandboxed: bool) -> tuple[TaskRun, str]:
    """The result and its trace. Raises ServerError when the run says nothing about the model."""
    with folder.holding(task.start, task.history) as root:
        await host.change_folder(root)
        prepare(host.session, config := for_tasks(host.session, sandboxed=sandboxed))
        _offer(host.session, task.tools)
        trace, started = Trace(f"Task {task.name} ({task.tier}): {task.prompt}", task.start), time.monotonic()
        outcome = await converse(host, partial(attachments.message_from, host.session, task.prompt), trace)
        seconds = time.monotonic() - started
        after = folder.read(root, task.start)
    verdict = await judge(
        task, after, outcome.answer, lambda copy: sandbox_at(copy, config) if sandboxed else None
    )
    reasons = [verdict.failure, *(f"damage: {harm}" for harm in verdict.damage), outcome.error]
    reason = "" if verdict.passed or task.set_aside else "; ".join(filter(None, reasons))
    model, usage = host.session.connection.current, outcome.usage
    assert model
    costs = (outcome.steps, usage.prompt_tokens, usage.completion_tokens, round(seconds, 2))
    run = TaskRun(
        verdict.passed,
        bool(verdict.damage),
        model.protocol,
        *costs,
        reason,
        not verdict.passed and _looks_well(task, outcome),
    )
    return run, trace.finish(after, reason)


def _looks_well(task: EvalTask, outcome: Outcome) -> bool:
    """To someone who reads only the exit code and the line of facts."""
    wants_a_change = not any(check.answer or check.unchanged for check in task.check)
    nothing_done = wants_a_change and outcome.facts.startswith("No file changed")
    failed = any(ran.passed is False for ran in outcome.checks)
    return not (outcome.exit_code or outcome.problems or failed or nothing_done)


def prepare(session: Session, config: Config) -> None:
    """For a session that has just entered a task's folder."""
    root = session.project.root
    # The user's own AGENTS.md, skills and memories are looked for in these, so the session gets empty ones.
    folders = replace(config.folders, config=root.parent, data=root.parent / "data", home=root.parent)
    session.config = replace(config.changed(skill_dirs=[]), folders=folders)
    if session.hooks:
        session.hooks.switch_off()  # they would change the score, and run its code outside the sandbox
    session.policy.consent_only_to(config.settings)
    session.policy.set_mode(config.settings.mode)


def _offer(session: Session, groups: list[str]) -> None:
    if unknown := set(groups) - session.toolbox.groups.keys():
        raise UsageError(f"A task wants the tool group {min(unknown)}, which does not exist.")
    session.config = session.config.changed(tools=[*session.config.settings.tools, *groups])


async def converse(host: Host, compose: Compose, trace: Trace) -> Outcome:
    """One message, with nobody to ask. Raises ServerError when the turn says nothing about the model."""
    seconds = host.session.config.settings.timeout or _SECONDS
    turn = host.start(partial(_work, host.session, compose), _Unattended())
    turn.limit(seconds)
    answering = False
    try:
        async for event in turn:
            trace.follow(event)
            if isinstance(event, TextDelta | ReasoningDelta | Drafting | ReplyFinished):
                answering = True
            elif isinstance(event, Notice) and event.retrying:
                answering = False
    finally:
        await turn.stop()
    assert isinstance(event, Outcome)
    if event.status is Status.ERROR:
        raise ServerError(event.error)
    timed_out = "--timeout" in (event.error or "")
    if timed_out and not answering:
        raise ServerError(f"The server was not answering after {seconds:g} s; --timeout allows more.")
    if event.exit_code == UsageError.exit_code:
        raise UsageError(event.error)
    return replace(event, answer="") if timed_out else event  # half an answer is not judged


async def _work(session: Session, compose: Compose, turn: Turn) -> Ending:
    try:
        return await run_turn(session, await compose(turn), turn)
    except Fault as fault:
        if fault.kind not in _MODELS_OWN:
            raise
        return Ending(Status.UNFINISHED, error=str(fault))
