"""The loop: ask the model, run its calls, and go on until it answers."""

from dataclasses import replace

from agentcli.agent import attaching, mentions
from agentcli.agent.guards import Guards, Objection
from agentcli.agent.guide import Guide
from agentcli.agent.session import Session
from agentcli.agent.turn import Ending, Turn
from agentcli.events import Approval, Notice, Status, Steered
from agentcli.messages import Call, Note, ToolMessage, UserMessage
from agentcli.model.client import Model
from agentcli.model.prompt import Reply


async def run_turn(session: Session, message: UserMessage, turn: Turn) -> Ending:
    model = await session.link.model(turn)
    await session.open(model, turn)
    try:
        return await _Loop(session, model, turn, message).run()
    finally:
        session.chat.settle(turn.half_said)
        if error := session.chat.save_error:
            turn.emit(
                Notice(f"This chat is not being saved ({error.strerror}: {session.chat.folder}).", "warning")
            )


class _Loop:
    def __init__(self, session: Session, model: Model, turn: Turn, message: UserMessage) -> None:
        self.session = session
        self.chat = session.chat
        self.model = model
        self.turn = turn
        self.guards = Guards()
        self.guide = Guide(session, model, self._hear(message))

    async def run(self) -> Ending:
        limit = self.session.config.settings.max_steps
        while True:
            for _ in range(limit):
                if ending := await self._step():
                    return ending
            more = Approval(f"The model has taken {self.turn.steps} steps. Go on?")
            if not (self.session.interactive and (await self.turn.approve(more)).approved):
                return Ending(
                    Status.UNFINISHED,
                    error=f"Stopped after {self.turn.steps} steps; --max-steps allows more.",
                )

    async def _step(self) -> Ending | None:
        while self.turn.steering:
            self.turn.emit(Steered(text := self.turn.steering.pop(0)))
            message = await mentions.message_from(self.session, text, self.turn)
            self.guide = Guide(self.session, self.model, self._hear(message))
        self.session.tell_mode()
        reply = await self._ask()
        calls = reply.message.calls
        objection = await self._run(calls) if calls else self.guards.after_answer(reply)
        if objection and objection.stop:
            return Ending(Status.UNFINISHED, reply.message.text, objection.stop, syntax=None)
        if objection:
            self.chat.append(Note(objection.nudge))
        elif not calls and not self.turn.steering:
            return Ending(Status.DONE, reply.message.text, syntax=None)
        return None

    def _hear(self, message: UserMessage) -> UserMessage:
        bench, room = self.session.workbench(), self.session.budget(self.model).attachments
        message = attaching.with_named_files(message, bench, room)
        self.session.instruct_for(list(message.seen), self.model, self.turn)
        self.chat.append(message)
        return message

    async def _ask(self) -> Reply:
        prompt = self.session.prompt()
        if self.model.protocol == "json":
            prompt = replace(prompt, choices=self.guide.choices(prompt.tools))
        reply = await self.model.reply(prompt, self.turn)
        if self.model.protocol == "json":
            reply = await self.guide.complete(reply, self.turn)
        self.turn.steps += 1
        self.chat.append(reply.message)
        return reply

    async def _run(self, calls: tuple[Call, ...]) -> Objection | None:
        objection, touched = None, []
        for call in calls:
            result = await self.session.dispatcher.run(call, self.session.workbench(), self.turn)
            self.chat.append(ToolMessage(call.id, call.name, result))
            self.guide.record(call, result)
            touched += [*result.seen, *result.changed]
            objection = self.guards.after_call(call, result) or objection
            if objection and objection.stop:
                break
        self.session.instruct_for(touched, self.model, self.turn)
        return objection
