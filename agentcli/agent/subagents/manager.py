"""A chat's sub-agents: starting them, alone or in a chain, and keeping account."""

import asyncio
import copy
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from agentcli import tokens
from agentcli.agent import system_prompt
from agentcli.agent.context import summary
from agentcli.agent.loop import run_turn
from agentcli.agent.session import Session
from agentcli.agent.subagents import roles, runs
from agentcli.agent.subagents.relay import LookAroundRelay, Relay
from agentcli.agent.subagents.roles import Role
from agentcli.agent.subagents.runs import AgentRun, State
from agentcli.agent.turn import Ending, Turn
from agentcli.errors import AgentError, ToolError
from agentcli.events import Channel, Outcome, Status
from agentcli.messages import Result, ToolMessage, UserMessage
from agentcli.model.client import Model
from agentcli.policy.policy import Policy
from agentcli.settings.schema import RoleSettings
from agentcli.store.chat import Chat
from agentcli.tools.context import Assignment
from agentcli.tools.dispatcher import Dispatcher
from agentcli.tools.registry import CORE, Toolbox
from agentcli.workspace.shell import Shell

_MAX_CHAIN = 5
_DIGEST_TOKENS = 150
_ASKED_TOKENS = 300
_GAVE_UP = "It gave up."
_LATE = Ending(Status.UNFINISHED, error="Its time ran out.")
_STATES: dict[Status, State] = {
    Status.DONE: "done",
    Status.REFUSED: "done",
    Status.UNFINISHED: "stalled",
    Status.INTERRUPTED: "cancelled",
}

_MakeDispatcher = Callable[[Toolbox, Policy, Shell], Dispatcher]
_Work = Callable[[Session, Turn], Awaitable[Ending]]

# They do not nest, cannot end plan mode, and leave nothing behind that outlasts their task.
_NEVER = {"delegate", "enter_plan", "present_plan", "todo", "remember", "forget", "save_skill", "define_tool"}
_GIVES_UP = "GAVE UP"
_BRIEF = (
    "You work for another agent, which sees only your last message: make that a short, complete report. "
    f"If you could not do the task, begin it with {_GIVES_UP}."
)
_READ_ONLY = "You may only read."
_LAST_STEP = "You have no steps left. Call no tool: answer now, as asked, from what you have read."


@dataclass(frozen=True)
class _Report:
    run: AgentRun
    changed: tuple[str, ...] = ()
    diff: str = ""
    refused: bool = False
    acted: bool = False


