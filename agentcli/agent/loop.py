"""The loop: ask the model, run its calls, and go on until it answers."""

from dataclasses import replace
from typing import TYPE_CHECKING

from agentcli.agent import attaching, calling, compaction, groups, large_input, mentions, skills
from agentcli.agent.guards import Guards, Objection
from agentcli.agent.overwriting import Overwrites
from agentcli.agent.session import Session
from agentcli.agent.turn import Ending, Turn
from agentcli.agent.verifying import Verifier
from agentcli.errors import UsageError
from agentcli.events import Approval, Notice, Status, Steered
from agentcli.messages import Call, Note, Result, UserMessage
from agentcli.model.client import Model
from agentcli.model.faults import Fault, Kind
from agentcli.model.prompt import Reply
from agentcli.tools import fitting
from agentcli.tools.repair import repaired

if TYPE_CHECKING:
    from agentcli.agent.guide.guide import Guide

_MAX_OVERFLOWS = 4  # in a row
_MAX_SENDINGS_BACK = 3


async def run_turn(session: Session, message: UserMessage, turn: Turn) -> Ending:
    if not (root := session.project.root).is_dir():
        raise UsageError(
            f"The project folder {root} is gone. Put it back, or /cd to another. "
            "If a command of this chat removed it, /rewind brings it back."
        )
    model = await session.link.model(turn)
    await session.open(model, turn)
    try:
        return await _Loop(session, model, turn).run(message)
    finally:
        session.chat.settle(turn.half_said)


class _Loop:
    def __init__(self, session: Session, model: Model, turn: Turn) -> None:
        self.session = session
        self.chat = session.chat
        self.model = model
        self.turn = turn
        self.answer = ""  # joined from its parts, when the length limit cut it
        self.times_sent_back = 0  # by a stop hook

    async def run(self, message: UserMessage) -> Ending:
        if blocked := await self._take_up(message):
            return Ending(Status.REFUSED, error=blocked, draft=message.text)
        limit = self.session.config.settings.max_steps
        while True:
            for _ in range(limit):
                if ending := await self._step():
                    return ending
            more = Approval(f"The model has taken {self.turn.steps} steps. Go on?")
            if not (self.session.interactive and (await self.turn.approve(more)).approved):
                return Ending(
                    Status.UNFINISHED,
                    error=f"Stopped at step {self.turn.steps}; --max-steps allows more.",
                )

    async def _step(self) -> Ending | None:
        while self.turn.steering:
            self.turn.emit(Steered(text := self.turn.steering.pop(0)))
            if blocked := await self._take_up(await mentions.message_from(self.session, text, self.turn)):
                self.turn.emit(Notice(blocked, "warning"))
        reply = await self._ask()
        calls = reply.message.calls
        self.answer = "" if calls else self.answer + reply.message.text
        objection = await (self._run(calls) if calls else self._examine(reply))
        if objection and objection.stop:
            return Ending(Status.UNFINISHED, self.answer, objection.stop, syntax=None)
        if objection and objection.warning:
            self.turn.emit(Notice(objection.warning, "warning"))
        if objection:
            self.chat.append(Note(objection.nudge, goes_on=True))
        elif not calls and not self.turn.steering:
            return Ending(Status.DONE, self.answer, syntax=None)
        if reply.runaway or not reply.cut_off:
            self.answer = ""
        return None

    async def _take_up(self, message: UserMessage) -> str:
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
        groups.load_called_for(session, self.model, message.text)
        budget = compaction.usable_budget(session, self.model, self.turn)
        message = large_input.fitted(message, budget.input, self.chat.results, self.turn)
        message = attaching.with_named_files(message, session.workbench(), budget.attachments)
        message = await skills.with_triggered(session, message, budget.result, self.turn)
        session.instruct_for(list(message.seen), self.model, self.turn)
        self.chat.append(message)
        self.guards = Guards(message.text, active=session.config.settings.guards)
        self.overwrites = Overwrites(message.text, session.project)
        self.verifier = Verifier(session, message.text)
        self.message = message
        self.done: list[tuple[Call, Result]] = []
        self._guide: Guide | None = None
        return ""

    def guide(self) -> "Guide | None":
        """Only the json protocol has one, and a model can drop to that in mid-turn."""
        if self._guide is None and self.model.protocol == "json":
            from agentcli.agent.guide.guide import Guide

            self._guide = Guide(self.session, self.model, self.message, self.turn)
            for call, result in self.done:
                self._guide.record(call, result)
        return self._guide if self.model.protocol == "json" else None

    def _fitted(self, text: str) -> str:
        bench = self.session.workbench()
        return fitting.fit(bench.mask(text), bench.result_tokens, bench.saved_results)

    async def _ask(self) -> Reply:
        await groups.start(self.session, self.turn)
        await compaction.make_room(self.session, self.model, self.turn)
        reply = await guide.step() if (guide := self.guide()) else None
        reply = reply or await self._reply_that_fits()
        if guide := self.guide():
            reply = await guide.complete(reply)
        calls = self._vetted(reply.message.calls)
        reply = replace(reply, message=replace(reply.message, calls=calls))
        self.turn.steps += 1
        self.chat.append(reply.message)
        return reply

    def _vetted(self, calls: tuple[Call, ...]) -> tuple[Call, ...]:
        settings = self.session.config.settings
        if settings.repairs:
            calls = tuple(repaired(call, self.session.toolbox, self.session.project) for call in calls)
        return self.overwrites.checked(calls) if settings.guards else calls

    async def _reply_that_fits(self) -> Reply:
        overflows = 0
        while True:
            self.session.tell_mode()
            prompt = self.session.prompt()
            if guide := self.guide():
                prompt = replace(prompt, choices=guide.choices(prompt.tools))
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

    async def _examine(self, answer: Reply) -> Objection | None:
        if self.turn.steering:
            return None
        if (guide := self.guide()) and guide.shortfalls:
            return Objection(stop=f"Not done: {' '.join(guide.shortfalls)}")
        return (
            self.guards.after_answer(answer)
            or await self.verifier.check(self.turn)
            or await self._stop_hooks()
        )

    async def _stop_hooks(self) -> Objection | None:
        hooks, turn = self.session.hooks, self.turn
        if not (reason := hooks and await hooks.stop(self.answer, turn, after_changes=bool(turn.changed))):
            return None
        self.times_sent_back += 1
        if self.times_sent_back > _MAX_SENDINGS_BACK:
            return Objection(stop=f"A stop hook still objects: {reason[-300:]}")
        turn.emit(Notice(f"A stop hook sent the model back: {reason.splitlines()[-1][:200]}"))
        return Objection(nudge=f"You are not done. The user's check says:\n{self._fitted(reason)}")

    async def _run(self, calls: tuple[Call, ...]) -> Objection | None:
        objection, touched = None, []
        async for call, result in calling.run(self.session, calls, self.turn):
            if guide := self.guide():
                guide.record(call, result)
            self.done.append((call, result))
            self.verifier.record(call, result)
            touched += [*result.seen, *result.changed]
            objection = self.guards.after_call(call, result) or objection
            if objection and objection.stop:
                break
        self.session.instruct_for(touched, self.model, self.turn)
        return objection
