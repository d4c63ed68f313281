"""Reading a request as a list of things to do, where its wording leaves no doubt. It knows English."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from agentcli.agent import request
from agentcli.agent.guide import commands, focus
from agentcli.agent.leads import Leads, Mention, stems, whole
from agentcli.workspace.project import Project


@dataclass(frozen=True)
class Run:
    command: str | None  # None: the model must write it


@dataclass(frozen=True)
class Move:
    path: str
    to: str
    copy: bool = False


@dataclass(frozen=True)
class Delete:
    path: str


@dataclass(frozen=True)
class Create:
    path: str
    sources: tuple[str, ...] = ()


@dataclass(frozen=True)
class Edit:
    path: str
    sources: tuple[str, ...] = ()
    words: str = ""  # the part of the request that it is for; empty for all


@dataclass(frozen=True)
class Strike:
    """Remove the line that these words describe. Asked to leave a line out, a weak model copies it."""

    path: str
    words: str


@dataclass(frozen=True)
class Substitute:
    path: str
    old: str
    new: str


@dataclass(frozen=True)
class Pick:
    """The model must say which of these to edit."""

    paths: tuple[str, ...]


@dataclass(frozen=True)
class Chase:
    """Run the tests, and mend what fails."""

    command: str | None


@dataclass(frozen=True)
class Tell:
    """Answer a question."""


Errand = Run | Move | Delete | Create | Edit | Strike | Substitute | Pick | Chase | Tell

_EXTENSIONS = (
    "py|js|mjs|cjs|jsx|ts|tsx|c|h|cc|cpp|hpp|rs|go|rb|java|sh|html|css|md|rst|txt|json|ya?ml|toml|ini|cfg|conf|csv|xml"
    "|sql|log|bak|example"
)
_NEW_NAME = re.compile(
    rf"(?<![\w@*./-])(?:(?:[\w.-]+/)*[\w.-]*\w\.(?:{_EXTENSIONS})|\.[a-z][\w-]+|Makefile|Dockerfile)(?![\w/-])"
    r"|(?<=file called )[\w./-]*\w|(?<=file named )[\w./-]*\w|\b[A-Z]{4,}(?= file)"
)
_MAKES = re.compile(
    r"\b(?:create|make|write|add|start|generate|need|want|new|called|named)\b(?: \S+){0,4} [`\"']?$", re.I
)
_GOES_INTO = re.compile(r"\b(?:into|to|in|as)(?: (?:a|the|new|file))* [`\"']?$", re.IGNORECASE)
_REPOINTS = re.compile(r"\b(?:change|update|set|replace|point|rename|switch|link|should)\b", re.IGNORECASE)
_READ_FROM = re.compile(
    r"\b(?:from|out of|using|like|as in|based on|read|see|check|match(?:es)?|look (?:at|in))(?: the)? $", re.I
)
_FILE_WORDS = r"(?: (?:the|that|this|file|old|unused|empty|stale|leftover|obsolete|script))* "
_MOVES = re.compile(rf"\b(rename|move|mv|copy|cp|duplicate){_FILE_WORDS}$", re.IGNORECASE)
_DESTINATION = re.compile(
    r"(?: file)? (?:over )?(?:to|into|as|under|->|→)(?: (?:a|the|new|folder|directory|called|named))* "
    r"[`\"']?([\w./-]*[\w/])[`\"']?( (?:sub)?(?:folder|directory|dir))?",
    re.IGNORECASE,
)
_DELETES = re.compile(rf"\b(?:delete|remove|rm|erase|trash|get rid of){_FILE_WORDS}$", re.IGNORECASE)
_IT = re.compile(r"\b(?:(delete|remove|get rid of)|(rename|move)) (?:it|that|the file)\b", re.IGNORECASE)
_LISTS = re.compile(r"\b(?:add|list|mention|remove|delete|drop) $", re.IGNORECASE)
_NEXT_CHANGE = re.compile(r",? (?:and|then) (?:also )?(?=(?:add|append|change|set|fix|remove|delete|drop)\b)")
_STRIKES = re.compile(
    r"\b(?:remove|delete|drop|take out|get rid of) (?:(?!all|every|from|of|in)\S+ ){0,4}"
    r"(?:line|bullet|row|entry|item|setting|import|comment)\b",
    re.IGNORECASE,
)
_DELETES_A_FILE = re.compile(
    r"\b(?:delete|remove|get rid of) ((?:\w+ ){1,4}(?:file|log|script|backup|dump))(?:[.?!,]|$| (?:in|please)\b)",
    re.I,
)
_SAVES_OUTPUT = re.compile(r"\b(?:save|write|put|store|redirect)\b.{0,20}\b(?:output|what it prints)\b", re.I)
_LISTED = re.compile(r",? (?:and |or )?")
_RUNS = re.compile(r"(?:run|execute|launch)(?:ning)?\b", re.IGNORECASE)
_ASKS_OUTPUT = re.compile(r"\b(?:prints?|outputs?|when (?:you |I )?run|if (?:you |I )run)\b", re.IGNORECASE)
_VALUE = r"""(?:"([^"\n]+)"|`([^`\n]+)`|'([^'\n]+)'|([^\s"`']*[^\s"`'.,;:?!]))"""
_SUBSTITUTIONS = (
    re.compile(rf"\bfrom {_VALUE} to {_VALUE}", re.I),
    re.compile(rf"\breplace {_VALUE} (?:with|by) {_VALUE}", re.I),
)
_NAME = r"`?([A-Za-z_]\w*)(?:\(\))?`?"
_RENAMES = re.compile(
    rf"\brename (?:(?:the|function|method|variable|class|constant|macro|helper) )*{_NAME}"
    rf"(?: \S+){{0,4}}? (?:to|as|->|→) {_NAME}"
    rf"|\b(?:call it|rename it to|be (?:called|named|renamed to)) {_NAME}",
    re.IGNORECASE,
)
_EVERYWHERE = re.compile(
    r"\b(?:everywhere|across|throughout|all|every|callers?|usages?|uses|wherever|both)\b", re.I
)
_FORBIDS_AN_ACT = re.compile(r"\b(?:don'?t|not|never) (?:delete|remove|rm|move|rename|run)\b", re.IGNORECASE)
_LONGEST = 600
_MOST_FILES = 8
_CLEAR_LEAD = 1.3