class SubagentManager:
    def __init__(self, session: Session, make_dispatcher: _MakeDispatcher) -> None:
        self.runs = runs.read_all(session.chat.folder)
        self.running: dict[int, Turn] = {}  # to steer or stop
        self._session = session
        self._make_dispatcher = make_dispatcher

    def role_files(self) -> dict[str, list[Path]]:
        return roles.files(self._session.project, self._session.config)

    def roles_left_out(self) -> list[str]:
        return roles.left_out(self._session.project, self._session.config)

    def role(self, name: str, files: dict[str, list[Path]] | None = None) -> Role:
        """`files` saves listing the folders again, for one who wants many roles."""
        session = self._session
        untrusted = (
            [] if session.config.settings.trust else roles.project_folders(session.project, session.config)
        )
        role = roles.find(name, files or self.role_files(), untrusted=untrusted)
        limits = self._settings_of(role).model_dump(include={"max_steps", "timeout"}, exclude_none=True)
        return replace(role, **limits)

    def only_reads(self, assignment: Assignment) -> bool:
        try:
            return all(role.readonly for role in self._chain(assignment))
        except ToolError:
            return False

    async def delegate(self, assignment: Assignment, channel: Channel) -> Result:
        reports: list[_Report] = []
        # Found first, so that a broken role stops it before any work is done.
        reviews = assignment.review or self._session.config.settings.review_agents
        reviewer = replace(self.role("reviewer"), readonly=True) if reviews else None
        chain = self._chain(assignment)
        for role in chain:
            earlier = (
                f"The {reports[-1].run.role} before you reports:\n{reports[-1].run.report}" if reports else ""
            )
            message = UserMessage(assignment.task, piped=earlier)
            reports.append(await self._delegated(role, message, channel, relied_on=role is not chain[-1]))
            if reports[-1].run.status != "done":
                break
        changed = tuple(dict.fromkeys(path for report in reports for path in report.changed))
        if changed and reviewer:
            diff = "".join(report.diff for report in reports) or f"Changed: {', '.join(changed)}"
            request = UserMessage(
                f"Review this change, which was made for the task: {assignment.task}", piped=diff
            )
            reports.append(await self._delegated(reviewer, request, channel))
        return _result(reports, changed)

    async def look_around(
        self, role: Role, message: UserMessage, channel: Channel, *, what: str, paths: Sequence[str] = ()
    ) -> AgentRun:
        """For a slash command, which shows the report as `what`. The rules for `paths` hold from the start."""
        work, relay = partial(_look, message, paths), partial(LookAroundRelay, channel, what=what)
        return (await self._run(replace(role, readonly=True), message.text, work, relay, channel)).run

    def _chain(self, assignment: Assignment) -> list[Role]:
        names = [name for name in assignment.role.split(",") if name.strip()] or ["general"]
        if len(names) > _MAX_CHAIN:
            raise ToolError(f"a chain has at most {_MAX_CHAIN} roles. Split the task into several calls.")
        return [
            replace(
                role,
                readonly=role.readonly or assignment.readonly or not assignment.tools,
                tools=role.tools if assignment.tools else (),
            )
            for role in map(self.role, names)
        ]

    def _settings_of(self, role: Role) -> RoleSettings:
        return self._session.config.settings.agents.get(role.name) or RoleSettings.model_validate({})

    async def model_for(self, role: Role, channel: Channel) -> Model:
        connection, own = self._session.connection, self._settings_of(role)
        if own.model or own.base_url:
            model = await connection.other(own.model, channel, base_url=own.base_url, api_key=own.api_key)
        else:
            model = await connection.model(channel)
        return model.for_another_chat(
            alongside=self._session.config.settings.parallel_agents if role.readonly else 1
        )

    async def _child_session(self, role: Role, run: AgentRun, channel: Channel) -> Session:
        parent, model = self._session, await self.model_for(role, channel)
        for name in role.tools or ():  # an MCP server's tools are known only once it runs
            await parent.toolbox.start(name, channel)
        chat = Chat(runs.folder(parent.chat.folder, run.number), {"role": role.name})
        return _child_session(parent, role, model, chat, self._make_dispatcher)

    async def _delegated(
        self, role: Role, message: UserMessage, channel: Channel, *, relied_on: bool = False
    ) -> _Report:
        """`relied_on`: the next in a chain will build on its work."""
        work, relay = partial(_work, message, relied_on), partial(Relay, channel, readonly=role.readonly)
        briefed = replace(role, prompt=f"{role.prompt} {_BRIEF}".lstrip())
        return await self._run(briefed, message.text, work, relay, channel)

    async def _run(
        self, role: Role, task: str, work: _Work, make_relay: Callable[[str], Relay], channel: Channel
    ) -> _Report:
        run = AgentRun(max(self.runs, default=0) + 1, role.name, task)
        self.runs[run.number] = run
        try:
            session = await self._child_session(role, run, channel)
        except AgentError as error:  # the reports of those before it must still arrive
            run.status, run.report = "failed", str(error)
            self._save(run)
            return _Report(run)
        except asyncio.CancelledError:
            del self.runs[run.number]
            raise
        self._save(run)
        relay, started = make_relay(f"{role.name} {run.number}"), time.monotonic()
        turn = self.running[run.number] = Turn(
            partial(work, session), relay, lambda: None, shell=session.shell.program
        )
        relay.limit(turn, role.timeout, _LATE)
        following = asyncio.ensure_future(_follow(turn, relay, run))
        try:
            await asyncio.shield(following)
        finally:  # also when the parent is cancelled: its account is settled first
            turn.cancel()
            outcome = await following
            relay.lift_limit()
            del self.running[run.number]
            _settle(run, outcome, session, time.monotonic() - started)
            self._save(run)
            await session.resources.close()
        return _Report(
            run, outcome.files_changed, "".join(relay.diffs), relay.refused, acted=not role.readonly
        )

    def _save(self, run: AgentRun) -> None:
        with suppress(OSError):  # the chat itself reports that it is not being saved
            runs.save(self._session.chat.folder, run)


async def _look(message: UserMessage, paths: Sequence[str], session: Session, turn: Turn) -> Ending:
    model = await session.connection.model(turn)
    await system_prompt.open_chat(session, model, turn)
    system_prompt.instruct_for(session, list(paths), model, turn)
    ending = await run_turn(session, message, turn)
    if ending.status is Status.UNFINISHED and turn.steps >= session.config.settings.max_steps:
        session.config = session.config.changed(max_steps=1)  # what it has read is worth one more request
        ending = await run_turn(session, UserMessage(_LAST_STEP), turn)
    if turn.partly_read:
        return Ending(Status.UNFINISHED, error="The window was too small for all of its input.")
    return ending


async def _work(message: UserMessage, relied_on: bool, session: Session, turn: Turn) -> Ending:
    try:
        ending = await run_turn(session, message, turn)
        if ending.status is Status.DONE and await _gave_up(
            session, message, ending.answer, turn, relied_on=relied_on
        ):
            return Ending(Status.ERROR, ending.answer, _GAVE_UP)
    except AgentError as error:
        return Ending(Status.ERROR, error=str(error))
    left_undone = ending.status is Status.UNFINISHED and (turn.facts.broken or turn.facts.failed_edits)
    return replace(ending, status=Status.ERROR) if left_undone else ending


