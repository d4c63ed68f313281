"""Taking the steps that code can see, and narrowing those that the model must choose."""

import re
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace

from agentcli import tokens
from agentcli.agent import request, verifying
from agentcli.agent.guide import commands, focus, merging, planning
from agentcli.agent.guide.chasing import Chaser
from agentcli.agent.guide.errands import (
    Chase,
    Create,
    Delete,
    Edit,
    Errand,
    Move,
    Pick,
    Run,
    Strike,
    Substitute,
    Tell,
)
from agentcli.agent.guide.writing import Writer
from agentcli.agent.leads import Leads, whole
from agentcli.agent.session import Session
from agentcli.errors import ToolError
from agentcli.events import Channel, TextDelta
from agentcli.messages import AssistantMessage, Call, Result, ToolSpec, UserMessage
from agentcli.model.client import Model
from agentcli.model.prompt import Prompt, Reply
from agentcli.model.protocols.forced_json import ANSWER

Choices = Mapping[str, Mapping[str, Sequence[str]]]
_MAX_PATHS = 200  # a longer list makes the grammar slow
_EVIDENCE_FILES = 3
_ANSWER_TOKENS = 250
_OUTPUT_TOKENS = 400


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
        self._errands: deque[Errand] | None = None
        self._leading = False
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
            plannable = (
                self._active
                and self._session.policy.mode != "plan"
                and not (self._message.images or self._message.piped)
            )
            self._errands = deque(planning.plan(self._leads(), self._session.project) if plannable else ())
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

    def choices(self, tools: Sequence[ToolSpec]) -> Choices | None:
        """Only real files can be named, and what was just done cannot be done again."""
        if self._only or not self._active:
            return self._only
        choices: dict[str, Mapping[str, Sequence[str]]] = {tool.name: {} for tool in tools} | {ANSWER: {}}
        leads = self._leads()
        if request.is_small_talk(leads.request) and not leads.mentions:
            return {ANSWER: {}}  # offered tools, it would use one
        paths = leads.paths
        written = {path for _, result in self._done for path in result.changed}
        read = {path for _, result in self._done for path in result.seen} | self._message.seen.keys()
        for action, used in (("read_file", read), ("edit_file", written)) if len(paths) <= _MAX_PATHS else ():
            choices[action] = {"path": [path for path in paths if path not in used]}
        likeliest = (path for path, score in leads.ranked[:_MAX_PATHS] if score * 1.5 > leads.ranked[0][1])
        if pointed := {mention.path for mention in leads.mentions} or {*likeliest, *read}:
            choices["edit_file"] = {"path": sorted(pointed - written)}  # never a file that little points to
        return {action: values for action, values in choices.items() if all(values.values())}

    async def complete(self, reply: Reply) -> Reply:
        """Fill in a step that names a file to write and does not say what goes into it."""
        calls = [await self._complete(call) for call in reply.message.calls]
        return replace(reply, message=replace(reply.message, calls=tuple(calls)))

    async def _complete(self, call: Call) -> Call:
        if call.name not in ("write_file", "edit_file") or set(call.arguments) != {"path"}:
            return call
        path, writer = str(call.arguments["path"]), self._writer()
        try:
            exists = self._session.project.resolve(path).exists()
            return await (writer.edit(path) if exists else writer.create(path))
        except ToolError as error:
            return replace(call, problem=str(error))

    async def _carry_out(self, errand: Errand) -> Call | Reply | None:
        writer = self._writer()
        match errand:
            case Run(str(command)):
                return Call("run_command", {"command": command})
            case Move(path, to, copy):
                return commands.move(self._session.project, path, to, copy=copy)
            case Delete(path):
                return commands.delete(path)
            case Create(path, sources):
                return await writer.create(path, self._evidence(writer, sources))
            case Edit(path, sources, words):
                if words:
                    writer = replace(writer, leads=writer.leads.about(words), task=words)
                return await writer.edit(path, self._evidence(writer, sources))
            case Substitute(path, old, new):
                text = writer.leads.text(path) or ""
                return Call(
                    "edit_file", {"path": path, **merging.as_edit(text, whole(old).sub(lambda _: new, text))}
                )
            case Strike(path, words):
                return _strike(path, writer.leads.about(words))
            case Chase(command):
                command = command or await verifying.test_command(self._session, self._message.text)
                self._chaser, self._leading = Chaser(command) if command else None, bool(command)
            case Tell():
                return await self._tell(writer)
            case _:
                self._only = (
                    {"edit_file": {"path": errand.paths}} if isinstance(errand, Pick) else {"run_command": {}}
                )
        return None

    async def _chase(self, chaser: Chaser) -> Call | None:
        self._chaser = None
        call = await chaser.next_call(self._writer())
        self._chaser = chaser if call else None
        return call

    async def _tell(self, writer: Writer) -> Reply | None:
        """From the evidence alone, in plain text. A question about the chat itself goes to the chat."""
        if self._done and self._done[-1][1].ok and self._done[-1][1].summary == "1 line":
            return None  # the closing words quote that line, which the model would only retell
        leads, earlier = writer.leads, len(self._session.view.said) > 1
        named = list(dict.fromkeys(mention.path for mention in leads.mentions))
        found = [path for path, score in leads.ranked if score * 3 > leads.ranked[0][1]] if not named else []
        if earlier and not any(map(leads.holding, leads.exact_terms)):
            found = []
        evidence = self._evidence(writer, [] if self._done else (named or found)[:_EVIDENCE_FILES])
        self._leading = False
        if not evidence:
            self._only = {ANSWER: {}} if earlier else None
            return None
        question = UserMessage(f"{evidence}{leads.request}")
        system = "Answer the question briefly, from the text that is given."
        return await self._model.reply(
            Prompt(system, [question], max_tokens=_ANSWER_TOKENS, aside=True), self._channel
        )

    def _evidence(self, writer: Writer, paths: Sequence[str]) -> str:
        outputs = (
            f"Output of `{call.subject}`:\n```\n{tokens.tail(result.text, _OUTPUT_TOKENS)}\n```\n\n"
            for call, result in self._done
            if call.name == "run_command" and result.summary != "no output"
        )
        return "".join([*map(writer.shown, paths), *outputs])

    def _closing(self) -> Reply:
        """Told by code, since these models report work that they did not do."""
        self._leading = False
        lines = []
        for call, result in self._done:
            if not result.ok and not result.refused and call is self._done[-1][0]:
                self.shortfalls.append(f"{call.name} {call.subject} failed: {result.summary}.")
            elif result.ok and call.name == "run_command":
                output = (
                    "" if result.summary == "no output" else f"\n```\n{tokens.tail(result.text, 200)}\n```"
                )
                lines.append(f"Ran `{call.subject}`.{output}")
            elif result.ok:
                lines.append(re.sub(r" \(.*", ".", result.text.partition("\n")[0]))
        text = "\n".join(lines) or "Nothing was changed."
        self._channel.emit(TextDelta(text))
        return Reply(AssistantMessage(text))

    def _leads(self) -> Leads:
        return Leads(self._message.text, self._session.workbench())  # anew, since files change between steps

    def _writer(self) -> Writer:
        earlier = [tokens.head(said.text, 60) for said in self._session.view.said[-2:-1]]
        leads = self._leads()
        # "Now make it 5" means nothing alone.
        background = f" (This follows on from: {earlier[0]})" if earlier and not leads.mentions else ""
        return Writer(self._model, leads, self._channel, leads.request + background)


def _strike(path: str, leads: Leads) -> Call:
    text = leads.text(path) or ""
    lines = text.splitlines(keepends=True)
    if (at := focus.only_line(leads, lines)) is None:
        raise ToolError(f"it is not clear which line of {path} is to go.")
    return Call("edit_file", {"path": path, **merging.as_edit(text, "".join(lines[:at] + lines[at + 1 :]))})
