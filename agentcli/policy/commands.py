"""Deciding about a command: what forbids it, what frees it, and where it runs."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from agentcli.policy.decision import PLANNING, Decision, allow_flag
from agentcli.policy.paths import PathRules, literal
from agentcli.policy.rules import READ, RUN, Rule, Rulebook
from agentcli.policy.shell import effects, gh, git_read_only, installs, matching, wildcards
from agentcli.policy.shell.grammar import Unfollowed
from agentcli.policy.shell.line import Line
from agentcli.policy.shell.script import Part
from agentcli.policy.shell.tracing import ReadsSecret, Tracer
from agentcli.policy.shell.wrappers import git_arguments
from agentcli.settings.schema import Mode
from agentcli.workspace.sandbox.sandbox import Sandbox
from agentcli.workspace.shell import Shell
from agentcli.workspace.shell_program import kind_of
from agentcli.workspace.snapshots.effects import Effects

# These tools run one program, so a rule on one is a rule on that program's command line.
_PROGRAM_OF = {"git": "git", "github": "gh"}
_JUDGED_HERE = {"git-writes", "installs"}  # capabilities that no rule on commands expresses

# What further arguments do to any other script is not known.
_OTHER_SCRIPT = re.compile(r"(npm|pnpm|yarn|bun) run (?!(build|(test|lint|check|typecheck|format)(:.*)?)$).*")
_ONLY_REPORTS = frozenset({"--check", "--diff"})  # without these, a formatter writes
# Each use of these deserves a look, even word for word.
_NEVER = re.compile(
    r"rm|rmdir|unlink|shred|dd|truncate|sudo|doas|su|eval|exec|xargs|env|p?kill|killall|(remove|stop|clear)-\w+|invoke-expression"
)
_NEVER_IN_GIT = frozenset({"reset", "clean", "checkout", "restore", "rm"})
_INLINE_CODE = frozenset({"-c", "-e", "--eval", "-Command"})
_MAX_LENGTH = 120


class Judge:
    """For one command line."""

    def __init__(
        self, text: str, shell: Shell, places: PathRules, rules: Rulebook, own_rule: Rule | None = None
    ) -> None:
        """`own_rule` allows the call of another tool than run_command, which this line stands for."""
        self._own_rule = None if own_rule and own_rule.tool in _PROGRAM_OF else own_rule
        self._line = Line(text, shell, places)
        self._shell = shell
        self._places = places
        self._rules = rules
        self._traced: dict[tuple[str, Path], Line] = {}  # the plain commands that the line was followed to
        self._traced_ban = ""  # what forbids one of them
        self._traced_secret: Path | None = None  # the first that one of them would read
        self._off = rules.off
        self._allow = [rule for rule in rules.allow if rule.tool in (RUN, "git")]
        # Not for the shell, where gh can do much that the tool refuses.
        self._allow_github = [rule for rule in rules.allow if rule.tool == "github"]
        self._deny = [rule for rule in rules.deny if rule.tool in (RUN, *_PROGRAM_OF)]

    @wildcards.one_limit()
    def for_the_user(self) -> Decision:
        if danger := self._line.catastrophe():
            return Decision("deny", f"this would {danger}, which agentcli never does")
        if ban := self._line.read_ban():
            return Decision("deny", ban)
        return Decision("allow", "typed by the user", variables=dict(self._shell.vetted))

    @wildcards.one_limit()
    def for_the_model(self, mode: Mode, sandbox: Sandbox, *, yes: bool) -> Decision:
        line = self._line
        if (always := self.for_the_user()).verdict == "deny":
            return always
        if ban := self.rule_ban() or line.write_ban():
            return Decision("deny", ban)
        if settled := self._as_a_look(planning=mode == "plan"):
            return settled
        sandboxed = mode == "auto" and not sandbox.problem()
        outside = sandboxed and line.outgrows_sandbox(network=sandbox.network)
        if question := self._question():
            return replace(question, sandboxed=sandboxed and not outside)
        if outside:
            return self.outside_the_sandbox()
        if sandboxed:
            return Decision("allow", "auto mode", sandboxed=True)
        if ruled := self._by_rule(blanket=True):
            return ruled
        if mode == "auto":  # whoever chose it with --yes counted on the sandbox
            return self._ask("there is no sandbox", "--mode edit --yes")
        if yes:
            return Decision("allow", "--yes")
        if sandbox.problem() or line.outgrows_sandbox(network=sandbox.network):
            return self._ask("", "--yes")
        return replace(self._ask("", "--mode auto or --yes"), free_in="auto")

    @wildcards.one_limit()
    def outside_the_sandbox(self) -> Decision:
        if ruled := self._by_rule(blanket=False):
            return ruled
        asked = self._ask("it needs more than the sandbox gives", "")
        return replace(asked, flag=allow_flag(asked.rule or self._exact_rule))

    @wildcards.one_limit()
    def effects(self) -> Effects:
        return effects.read(self._line).with_stored_names()

    def rule_ban(self) -> str:
        parts = self._line.everything.parts
        for rule in self._deny:
            pattern = _pattern(rule)
            readings = {pattern, self._line.reader.in_rule(pattern)}
            if pattern in ("", self._line.text.strip()) or any(
                matching.denies(one, part) for one in readings for part in parts
            ):
                return rule.denial
        off = (name for part in parts for name in _capabilities(part) if name in self._off)
        return next((f"{name} is switched off" for name in off), "")

    def allowing_rules(self, *, blanket: bool) -> list[Rule]:
        """For what our own code does in the line's place. `blanket` admits a rule that names no command."""
        return self._covering([*self._allow, *self._allow_github], blanket=blanket)

    def _covering(self, rules: list[Rule], *, blanket: bool) -> list[Rule]:
        """Those that together cover the line."""
        line = self._line
        named = [rule for rule in rules if _pattern(rule).strip("* ")]
        whole = [rule for rule in rules if blanket and rule not in named]
        if whole := [rule for rule in named if _pattern(rule) == line.text.strip()] or whole:
            return whole[:1]
        if not line.script.plain:
            return []
        found = [
            next((rule for rule in named if line.is_covered(part, _pattern(rule))), None)
            for part in line.unfree
        ]
        return list(dict.fromkeys(filter(None, found))) if all(found) else []

    def _as_a_look(self, *, planning: bool) -> Decision | None:
        """What is settled by whether it only looks, and at what."""
        line = self._line
        if not (fault := self._fault()):
            files = tuple(dict.fromkeys(file for one in self._traced.values() for file in one.files_read))
            return Decision(
                "allow", "it only reads", read_only=True, files_read=files, variables=line.looking_variables
            )
        if self._traced_ban:
            return Decision("deny", self._traced_ban)
        if planning:
            secret = self._secret()
            why = (
                f"would read {secret}, which may hold secrets"
                if secret
                else "is not known to only read the project"
            )
            shown = fault if len(fault) <= _MAX_LENGTH else f"{fault[:_MAX_LENGTH]}…"
            return replace(PLANNING, reason=f"{PLANNING.reason}, and `{' '.join(shown.split())}` {why}")
        return None

    def _fault(self) -> str:
        """The first piece of the line that may do more than look; empty if there is none."""
        line = self._line
        if line.read_only:
            return ""
        if kind_of(self._shell.program) != "bash":  # in Git Bash, a path's text is not what we would follow
            return (line.script.plain and shlex.join(line.unfree[0].spellings[0])) or line.text or "(nothing)"
        try:
            Tracer(self._shell, line, self._admit).follow()
        except Unfollowed as fault:
            return fault.piece or "(nothing)"
        return ""

    def _admit(self, text: str, folder: Path) -> Line:
        if (text, folder) not in self._traced:
            judge = Judge(text, self._shell.at(folder), self._places, self._rules)
            if ban := judge.rule_ban() or judge._line.read_ban():
                self._traced_ban = ban
                raise Unfollowed(text)
            if not judge._line.read_only:
                secret = judge._line.secret()
                self._traced_secret = self._traced_secret or secret
                raise ReadsSecret(text) if secret else Unfollowed(text)
            self._traced[text, folder] = judge._line
        return self._traced[text, folder]

    def _secret(self) -> str:
        secret = self._line.secret() or self._traced_secret
        return self._places.project.show(secret) if secret else ""

    def _question(self) -> Decision | None:
        """What must be asked in every mode, unless a rule names it."""
        line = self._line
        if any(map(matching.forcing_words, line.everything.parts)):
            question = Decision("ask", "a forced push can destroy work", allow_flag(self._exact_rule))
        elif (self._deny or self._off & _JUDGED_HERE) and line.everything.opaque:
            question = Decision("ask", "the deny rules cannot see what it runs", allow_flag(self._exact_rule))
        elif shown := self._secret():
            rule = Rule(READ, literal(shown))
            question = Decision("ask", f"{shown} may hold secrets", f"--yes or {allow_flag(str(rule))}")
        else:
            return None
        return None if self._covering(self._allow, blanket=False) else question

    def _by_rule(self, *, blanket: bool) -> Decision | None:
        """Nobody saw what was exported in the sandbox, so a rule's command runs without it."""
        rules = self._covering(self._allow, blanket=blanket)
        if not rules and self._own_rule and (blanket or self._own_rule.pattern.strip("* ")):
            rules = [self._own_rule]
        vetted: Mapping[str, str] = self._shell.vetted
        # With another PATH it would be another program, such as the system's pip for a venv's.
        if not rules or vetted.get("PATH") != self._shell.environment.get("PATH"):
            return None
        return Decision("allow", f"the rule {', '.join(map(str, rules))}", variables=dict(vetted))

    def _ask(self, reason: str, flag: str) -> Decision:
        line = self._line
        waiting = [
            part
            for part in line.unfree
            if not any(line.is_covered(part, _pattern(rule)) for rule in self._allow)
        ]
        pattern = suggested_pattern(waiting[0]) if line.script.plain and len(waiting) == 1 else ""
        safe = pattern and line.is_covered(waiting[0], pattern) and not matching.forcing_words(waiting[0])
        return Decision("ask", reason, flag, str(Rule(RUN, pattern)) if safe else "")

    @property
    def _exact_rule(self) -> str:
        return str(Rule(RUN, self._line.text.strip()))


