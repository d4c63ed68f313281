"""Leading a weak model through a task: it picks each step under a schema, and code fills the step in."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from agentcli import tokens
from agentcli.agent import memory, skills
from agentcli.agent.driver import Ask, Driver, asks_goal_first
from agentcli.agent.guided.questions import CHANGE_FILES, PASS_TESTS, REPLY, RUN_SOMETHING
from agentcli.agent.guided.rewrite import Rewriter
from agentcli.agent.guided.trial import Trial, tests_in
from agentcli.agent.relevant_files import RelevantFiles
from agentcli.errors import ToolError
from agentcli.messages import AssistantMessage, Call
from agentcli.model.prompt import Choices, Reply
from agentcli.model.protocols.forced_json import ANSWER, CHANGES, FILE_STEPS, RENAME, change_of
from agentcli.workspace.toolchain.file_kinds import IS_CODE, OF_THE_PAST

_SPECIAL_IN_GLOBS = re.compile(r"[][*{}, ]")
_TRIES = 4  # at choosing one step
_LOOKS = 3  # steps, after which it may answer without having changed anything
_NOT_NARROWED = {"run_command", "write_file", RENAME}  # the others are offered file by file
_NEW_NAMES = 3
_EVIDENCE_FILES = 3
_OUTPUT_TOKENS = 400
_SKILL_TOKENS = 500

_MAX_PATHS = 200  # a longer list makes the grammar slow
_EARLIER_FILES = 3


@dataclass
class GuidedDriver(Driver):
    """With guards off it narrows and asks nothing, and only has files written."""

    trial: Trial = field(default_factory=Trial)

    @property
    def _active(self) -> bool:
        return self.session.config.settings.guards

    async def next_reply(self, ask: Ask) -> Reply:
        if not self._active:
            return await ask(None)
        if asks_goal_first(self.session, self.model) and not self.message.piped:
            await self.asker().ask_goal()
        if call := self.trial.next_call(self.done, self.relevant(), self.session.shell.program):
            return Reply(AssistantMessage(calls=(call,)))
        if self.trial.suspects and (self.turn.facts.refused or not await self.asker().wants_tests_fixed()):
            self.trial.suspects = []
        closed = {ANSWER} if self._has_yet_to_try() else set()
        chasing = self.trial.suspects or (self.asker().goal == PASS_TESTS and tests_in(self.relevant()))
        for _ in range(_TRIES):
            options = _narrowed(self, self.trial.suspects, closed)
            if chasing:
                options = _for_failing_tests(options, self.trial.suspects, seen=bool(self.done))
            reply = await ask(options)
            if not (call := next(iter(reply.message.calls), None)):
                break
            if ANSWER in closed and self.removals(self.repaired(call)):
                closed.remove(ANSWER)  # nothing is deleted merely for want of another choice
            elif await self._objection(call):
                # Told that it chose wrongly, a weak model apologises and stops. So it chooses again, from less.
                closed = closed - {ANSWER} | {call.name} & _NOT_NARROWED
            else:
                break
        return reply

    def _has_yet_to_try(self) -> bool:
        """Asked for a fix, a weak model would rather give advice."""
        facts, goal = self.turn.facts, self.asker().goal
        if facts.changed or facts.failed_edits or facts.refused:
            return False
        to_run = goal == RUN_SOMETHING and not any(call.name == "run_command" for call, _ in self.done)
        return len(self.done) < _LOOKS and (to_run or goal in (CHANGE_FILES, PASS_TESTS))

    async def completed(self, call: Call) -> Call:
        if call.problem or call is self.trial.own_call:
            return call
        try:
            if self._active and (problem := await self._objection(call)):
                raise ToolError(problem)
            if _is_unwritten(call):
                return await self._written(call)
            if call.name == RENAME:
                return await self._renamed(call)
        except ToolError as error:
            return replace(call, problem=str(error))
        return self.repaired(call)

    async def _objection(self, call: Call) -> str:
        """Why the step does not fit the request, by the model's own answer to a question about that alone."""
        if call.problem:
            return ""
        if _is_unwritten(call):
            relevant = self.relevant()
            if not (path := self._existing(call)) or path in set(self.trial.suspects) - set(relevant.named):
                return ""
            # No schema can keep a new file's name from being an old one's.
            if path not in _candidates(self, relevant, self.trial.suspects):
                return f"{path} exists, and is not to be changed. Name a new file, or answer."
            if problem := await self.asker().objection_to("edit", path, relevant):
                return problem
            # A new file is made from the old ones as they are, and is often all that was wanted.
            for name in _untried(self, relevant.new_names[:_NEW_NAMES]):
                if await self.asker().wants_created(name):
                    return f"create {name} first."
            return ""
        if call.name == RENAME:
            name, new_name = _names(call)
            fits = re.fullmatch(r"\w+ \w+", f"{name} {new_name}") and new_name in self.relevant().request
            return "" if fits else "give the old and the new name, as the request spells them."
        if problem := await self.objection_to_removal(self.repaired(call)):
            return problem
        return await self.asker().objection_to_running(call.subject) if call.name == "run_command" else ""

    def _existing(self, call: Call) -> str | None:
        project = self.session.project
        with suppress(ToolError):
            if (file := project.resolve(str(call.arguments.get("path", "")))).exists():
                return project.show(file)
        return None

    async def _written(self, call: Call) -> Call:
        project = self.session.project
        path = project.show(project.resolve(str(call.arguments.get("path", ""))))
        writer = Rewriter(self.model, self.relevant(), self.turn, self.task(), self._guidance)
        if not self._existing(call):
            return await writer.create(path, self._evidence(writer, path, new=True))
        if self._active and path in self.trial.suspects:
            return await self.trial.edit(writer, path)
        change = str(call.arguments.get("change", "replace"))
        return await writer.edit(path, change, self._evidence(writer, path, new=False))

    async def _renamed(self, call: Call) -> Call:
        """By scope where Python defines it; elsewhere as a whole word."""
        (name, new_name), relevant = _names(call), self.relevant()
        holding = [path for path in relevant.holding(name) if not OF_THE_PAST.search(path)]
        # In prose, only a name that is no ordinary word is sure to mean the code.
        holding = [
            path for path in holding if IS_CODE.search(path) or not (name.isalpha() and name.islower())
        ]
        if not (meant := await self._meant(holding, relevant)):
            raise ToolError(f"no file that is to change holds {name}.")
        definition = re.compile(rf"^\s*(?:async )?(?:def|class) {re.escape(name)}\b", re.MULTILINE)
        homes = [
            path for path in holding if path.endswith(".py") and definition.search(relevant.text(path) or "")
        ]
        home = [path for path in homes if path in relevant.named] or homes
        if len(home) == 1 and meant == holding:
            return Call("symbols", {"action": "rename", "path": home[0], "name": name, "new_name": new_name})
        files = ",".join(f"./{_SPECIAL_IN_GLOBS.sub('?', path)}" for path in meant)
        return Call(
            "replace_in_files", {"pattern": rf"\b{re.escape(name)}\b", "replacement": new_name, "glob": files}
        )

    async def _meant(self, paths: list[str], relevant: RelevantFiles) -> list[str]:
        """A request may name a file to say where, or where not."""
        if not (self._active and relevant.named):
            return paths
        return [path for path in paths if not await self.asker().objection_to("edit", path, relevant)]

    def _evidence(self, writer: Rewriter, path: str, *, new: bool) -> str:
        """The other files that the request names or the model read, then what was printed."""
        changed = self.turn.facts.changed
        read = {other for _, result in self.done if not result.changed for other in result.seen}
        others = [*writer.relevant.named, *sorted(self.message.seen if new else ()), *sorted(read)]
        sources = [other for other in dict.fromkeys(others) if other != path and other not in changed]
        outputs = (
            f"Output of `{call.subject}`:\n```\n{tokens.tail(result.text, _OUTPUT_TOKENS)}\n```\n\n"
            for call, result in self.done[-2:]
            if result.ok and not (result.changed or result.seen) and result.summary != "no output"
        )
        return "".join([*map(writer.shown, sources[:_EVIDENCE_FILES]), *outputs])

    @cached_property
    def _guidance(self) -> str:
        """A side request sees nothing of the chat, so the memories and skills must come with it."""
        text = skills.applying(self.session, self.message, _SKILL_TOKENS)
        memories = memory.bearing_on(self.session, self.message.text)
        return memories + (f"Follow these instructions:\n{text}\n\n" if text else "")


