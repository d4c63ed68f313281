"""The loop: ask the model, run its calls, and go on until it answers."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from agentcli.agent import attachments, guards, memory, skills, system_prompt, tool_calls, tool_groups
from agentcli.agent.context import compaction, side_question
from agentcli.agent.driver import Driver
from agentcli.agent.guards import Guards, Objection
from agentcli.agent.inspector import Inspector
from agentcli.agent.session import Session
from agentcli.agent.turn import Ending, Turn
from agentcli.errors import ServerError, UsageError
from agentcli.events import Approval, Notice, Status, Steered
from agentcli.messages import AssistantMessage, Call, Note, Result, UserMessage
from agentcli.model.client import Model
from agentcli.model.faults import Fault, Kind
from agentcli.model.prompt import Choices, Reply
from agentcli.model.protocols.native import unwrapped
from agentcli.tools import truncate
from agentcli.tools.hold_back import HeldBack

_MAX_OVERFLOWS = 4  # in a row
_MAX_SENDINGS_BACK = 3
_REMINDER = (
    "[Automatic reminder, not from the user] {} "
    "If the request needs more, go on with a tool and then answer in full. If not, reply only: done."
)


@dataclass(frozen=True)
class Bounds:
    """For a turn that is one round of several, with a check of the user's after each."""

    last_step: int  # of the turn
    first_change: int  # the step of the journal at which the rounds began
    heard: Callable[[UserMessage], None]
    before_step: Callable[[], Awaitable[None]]


async def run_turn(
    session: Session, message: UserMessage, turn: Turn, bounds: Bounds | None = None
) -> Ending:
    async with _looping(session, turn, bounds) as loop:
        if blocked := await loop.take_up(message):
            return Ending(Status.REFUSED, error=blocked, draft=message.text)
        return await loop.run()


async def go_on(session: Session, message: UserMessage, note: str, turn: Turn, bounds: Bounds) -> Ending:
    """Send the model back to a message that is in the chat already. Without a `note`, so is the reason."""
    async with _looping(session, turn, bounds) as loop:
        if note:
            loop.send_back(Note(note, goes_on=True))
        loop.start_on(message)
        return await loop.run()


@asynccontextmanager
async def _looping(session: Session, turn: Turn, bounds: Bounds | None) -> AsyncIterator["_Loop"]:
    if not (root := session.project.root).is_dir():
        raise UsageError(
            f"The project folder {root} is gone. Put it back, or /cd to another. "
            "If a command of this chat removed it, /rewind brings it back."
        )
    model = await session.connection.model(turn)
    await system_prompt.open_chat(session, model, turn)
    loop = _Loop(session, model, turn, bounds)
    try:
        yield loop
    finally:
        session.chat.settle(turn.half_said)
        session.held_back = None
        await asyncio.to_thread(loop.inspector.inspect)  # the facts are told however it ended