def plan(leads: Leads, project: Project) -> list[Errand]:
    """Empty when the request is not understood, and the model must find its own way."""
    if "\n\n" in leads.request or len(leads.request) > _LONGEST:
        return []  # what was pasted or piped in is material, never orders
    return list(_Planner(leads, project).errands())


class _Planner:
    def __init__(self, leads: Leads, project: Project) -> None:
        self.leads = leads
        self.project = project
        self.text = leads.request
        self.left = list(leads.mentions)  # those that no errand has accounted for yet
        self.taken: list[range] = []  # stretches of the request that are a destination or a command

    def errands(self) -> Iterator[Errand]:
        if _FORBIDS_AN_ACT.search(self.text) and not request.asks(self.text):
            return
        if request.wants_passing_tests(self.text):
            yield Chase(commands.spelled_out(self.text))
            return
        if saved := self._saved_output():
            yield saved
            return
        runs, run_at = self._run()
        changes: list[Errand] = []
        if not request.is_question(self.text) and not _FORBIDS_AN_ACT.search(self.text):
            changes += self._file_operations()
            changes = changes or self._described_deletion()
            if request.wants_change(self.text) and (self.left or self._new_names() or not (changes or runs)):
                changes += self._renames() or self._writes()
        first_change = min((mention.start for mention in self.left), default=len(self.text))
        run_first = (
            runs
            and run_at < first_change
            and not any(isinstance(c, Create) and c.path in str(runs) for c in changes)
        )
        yield from [*runs, *changes] if run_first else [*changes, *runs]
        if request.asks(self.text) and (runs or not changes):
            yield Tell()

    def _run(self) -> tuple[list[Errand], int]:
        clause = next((clause for clause in request.clauses(self.text) if _RUNS.match(clause)), None)
        if _FORBIDS_AN_ACT.search(self.text):
            return [], 0
        if clause is None and not (request.is_question(self.text) and _ASKS_OUTPUT.search(self.text)):
            return [], 0
        start = self.text.find(clause) if clause else 0
        if command := commands.spelled_out(self.text[start:]):
            at = self.text.find(command, start)
            self.taken.append(range(at - 1, at + len(command)))
            self.left = [mention for mention in self.left if mention.start not in self.taken[-1]]
            return [Run(command)], start
        for mention in sorted(self.left, key=lambda mention: mention.start < start):
            if command := commands.for_script(self.project, mention.path, self.text[mention.end :]):
                self.left = [other for other in self.left if other is not mention or mention.start < start]
                return [Run(command)], start
        scripts = (commands.for_script(self.project, path, "") for path in self._described(clause or ""))
        return [Run(next(filter(None, scripts), None))] * bool(clause), start

    def _saved_output(self) -> Run | None:
        """What a program prints is for the program to write; the model would invent it."""
        new = self._new_names()
        if len(new) != 1 or not _SAVES_OUTPUT.search(self.text):
            return None
        scripts = (commands.for_script(self.project, m.path, self.text[m.end :]) for m in self.left)
        command = commands.spelled_out(self.text) or next(filter(None, scripts), None)
        return Run(f"{command} > {new[0]}") if command else None

    def _described(self, words: str) -> list[str]:
        """The one file whose name is made of these words, as in "the debug log"."""
        said = stems(words)
        names = {path: stems(PurePosixPath(path).stem) for path in self.leads.paths}
        found = [path for path, name in names.items() if name and name <= said]
        return found if len(found) == 1 else []

    def _described_deletion(self) -> list[Errand]:
        match = None if self.leads.mentions else _DELETES_A_FILE.search(self.text)
        return [Delete(path) for path in self._described(match[1])] if match else []

    def _file_operations(self) -> Iterator[Errand]:
        deleted_to = -1
        for mention in list(self.left):
            before, after = self.text[: mention.start], self.text[mention.end :]
            it = _IT.search(self.text, mention.end) if len(self.leads.mentions) == 1 else None
            verb = _MOVES.search(before)
            to = _DESTINATION.match(
                self.text, mention.end if verb else it.end() if it and it[2] else len(self.text)
            )
            in_list = deleted_to >= 0 and _LISTED.fullmatch(self.text, deleted_to, mention.start)
            is_content = re.match(
                r"'s| (?:from|in|out of) (?!the (?:repo|project|root)|here|this folder)", after
            ) or re.search(r"\b(?:in|from|of) $", before)
            if (
                re.match(r" (?:from|in|to) (?:the )?$", self._gap_after(mention))
                and _LISTS.search(before)
                and not to
            ):
                self.left.remove(mention)  # its name is a line of the other file
            elif to:
                self.taken.append(range(to.start(1), to.end(1)))
                self.left = [
                    other for other in self.left if other is not mention and other.start not in self.taken[-1]
                ]
                yield self._move(mention.path, verb[1].lower() if verb else it[2].lower() if it else "", to)
            elif not is_content and (
                _DELETES.search(before) or in_list or (it and it[1] and self._is_all_about(mention))
            ):
                deleted_to = mention.end
                self.left.remove(mention)
                yield Delete(mention.path)

    def _gap_after(self, mention: Mention) -> str:
        """What stands between it and the next file that is named."""
        return next((self.text[mention.end : m.start] for m in self.left if m.start > mention.start), "")

    def _is_all_about(self, mention: Mention) -> bool:
        """In "old.txt is unused, delete it", but not in "old.txt has a typo, remove it"."""
        return not re.match(
            r" (?:still )?(?:has|contains|includes|lists|mentions|says|prints|line)\b",
            self.text[mention.end :],
        )

    def _move(self, path: str, verb: str, to: re.Match[str]) -> Move:
        name, source = to[1], PurePosixPath(path)
        if to[2] or (verb == "move" and "." not in PurePosixPath(name).name):
            name = name.rstrip("/") + "/"
        elif "/" not in name and verb != "move":
            name = str(source.with_name(name if "." in name else name + source.suffix))
        return Move(path, name, copy=verb in ("copy", "cp", "duplicate"))

    def _renames(self) -> list[Errand]:
        if not (match := _RENAMES.search(self.text)):
            return []
        new = match[2] or match[3]
        known = [term for term in ([match[1]] if match[1] else self.leads.exact_terms) if term != new]
        old = next((term for term in known if self.leads.holding(term)), None)
        if old is None:
            return []
        named = [mention.path for mention in self.left]
        everywhere = not named or _EVERYWHERE.search(self.text)
        return [Substitute(path, old, new) for path in self.leads.holding(old) if everywhere or path in named]

    def _writes(self) -> list[Errand]:
        new = self._new_names()
        sources = [m.path for m in self.left if self._is_source(m, new)]
        targets = list(dict.fromkeys(m.path for m in self.left if m.path not in sources))
        if not new and not targets:
            targets, sources = sources[-1:] or self._found(), sources[:-1]
        elif (
            new and not sources and not targets and re.search(r"\b(?:from|of the|our|project's)\b", self.text)
        ):
            sources = [path for path, score in self.leads.ranked[:1] if score > 3]
        creates: list[Errand] = [Create(name, (*sources, *targets)) for name in new]
        if not creates and not targets:
            candidates = [path for path, _ in self.leads.ranked[:5]]
            return [Pick(tuple(candidates))] if candidates and not _MAKES.search(self.text + " ") else []
        if len(targets) == 1 and not new and (parts := self._with_strikes(targets[0])):
            return parts
        return creates + [self._edit(path, (*sources, *new)) for path in targets]

    def _with_strikes(self, path: str) -> list[Errand]:
        parts, lines = _NEXT_CHANGE.split(self.text), (self.leads.text(path) or "").splitlines()
        strikes = [
            p for p in parts if _STRIKES.search(p) and focus.only_line(self.leads.about(p), lines) is not None
        ]
        rest = ", and ".join(part for part in parts if part not in strikes)
        errands: list[Errand] = [Strike(path, part) for part in strikes]
        return errands + [Edit(path, (), rest)] * request.wants_change(rest) if strikes else []

    def _edit(self, path: str, sources: tuple[str, ...]) -> Errand:
        pair = self._substitution()
        once = pair and len(whole(pair[0]).findall(self.leads.text(path) or "")) == 1
        if pair and (once or (len(pair[0]) > 4 and path in self.leads.holding(pair[0]))):
            return Substitute(path, *pair)
        return Edit(path, sources)

    def _substitution(self) -> tuple[str, str] | None:
        for match in (match for pattern in _SUBSTITUTIONS for match in pattern.finditer(self.text)):
            old, new = (next(filter(None, match.groups()[start : start + 4])) for start in (0, 4))
            if (
                old[0].isdigit() == new[0].isdigit()
                and new.lower() not in ("a", "an", "the")
                and self.leads.holding(old)
            ):
                return old, new
        return None

    def _found(self) -> list[str]:
        """The files that a request means when it names none."""
        ranked = self.leads.ranked
        pair = self._substitution()
        for term in [*(pair or ())[:1], *self.leads.exact_terms]:
            holding = self.leads.holding(term)
            is_distinct = len(term) > 4 and pair and term == pair[0]
            if len(holding) == 1 or (
                1 < len(holding) <= _MOST_FILES and (is_distinct or _EVERYWHERE.search(self.text))
            ):
                return holding
        return (
            [ranked[0][0]]
            if ranked and all(ranked[0][1] > score * _CLEAR_LEAD for _, score in ranked[1:2])
            else []
        )

    def _new_names(self) -> list[str]:
        names: list[str] = []
        for match in _NEW_NAME.finditer(self.text):
            before = re.split(r"[.?!;]\s", self.text[: match.start()])[-1]
            known = any(m.start <= match.start() < m.end for m in self.leads.mentions)
            listed_in = any(
                re.fullmatch(r"[`\"']? (?:to|in|into) (?:the )?", self.text[match.end() : m.start])
                for m in self.left
            )
            if known or listed_in or any(match.start() in taken for taken in self.taken):
                continue
            if (
                _MAKES.search(before)
                or (_GOES_INTO.search(before) and not _REPOINTS.search(before))
                or (names and _LISTED.search(before[-5:]))
            ):
                names.append(self._placed(match))
        return list(dict.fromkeys(names))

    def _placed(self, name: re.Match[str]) -> str:
        """With its folder, in "a notes.md in docs"."""
        place = re.match(
            r"[`\"']?(?: file)? (?:in|under|inside) (?:the )?([\w./-]*\w)", self.text[name.end() :]
        )
        in_folder = (
            place and "/" not in name[0] and any(p.startswith(f"{place[1]}/") for p in self.leads.paths)
        )
        return f"{place[1]}/{name[0]}" if place and in_folder else name[0]

    def _is_source(self, mention: Mention, new: list[str]) -> bool:
        if _READ_FROM.search(self.text[: mention.start]) and (new or len({m.path for m in self.left}) > 1):
            return not re.search(
                r"\b(?:move|remove|delete|drop)\b", self.text[: mention.start], re.IGNORECASE
            )
        if not new or re.search(r"\bmove\b", self.text, re.IGNORECASE):
            return False
        # Beside a new file, an old one is only read unless a clause of its own asks for a change.
        name = self.text[mention.start : mention.end]
        own = (
            clause
            for clause in request.clauses(self.text)
            if name in clause and not any(n in clause for n in new)
        )
        return not any(request.wants_change(clause) for clause in own)
