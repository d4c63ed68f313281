"""Errands that run something: a command, a script, or the tests until they pass."""

from collections.abc import Sequence

from agentcli.agent import request
from agentcli.agent.guide import commands, phrases
from agentcli.agent.guide.errands import Chase, Run
from agentcli.agent.guide.file_kinds import IS_TEST
from agentcli.agent.guide.planning import unnamed
from agentcli.agent.guide.planning.names import Names
from agentcli.agent.leads import Leads
from agentcli.workspace.project import Project
from agentcli.workspace.projects import checks


def chase(leads: Leads, project: Project, python: Sequence[str]) -> Chase | None:
    """A test that is said to fail is the evidence, not the file to change."""
    text = leads.request
    tests = [mention.path for mention in leads.mentions if IS_TEST.search(mention.path)]
    one_fails = tests and phrases.TESTS_FAIL.search(text) and not request.is_question(text)
    if not (request.wants_passing_tests(text) or one_fails):
        return None
    if command := commands.spelled_out(text):
        return Chase(command)
    has_runner = checks.find(project.root).get("test")
    return Chase(None if has_runner else _first_script(python, tests))


def saved_output(names: Names, python: Sequence[str]) -> Run | None:
    """What a program prints is for the program to write; the model would invent it."""
    new = names.new()
    if len(new) != 1 or not phrases.SAVES_OUTPUT.search(names.text):
        return None
    scripts = (commands.for_script(python, m.path, names.after(m)) for m in names.unclaimed)
    command = commands.spelled_out(names.text) or next(filter(None, scripts), None)
    return Run(f"{command} > {new[0]}") if command else None


def asked_for(names: Names, python: Sequence[str]) -> tuple[Run | None, int]:
    """What is to be run, and where in the request that is asked for."""
    text = names.text
    clause = next((clause for clause in request.clauses(text) if phrases.RUNS.match(clause)), None)
    asks_output = request.is_question(text) and phrases.ASKS_OUTPUT.search(text)
    if phrases.FORBIDS_AN_ACT.search(text) or (clause is None and not asks_output):
        return None, 0
    start = text.find(clause) if clause else 0
    if command := commands.spelled_out(text[start:]):
        at = text.find(command, start)
        names.claim_stretch(range(at - 1, at + len(command)))  # with its opening quote
        return Run(command), start
    # A script that is named earlier, as in "fix a.py and run it", is still wanted by another errand.
    for mention in sorted(names.unclaimed, key=lambda mention: mention.start < start):
        if command := commands.for_script(python, mention.path, names.after(mention)):
            if mention.start >= start:
                names.claim(mention)
            return Run(command), start
    return Run(_first_script(python, unnamed.described(names.leads, clause))) if clause else None, start


def _first_script(python: Sequence[str], paths: list[str]) -> str | None:
    return next(filter(None, (commands.for_script(python, path, "") for path in paths)), None)
