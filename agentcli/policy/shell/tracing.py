"""Following a line with loops, variables, substitutions, `xargs` and `find -exec` to the plain commands it runs.

Where names come from a command, as in `git ls-files | xargs wc`, that command is run to learn them: but only
once it has been found to only look, and only if it would print the same a moment later.
"""

import os
import re
import shlex
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from agentcli.errors import AgentError
from agentcli.policy.paths import real
from agentcli.policy.shell import grammar, handed_names, script, variables
from agentcli.policy.shell.grammar import Block, Chain, Compound, Piece, Pieces, Pipeline, Simple, Unfollowed
from agentcli.policy.shell.line import Line
from agentcli.policy.shell.read_only import Where
from agentcli.workspace.shell import Shell

# Past these, the line asks.
_MAX_STEPS = 2000
_MAX_SECONDS = 5
_MAX_STATES = 16
_MAX_CHARACTERS = 500_000  # of a command, or of what one prints

# They stand for what is not known until it runs. No text that is followed holds one.
_SOME_TEXT, _SOME_NUMBER = "\x01", "\x02"

_DOES_NOTHING = re.compile(r":|break|continue|exit( [\d\x02]+)?|set( [-+][eux]+| [-+][eux]*o pipefail)+")
_WRAPPER = re.compile(r"(timeout \d+[sm]?|env) (?!-)")
_ASSIGNMENT = re.compile(r"(\w+)=", re.ASCII)
_TAKES_PIPES = ("diff", "cmp", "comm", "paste", "cat")
_COMPARES_NUMBERS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")
# The output of these depends on the files alone, and not on the time, on chance or on which thread is first.
_STEADY = re.compile(
    r"""(cat|head|tail|wc|sort|uniq|cut|tr|sed|[ef]?grep|echo|printf|pwd|basename|dirname|realpath|which)(\ .*)?
    | ls(\ -[1aAdprRSt]+|\ [^-\ ]\S*)* | find(?!.*\ -([amc](time|min)|printf|ls|newer..)\b)(\ .*)?
    | (?!.*(@\{|--(since|until|after|before|format)))git(\ -C\ \S+)?
      \ (ls-files|ls-tree|diff|grep|rev-parse|merge-base|branch\ --show-current)(\ .*)?""",
    re.VERBOSE | re.DOTALL,
)

Admit = Callable[[str, Path], Line]


class ReadsSecret(Unfollowed):
    """The rest of the line is still followed, since a rule may deny a later piece outright."""


@dataclass(frozen=True)
class _State:
    """One way that things may stand: a `cd` or an assignment may have been skipped."""

    folder: Path
    known: Mapping[str, str]
    fed: bool = False  # its input is a pipe that others share, so what it would read there is not known


@dataclass(frozen=True)
class _Output:
    """How to learn what a pipeline prints."""

    command: str
    ordered: bool = True


