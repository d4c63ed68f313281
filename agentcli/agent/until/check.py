"""Running the user's check, and reading how many tests still fail."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from agentcli.agent.command_line import CommandLine
from agentcli.agent.inspector import TEST_SECONDS
from agentcli.agent.session import Session
from agentcli.agent.turn import Turn
from agentcli.errors import UsageError
from agentcli.events import Notice
from agentcli.messages import Call, Result
from agentcli.policy.intents import UserCheck
from agentcli.tools import failures, truncate
from agentcli.tools.code.findings import NO_MODULE, FindingReader

_OUTPUT_TOKENS = 2000  # twenty failures mostly have one cause, and take a laptop minutes to read
_ALL_OUTPUT = 10**6
_CANNOT_START = ("exit code 126", "exit code 127", "exit code 9009")
_SHELL_ERROR = re.compile(
    r"\A\S*sh: .*(?:syntax error|unexpected EOF)|is not recognized as (?:a|the) name of a cmdlet"
    r"|\AParserError: line "
)


@dataclass(frozen=True)
class Verdict:
    """The fields are a stored format."""

    passed: bool
    tests: dict[str, int]  # how many passed, failed and were skipped, as far as the output says
    errors: int = 0  # lines that tell of a failure
    void: str = ""  # why a pass, or a count, does not hold
    output: str = ""  # as the model gets it

    @property
    def failing(self) -> int | None:
        return 0 if self.passed else self.tests.get("failed") or None

    @property
    def state(self) -> str:
        """In words that follow the command."""
        return "passes" if self.passed else f"does not count: {self.void}" if self.void else "still fails"

    @property
    def rank(self) -> tuple[int, ...]:
        """Higher is better. Tests that pass come first, since code that does not build fails only one."""
        tests = Counter(self.tests)
        counted = bool(tests["passed"] or tests["failed"])
        return (
            self.passed,
            not self.void,
            tests["passed"],
            counted,
            -tests["failed"],
            -self.errors * (not counted),
        )


class Check:
    def __init__(self, session: Session, command: str) -> None:
        self.command = command
        self._session = session
        # As they are now: what the model exports later must not reach its judge. Python takes a file for
        # unchanged if it has the same size and second, which a quick round can give it.
        variables = session.shell.vetted | {"PYTHONDONTWRITEBYTECODE": "1"}
        self._intent = UserCheck(
            command, max(TEST_SECONDS, session.config.settings.command_timeout), variables=variables
        )

    async def first(self, turn: Turn) -> Verdict:
        """Before any work. Raises UsageError if the command cannot start."""
        policy = self._session.policy
        if policy.mode == "auto" and (problem := policy.sandbox.problem()):
            told = f"`{self.command}` runs the model's code with all your rights: {problem}."
            turn.emit(Notice(told, "warning"))
        result = await self._result(turn)
        output = result.text.partition("\n")[2].strip()
        lacks_runner = (
            NO_MODULE.match(output) and CommandLine(self.command, self._session.shell.program).runs_tests
        )
        never_ran = (
            not result.ran or result.summary in _CANNOT_START or lacks_runner or _SHELL_ERROR.search(output)
        )
        if never_ran and not result.ok:
            why = (output or result.text.removeprefix("Error: ")).removesuffix(" Do not try it again.")
            raise UsageError(
                f"`{self.command}` cannot start: {why[-300:].rstrip('.')}. Give --until one that does."
            )
        return self._verdict(result)

    async def run(self, turn: Turn) -> Verdict:
        return self._verdict(await self._result(turn))

    async def _result(self, turn: Turn) -> Result:
        ctx = replace(self._session.tool_context(), result_tokens=_ALL_OUTPUT)
        call = Call("until", {"command": self.command})
        return await self._session.dispatcher.run(call, ctx, turn, intent=self._intent, by_user=True)

    def _verdict(self, result: Result) -> Verdict:
        ctx = self._session.tool_context()
        totals = FindingReader(result.text, ctx.project, ctx.project.root).totals() or Counter()
        output = truncate.fit(
            result.text, min(ctx.result_tokens, _OUTPUT_TOKENS), ctx.saved_results, is_output=True
        )
        errors = len(failures.lines(result.text.partition("\n")[2], _ALL_OUTPUT))
        return Verdict(result.ok, dict(+totals), errors, output=output)
