"""Short questions about the request, which the model answers by picking one of a few options.

A file gets one answer, so a request to edit it and then move it may be only half done.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from agentcli import tokens
from agentcli.agent import excerpt
from agentcli.agent.relevant_files import RelevantFiles, stems
from agentcli.events import Channel
from agentcli.messages import AssistantMessage, UserMessage
from agentcli.model.client import Model
from agentcli.model.prompt import Prompt

_SYSTEM = 'You read a request carefully, and answer one question about it, as {"answer": "..."}.'
_ANSWER = re.compile(r'"answer"\s*:\s*("(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*")')
_SHOWN_TOKENS = 120
_SPARE_TOKENS = 60  # a grammar lets a model write some white space
# The first word decides under a grammar. So "delete" starts two, and the model must then say how much.
_EDIT, _CUT, _DELETE = "edit its text", "delete a part of its text", "delete the whole file"
_MOVE, _READ, _KEEP = "move the file", "only read it", "leave it alone"
_FATES = {_EDIT: "edit", _CUT: "edit", _DELETE: "delete", _MOVE: "move", _READ: "keep", _KEEP: "keep"}
_INSTEAD = {
    "edit": "Use edit_file.",
    "keep": "It is to stay as it is.",
    "delete": "It is to be deleted.",
    "move": "It is to be moved.",
}


@dataclass(frozen=True)
class ShortQuestion:
    """With worked examples, without which a weak model's answers are near chance."""

    template: str
    options: Sequence[str]  # with none, the answer is a few free words
    examples: Sequence[tuple[str, ...]] = ()  # what fills the template, then the answer

    async def ask(self, model: Model, channel: Channel, *values: str, shown: str = "") -> str | None:
        """None if the reply is no option, as it may be from a server that holds it to no schema."""
        message = (await model.reply(self.prompt(*values, shown=shown), channel)).message
        found = _ANSWER.search(message.text.strip() or message.reasoning)
        words = str(json.loads(found[1], strict=False)) if found else None
        return words if words in self.options or not self.options else None

    def prompt(self, *values: str, shown: str = "") -> Prompt:
        examples = [
            message
            for *given, answer in self.examples
            for message in (
                UserMessage(self.template.format(*given)),
                AssistantMessage(json.dumps({"answer": answer})),
            )
        ]
        text = {"type": "string", "enum": list(self.options)} if self.options else {"type": "string"}
        return Prompt(
            _SYSTEM,
            [*examples, UserMessage(shown + self.template.format(*values))],
            schema={
                "type": "object",
                "properties": {"answer": text},
                "required": ["answer"],
                "additionalProperties": False,
            },
            max_tokens=max(map(tokens.estimate, self.options), default=0) + _SPARE_TOKENS,
            think="off",
            aside=True,
            quiet="a short answer",
        )