class Tracer:
    def __init__(self, shell: Shell, whole: Line, admit: Admit) -> None:
        """`admit` is given each plain command with its folder, and raises Unfollowed unless it only looks."""
        self._shell, self._whole, self._admit = shell, whole, admit
        self._deadline = time.monotonic() + _MAX_SECONDS
        self._steps = 0
        self._secrets: list[ReadsSecret] = []

    def follow(self) -> None:
        """Raises Unfollowed at the first piece that may do more than look."""
        known = variables.readable(self._whole.looking_variables, self._shell.exported())
        try:
            self._block(grammar.parse(self._whole.text), [_State(self._shell.folder, known)])
        except Unfollowed:
            if not self._secrets:
                raise
        if self._secrets:
            raise self._secrets[0]

    @contextmanager
    def _past_secrets(self) -> Iterator[None]:
        try:
            yield
        except ReadsSecret as fault:
            self._secrets.append(fault)

    def _block(self, block: Block, states: list[_State]) -> list[_State]:
        for chain in block:
            states = self._chain(chain, states)
        return states

    def _chain(self, chain: Chain, states: list[_State]) -> list[_State]:
        ended: list[_State] = []
        for joiner, pipeline in chain:
            starts = ended if joiner == "||" else states
            after = [new for state in starts for new in self._pipeline(pipeline, state)[0]]
            ended = self._merged([*ended, *after])
            states = ended if joiner == "||" else self._merged(after)
        return ended

    def _merged(self, states: list[_State]) -> list[_State]:
        distinct = [state for at, state in enumerate(states) if state not in states[:at]]
        if len(distinct) > _MAX_STATES:
            raise Unfollowed(self._whole.text)
        return distinct

    def _pipeline(self, stages: Pipeline, state: _State) -> tuple[list[_State], _Output | None]:
        output: _Output | None = None
        for at, stage in enumerate(stages):
            self._count(stage.source)
            here = replace(state, fed=state.fed or at > 0)
            fed, after, output = output, [here], None  # what reads a secret is never run for its output
            with self._past_secrets():
                if isinstance(stage, Compound):
                    after = self._compound(stage, here, fed)
                else:
                    changed, output = self._simple(stage, here, fed, piped=at > 0)
                    after = [changed]
        return [state] if stages[1:] else after, output  # each stage of several has a shell of its own

    def _count(self, piece: str) -> None:
        self._steps += 1
        if self._steps > _MAX_STEPS or time.monotonic() > self._deadline:
            raise Unfollowed(piece)

    def _compound(self, command: Compound, state: _State, fed: _Output | None) -> list[_State]:
        if command.kind in ("for", "while"):
            return [self._loop(command, state, fed)]
        first, *others = command.bodies
        states = self._block(first, [state])
        for body in others:
            states = self._merged([*states, *self._block(body, states)])
        return [state] if command.kind == "subshell" else states

    def _loop(self, loop: Compound, state: _State, fed: _Output | None) -> _State:
        """No round may depend on an earlier one, so their order and any `break` do not matter."""
        (body,) = loop.bodies
        self._check_name(loop.name, loop.source)
        values = self._listed(loop, state) if loop.kind == "for" else self._lines(loop, state, fed)
        inner = list(_commands_in(body))
        changed = {loop.name, *map(_name_set, inner)}
        rest = replace(
            state, known={name: value for name, value in state.known.items() if name not in changed}
        )
        for value in values or ["."]:
            start = _State(rest.folder, {**rest.known, loop.name: value}, rest.fed or loop.kind == "while")
            self._block(body, [start])
        for command in inner:
            if isinstance(command, Simple) and self._is_cd(command):
                raise Unfollowed(command.source)
        return rest

    @staticmethod
    def _is_cd(command: Simple) -> bool:
        return _bare(command.words[0]) == "cd"

    def _listed(self, loop: Compound, state: _State) -> list[str]:
        fields = [field for word in loop.words for field in self._fields(word, state, loop.source)]
        self._check(" ".join(["echo", *fields]), state, loop.source)  # for what its wildcards match
        values = [text for field in fields for text in script.read(field, {}).expanded(state.folder)]
        if any(map(grammar.CONTROL.search, values)):
            raise Unfollowed(loop.source)
        return values

    def _lines(self, loop: Compound, state: _State, fed: _Output | None) -> list[str]:
        if loop.words:
            fed = _Output(" ".join(["cat <", *self._fields(loop.words[0], state, loop.source)]))
            self._check(fed.command, state, loop.source)
        text = self._printed(fed, state, loop.source)
        if grammar.CONTROL.search(text) or re.search(r"(?m)\\|^[ \t]|[ \t]$", text):  # `read` may drop these
            raise Unfollowed(loop.source)
        return text.removesuffix("\n").split("\n") if text else []

    def _simple(
        self, command: Simple, state: _State, fed: _Output | None, *, piped: bool
    ) -> tuple[_State, _Output | None]:
        source = command.source
        if name := _name_set(command):
            return self._assign(name, command, state), None
        if command.double_brackets:
            self._check(self._as_test(command, state), state, source)
            return state, None
        prefix, words = self._without_wrappers(command)
        program = _bare(words[0])
        fields = [program]
        for word in words[1:]:
            if word[0].kind == "pipe" and program in _TAKES_PIPES and not word[1:]:
                self._block(word[0].body, [state])
                fields.append("-")
            else:
                fields += self._fields(word, state, source, exact=program not in ("echo", "printf"))
        if program == "[" and fields[-1] == "]":
            program, fields = "test", ["test", *fields[1:-1]]
        redirects = [
            " ".join([operator, *self._fields(target, state, source)])
            for operator, target in command.redirects
        ]
        argv = [script.read(field, {}).text for field in fields]
        has_files = any(target for _, target in command.redirects)
        if _DOES_NOTHING.fullmatch(" ".join(argv)) and not prefix and not has_files:
            return state, None
        text = " ".join([*fields, *redirects])
        if not _may_be_unknown(argv, redirects) or (prefix and program == "cd"):
            raise Unfollowed(source)
        steady = self._run(fields, redirects, state, fed, source, piped=piped)
        if program == "cd":
            moved = real(state.folder / argv[-1])
            enters = os.path.isdir(moved) and os.access(moved, os.X_OK)  # noqa: PTH112
            return replace(state, folder=moved) if enters else state, None
        if (
            grammar.CONTROL.search(text)
            or any(word[0].kind == "pipe" for word in words)
            or (piped and not fed)
        ):
            return state, None
        text = " ".join([*prefix, text])
        if fed:  # only sorting makes up for an order that is left to chance
            steady &= fed.ordered or argv == ["sort"]
            return state, _Output(f"{fed.command} | {text}") if steady else None
        return state, _Output(text, ordered=steady) if steady or _lists_by_rg(argv) else None

    def _run(
        self,
        fields: list[str],
        redirects: list[str],
        state: _State,
        fed: _Output | None,
        source: str,
        *,
        piped: bool,
    ) -> bool:
        """Has it admitted, and whatever it runs in turn. Gives whether its output is steady."""
        words = [script.read(field, {}) for field in fields]
        argv = [word.text for word in words]
        if argv[0] != "xargs" and not (argv[0] == "find" and "-exec" in argv):
            line = self._check(" ".join([*fields, *redirects]), state, source, piped=piped)
            # A background job's own input is whatever is sent to it later.
            return bool(_STEADY.fullmatch(" ".join(argv))) and (piped or not line.may_read_input)
        if not all(word.literal for word in words) or self._whole.is_in_the_project(argv[0]):
            raise Unfollowed(source)
        self._check(" ".join(["true", *redirects]), state, source)
        if any(redirect.startswith("<") for redirect in redirects):
            if argv[0] == "find" or redirects[1:]:
                raise Unfollowed(source)
            fed = _Output(f"cat {redirects[0]}")
        names: list[str] | None = None
        handings, steady, rest = list[handed_names.Handing](), True, words
        if argv[0] == "xargs" and (of_xargs := handed_names.of_xargs(argv)):
            handings, steady = [of_xargs[0]], not any(re.match(r"-[0rt]*P|--max-p", word) for word in argv)
            names = handed_names.names_for_xargs(self._printed(fed, state, source), of_xargs[1])
            state = replace(state, fed=False)
        elif argv[0] == "find" and (of_find := handed_names.of_find(argv)):
            listing, handings = of_find
            before = len(listing) - 1
            finder, rest = " ".join([*fields[:before], listing[-1]]), words[before:]
            self._check(finder, state, source)
            # A wildcard may match a name such as -printf.
            spelled = [text for word in words[:before] for text in word.expanded(state.folder)]
            output = (
                _Output(finder) if _STEADY.fullmatch(" ".join(spelled)) and "-print" not in spelled else None
            )
            names = [name for name in self._printed(output, state, source).split("\0") if name]
        if names is None or len(names) > script.MAX_MATCHES or any(word.pattern for word in rest):
            raise Unfollowed(source)
        if any(name.startswith("-") or grammar.CONTROL.search(name) for name in names):
            raise Unfollowed(source)
        secrets = len(self._secrets)
        for handing in handings:
            for command in handing.commands(names):
                self._count(source)
                with self._past_secrets():
                    self._check(shlex.join(command), state, source)
            steady &= bool(_STEADY.fullmatch(" ".join(handing.argv)))
        return steady and len(self._secrets) == secrets

    def _check(self, text: str, state: _State, source: str, *, piped: bool = False) -> Line:
        if len(text) > _MAX_CHARACTERS:
            raise Unfollowed(source)
        try:
            line = self._admit(text.replace(_SOME_TEXT, "x").replace(_SOME_NUMBER, "0"), state.folder)
        except ReadsSecret:
            raise ReadsSecret(source) from None
        except (Unfollowed, AgentError):
            raise Unfollowed(source) from None
        if len(line.script.parts) != 1 or (state.fed and not piped and line.may_read_input):
            raise Unfollowed(source)
        return line

    def _printed(self, output: _Output | None, state: _State, source: str) -> str:
        if output is None or grammar.CONTROL.search(output.command):
            raise Unfollowed(source)
        where = Where(state.folder, self._whole.looking_variables)
        try:
            # `head` ends it as soon as it has printed too much.
            limited = f"{{ {output.command}\n}} </dev/null | head -c {_MAX_CHARACTERS}"
            self._check("head", replace(state, fed=False), source)
            finished = where.probe(self._shell.program, "-c", limited)
        except AgentError:
            raise Unfollowed(source) from None
        if not finished.ok or len(finished.stdout) >= _MAX_CHARACTERS:
            raise Unfollowed(source)
        return os.fsdecode(finished.stdout)

    def _without_wrappers(self, command: Simple) -> tuple[list[str], list[Pieces]]:
        """Those that only limit its time or set its locale, and the rest."""
        words, prefix = command.words, list[str]()
        while words[1:]:
            if variables.HARMLESS_PREFIX.fullmatch(_bare(words[0])) and "timeout" not in prefix:
                taken = [_bare(words[0])]
            elif wrapper := _WRAPPER.match(" ".join(_bare(word) or "-" for word in words[:3])):
                taken = wrapper[1].split()
            else:
                break
            if self._whole.is_in_the_project(taken[0]):
                break
            words, prefix = words[len(taken) :], [*prefix, *taken]
        if not re.fullmatch(r"[\w.+-]+|[\[:]", _bare(words[0])):
            raise Unfollowed(command.source)
        return prefix, words

    def _as_test(self, command: Simple, state: _State) -> str:
        """Unlike `test`, `[[` evaluates what it compares as a number, and that can run a command."""
        words = [self._joined(word, state, command.source) for word in command.words]
        compared = (
            one
            for at, word in enumerate(words)
            if word in _COMPARES_NUMBERS
            for one in words[at - 1 : at + 2 : 2]
        )
        numeric = all(re.fullmatch(r"\s*[\d\x02]+", word) for word in compared)
        if not numeric or _SOME_TEXT in "".join(words) or any(target for _, target in command.redirects):
            raise Unfollowed(command.source)
        return shlex.join(["test", *words])

    def _assign(self, name: str, command: Simple, state: _State) -> _State:
        self._check_name(name, command.source)
        first, *rest = command.words[0]
        value = self._joined((replace(first, text=first.text[len(name) + 1 :]), *rest), state, command.source)
        return replace(state, known={**state.known, name: value})

    def _check_name(self, name: str, source: str) -> None:
        if not variables.may_set(name, self._whole.looking_variables, self._shell.environment):
            raise Unfollowed(source)

    def _joined(self, word: Pieces, state: _State, source: str) -> str:
        """Where bash neither splits a word nor expands its wildcards."""
        if any(piece.kind == "text" and not piece.quoted and "~" in piece.text for piece in word):
            raise Unfollowed(source)
        value = "".join(self._value(piece, state, source, exact=True) for piece in word)
        if len(value) > _MAX_CHARACTERS:
            raise Unfollowed(source)
        return value

    def _fields(self, word: Pieces, state: _State, source: str, *, exact: bool = True) -> list[str]:
        """The words that it becomes, each written out for the shell, with its own wildcards left in."""
        fields: list[list[str]] = [[]]
        for piece in word:
            value = self._value(piece, state, source, exact=exact or not piece.quoted)
            if piece.quoted:
                fields[-1].append(_quoted(value))
            elif piece.kind == "text":
                fields[-1].append(value)
            elif re.search(r"[*?[\\(\x01]", value):
                raise Unfollowed(source)
            else:
                first, *others = re.split(r"[ \t\n]+", value)
                fields[-1].append(first and _quoted(first))
                fields += [[other and _quoted(other)] for other in others]
        # After an expansion, even an empty one, ~ and # are ordinary characters.
        written = ["''" * (field[0] == "") + "".join(field) for field in fields if any(field)]
        for read in (script.read(field, {}) for field in written):
            if not read.literal or grammar.CONTROL.search(read.pattern):  # its matches could be anywhere
                raise Unfollowed(source)
        return written

    def _value(self, piece: Piece, state: _State, source: str, *, exact: bool) -> str:
        if piece.kind == "text":
            return piece.text
        if piece.kind == "output":
            return self._substituted(piece, state, exact=exact)
        if piece.kind == "variable" and piece.text.startswith(("?", "PIPESTATUS[")) and not piece.trim[0]:
            return _SOME_NUMBER
        value = str(state.folder) if piece.text == "PWD" else state.known.get(piece.text)
        if value is None or (piece.trim[0] and (grammar.CONTROL.search(value) or len(value) > 4096)):
            raise Unfollowed(source)
        return variables.trimmed(value, *piece.trim)

    def _substituted(self, piece: Piece, state: _State, *, exact: bool) -> str:
        (first, *others), *later = piece.body
        if others or later:
            self._block(piece.body, [state])
            return _SOME_TEXT
        output = self._pipeline(first[1], state)[1]
        if not exact or output is None:
            return _SOME_TEXT
        value = self._printed(output, state, piece.text).rstrip("\n")
        # Where the order is left to chance, so is which name a command takes for its pattern or script.
        return _SOME_TEXT if grammar.CONTROL.search(value) or not output.ordered else value


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"


