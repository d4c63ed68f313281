"""Reading a request as a list of things to do, where its wording leaves no doubt. It knows English."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from agentcli.agent import request
from agentcli.agent.guide import commands, focus, phrases
from agentcli.agent.guide.chasing import IS_TEST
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
from agentcli.agent.guide.writing import IS_CODE
from agentcli.agent.leads import Leads, Mention, stems, whole
from agentcli.workspace import checks
from agentcli.workspace.project import Project

_LONGEST = 600
_MOST_FILES = 8
_CLEAR_LEAD = 1.3


def plan(leads: Leads, project: Project) -> list[Errand]:
    """Empty when the request is not understood, and the model must find its own way."""
    if "\n\n" in leads.request or len(leads.request) > _LONGEST:
        return []  # what was pasted or piped in is material, never orders
    if phrases.CONVERTS.search(leads.request) and not re.search(
        r"\b(?:rename|move|copy)\b", leads.request, re.I
    ):
        return []  # no errand makes a document
    planner = _Planner(leads, project)
    return [errand for errand in planner.errands() if getattr(errand, "path", None) not in planner.spared]


def targets(leads: Leads, project: Project) -> set[str]:
    """The files that a request may want changed: of those that it names, or else the one that it clearly means."""
    only_looks = phrases.ONLY_USES.match(leads.request) and not request.wants_change(leads.request)
    return set() if only_looks or only_makes_a_file(leads) else _Planner(leads, project).targets()


def only_makes_a_file(leads: Leads) -> bool:
    """Then the files that it names or describes are only to be read."""
    changes = [clause for clause in request.clauses(leads.request) if request.wants_change(clause)]
    return bool(changes) and all(
        phrases.NAMES_A_NEW_FILE.search(c) or phrases.CONVERTS.search(c) for c in changes
    )


class _Planner:
    def __init__(self, leads: Leads, project: Project) -> None:
        self.leads = leads
        self.project = project
        self.text = leads.request
        self.spared = {m.path for m in leads.mentions if phrases.SPARES.search(self.text[: m.start])}
        # The files that no errand has accounted for yet.
        self.left = [mention for mention in leads.mentions if mention.path not in self.spared]
        self.backs_up = False
        self.taken: list[range] = []  # stretches of the request that are a destination or a command

    def errands(self) -> Iterator[Errand]:
        if phrases.FORBIDS_AN_ACT.search(self.text) and not request.asks(self.text):
            return
        if request.wants_passing_tests(self.text) or self._tells_of_a_failing_test():
            yield Chase(commands.spelled_out(self.text) or self._named_test())
            return
        if saved := self._saved_output():
            yield saved
            return
        runs, run_at = self._run()
        changes: list[Errand] = []
        only_asks = request.is_question(self.text) and not self._derives_a_file()
        if not only_asks and not phrases.FORBIDS_AN_ACT.search(self.text):
            changes += self._file_operations()
            changes = changes or self._described_deletion()
            if self._wants_writing() and (self.left or self._new_names() or not (changes or runs)):
                changes += self._renames() or self._writes()
        first_change = min((mention.start for mention in self.left), default=len(self.text))
        run_first = (
            runs
            and run_at < first_change
            and not any(isinstance(c, Create) and c.path in str(runs) for c in changes)
        )
        yield from [*runs, *changes] if run_first else [*changes, *runs]
        if request.asks(self.text) and (runs or not (changes or only_makes_a_file(self.leads))):
            yield Tell()

    def targets(self) -> set[str]:
        if not self.leads.mentions:
            return set(self._found())
        new = self._new_names()
        return {mention.path for mention in self.left if not self._is_source(mention, new)}

    def _wants_writing(self) -> bool:
        return request.wants_change(self.text) or self._derives_a_file()

    def _derives_a_file(self) -> bool:
        """No list of verbs is complete, but "… of a.csv in b.txt" says it all when there is no b.txt."""
        return bool(self.left and self._new_names()) and not phrases.ONLY_ASKS.match(self.text)

    def _tells_of_a_failing_test(self) -> bool:
        """Then the test that it names is the evidence, not the file to change."""
        about_tests = any(IS_TEST.search(mention.path) for mention in self.leads.mentions)
        return (
            about_tests and bool(phrases.TESTS_FAIL.search(self.text)) and not request.is_question(self.text)
        )

    def _named_test(self) -> str | None:
        """For a project with no test runner of its own."""
        if checks.find(self.project.root).get("test"):
            return None
        tests = (mention.path for mention in self.leads.mentions if IS_TEST.search(mention.path))
        return next(filter(None, (commands.for_script(self.project, path, "") for path in tests)), None)

    def _run(self) -> tuple[list[Errand], int]:
        clause = next((clause for clause in request.clauses(self.text) if phrases.RUNS.match(clause)), None)
        if phrases.FORBIDS_AN_ACT.search(self.text):
            return [], 0
        if clause is None and not (request.is_question(self.text) and phrases.ASKS_OUTPUT.search(self.text)):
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
        if len(new) != 1 or not phrases.SAVES_OUTPUT.search(self.text):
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
        match = None if self.leads.mentions else phrases.DELETES_A_FILE.search(self.text)
        return [Delete(path) for path in self._described(match[1])] if match else []

    def _file_operations(self) -> Iterator[Errand]:
        deleted_to = -1
        for mention in list(self.left):
            before, after = self.text[: mention.start], self.text[mention.end :]
            it = phrases.IT.search(self.text, mention.end) if len(self.leads.mentions) == 1 else None
            verb = phrases.MOVES.search(before)
            to = phrases.DESTINATION.match(
                self.text, mention.end if verb else it.end() if it and it[2] else len(self.text)
            )
            in_list = deleted_to >= 0 and phrases.LISTED.fullmatch(self.text, deleted_to, mention.start)
            is_content = re.match(
                r"'s| (?:from|in|out of) (?!the (?:repo|project|root)|here|this folder)", after
            ) or re.search(r"\b(?:in|from|of) $", before)
            if (
                re.match(r" (?:from|in|to) (?:the )?$", self._gap_after(mention))
                and phrases.LISTS.search(before)
                and not to
            ):
                self.left.remove(mention)  # its name is a line of the other file
            elif phrases.BACKS_UP.search(before):
                yield self._backup(mention)
            elif to:
                self.taken.append(range(to.start(1), to.end(1)))
                self.left = [
                    other for other in self.left if other is not mention and other.start not in self.taken[-1]
                ]
                yield self._move(mention.path, verb[1].lower() if verb else it[2].lower() if it else "", to)
            elif not is_content and (
                phrases.DELETES.search(before) or in_list or (it and it[1] and self._is_all_about(mention))
            ):
                deleted_to = mention.end
                self.left.remove(mention)
                yield Delete(mention.path)

    def _backup(self, mention: Mention) -> Move:
        """The file stays for the rest of the request, which may go on to change it."""
        to = phrases.DESTINATION.match(self.text, mention.end)
        self.taken.append(range(mention.start, to.end() if to else mention.end))
        rest = self.text[self.taken[-1].stop :]
        self.backs_up = True
        if not request.wants_change(rest):
            self.left.remove(mention)
        return (
            self._move(mention.path, "copy", to)
            if to
            else Move(mention.path, f"{mention.path}.bak", copy=True)
        )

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
        if not (match := phrases.RENAMES.search(self.text)):
            return []
        new = match[2] or match[3]
        known = [term for term in ([match[1]] if match[1] else self.leads.exact_terms) if term != new]
        old = next((term for term in known if self.leads.holding(term)), None)
        if old is None:
            return []
        named = [mention.path for mention in self.left]
        everywhere = not named or phrases.EVERYWHERE.search(self.text)
        holding = [path for path in self._current(old) if everywhere or path in named]
        definition = re.compile(rf"^\s*(?:async )?(?:def|class) {re.escape(old)}\b", re.MULTILINE)
        homes = [
            path
            for path in holding
            if path.endswith(".py") and definition.search(self.leads.text(path) or "")
        ]
        if len(homes) != 1 or self.spared:
            return [Substitute(path, old, new) for path in holding]
        # In prose, only a name that is no ordinary word is sure to mean the code.
        prose = [
            path for path in holding if not IS_CODE.search(path) and not (old.isalpha() and old.islower())
        ]
        return [Rename(homes[0], old, new), *(Substitute(path, old, new) for path in prose)]

    def _current(self, term: str) -> list[str]:
        """The files that hold it, less records of the past, which are right to keep the old word."""
        holding = self.leads.holding(term)
        return [path for path in holding if not phrases.OF_THE_PAST.search(path)] or holding

    def _writes(self) -> list[Errand]:
        new = self._new_names()
        sources = [m.path for m in self.left if self._is_source(m, new)]
        targets = list(dict.fromkeys(m.path for m in self.left if m.path not in sources))
        lead_in = self.text[: self.left[0].start if self.left else None]
        makes = phrases.MAKES_A_FILE.search(lead_in) and not self.backs_up
        if not new and (makes or only_makes_a_file(self.leads)):
            return []  # its name is unknown, and the files that are named are only to be read
        if not new and not targets:
            changeable = [m.path for m in self.left if not self._is_only_read(m)]
            targets = changeable[-1:] or [path for path in self._found() if path not in sources]
            sources = [path for path in sources if path not in targets]
        elif (
            new and not sources and not targets and re.search(r"\b(?:from|of the|our|project's)\b", self.text)
        ):
            sources = [path for path, score in self.leads.ranked[:1] if score > 6]
        creates: list[Errand] = [Create(name, (*sources, *targets)) for name in new]
        if not creates and not targets:
            ranked = [scored for scored in self._ranked() if scored[0] not in sources][:5]
            candidates = [path for path, score in ranked if score * _CLEAR_LEAD >= ranked[0][1]]
            return (
                [Pick(tuple(candidates))] if candidates and not phrases.MAKES.search(self.text + " ") else []
            )
        if len(targets) == 1 and not new and (parts := self._with_strikes(targets[0])):
            return parts
        return creates + [self._edit(path, (*sources, *new)) for path in targets]

    def _with_strikes(self, path: str) -> list[Errand]:
        parts, lines = phrases.NEXT_CHANGE.split(self.text), (self.leads.text(path) or "").splitlines()
        strikes = [
            p
            for p in parts
            if phrases.STRIKES.search(p) and focus.only_line(self.leads.about(p), lines) is not None
        ]
        rest = ", and ".join(part for part in parts if part not in strikes)
        errands: list[Errand] = [Strike(path, part) for part in strikes]
        return errands + [Edit(path, (), rest)] * request.wants_change(rest) if strikes else []

    def _edit(self, path: str, sources: tuple[str, ...]) -> Errand:
        pair = self._substitution()
        once = pair and len(whole(pair[0]).findall(self.leads.text(path) or "")) == 1
        is_distinct = pair and len(pair[0]) > 4 and not pair[0][0].isdigit()  # a number recurs by chance
        if pair and (once or (is_distinct and path in self.leads.holding(pair[0]))):
            return Substitute(path, *pair)
        return Edit(path, sources)

    def _substitution(self) -> tuple[str, str] | None:
        for match in (match for pattern in phrases.SUBSTITUTIONS for match in pattern.finditer(self.text)):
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
        ranked = self._ranked()
        pair = self._substitution()
        for term in [*(pair or ())[:1], *self.leads.exact_terms]:
            holding = self._current(term)
            is_distinct = len(term) > 4 and pair and term == pair[0]
            if len(holding) == 1 or (
                1 < len(holding) <= _MOST_FILES and (is_distinct or phrases.EVERYWHERE.search(self.text))
            ):
                return holding
        return (
            [ranked[0][0]]
            if ranked and all(ranked[0][1] > score * _CLEAR_LEAD for _, score in ranked[1:2])
            else []
        )

    def _ranked(self) -> list[tuple[str, float]]:
        """A test repeats the words of the code that it tests, and is meant only if tests are spoken of."""
        tests_too = "test" in self.text.lower()
        return [scored for scored in self.leads.ranked if tests_too or not IS_TEST.search(scored[0])]

    def _new_names(self) -> list[str]:
        names: list[str] = []
        for match in phrases.NEW_NAME.finditer(self.text):
            before = re.split(r"[.?!;]\s", self.text[: match.start()])[-1]
            known = any(m.start <= match.start() < m.end for m in self.leads.mentions)
            listed_in = any(
                re.fullmatch(r"[`\"']? (?:to|in|into) (?:the )?", self.text[match.end() : m.start])
                for m in self.left
            )
            if known or listed_in or any(match.start() in taken for taken in self.taken):
                continue
            if (
                phrases.MAKES.search(before)
                or (phrases.GOES_INTO.search(before) and not phrases.REPOINTS.search(before))
                or (names and phrases.LISTED.search(before[-5:]))
                or (not before.strip() and self.left)  # it is what the sentence is about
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

    def _is_only_read(self, mention: Mention) -> bool:
        return bool(phrases.ONLY_READ.search(self.text[: mention.start]))

    def _is_source(self, mention: Mention, new: list[str]) -> bool:
        if self._is_only_read(mention):
            return True
        if phrases.READ_FROM.search(self.text[: mention.start]) and (
            new or len({m.path for m in self.left}) > 1
        ):
            return not re.search(
                r"\b(?:move|remove|delete|drop)\b", self.text[: mention.start], re.IGNORECASE
            )
        if not new and len({m.path for m in self.left}) > 1 and not phrases.REFERS_BACK.search(self.text):
            # In "a.md says 5. Update b.py", only the sentence that asks for a change names a target.
            asking = [part for part in re.split(r"(?<=[.?!;])\s+", self.text) if request.wants_change(part)]
            named = [m for m in self.left if any(self.text[m.start : m.end] in part for part in asking)]
            return bool(named) and mention not in named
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
