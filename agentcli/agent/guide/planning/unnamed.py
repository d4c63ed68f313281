"""The files that a request means without naming them."""

from pathlib import PurePosixPath

from agentcli.agent.guide import phrases
from agentcli.agent.guide.file_kinds import IS_TEST, OF_THE_PAST
from agentcli.agent.leads import Leads, stems

_MOST_FILES = 8
_MOST_CANDIDATES = 5
_CLEAR_LEAD = 1.3  # a file that scores this many times the next is the one


def meant(leads: Leads) -> list[str]:
    """Those that hold what the request quotes, or else the one that clearly fits best. Empty when in doubt."""
    pair = substitution(leads)
    for term in [*(pair or ())[:1], *leads.exact_terms]:
        holding = holding_now(leads, term)
        is_distinct = len(term) > 4 and pair and term == pair[0]
        means_all = is_distinct or phrases.EVERYWHERE.search(leads.request)
        if len(holding) == 1 or (1 < len(holding) <= _MOST_FILES and means_all):
            return holding
    ranked = _ranked(leads)
    stands_out = ranked and all(ranked[0][1] > score * _CLEAR_LEAD for _, score in ranked[1:2])
    return [ranked[0][0]] if stands_out else []


def candidates(leads: Leads, sources: list[str]) -> list[str]:
    """The best, and those that are too close to it for code to choose."""
    ranked = [scored for scored in _ranked(leads) if scored[0] not in sources][:_MOST_CANDIDATES]
    return [path for path, score in ranked if score * _CLEAR_LEAD >= ranked[0][1]]


def described(leads: Leads, words: str) -> list[str]:
    """The one file whose name is made of these words, as in "the debug log"."""
    said = stems(words)
    names = {path: stems(PurePosixPath(path).stem) for path in leads.paths}
    found = [path for path, name in names.items() if name and name <= said]
    return found if len(found) == 1 else []


def holding_now(leads: Leads, term: str) -> list[str]:
    """The files that hold it, less records of the past, which are right to keep the old word."""
    holding = leads.holding(term)
    return [path for path in holding if not OF_THE_PAST.search(path)] or holding


def substitution(leads: Leads) -> tuple[str, str] | None:
    """The two values of "from 80 to 81" or "replace a with b", if some file holds the first."""
    for match in (match for pattern in phrases.SUBSTITUTIONS for match in pattern.finditer(leads.request)):
        # Each value has four groups: three kinds of quotes, and none.
        old, new = (next(filter(None, match.groups()[start : start + 4])) for start in (0, 4))
        alike = old[0].isdigit() == new[0].isdigit()
        wanted = not phrases.NEGATED.search(leads.request[: match.start()])
        if alike and wanted and new.lower() not in ("a", "an", "the") and leads.holding(old):
            return old, new
    return None


def _ranked(leads: Leads) -> list[tuple[str, float]]:
    """A test repeats the words of the code that it tests, and is meant only if tests are spoken of."""
    tests_too = "test" in leads.request.lower()
    return [scored for scored in leads.ranked if tests_too or not IS_TEST.search(scored[0])]