CHANGE_FILES, PASS_TESTS = "edit or create files", "fix failing tests"
RUN_SOMETHING, REPLY = "run a command", "answer in words"
GOAL = ShortQuestion(
    "Request: {}\nWhat does the request want you to do?",
    (CHANGE_FILES, PASS_TESTS, RUN_SOMETHING, REPLY),
    (
        ("The login page crashes, could you sort that out?", CHANGE_FILES),
        ("why is the build so slow", REPLY),
        ("Start hi.sh for me", RUN_SOMETHING),
        ("Darf ich tmp.bin entfernen? Wie groß ist sie?", REPLY),
        ("make check is red since Monday. Look into it and get it passing", PASS_TESTS),
        ("Run the specs and tell me what is wrong", RUN_SOMETHING),
        ("Add a test for the parser", CHANGE_FILES),
        ("Write me a limerick", REPLY),
        ("Entferne aus crew.txt den Koch", CHANGE_FILES),
        ("Rename a.png to logo.png", CHANGE_FILES),
        ("Cambia el color de a.css a azul", CHANGE_FILES),
    ),
)
_FATE = ShortQuestion(
    "Request: {}\nWhat does the request want done with {} right now?",
    tuple(_FATES),
    (
        ("Drop the second verse of song.txt", "song.txt", _CUT),
        ("tmp.bin is junk, get rid of it", "tmp.bin", _DELETE),
        ("List the pets from pets.json in pets.txt", "pets.json", _READ),
        ("Call a.png logo.png", "a.png", _MOVE),
        ("Rename db.cfg section to main", "db.cfg", _EDIT),
        ("Make a cron job that erases mail.log weekly", "mail.log", _KEEP),
        ("Move db.cfg over to the new host, delta", "db.cfg", _EDIT),
        ("Borra viejo.txt", "viejo.txt", _DELETE),
        ("Is it safe to remove util.c?", "util.c", _READ),
        ("in rota.txt, who has the night shift", "rota.txt", _READ),
        ("Put map.svg under art/", "map.svg", _MOVE),
        ("Apaga de dieta.txt o chocolate", "dieta.txt", _CUT),
        ("Erase lib.rs trailing spaces", "lib.rs", _CUT),
        ("Get the links out of page.html into links.md", "page.html", _READ),
        ("Take key.pem off the list in sync.txt", "key.pem", _KEEP),
        ("The colour is red in a.css and b.css; make it blue", "b.css", _EDIT),
        ("rename poem.txt to ode.txt", "poem.txt", _MOVE),
    ),
)
_RUN, _DO_NOT_RUN = "run it", "do not run it"
_COMMAND = ShortQuestion(
    "Request: {}\nDoes the request want `{}` to be run right now?",
    (_RUN, _DO_NOT_RUN),
    (
        ("Start hi.sh for me", "sh hi.sh", _RUN),
        ("Write hi.sh, which says hi", "sh hi.sh", _DO_NOT_RUN),
        ("What does sum.rb print?", "ruby sum.rb", _RUN),
        ("Explain what reset.sh would do", "sh reset.sh", _DO_NOT_RUN),
        ("The tests fail, please fix that", "make test", _RUN),
        ("Note in the diary that I should run clean.pl", "perl clean.pl", _DO_NOT_RUN),
    ),
)
_FIX, _DO_NOT_FIX = "fix them", "no"
_FAILING_TESTS = ShortQuestion(
    "Request: {}\nThe tests fail. Does the request ask you to fix them?",
    (_FIX, _DO_NOT_FIX),
    (
        ("make check is red since Monday, get it passing", _FIX),
        ("Run the specs and tell me what is wrong", _DO_NOT_FIX),
        ("Run the specs, then add a footer to page.html", _DO_NOT_FIX),
        ("Mend the code so that the specs pass; leave the specs alone", _FIX),
    ),
)
_ITSELF, _INSIDE, _NOT_NOW = "the file itself", "something inside the file", "nothing, for now"
_WHAT_GOES = ShortQuestion(
    "Request: {}\nWhat is to be removed: the file {} itself, or something inside the file?",
    (_ITSELF, _INSIDE, _NOT_NOW),
    (
        ("Remove lib.rs comments that are stale", "lib.rs", _INSIDE),
        ("Remove tmp.bin, it is junk", "tmp.bin", _ITSELF),
        ("从 crew.txt 删掉 Bob", "crew.txt", _INSIDE),
        ("Remove a.log once the job has ended", "a.log", _NOT_NOW),
        ("Lösche alt.txt", "alt.txt", _ITSELF),
        ("delete notes.txt duplicates", "notes.txt", _INSIDE),
    ),
)
# The weakest models guess at yes or no, yet copy the right words. Code can check those against the request.
_WHEN = ShortQuestion(
    "Request: {}\nWhen is the file to be deleted?",
    (),
    (
        ("Remove tmp.bin, it is junk", "now"),
        ("Remove a.log once the job has ended", "once the job has ended"),
        ("Lösche alt.txt", "now"),
        ("Drop b.db if nothing reads it, else keep it", "if nothing reads it"),
        ("could you delete x.o for me?", "now"),
    ),
)
_WORDS_TO_REMOVE = ShortQuestion(
    "Request: {}\nWhat is to be removed? Copy the words.",
    (),
    (
        ("Drop Bob from crew.txt", "Bob"),
        ("May I erase a.cfg? What size does it set?", "a.cfg"),
        ("Apaga de dieta.txt o chocolate", "o chocolate"),
    ),
)
_CREATE, _DO_NOT_CREATE = "create it", "it is only mentioned"
_NEW_FILE = ShortQuestion(
    "Request: {}\nThere is no file {}. Does the request want it to be created?",
    (_CREATE, _DO_NOT_CREATE),
    (
        ("Copy the titles of books.xml to titles.md", "titles.md", _CREATE),
        ("List core.txt in skip.cfg", "core.txt", _DO_NOT_CREATE),
        ("In log.md, note that a.js is now b.js", "b.js", _DO_NOT_CREATE),
        ("Split the parser out of big.go into parse.go", "parse.go", _CREATE),
    ),
)
_REMOVE, _STAYS = "remove it", "keep it"
_LINE_GOES = ShortQuestion(
    "Request: {}\nLine: {}\nDoes the request want this line to be removed?",
    (_REMOVE, _STAYS),
    (
        ("Add Eve below Bob", "Bob, mate", _STAYS),
        ("Eve has joined and Bob has left", "Bob, mate", _REMOVE),
        ("Set the width to 4", "# width in metres", _STAYS),
    ),
)
_WHICH_LINE = ShortQuestion(
    "{}\n\nRequest: {}\nWhich line is to be removed?",
    (),
    (("crew.txt:\nAda, cook\nBob, mate", "Bob has left", "Bob, mate"),),
)