def _pattern(rule: Rule) -> str:
    if not (program := _PROGRAM_OF.get(rule.tool)):
        return rule.pattern
    return f"{program} {rule.pattern.removeprefix(f'{program} ') or '*'}"


def _capabilities(part: Part) -> tuple[str, ...]:
    """What it needs switched on, beyond what rules on commands express."""
    if part.program == "gh":
        return gh.capabilities(part.argv[1:])
    if part.program == "git":
        return () if git_read_only.changes_nothing(git_arguments(part)) else ("git-writes",)
    return ("installs",) if installs.installs(part.program, part.argv[1:]) else ()


def suggested_pattern(part: Part) -> str:
    """Empty when no rule would be safe."""
    argv, names = part.spellings[0], [part.program, *(line[0] for line in part.written)]
    if not argv or part.outputs or part.assignments or any(map(_NEVER.fullmatch, names)):
        return ""
    for length in range(min(len(argv), 4), 0, -1):
        start = shlex.join(argv[:length])
        if matching.OPEN_ENDED.fullmatch(start) and _is_usual(start, part):
            return f"{start}*"
    if _INLINE_CODE.intersection(argv) or (part.program == "git" and _NEVER_IN_GIT.intersection(argv)):
        return ""
    line = shlex.join(argv)
    exact = not any(word.pattern for word in part.words) and "*" not in line
    return line if exact and line.isprintable() and len(line) <= _MAX_LENGTH else ""


def _is_usual(start: str, part: Part) -> bool:
    """Whether the rule with a star would allow this command, and nothing much worse."""
    if _OTHER_SCRIPT.fullmatch(start) or _ONLY_REPORTS.intersection(part.argv):
        return False
    return matching.allows(f"{start}*", part, matching.stretching_words(part, part.argv[1:]))