async def _gave_up(
    session: Session, message: UserMessage, report: str, turn: Turn, *, relied_on: bool
) -> bool:
    """By its own word. Where the facts look like it, it is asked."""
    if report.lstrip("*#[ \n").startswith(_GIVES_UP):
        return True
    results = [said.result for said in session.view.messages if isinstance(said, ToolMessage)]
    may_write = session.policy.mode != "plan"
    did_nothing = relied_on and may_write and not (turn.facts.changed or turn.facts.commands)
    stumbled = results and not (results[-1].ok or results[-1].ran)  # a tester's failing tests are its finding
    if turn.facts.refused or not (session.config.settings.guards and (did_nothing or stumbled)):
        return False
    from agentcli.agent.guided.questions import ShortQuestion

    task, said = (tokens.head(text, _ASKED_TOKENS) for text in (message.text, report))
    question = ShortQuestion(
        'Task: {}\n\nReport: {}\n\nBy this report, was the task "done" or "given up"?', ("done", "given up")
    )
    with suppress(AgentError):  # the report is worth more than the verdict on it
        return await question.ask(await session.connection.model(turn), turn, task, said) == "given up"
    return False


async def _follow(turn: Turn, relay: Relay, run: AgentRun) -> Outcome:
    async for event in turn:
        relay.show(event)
        run.steps = turn.steps
    assert isinstance(event, Outcome)
    return event


def _settle(run: AgentRun, outcome: Outcome, session: Session, seconds: float) -> None:
    run.status = "timeout" if outcome.error == _LATE.error else _STATES.get(outcome.status, "failed")
    run.prompt_tokens, run.completion_tokens = outcome.usage.prompt_tokens, outcome.usage.completion_tokens
    run.seconds, run.report = round(seconds, 1), outcome.answer.strip()
    if run.status != "done" and outcome.error != _GAVE_UP:
        why = (outcome.error or "The user stopped it.").partition("; --max-steps")[0].rstrip(".")
        steps = summary.digest("", session.view.messages, _DIGEST_TOKENS)
        run.report = f"{why}.\nIts last steps:\n{steps}" if steps else f"{why}."
    if outcome.problems or outcome.checks:
        run.report += f"\n[{outcome.facts}]"


def _result(reports: list[_Report], changed: tuple[str, ...]) -> Result:
    ok = all(report.run.status == "done" for report in reports)
    parts = [f"[{r.run.role} {r.run.number}: {r.run.status}]\n{r.run.report}" for r in reports]
    parts += [f"Files changed: {', '.join(changed)}"] if changed else []
    steps = sum(report.run.steps for report in reports)
    states = ", ".join(f"{r.run.role} {r.run.number} {r.run.status}" for r in reports)
    return Result(
        "Error: " * (not ok) + "\n".join(parts),
        ok=ok,
        summary=f"{states}, {steps} step{'s' * (steps != 1)}",
        refused=any(report.refused for report in reports),
        acted=any(report.acted for report in reports),
        changed=changed,
    )


def _child_session(
    parent: Session, role: Role, model: Model, chat: Chat, make_dispatcher: _MakeDispatcher
) -> Session:
    toolbox, groups = _tools_of(role, parent)
    policy = parent.policy  # the same, so that a change of mode reaches it at once
    if role.readonly:
        policy = copy.copy(policy)
        policy.mode = "plan"
    settings = parent.config.settings
    brief = " ".join(filter(None, (role.prompt, _READ_ONLY * (policy.mode == "plan"))))
    config = parent.config.changed(
        append_system="\n\n".join(filter(None, (settings.append_system, brief))),
        max_steps=role.max_steps,
        tools=groups,
    )
    connection = copy.copy(parent.connection)
    connection.current = model
    dispatcher = make_dispatcher(toolbox, policy, parent.shell.forked())
    return Session(
        config,
        parent.project,
        chat,
        connection,
        toolbox,
        policy,
        dispatcher,
        parent.recorder,
        interactive=False,
        unopened=parent.unopened,
    )


def _tools_of(role: Role, parent: Session) -> tuple[Toolbox, list[str]]:
    """What it may call, and the groups to declare."""
    whole = parent.toolbox
    if role.tools is None:
        return whole.without({*_NEVER, "agents", "plan"}), []
    wanted = set()
    for name in role.tools:
        name = name if name in whole.groups else whole.resolved(name, {})[0]
        if name not in whole.groups and name not in whole.group_of:
            raise ToolError(f"the role {role.name} names a tool that does not exist: {name[:60]}.")
        wanted.add(name)
    groups = {whole.group_of.get(name, name) for name in wanted}
    others = {name for name, group in whole.group_of.items() if not {name, group} & wanted}
    narrowed = whole.without({*_NEVER, "load_tools", *others, *(whole.groups.keys() - groups)})
    return narrowed, [name for name in narrowed.offered() if name != CORE]
