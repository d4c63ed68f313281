"""Taking the steps that code can see, and filling in those that the model chose."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from agentcli import tokens
from agentcli.agent import remembering, skills, verifying
from agentcli.agent.guide import calls, focus, retelling
from agentcli.agent.guide.chasing import Chaser
from agentcli.agent.guide.errands import (
    Chase,
    Create,
    Delete,
    Edit,
    Errand,
    Move,
    Pick,
    Rename,
    Run,
    Strike,
    Substitute,
    Tell,
)
from agentcli.agent.guide.file_kinds import IS_DOCUMENT
from agentcli.agent.guide.narrowing import Choices, Narrower
from agentcli.agent.guide.planning import planner
from agentcli.agent.guide.writing import Writer
from agentcli.agent.leads import Leads
from agentcli.agent.session import Session
from agentcli.errors import ToolError
from agentcli.events import Channel, TextDelta
from agentcli.messages import AssistantMessage, Call, Result, ToolSpec, UserMessage
from agentcli.model.client import Model
from agentcli.model.prompt import Prompt, Reply
from agentcli.model.protocols.forced_json import ANSWER
from agentcli.workspace.projects import interpreter

_EVIDENCE_FILES = 3
_ANSWER_TOKENS = 250
_SKILL_TOKENS = 500


class Guide:
    """For one request. With guards off it plans and narrows nothing, and only has files written."""

    def __init__(self, session: Session, model: Model, message: UserMessage, channel: Channel) -> None:
        self.shortfalls: list[str] = []  # errands that came to nothing
        self._session = session
        self._model = model
        self._message = message
        self._channel = channel
        self._active = session.config.settings.guards
        self._done: list[tuple[Call, Result]] = []
        self._narrower = Narrower(session, message, self._done)
        self._errands: deque[Errand] | None = None  # None until the request is planned
        self._leading = False  # code has taken the steps, so it also gives the closing words
        self._chaser: Chaser | None = None
        self._only: Choices | None = None  # what the model must choose from at the next step

    def record(self, call: Call, result: Result) -> None:
        self._done.append((call, result))
        if self._chaser:
            self._chaser.record(call, result)
        if self._errands and (result.refused or (not result.ok and not isinstance(self._errands[0], Tell))):
            self._errands.clear()
        if result.refused:
            self._chaser = None

    async def step(self) -> Reply | None:
        """The next step, where the model need not be asked which it is."""
        if self._errands is None:
            self._errands = deque(self._plan())
            self._leading = bool(self._errands)
        self._only = None
        while self._chaser or self._errands:
            try:
                made = await (
                    self._chase(self._chaser) if self._chaser else self._carry_out(self._errands.popleft())
                )
            except ToolError as error:
                self.shortfalls.append(str(error))
                continue
            if made is not None or self._only:
                return Reply(AssistantMessage(calls=(made,))) if isinstance(made, Call) else made
        return self._closing() if self._leading else None

    def _plan(self) -> list[Errand]:
        session = self._session
        has_material = self._message.images or self._message.piped
        if not self._active or has_material or session.toolbox.is_off("read_file"):
            return []
        try:
            python = interpreter.command(session.project.root, session.config.settings.python)
        except ToolError:
            python = (session.config.settings.python or "python3",)  # the shell will say that it is missing
        errands = planner.plan(leads := self._leads(), session.project, python)
        if self._narrower.is_for_other_tools(leads):
            errands = [errand for errand in errands if not isinstance(errand, Create | Edit | Pick)]
        return errands if session.policy.mode != "plan" or errands == [Tell()] else []

    def choices(self, tools: Sequence[ToolSpec]) -> Choices | None:
        return self._only if self._only or not self._active else self._narrower.choices(tools, self._leads())

    async def complete(self, reply: Reply) -> Reply:
        """Fill in a step that names a file to write and does not say what goes into it."""
        completed = [await self._complete(call) for call in reply.message.calls]
        return replace(reply, message=replace(reply.message, calls=tuple(completed)))

    async def _complete(self, call: Call) -> Call:
        wants_a_job = "in the background" in self._message.text.lower() and not self._done
        if call.name == "run_command" and wants_a_job:  # the schema of a step has no optional arguments
            return replace(call, arguments=call.arguments | {"background": True})
        if call.name not in ("write_file", "edit_file") or set(call.arguments) != {"path"}:
            return call
        path, writer = str(call.arguments["path"]), self._writer()
        sources = (
            sorted(self._narrower.read() - {path, *self._narrower.written()})[:_EVIDENCE_FILES]
            if self._active
            else []
        )
        try:
            if not (file := self._session.project.resolve(path)).exists():
                return await writer.create(path, self._evidence(writer, sources))
            # No schema can keep a new file's name from being an old one's.
            editable = (
                self._narrower.editable(writer.leads) if self._active and call.name == "write_file" else None
            )
            if editable is not None and self._session.project.show(file) not in editable:
                raise ToolError(f"{path} exists, and is not to be changed. Name a new file, or answer.")
            return await writer.edit(path, self._evidence(writer, sources))
        except ToolError as error:
            return replace(call, problem=str(error))

    async def _carry_out(self, errand: Errand) -> Call | Reply | None:
        writer = self._writer()
        match errand:
            case Run(str()) | Move() | Delete() | Rename() | Substitute() | Strike():
                return calls.for_errand(errand, writer.leads, self._session.project)
            case Create(path, sources):
                return await writer.create(path, self._evidence(writer, sources))
            case Edit(path, sources, words):
                if words:
                    writer = replace(writer, leads=writer.leads.about(words), task=words)
                return await writer.edit(path, self._evidence(writer, sources))
            case Chase(command):
                command = command or await verifying.test_command(self._session, self._message.text)
                self._chaser, self._leading = Chaser(command) if command else None, bool(command)
            case Tell():
                return await self._tell(writer)
            case Pick(paths):
                self._only = {"edit_file": {"path": paths}}
            case Run():  # with no command
                self._only = {"run_command": {}}
        return None

    async def _chase(self, chaser: Chaser) -> Call | None:
        self._chaser = None
        call = await chaser.next_call(self._writer())
        self._chaser = chaser if call else None
        return call

    async def _tell(self, writer: Writer) -> Call | Reply | None:
        """From the evidence alone, in plain text. A question about the chat itself goes to the chat."""
        if self._done and self._done[-1][1].ok and self._done[-1][1].summary == "1 line":
            return None  # the closing words quote that line, which the model would only retell
        leads, earlier = writer.leads, len(self._session.view.said) > 1
        named = list(dict.fromkeys(mention.path for mention in leads.mentions))
        if not self._done and self._errands is not None and len(named) == 1 and IS_DOCUMENT.search(named[0]):
            self._errands.appendleft(Tell())  # again, once it has been read
            return Call("read_file", {"path": named[0]})
        if not self._done and self._needs_other_tools(leads, named):
            self._leading = False
            return None
        found = [path for path, score in leads.ranked if score * 3 > leads.ranked[0][1]] if not named else []
        if earlier and not any(map(leads.holding, leads.exact_terms)):
            found = []
        evidence = self._evidence(writer, [] if self._done else (named or found)[:_EVIDENCE_FILES])
        self._leading = False
        if not (evidence or self._memories):
            self._only = {ANSWER: {}} if earlier else None
            return None
        question = UserMessage(f"{evidence}{self._guidance}{leads.request}")
        system = "Answer the question briefly, from the text that is given."
        return await self._model.reply(
            Prompt(system, [question], max_tokens=_ANSWER_TOKENS, aside=True), self._channel
        )

    def _needs_other_tools(self, leads: Leads, named: list[str]) -> bool:
        """It calls for a group, and not for a few small files that can simply be shown."""
        shown_whole = named and all(
            focus.is_small(leads.text(path) or "") and leads.text(path) for path in named
        )
        return bool(self._narrower.tools_called_for()) and not shown_whole

    def _evidence(self, writer: Writer, paths: Sequence[str]) -> str:
        return "".join(map(writer.shown, paths)) + retelling.evidence(self._done)

    def _closing(self) -> Reply:
        self._leading = False
        self.shortfalls += retelling.final_failure(self._done)
        text = retelling.closing_words(self._done)
        self._channel.emit(TextDelta(text))
        return Reply(AssistantMessage(text))

    @cached_property
    def _memories(self) -> str:
        return remembering.bearing_on(self._session, self._message.text)

    @cached_property
    def _guidance(self) -> str:
        """A side request sees nothing of the chat, so the memories and skills must come with it."""
        text = skills.applying(self._session, self._message, _SKILL_TOKENS)
        return self._memories + (f"Follow these instructions:\n{text}\n\n" if text else "")

    def _leads(self) -> Leads:
        return Leads(self._message.text, self._session.workbench())  # anew, since files change between steps

    def _writer(self) -> Writer:
        earlier = [tokens.head(said.text, 60) for said in self._session.view.said[-2:-1]]
        leads = self._leads()
        # "Now make it 5" means nothing alone.
        background = f" (This follows on from: {earlier[0]})" if earlier and not leads.mentions else ""
        return Writer(self._model, leads, self._channel, leads.request + background, self._guidance)
