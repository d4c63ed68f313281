"""Errands that change what files say: renaming in code, making a file, and editing one."""

import re

from agentcli.agent import request
from agentcli.agent.guide import focus, phrases
from agentcli.agent.guide.errands import Create, Edit, Errand, Pick, Rename, Strike, Substitute
from agentcli.agent.guide.file_kinds import IS_CODE
from agentcli.agent.guide.planning import unnamed
from agentcli.agent.guide.planning.names import Names, only_makes_a_file
from agentcli.agent.leads import Leads, whole

_SURE_SOURCE = 6  # the score above which a file that is only described is shown, for a new one


def errands(names: Names) -> list[Errand]:
    return _renames(names) or _writes(names)


def _renames(names: Names) -> list[Errand]:
    leads = names.leads
    if not (match := phrases.RENAMES.search(names.text)):
        return []
    new = match[2] or match[3]
    known = [term for term in ([match[1]] if match[1] else leads.exact_terms) if term != new]
    old = next((term for term in known if leads.holding(term)), None)
    if old is None:
        return []
    named = [mention.path for mention in names.unclaimed]
    everywhere = not named or phrases.EVERYWHERE.search(names.text)
    holding = [path for path in unnamed.holding_now(leads, old) if everywhere or path in named]
    definition = re.compile(rf"^\s*(?:async )?(?:def|class) {re.escape(old)}\b", re.MULTILINE)
    homes = [path for path in holding if path.endswith(".py") and definition.search(leads.text(path) or "")]
    if len(homes) != 1 or names.spared:
        return [Substitute(path, old, new) for path in holding]
    # In prose, only a name that is no ordinary word is sure to mean the code.
    prose = [path for path in holding if not IS_CODE.search(path) and not (old.isalpha() and old.islower())]
    return [Rename(homes[0], old, new), *(Substitute(path, old, new) for path in prose)]


def _writes(names: Names) -> list[Errand]:
    leads, new = names.leads, names.new()
    if not new and _makes_a_nameless_file(names):
        return []  # the files that are named are only to be read
    sources, targets = _sources_and_targets(names, new)
    if not new and not targets:
        candidates = unnamed.candidates(leads, sources)
        return [Pick(tuple(candidates))] if candidates and not phrases.MAKES.search(names.text + " ") else []
    if len(targets) == 1 and not new:
        return _with_strikes(leads, targets[0]) or _with_the_rest(leads, targets[0], tuple(sources))
    creates: list[Errand] = [Create(name, (*sources, *targets)) for name in new]
    return creates + [_edit(leads, path, (*sources, *new)) for path in targets]


def _makes_a_nameless_file(names: Names) -> bool:
    lead_in = names.before(names.unclaimed[0]) if names.unclaimed else names.text
    return bool(phrases.MAKES_A_FILE.search(lead_in) and not names.has_backup) or only_makes_a_file(
        names.leads
    )


def _sources_and_targets(names: Names, new: list[str]) -> tuple[list[str], list[str]]:
    """The existing files to read, and those to change."""
    leads = names.leads
    sources = [m.path for m in names.unclaimed if names.is_source(m, new)]
    targets = list(dict.fromkeys(m.path for m in names.unclaimed if m.path not in sources))
    if not new and not targets:
        changeable = [m.path for m in names.unclaimed if not names.is_only_read(m)]
        targets = changeable[-1:] or [path for path in unnamed.meant(leads) if path not in sources]
        sources = [path for path in sources if path not in targets]
    elif not sources and not targets and re.search(r"\b(?:from|of the|our|project's)\b", names.text):
        sources = [path for path, score in leads.ranked[:1] if score > _SURE_SOURCE]
    return sources, targets


def _with_strikes(leads: Leads, path: str) -> list[Errand]:
    """If the request removes single lines: those removals, then an edit for whatever else it wants."""
    parts, lines = phrases.NEXT_CHANGE.split(leads.request), (leads.text(path) or "").splitlines()
    strikes = [
        part
        for part in parts
        if phrases.STRIKES.search(part) and focus.only_line(leads.about(part), lines) is not None
    ]
    rest = ", and ".join(part for part in parts if part not in strikes)
    found: list[Errand] = [Strike(path, part) for part in strikes]
    return [*found, Edit(path, (), rest)] if strikes and request.wants_change(rest) else found


def _with_the_rest(leads: Leads, path: str, sources: tuple[str, ...]) -> list[Errand]:
    """A swap of two values does only its own part of the request."""
    first = _edit(leads, path, sources)
    if not isinstance(first, Substitute):
        return [first]
    parts = phrases.NEXT_CHANGE.split(leads.request)
    others = [part for part in parts if unnamed.substitution(leads.about(part)) != (first.old, first.new)]
    rest = ", and ".join(others)
    return [first, Edit(path, sources, rest)] if request.wants_change(rest) else [first]


def _edit(leads: Leads, path: str, sources: tuple[str, ...]) -> Errand:
    """Code swaps one value for another itself, where it is sure which is meant."""
    if pair := unnamed.substitution(leads):
        old, new = pair
        once = len(whole(old).findall(leads.text(path) or "")) == 1
        is_distinct = len(old) > 4 and not old[0].isdigit()  # a number recurs by chance
        if once or (is_distinct and path in leads.holding(old)):
            return Substitute(path, old, new)
    return Edit(path, sources)
