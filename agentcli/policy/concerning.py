"""Whether a rule speaks of a call. It is read widely, as a rule that denies is."""

from pathlib import Path

from agentcli.messages import Call
from agentcli.policy import network
from agentcli.policy.commands import Judge
from agentcli.policy.fetching import Fetch
from agentcli.policy.intents import Change, Command, Deed, Intent, Read
from agentcli.policy.places import Places, spellings
from agentcli.policy.rules import Rule, Rulebook, wildcard_match
from agentcli.settings.layers import Config
from agentcli.store.grants import Grant, Grants
from agentcli.workspace.project import Project
from agentcli.workspace.shell import Shell


class _NoGrants(Grants):
    def read(self) -> list[Grant]:
        return []


class Matcher:
    def __init__(self, text: str, project: Project, config: Config) -> None:
        """Raises UsageError if `text` is not a rule."""
        self._rule = Rule.parse(text)
        settings = config.settings.model_copy(
            update={"allow": [], "deny": [text], "disable": [], "protected": []}
        )
        self._book = Rulebook(settings, _NoGrants(config.folders.data, project.root))
        self._places = Places(project, settings, config.folders, self._book)

    def concerns(self, call: Call, intent: Intent, shell: Shell) -> bool:
        rule = self._rule
        if rule.tool == call.name and not rule.pattern:
            return True
        found: object
        match intent:
            case Read(path):
                found = self._places.read_ban(path, call.name, is_folder=Path(path).is_dir())
            case Change(files):
                paths = (path for file in files for path in spellings(file.path))
                found = any(self._places.write_ban(path, call.name) for path in paths)
            case Command(line) | Deed(like_command=line) if line:
                found = Judge(line, shell, self._places, self._book).rule_ban()
            case Fetch(url):
                found = network.decide(url, call.name, self._book, yes=True).verdict == "deny"
            case _:
                found = False
        by_subject = any(wildcard_match(rule.pattern, about) for about in (call.subject, call.action))
        return bool(found) or (rule.tool == call.name and by_subject)
