"""Short questions about the request, which the model answers by picking one of a few options."""

import json
from collections.abc import Sequence

from agentcli import tokens
from agentcli.agent import excerpt
from agentcli.agent.leads import Leads
from agentcli.events import Channel
from agentcli.messages import AssistantMessage, Message, UserMessage
from agentcli.model.client import Model
from agentcli.model.prompt import Prompt

_SYSTEM = 'You read a request carefully, and answer one question about it, as {"answer": "..."}.'
_SHOWN_TOKENS = 120
_SPARE_TOKENS = 60  # a grammar lets a model write some white space
# The first word decides under a grammar. So "delete" starts two, and the model must then say how much.
_EDIT, _CUT, _DELETE = "edit its text", "delete a part of its text", "delete the whole file"
_MOVE, _KEEP = "move the file", "leave it alone"
_FATES = {_EDIT: "edit", _CUT: "edit", _DELETE: "delete", _MOVE: "move", _KEEP: "keep"}
_INSTEAD = {
    "edit": "Use edit_file.",
    "keep": "It is to stay as it is.",
    "delete": "It is to be deleted.",
    "move": "It is to be moved.",
}
_RUN, _DO_NOT_RUN = "run it", "do not run it"
_CREATE, _DO_NOT_CREATE = "create it", "it is only mentioned"


def _fate_question(request: str, path: str, shown: str = "") -> str:
    return f"{shown}Request: {request}\nWhat does the request want done with {path} right now?"


def _run_question(request: str, command: str) -> str:
    return f"Request: {request}\nDoes the request want `{command}` to be run right now?"


def _create_question(request: str, name: str) -> str:
    return f"Request: {request}\nThere is no file {name}. Does the request want it to be created?"


def _line_question(request: str, shown: str) -> str:
    return f"{shown}\n\nRequest: {request}\nWhich line is to be removed?"


def _examples(pairs: Sequence[tuple[str, str]]) -> list[Message]:
    return [
        message
        for question, answer in pairs
        for message in (UserMessage(question), AssistantMessage(json.dumps({"answer": answer})))
    ]


_FATE_EXAMPLES = _examples(
    [
        (_fate_question(request, path), answer)
        for request, path, answer in (
            ("Drop the second verse of song.txt", "song.txt", _CUT),
            ("tmp.bin is junk, get rid of it", "tmp.bin", _DELETE),
            ("List the pets from pets.json in pets.txt", "pets.json", _KEEP),
            ("Call a.png logo.png", "a.png", _MOVE),
            ("Make a cron job that erases mail.log weekly", "mail.log", _KEEP),
            ("Move db.cfg over to the new host, delta", "db.cfg", _EDIT),
            ("Borra viejo.txt", "viejo.txt", _DELETE),
            ("Is it safe to remove util.c?", "util.c", _KEEP),
            ("Put map.svg under art/", "map.svg", _MOVE),
            ("Apaga de dieta.txt o chocolate", "dieta.txt", _CUT),
            ("Erase lib.rs trailing spaces", "lib.rs", _CUT),
            ("Take key.pem off the list in sync.txt", "key.pem", _KEEP),
            ("The colour is red in a.css and b.css; make it blue", "b.css", _EDIT),
        )
    ]
)
_RUN_EXAMPLES = _examples(
    [
        (_run_question(request, command), answer)
        for request, command, answer in (
            ("Start hi.sh for me", "sh hi.sh", _RUN),
            ("Write hi.sh, which says hi", "sh hi.sh", _DO_NOT_RUN),
            ("What does sum.rb print?", "ruby sum.rb", _RUN),
            ("Explain what reset.sh would do", "sh reset.sh", _DO_NOT_RUN),
            ("The tests fail, please fix that", "make test", _RUN),
            ("Note in the diary that I should run clean.pl", "perl clean.pl", _DO_NOT_RUN),
        )
    ]
)
_CREATE_EXAMPLES = _examples(
    [
        (_create_question(request, name), answer)
        for request, name, answer in (
            ("Copy the titles of books.xml to titles.md", "titles.md", _CREATE),
            ("List core.txt in skip.cfg", "core.txt", _DO_NOT_CREATE),
            ("In log.md, note that a.js is now b.js", "b.js", _DO_NOT_CREATE),
            ("Split the parser out of big.go into parse.go", "parse.go", _CREATE),
        )
    ]
)
_LINE_EXAMPLES = _examples([(_line_question("Bob has left", "crew.txt:\nAda, cook\nBob, mate"), "Bob, mate")])