def _is_unwritten(call: Call) -> bool:
    """A step names a file, and says nothing of what goes into it."""
    return call.name in ("write_file", "edit_file") and set(call.arguments) <= {"path", "change"}


def _names(rename: Call) -> tuple[str, str]:
    return str(rename.arguments.get("name", "")), str(rename.arguments.get("new_name", ""))


def _narrowed(driver: Driver, suspects: Sequence[str], closed: Collection[str]) -> Choices:
    session, relevant = driver.session, driver.relevant()
    toolbox = session.toolbox
    choices: dict[str, Mapping[str, Sequence[str]]] = {
        tool.name: {} for tool in toolbox.declared(session.view.groups)
    }
    questions = driver.asker()
    if "write_file" in choices and (wanted := _untried(driver, questions.new_files)):
        return {"write_file": {"path": wanted}}
    if "read_file" in choices and len(relevant.paths) <= _MAX_PATHS:
        choices["read_file"] = {"path": [path for path in relevant.paths if path not in _read(driver)]}
    files = _candidates(driver, relevant, suspects)
    edits = {
        (call.arguments.get("path"), change_of(call)) for call, _ in driver.done if call.name == "edit_file"
    }
    if "edit_file" in choices:
        paths = [path for path in files if any((path, change) not in edits for change in CHANGES)]
        choices["edit_file"] = {"path": [path for path in paths if questions.allows("edit", path)]}
    if not toolbox.is_off("manage_file"):
        for step, action in FILE_STEPS.items():
            paths = [path for path in files if action == "copy" or questions.allows(action, path)]
            spared = dict(edits) if action == "delete" else {}  # nobody edits a file in order to delete it
            choices[step] = {"path": [path for path in paths if path not in spared]}
    if not (questions.goal == REPLY or toolbox.is_off("symbols") or toolbox.is_off("replace_in_files")):
        choices[RENAME] = {"name": _names_in_code(relevant)}
    choices[ANSWER] = {}
    possible = {step: values for step, values in choices.items() if all(values.values())}
    return {step: values for step, values in possible.items() if step not in closed} or {ANSWER: {}}