def _bare(word: Pieces) -> str:
    """Its text, if it has no quotes or expansions."""
    return word[0].text if len(word) == 1 and word[0].kind == "text" and not word[0].quoted else ""


def _name_set(command: Simple | Compound) -> str:
    """The variable of a loop, or of an assignment that stands alone."""
    if isinstance(command, Compound):
        return command.name
    if command.words[1:] or command.redirects or command.double_brackets:
        return ""
    found = _ASSIGNMENT.match(_bare(command.words[0][:1]))
    return found[1] if found else ""


def _commands_in(block: Iterable[Chain]) -> Iterator[Simple | Compound]:
    """Those that run in the same shell."""
    for command, *piped in (pipeline for chain in block for _, pipeline in chain):
        if not piped:
            yield command
            if isinstance(command, Compound) and command.kind != "subshell":
                yield from _commands_in(chain for body in command.bodies for chain in body)


def _may_be_unknown(argv: list[str], redirects: list[str]) -> bool:
    """Whether each value that is not known stands where no value could do harm."""
    harmless = {"echo": 1, "printf": 2}.get(argv[0], len(argv)) + (argv[:2] == ["printf", "--"])
    rest = "".join([*argv[:harmless], *redirects])
    in_test_or_format = argv[0] in ("test", "printf") and _SOME_NUMBER not in "".join(redirects)
    return _SOME_TEXT not in rest and (_SOME_NUMBER not in rest or in_test_or_format)


def _lists_by_rg(argv: list[str]) -> bool:
    return argv[0] == "rg" and bool({"-l", "--files", "--files-with-matches"} & set(argv))