class Questions:
    """About one request. Each is asked once."""

    def __init__(self, model: Model, channel: Channel, request: str) -> None:
        self._model = model
        self._channel = channel
        self._request = request
        self._fates: dict[str, str] = {}  # path -> edit, delete, move or keep
        self._runs: dict[str, bool] = {}
        self._creates: dict[str, bool] = {}

    async def objection_to(self, action: str, path: str, leads: Leads) -> str:
        """Why the file is not to be edited, moved or deleted, by the model's own reading. Empty if it is."""
        if path not in self._fates:
            text = leads.text(path)
            shown = (
                f"{path} holds:\n{tokens.head(excerpt.of(leads, text), _SHOWN_TOKENS) or '(nothing)'}\n\n"
                if text is not None
                else ""
            )
            question = _fate_question(self._request, path, shown)
            answer = await pick(self._model, self._channel, question, list(_FATES), _FATE_EXAMPLES)
            self._fates[path] = _FATES[answer or _KEEP]
        if self.allows(action, path):
            return ""
        return f"the request does not ask to {action} {path}. {_INSTEAD[self._fates[path]]}"

    def allows(self, action: str, path: str) -> bool:
        """As far as it has said. Where it chose to edit and then says to delete, the milder reading wins."""
        fate = self._fates.get(path, action)
        return fate == action or (action == "edit" and fate != "keep")

    async def wants_created(self, name: str) -> bool:
        if name not in self._creates:
            question, options = _create_question(self._request, name), [_CREATE, _DO_NOT_CREATE]
            answer = await pick(self._model, self._channel, question, options, _CREATE_EXAMPLES)
            self._creates[name] = answer == _CREATE
        return self._creates[name]

    @property
    def new_files(self) -> list[str]:
        return [name for name, wanted in self._creates.items() if wanted]

    async def objection_to_running(self, command: str) -> str:
        if command not in self._runs:
            question = _run_question(self._request, command)
            answer = await pick(self._model, self._channel, question, [_RUN, _DO_NOT_RUN], _RUN_EXAMPLES)
            self._runs[command] = answer == _RUN
        return "" if self._runs[command] else "the request does not ask to run that."


async def line_to_remove(
    model: Model, channel: Channel, request: str, shown: str, lines: Sequence[str]
) -> str | None:
    return await pick(model, channel, _line_question(request, shown), lines, _LINE_EXAMPLES)


async def pick(
    model: Model, channel: Channel, question: str, options: Sequence[str], examples: Sequence[Message] = ()
) -> str | None:
    """None if the reply is no option, as it may be from a server that holds it to no schema."""
    answer = {"type": "string", "enum": list(options)}
    schema = {
        "type": "object",
        "properties": {"answer": answer},
        "required": ["answer"],
        "additionalProperties": False,
    }
    prompt = Prompt(
        _SYSTEM,
        [*examples, UserMessage(question)],
        schema=schema,
        max_tokens=max(map(tokens.estimate, options)) + _SPARE_TOKENS,
        think="off",
        aside=True,
        quiet="a short answer",
    )
    message = (await model.reply(prompt, channel)).message
    said = message.text.strip() or message.reasoning
    return next(
        (
            option
            for option in options
            if any(json.dumps(option, ensure_ascii=a) in said for a in (False, True))
        ),
        None,
    )