class ShortQuestions:
    """About one request. Each is asked once."""

    def __init__(self, model: Model, channel: Channel, request: str) -> None:
        self._model = model
        self._channel = channel
        self._request = request
        self._answers: dict[tuple[str, ...], str | None] = {}
        self._fates: dict[str, str] = {}  # path -> edit, delete, move or keep
        self.goal = ""  # once it is asked: CHANGE_FILES, PASS_TESTS, RUN_SOMETHING or REPLY
        self.new_files: list[str] = []  # that it has said are wanted

    async def ask_goal(self) -> None:
        self.goal = await self._ask(GOAL) or ""

    async def objection_to(self, action: str, path: str, relevant: RelevantFiles) -> str:
        """Why the file is not to be edited, moved or deleted, by the model's own reading. Empty if it is."""
        if self.goal == REPLY:
            return "the request asks only for an answer."
        text = relevant.text(path)
        start = tokens.head(excerpt.of(relevant, text), _SHOWN_TOKENS) if text else "(nothing)"
        answer = await self._ask(_FATE, path, shown="" if text is None else f"{path} holds:\n{start}\n\n")
        if answer == _DELETE and action == "delete":  # it says so too readily, so it is asked how much
            extent = await self._ask(_WHAT_GOES, path)
            answer = _DELETE if extent == _ITSELF else _CUT if extent == _INSIDE else _KEEP
            if answer == _DELETE and text != "" and await self._sets_a_condition():
                answer = _KEEP  # it cannot be trusted to judge one
        fate = self._fates[path] = _FATES[answer or _KEEP]
        if self.allows(action, path):
            return ""
        return f"the request does not ask to {action} {path}. {_INSTEAD[fate]}"

    def allows(self, action: str, path: str) -> bool:
        """As far as it has said. Where it chose to edit and then says to delete, the milder reading wins."""
        fate = self._fates.get(path, action)
        return self.goal != REPLY and (fate == action or (action == "edit" and fate != "keep"))

    async def wants_created(self, name: str) -> bool:
        if name not in self.new_files and await self._ask(_NEW_FILE, name) == _CREATE:
            self.new_files.append(name)
        return name in self.new_files

    async def objection_to_running(self, command: str) -> str:
        return "" if await self._ask(_COMMAND, command) == _RUN else "the request does not ask to run that."

    async def wants_tests_fixed(self) -> bool:
        return self.goal == PASS_TESTS or await self._ask(_FAILING_TESTS) == _FIX

    async def wants_removed(self, line: str) -> bool:
        return await self._ask(_LINE_GOES, line) == _REMOVE

    async def line_to_remove(self, shown: str, lines: Sequence[str]) -> str | None:
        words = await self._ask(_WORDS_TO_REMOVE) or ""
        if not (lines := [line for line in lines if stems(words) & stems(line) or (words and words in line)]):
            return None
        question = replace(_WHICH_LINE, options=[*lines, "none of these"])
        return await question.ask(self._model, self._channel, shown, self._request)

    async def _sets_a_condition(self) -> bool:
        when = (await self._ask(_WHEN) or "").lower()
        return when not in ("", "now") and when in self._request.lower()

    async def _ask(self, question: ShortQuestion, *values: str, shown: str = "") -> str | None:
        if (key := (question.template, shown, *values)) not in self._answers:
            self._answers[key] = await question.ask(
                self._model, self._channel, self._request, *values, shown=shown
            )
        return self._answers[key]
