"""Getting the next reply from a model that makes its own calls, with help only where it has slipped."""

import posixpath
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from agentcli import tokens
from agentcli.agent import guards
from agentcli.agent.command_line import CommandLine
from agentcli.agent.facts import patched
from agentcli.agent.relevant_files import RelevantFiles
from agentcli.agent.session import Session
from agentcli.agent.turn import Turn
from agentcli.errors import ToolError
from agentcli.events import Notice
from agentcli.messages import AssistantMessage, Call, Result, UserMessage
from agentcli.model.client import Model
from agentcli.model.prompt import Choices, Reply

if TYPE_CHECKING:
    from agentcli.agent.guided.questions import ShortQuestions

Ask = Callable[[Choices | None], Awaitable[Reply]]

_MISSES = 2  # of one file's text in a row, after which the model is shown the lines and writes them anew
_HINT_TOKENS = 200


@dataclass
class Driver:
    """For one message of the user's."""

    session: Session
    model: Model
    message: UserMessage
    turn: Turn
    done: Sequence[tuple[Call, Result]]  # the loop's own list, which grows
    questions: "ShortQuestions | None" = None
    rewrote_at: int = 0  # the number of calls by then

    async def next_reply(self, ask: Ask) -> Reply:
        rewritten = self.session.config.settings.guards and await self._rewrite_after_misses()
        return Reply(AssistantMessage(calls=(rewritten,))) if rewritten else await ask(None)

    async def completed(self, call: Call) -> Call:
        """The call as it is to run. One that is not to run has a `problem`."""
        call = self.repaired(call)
        if call.problem or not (self.model.is_weak and self.session.config.settings.guards):
            return call
        return replace(call, problem=await self.objection_to_removal(call))

    def repaired(self, call: Call) -> Call:
        from agentcli.tools import repair  # kept out of start-up

        session = self.session
        return (
            repair.repaired(call, session.toolbox, session.project, session.shell.program)
            if session.config.settings.repairs
            else call
        )

    def only_talked(self, answer: str) -> bool:
        """Whether nothing was done, though the answer tells of a change or shows a file's text."""
        facts = self.turn.facts
        asks_of_the_past = "?" in self.message.text and self.session.view.changed
        if facts.changed or facts.acted or self.message.piped or asks_of_the_past:
            return False
        relevant = self.relevant()
        if "```" in answer and (relevant.new_names or (self.model.is_weak and relevant.named)):
            return True
        # With no file in the request, "Fixed the parser" may be the very text that was wanted.
        return guards.claims_a_change(answer, bare=bool(relevant.named or relevant.new_names))

    async def objection_to_removal(self, call: Call) -> str:
        """A weak model takes "remove a.py's imports" for "remove a.py", and knows better when it is asked."""
        for action, path in self.removals(call):
            if problem := await self.asker().objection_to(action, path, self.relevant()):
                return problem
        return ""

    def relevant(self) -> RelevantFiles:
        return RelevantFiles(
            self.message.text, self.session.tool_context()
        )  # anew, since files change between steps

    def task(self) -> str:
        """The request, for a side request that sees nothing of the chat. "Now make it 5" means nothing alone."""
        relevant, earlier = self.relevant(), self.session.view.said[-2:-1]
        if not earlier or relevant.mentions:
            return relevant.request
        return f"{relevant.request} (This follows on from: {tokens.head(earlier[0].text, 60)})"

    def asker(self) -> "ShortQuestions":
        from agentcli.agent.guided.questions import ShortQuestions

        self.questions = self.questions or ShortQuestions(self.model, self.turn, self.task())
        return self.questions

    def removals(self, call: Call) -> list[tuple[str, str]]:
        """The files that it deletes or moves, of those that were there before this message."""
        found = patched(call)
        if call.name == "manage_file":
            found = [(call.action, str(call.arguments.get("path")))]
        elif call.name == "run_command":
            found = CommandLine(call.subject, self.session.shell.program).removals
        made = self.turn.facts.created
        return [(action, path) for action, path in found if action in ("delete", "move") and path not in made]

    async def _rewrite_after_misses(self) -> Call | None:
        """A model that cannot copy `old_text` can still rewrite lines that are put before it."""
        if not self.done or not _is_a_miss(*(last := self.done[-1])):
            return None
        path, misses = str(last[0].arguments["path"]), 0
        for call, result in self.done:
            if call.name == "edit_file" and call.arguments.get("path") == path:
                misses = misses + 1 if _is_a_miss(call, result) else 0
        if misses != _MISSES or self.rewrote_at == len(self.done):
            return None
        self.rewrote_at = len(self.done)
        relevant = self.relevant()
        if self.model.is_weak and posixpath.normpath(path) not in (*relevant.named, *relevant.likely):
            return None  # it is probably at the wrong file, where its misses do no harm
        from agentcli.agent.guided.rewrite import Rewriter

        old, new = (
            tokens.head(str(last[0].arguments.get(key)), _HINT_TOKENS) for key in ("old_text", "new_text")
        )
        self.turn.emit(Notice(f"Two edits of {path} missed, so the model is asked to rewrite those lines."))
        # A capable model's edit is one step of a long task, and says best what it is about.
        about = self.message.text if self.model.is_weak else old
        task = self.task() if self.model.is_weak else f"Change what is most like\n{old}\nto\n{new}"
        try:
            return await Rewriter(self.model, relevant.about(about), self.turn, task).edit(path, "replace")
        except ToolError:
            return None


def _is_a_miss(call: Call, result: Result) -> bool:
    return (
        call.name == "edit_file"
        and "path" in call.arguments
        and result.text.startswith("Error: old_text is not in")
    )


def asks_goal_first(session: Session, model: Model) -> bool:
    """Whether a typed message begins with a side question about what it wants."""
    guided = model.protocol == "json" and session.config.settings.guards
    return guided and model.is_weak and session.policy.mode != "plan"
