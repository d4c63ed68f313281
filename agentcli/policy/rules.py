"""Rules as they are written, `tool` or `tool(pattern)`, and the book of all that are in force."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from agentcli.errors import UsageError
from agentcli.settings.schema import Settings
from agentcli.store.grants import Grants

READ, EDIT, RUN, FETCH = "read_file", "edit_file", "run_command", "fetch_url"
PATH_TOOLS = (READ, EDIT, "write_file", "grep", "list_files")

_RULE = re.compile(r"\s*([A-Za-z_][\w-]*)(?:\(\s*+(.*\S)\s*\))?\s*", re.DOTALL)
_FORM = "Write it as TOOL or TOOL(PATTERN), such as edit_file(src/**) or run_command(git status*)."
_HOST_FORM = "Write it like fetch_url(docs.python.org), fetch_url(*.python.org) or fetch_url(127.0.0.1:8000)."
_OTHER_AGENTS = {"bash": RUN, "shell": RUN, "read": READ, "edit": EDIT, "write": EDIT, "webfetch": FETCH}

_PUSHES = ("push", "send-pack", "http-push", "subtree *push", "lfs push")

CAPABILITIES = {
    "shell": "shell commands",
    "python": "Python snippets",
    "javascript": "JavaScript snippets",
    "cpp": "C and C++ snippets",
    "installs": "package installs",
    "git-writes": "git commands that change anything",
    "push": "git push, and what gh can do in its place",
}
# What each amounts to, as deny rules. The toolbox sees to "shell", and the judge of commands to the rest.
_RULES = {
    "python": [("run_code", "python")],
    "javascript": [("run_code", "javascript")],
    "cpp": [("run_code", "c"), ("run_code", "cpp")],
    "installs": [("packages", "install")],
    "push": [("run_command", f"git {words}") for words in _PUSHES],
}


@dataclass(frozen=True)
class Rule:
    tool: str
    pattern: str = ""  # empty for every use of the tool
    switch: str = field(default="", compare=False)  # the capability that it stands for

    @classmethod
    def parse(cls, text: str) -> "Rule":
        if not (match := _RULE.fullmatch(text)) or "\0" in text:
            raise UsageError(f"{text!r} is not a rule. {_FORM}")
        rule = cls(match[1], match[2] or "")
        if (meant := _tool_meant(rule.tool)) != rule.tool:
            raise UsageError(f"The rule {text!r} names no tool. Did you mean {cls(meant, rule.pattern)}?")
        if rule.tool in PATH_TOOLS and rule.pattern.startswith("!"):
            raise UsageError(f"The rule {text!r} cannot start with '!'. Deny that path instead. {_FORM}")
        if rule.tool == FETCH and not _names_a_host(rule.pattern):
            raise UsageError(f"The rule {text!r} names no host. {_HOST_FORM}")
        return rule

    @property
    def denial(self) -> str:
        return f"{self.switch} is switched off" if self.switch else f"the rule {self} denies it"

    def __str__(self) -> str:
        return f"{self.tool}({self.pattern})" if self.pattern else self.tool


class Rulebook:
    """The rules of the settings, and those saved for the project by this agentcli or another."""

    def __init__(self, settings: Settings, grants: Grants) -> None:
        self.grants = grants
        self.off = set(settings.disable)  # tools, groups and capabilities
        self._set = {"allow": [*map(Rule.parse, settings.allow)], "deny": [*map(Rule.parse, settings.deny)]}
        self.refresh()

    def refresh(self) -> None:
        saved = [*self.grants.read(), *(("deny", text) for text in self.grants.denied_above())]
        self.allow, self.deny = (
            (*rules, *(Rule.parse(text) for kind, text in saved if kind == effect))
            for effect, rules in self._set.items()
        )
        self.deny += tuple(Rule(*parts) for parts in _rules_for(self.off))

    @property
    def allowed_by_settings(self) -> list[Rule]:
        return self._set["allow"]

    def allow_tools(self, names: Iterable[str]) -> None:
        """For this run. They are known to exist, so a name that is close to one of ours is no slip."""
        self._set["allow"] += map(Rule, names)
        self.refresh()

    def allow_only(self, texts: Iterable[str]) -> None:
        """In place of the settings' allow rules, for this run."""
        self._set["allow"] = [*map(Rule.parse, texts)]
        self.refresh()

    def save(self, effect: str, rule: Rule) -> None:
        self.grants.add(effect, str(rule))
        self.refresh()

    def remove(self, rule: Rule) -> None:
        self.grants.remove(str(rule))
        self.refresh()


def _tool_meant(name: str) -> str:
    """Any other name may be a tool that loads later, but a near miss would silently deny nothing."""
    known = (*PATH_TOOLS, RUN, FETCH)
    if name in known:
        return name
    from difflib import get_close_matches

    near = get_close_matches(name.lower(), known, n=1, cutoff=0.85)
    return _OTHER_AGENTS.get(name.lower(), near[0] if near else name)


def _names_a_host(pattern: str) -> bool:
    from agentcli.net.hosts import HostPattern  # kept out of start-up

    return HostPattern.parse(pattern) is not None


def wildcard_match(pattern: str, text: str) -> bool:
    """Only `*` is special. No regular expression, which many stars would make slow."""
    first, *others = pattern.split("*")
    if not others:
        return text == first
    if not text.startswith(first):
        return False
    position = len(first)
    for piece in others[:-1]:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return text[position:].endswith(others[-1])


def _rules_for(off: Iterable[str]) -> Iterator[tuple[str, str, str]]:
    """The tool, the pattern and the capability of each rule."""
    return ((tool, pattern, name) for name in sorted(off) for tool, pattern in _RULES.get(name, ()))
