"""Putting a request's errands together, in order."""

import re
from collections.abc import Sequence

from agentcli.agent import request
from agentcli.agent.guide import phrases
from agentcli.agent.guide.errands import Create, Errand, Run, Tell
from agentcli.agent.guide.planning import moves, runs, unnamed, writes
from agentcli.agent.guide.planning.names import Names, only_makes_a_file
from agentcli.agent.leads import Leads
from agentcli.workspace.project import Project

_LONGEST = 600  # characters


def plan(leads: Leads, project: Project, python: Sequence[str]) -> list[Errand]:
    """Empty when the request is not understood, and the model must find its own way."""
    text = leads.request
    if "\n\n" in text or len(text) > _LONGEST:
        return []  # what was pasted or piped in is material, never orders
    if phrases.CONVERTS.search(text) and not re.search(r"\b(?:rename|move|copy)\b", text, re.IGNORECASE):
        return []  # no errand makes a document
    if phrases.FORBIDS_AN_ACT.search(text) and not request.asks(text):
        return []
    names = Names(leads)
    errands = _errands(names, project, python)
    return [errand for errand in errands if getattr(errand, "path", None) not in names.spared]


def targets(leads: Leads) -> set[str]:
    """The files that a request may want changed: of those that it names, or else the one that it clearly means."""
    only_looks = phrases.ONLY_USES.match(leads.request) and not request.wants_change(leads.request)
    if only_looks or only_makes_a_file(leads):
        return set()
    if not leads.mentions:
        return set(unnamed.meant(leads))
    names = Names(leads)
    new = names.new()
    return {mention.path for mention in names.unclaimed if not names.is_source(mention, new)}


def _errands(names: Names, project: Project, python: Sequence[str]) -> list[Errand]:
    if whole_request := runs.chase(names.leads, project, python) or runs.saved_output(names, python):
        return [whole_request]
    run, run_at = runs.asked_for(names, python)
    errands = _changes(names, has_run=run is not None)
    answers = request.asks(names.text) and (run or not (errands or only_makes_a_file(names.leads)))
    if run:
        errands = [run, *errands] if _comes_first(run, run_at, names, errands) else [*errands, run]
    return [*errands, Tell()] if answers else errands


def _changes(names: Names, *, has_run: bool) -> list[Errand]:
    only_asks = request.is_question(names.text) and not _derives_a_file(names)
    if only_asks or phrases.FORBIDS_AN_ACT.search(names.text):
        return []
    changes = moves.errands(names)
    wants_writing = request.wants_change(names.text) or _derives_a_file(names)
    if wants_writing and (names.unclaimed or names.new() or not (changes or has_run)):
        changes += writes.errands(names)
    return changes


def _derives_a_file(names: Names) -> bool:
    """No list of verbs is complete, but "… of a.csv in b.txt" says it all when there is no b.txt."""
    return bool(names.unclaimed and names.new()) and not phrases.ONLY_ASKS.match(names.text)


def _comes_first(run: Run, run_at: int, names: Names, changes: list[Errand]) -> bool:
    """As in the request, unless it runs a file that is yet to be made."""
    first_change = min((mention.start for mention in names.unclaimed), default=len(names.text))
    needs_one = any(isinstance(c, Create) and c.path in (run.command or "") for c in changes)
    return run_at < first_change and not needs_one