class _Loop:
    def __init__(self, session: Session, model: Model, turn: Turn, bounds: Bounds | None) -> None:
        self.session = session
        self.chat = session.chat
        self.model = model
        self.turn = turn
        self.guarded = session.config.settings.guards
        self.bounds = bounds
        self.last_step = bounds.last_step if bounds else turn.steps + session.config.settings.max_steps
        self.inspector = Inspector(session, turn, bounds.first_change if bounds else None)
        self.answer = ""  # joined from its parts, when the length limit cut it
        self.first_answer = ""  # the one before a reminder, which stands unless a call follows
        self.earlier_answer = ""  # that answer after a call, for when the next one is only "done"
        self.times_sent_back = 0  # by a stop hook

    async def run(self) -> Ending:
        while True:
            while self.turn.steps < self.last_step:
                if ending := await self._step():
                    return ending
            self.last_step += self.session.config.settings.max_steps
            more = Approval(f"The model has taken {self.turn.steps} steps. Go on?")
            if self.bounds or not (self.session.interactive and (await self.turn.approve(more)).approved):
                return Ending(
                    Status.UNFINISHED,
                    error=f"Stopped at step {self.turn.steps}; --max-steps allows more.",
                    limit="steps",
                )

    async def _step(self) -> Ending | None:
        if self.bounds:
            await self.bounds.before_step()
        while self.turn.steering:
            self.turn.emit(Steered(text := self.turn.steering.pop(0)))
            if blocked := await self.take_up(await attachments.message_from(self.session, text, self.turn)):
                self.turn.emit(Notice(blocked, "warning"))
        self.turn.muted = bool(self.first_answer)  # "done" would read as if something had been done
        try:
            reply = await self._ask()
        except ServerError as error:
            if not self.first_answer:
                raise
            self.turn.emit(Notice(f"The reminder got no reply. {error}", "warning"))
            reply = Reply(AssistantMessage())
        self.turn.muted = False
        if calls := reply.message.calls:
            self.answer = self.first_answer = ""
            objection = await self._run(calls)
        else:
            self._take_answer(reply.message.text)
            objection = await self._examine(reply)
        if objection and objection.stop:
            ending = Ending(Status.UNFINISHED, self.answer, objection.stop, syntax=None)
            return replace(ending, limit="length") if reply.cut_off and not reply.runaway else ending
        if objection:
            note = Note(objection.nudge, goes_on=True, reminder=bool(self.first_answer))
            (self.chat.append if reply.cut_off else self.send_back)(note)
        elif not calls and not self.turn.steering:
            return Ending(Status.DONE, self.answer, syntax=None)
        if reply.runaway or not reply.cut_off:
            self.answer = ""
        return None

    def send_back(self, note: Note) -> None:
        *before, last = self.session.view.messages
        answered = isinstance(last, AssistantMessage) and not last.calls
        self.chat.append(
            replace(note, takes_answer=answered and side_question.joins_result(self.model, before))
        )

    def _take_answer(self, text: str) -> None:
        adds_nothing = text.strip(" \n.!*").lower() in ("", "done")
        if self.first_answer and not adds_nothing:
            self.turn.emit(Notice(f"The model added: {text.strip()}"))
        self.answer = self.first_answer or (adds_nothing and self.earlier_answer) or self.answer + text

    async def take_up(self, message: UserMessage) -> str:
        """The first message of the turn, or one that steers it. Gives the reason if a hook blocks it."""
        session = self.session
        if session.hooks:
            heard = await session.hooks.user_message(
                "\n\n".join(filter(None, (message.text, message.piped))), self.turn
            )
            if heard.objection:
                return f"A hook kept this message back: {heard.objection}"
            message = (
                replace(message, attached=f"{message.attached}\n\n{self._fitted(heard.output)}".strip())
                if heard.output
                else message
            )
        tool_groups.load_called_for(session, self.model, message.text)
        budget = compaction.usable_budget(session, self.model, self.turn)
        message = attachments.cut_to_fit(message, budget.input, self.chat.results, self.turn)
        guided = self.guarded and (self.model.is_weak or self.model.protocol == "json")
        message = attachments.with_relevant_files(
            message, session.tool_context(), budget.attachments, guided=guided
        )
        if guided and (memories := memory.bearing_on(session, message.text)):
            message = replace(message, attached=f"{message.attached}\n\n{memories}".strip())
        message = await skills.with_triggered(session, message, budget.result, self.turn)
        system_prompt.instruct_for(session, list(message.seen), self.model, self.turn)
        self.chat.append(message)
        if self.bounds:
            self.bounds.heard(message)
        if session.recorder.background:  # what a job changes from now on belongs to this message
            await asyncio.to_thread(session.recorder.catch_up)
        self.start_on(message)
        return ""

    def start_on(self, message: UserMessage) -> None:
        session = self.session
        self.guards, self.first_answer, self.earlier_answer = Guards(active=self.guarded), "", ""
        session.held_back = HeldBack() if self.guarded else None
        self.done: list[tuple[Call, Result]] = []
        self._driver = Driver(session, self.model, message, self.turn, self.done)

    @property
    def driver(self) -> Driver:
        """A model can drop to the json protocol in mid-turn."""
        if self.model.protocol == "json" and type(self._driver) is Driver:
            from agentcli.agent.guided.driver import GuidedDriver

            self._driver = GuidedDriver(**vars(self._driver))
        return self._driver

    def _fitted(self, text: str) -> str:
        ctx = self.session.tool_context()
        return truncate.fit(ctx.mask(text), ctx.result_tokens, ctx.saved_results, is_output=True)

    async def _ask(self) -> Reply:
        await tool_groups.start(self.session, self.turn)
        if await compaction.make_room(self.session, self.model, self.turn):
            self.guards.forget_all_but(self.session.view.messages)
        reply = await self.driver.next_reply(self._reply_that_fits)
        calls = tuple([await self.driver.completed(unwrapped(call)) for call in reply.message.calls])
        reply = replace(reply, message=replace(reply.message, calls=calls))
        self.turn.steps += 1
        self.chat.append(reply.message)
        return reply

    async def _reply_that_fits(self, choices: Choices | None) -> Reply:
        overflows = 0
        while True:
            system_prompt.tell_shell(self.session)
            system_prompt.tell_mode(self.session)
            tool_groups.describe_late(self.session, self.model)
            prompt = replace(self.session.prompt(), choices=choices)
            try:
                return await self.model.reply(prompt, self.turn)
            except Fault as fault:
                overflows += 1
                dropped = fault.kind in (Kind.OTHER, Kind.TEMPLATE) and compaction.drop_images(
                    self.session, self.turn
                )
                if dropped and not isinstance(prompt.messages[-1], UserMessage):
                    continue  # the model can do without a tool's image, but not without the user's
                if fault.kind is not Kind.OVERFLOW or overflows > _MAX_OVERFLOWS:
                    raise
                await compaction.after_overflow(self.session, self.model, self.turn, fault)
                self.guards.forget_all_but(self.session.view.messages)

    async def _examine(self, answer: Reply) -> Objection | None:
        if self.turn.steering:
            return None
        if not self.first_answer and (objection := self.guards.after_reply(answer)):
            return objection
        if self.guarded:
            reminders = await self.inspector.reminders()
            steps_left = self.last_step - self.turn.steps
            if (
                steps_left
                and not self.first_answer
                and (reminders := reminders or self._reminders_from_words())
            ):
                self.first_answer, self.turn.facts.worth_telling = self.answer, True
                self.earlier_answer = "" if guards.announces(self.answer) else self.answer
                self.turn.emit(Notice(f"Reminded the model: {' '.join(reminders)}"))
                return Objection(_REMINDER.format(" ".join(reminders)))
            if shortfall := self.inspector.shortfall():
                return Objection(stop=shortfall)
        self.first_answer = ""
        return await self._stop_hooks()

    def _reminders_from_words(self) -> list[str]:
        if self.turn.facts.refused or self.session.policy.mode == "plan":
            return []
        if guards.announces(self.answer):
            return self.guards.once(guards.ANNOUNCED)
        return self.guards.once(guards.UNCHANGED) if self.driver.only_talked(self.answer) else []

    async def _stop_hooks(self) -> Objection | None:
        hooks, turn = self.session.hooks, self.turn
        if not (
            reason := hooks and await hooks.stop(self.answer, turn, after_changes=bool(turn.facts.changed))
        ):
            return None
        self.times_sent_back += 1
        if self.times_sent_back > _MAX_SENDINGS_BACK:
            return Objection(stop=f"A stop hook still objects: {reason[-300:]}")
        turn.emit(Notice(f"A stop hook sent the model back: {reason.splitlines()[-1][:200]}"))
        return Objection(nudge=f"You are not done. The user's check says:\n{self._fitted(reason)}")

    async def _run(self, calls: tuple[Call, ...]) -> Objection | None:
        objection, touched, was_warned = None, [], self.guards.has_warned
        self.turn.facts.worth_telling = True
        if self.session.held_back:
            self.session.held_back.next_reply()
        async for call, result in tool_calls.run(self.session, calls, self.turn):
            self.done.append((call, result))
            touched += [*result.seen, *result.changed]
            objection = self.guards.after_call(call, result) or objection
            if objection and objection.stop:
                break
        if objection and objection.stop and not was_warned:  # a loop within one reply ends only that reply
            tool_calls.skip_the_rest(self.session, calls)
            objection = Objection(guards.REPEATED)
        system_prompt.instruct_for(self.session, touched, self.model, self.turn)
        return objection