def _for_failing_tests(choices: Choices, suspects: Sequence[str], *, seen: bool) -> Choices:
    """See them fail, and then mend the code. Left alone, a weak model edits the tests."""
    if paths := [path for path in suspects if path in choices.get("edit_file", {}).get("path", ())]:
        return {"edit_file": {"path": paths}}
    return {"run_command": {}} if not seen and "run_command" in choices else choices


def _candidates(driver: Driver, relevant: RelevantFiles, suspects: Sequence[str] = ()) -> list[str]:
    """The files that the request may be about. Left to pick from all, a weak model spoils the wrong one."""
    earlier = [] if relevant.mentions else list(driver.session.view.changed)[-_EARLIER_FILES:]
    paths = dict.fromkeys([*relevant.named, *suspects, *relevant.likely, *earlier, *sorted(_read(driver))])
    return [path for path in paths if (driver.session.project.root / path).is_file()]


def _untried(driver: Driver, new_files: Sequence[str]) -> list[str]:
    tried = [call.arguments.get("path") for call, _ in driver.done if call.name == "write_file"]
    return [path for path in new_files if path not in tried]


def _read(driver: Driver) -> set[str]:
    return {path for _, result in driver.done for path in result.seen} | driver.message.seen.keys()


def _names_in_code(relevant: RelevantFiles) -> list[str]:
    """The words of the request that the project's code has too."""
    words = dict.fromkeys(re.findall(r"[A-Za-z_]\w+", relevant.without_paths))
    code = [text for path, text in relevant.searched.items() if IS_CODE.search(path)]
    return [
        word
        for word in list(words)[:60]
        if any(
            word in text and re.search(rf"\b{word} ?(?:\(|=(?!=))|(?:class|define) {word}\b", text)
            for text in code
        )
    ]
