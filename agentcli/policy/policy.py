"""Deciding whether an intent runs, asks or is refused."""

# Any word may be tried as a path, and pathlib raises where os.path says no.
# ruff: noqa: PTH112, PTH113

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from agentcli.events import WorkingMode
from agentcli.messages import Call
from agentcli.policy.decision import PLANNING, Decision, allow_flag
from agentcli.policy.intents import (
    Change,
    ChatAction,
    Command,
    ExternalAction,
    Fetch,
    Intent,
    Programs,
    Read,
    UserCheck,
)
from agentcli.policy.paths import PathRules, literal, spellings
from agentcli.policy.rules import EDIT, FETCH, PATH_TOOLS, READ, RUN, Rule, Rulebook, wildcard_match
from agentcli.settings.folders import Folders
from agentcli.settings.schema import Mode, Settings
from agentcli.store.grants import Grants
from agentcli.workspace.changes import written_path
from agentcli.workspace.project import Project
from agentcli.workspace.sandbox.sandbox import Sandbox
from agentcli.workspace.shell import Shell

if TYPE_CHECKING:
    from agentcli.policy.commands import Judge

_FREE = Decision("allow")


class Policy:
    """Its methods look at files and may ask git, so call them in a thread. `may_read` is the cheap one."""

    def __init__(self, project: Project, settings: Settings, folders: Folders) -> None:
        self.mode: Mode = settings.mode
        self.model_chose_plan = False
        self.took_offer = False  # the mode was changed from an approval, which the model is to be told
        self.edits_for_chat = False  # edit mode ends with the chat
        self._before_plan: Mode = "ask"
        self.rules = Rulebook(settings, Grants(folders.data, project.root))
        self._project = project
        self.yes = settings.yes
        self._places = PathRules(project, settings, folders, self.rules)
        self.sandbox = Sandbox(
            project, self._places, network=settings.sandbox_network, loopback=settings.sandbox_loopback
        )

    def set_mode(self, mode: Mode, *, by_model: bool = False) -> None:
        if self.mode != "plan":
            self._before_plan = self.mode
        self.mode, self.model_chose_plan = mode, by_model
        self.edits_for_chat &= mode in ("edit", "plan")

    @property
    def working_mode(self) -> Mode:
        """The mode, or the one that plan mode leads back to."""
        return self._before_plan if self.mode == "plan" else self.mode

    def take_offer(self, mode: WorkingMode) -> None:
        self.edits_for_chat |= self.working_mode == "ask"
        self.set_mode(mode)
        self.took_offer = True

    def end_chat(self) -> None:
        if self.edits_for_chat:
            self.mode, self._before_plan = "plan" if self.mode == "plan" else "ask", "ask"
        self.edits_for_chat = self.took_offer = False

    def leave_plan(self) -> None:
        self.set_mode(self._before_plan)

    def may_read(self, path: Path) -> bool:
        """Whether reading would need no question."""
        return self._places.may_read(path)

    def patterns_allowing_edit(self, path: Path) -> list[str]:
        """Of the settings and flags. A rule saved at an approval says only that the user need not be asked."""
        rules = self._places.allowing((EDIT, "write_file"), path)
        return [rule.pattern for rule in rules if rule.pattern and rule in self.rules.allowed_by_settings]

    def consent_only_to(self, settings: Settings) -> None:
        """Take `allow` and `yes` from these settings instead. Whatever forbids stays."""
        self.rules.allow_only(settings.allow)
        self.yes = self._places.yes = settings.yes

    def save(self, effect: str, text: str) -> Rule:
        """Keep a rule for this project. `effect` is "allow" or "deny"."""
        rule = Rule.parse(text)
        self._places.check(rule)
        self.rules.save(effect, rule)
        return rule

    def screen(self, call: Call, *, by_user: bool = False) -> Decision:
        """Before the tool is called at all, since even its errors may quote the file that it was given."""
        self.rules.refresh()
        if not by_user and (rule := self._tool_rule(self.rules.deny, call)):
            return Decision("deny", rule.denial)
        named = self.named_paths(call)
        if ban := _first(self._places.read_ban(path, call.name) for path in named if os.path.isfile(path)):
            return Decision("deny", ban)
        if by_user or call.name == "write_file":
            return _FREE
        return self._consent([path for path in named if self._project.contains(named[-1])], call)

    def decide(self, call: Call, intent: Intent, shell: Shell, *, by_user: bool = False) -> Decision:
        """For a call that has passed `screen`."""
        match intent:
            case Read():
                return self._read(call, intent.path, by_user=by_user)
            case UserCheck():
                judge = self._judge(intent.text, shell.at(shell.root))
                confined = self.mode == "auto" and not self.sandbox.problem()  # it runs the model's code
                effects = replace(
                    judge.effects(), kind="check"
                )  # so what the user saves meanwhile stays theirs
                return replace(judge.for_the_user(), sandboxed=confined, effects=effects)
            case Command():
                judge = self._judge_of(call, intent, shell)
                if by_user:
                    return judge.for_the_user()
                return _offering(judge.for_the_model(self.mode, self.sandbox, yes=self.yes), intent, judge)
            case Fetch():
                from agentcli.policy import network  # kept out of start-up, with what it knows of addresses

                planning = self.mode == "plan" and not by_user
                return network.judge(
                    intent, call.name, self.rules, yes=self.yes or by_user, planning=planning
                )
            case Change() if not by_user:
                return self._change(call, intent)
            case ExternalAction() if not by_user:
                return self._external(call, intent, shell)
            case ChatAction() | Change() | ExternalAction():
                return _FREE

    def decide_outside(self, call: Call, command: Command, shell: Shell) -> Decision:
        """Whether a command that the sandbox stopped may run again without it."""
        if self.mode == "plan":
            return PLANNING
        judge = self._judge_of(call, command, shell)
        return _offering(judge.outside_the_sandbox(), command, judge)

    def named_paths(self, call: Call) -> tuple[Path, ...]:
        """The call's `path` as it was written, and where that leads."""
        path = call.arguments.get("path")
        if not isinstance(path, str) or "\0" in path:
            return ()
        return tuple(dict.fromkeys((self._project.locate(path, follow=False), self._project.locate(path))))

    def _judge_of(self, call: Call, command: Command, shell: Shell) -> "Judge":
        if isinstance(command, Programs):
            return self._judge(
                command.text, shell.at(command.folder), self._tool_rule(self.rules.allow, call)
            )
        return self._judge(command.text, shell)

    def _judge(self, text: str, shell: Shell, own_rule: Rule | None = None) -> "Judge":
        from agentcli.policy.commands import Judge  # its tables take a while to compile

        return Judge(text, shell, self._places, self.rules, own_rule)

    def _read(self, call: Call, path: Path, *, by_user: bool) -> Decision:
        if ban := self._places.read_ban(path, call.name, is_folder=os.path.isdir(path)):
            return Decision("deny", ban)
        screened = path in self.named_paths(call)
        return _FREE if by_user or screened else self._consent([path], call)

    def _consent(self, paths: list[Path], call: Call) -> Decision:
        for path in paths:
            if self._places.needs_consent(path, call.name) and os.path.isfile(path):
                rule = str(Rule(READ, self._exactly(path)))
                reason = f"{self._project.show(path)} may hold secrets"
                return Decision("ask", reason, f"--yes or {allow_flag(rule)}", rule)
        return _FREE

    def _change(self, call: Call, change: Change) -> Decision:
        if not change.files:
            return _FREE
        paths = list(dict.fromkeys(map(written_path, change.files)))
        named = [path for file in change.files for path in spellings(file.path)]
        if self.named_paths(call)[-1:] == tuple(paths):
            named += self.named_paths(call)
        if outside := [path for path in paths if not self._project.contains(path)]:
            return Decision("deny", f"{outside[0]} is outside the project")
        if ban := _first(self._places.write_ban(path, call.name) for path in named):
            return Decision("deny", ban)
        if self.mode == "plan":
            return PLANNING
        unruled = [path for path in paths if not self._places.write_rule(path, call.name)]
        if guarded := [path for path in unruled if self._places.is_guarded(path)]:
            flags = (allow_flag(str(Rule(EDIT, self._exactly(path)))) for path in guarded)
            return Decision("ask", "this changes git's or the agent's own files", " ".join(flags))
        if not unruled:
            return Decision("allow", f"the rule {self._places.write_rule(paths[0], call.name)}")
        if self.yes or self.mode != "ask":
            return Decision("allow", "--yes" if self.mode == "ask" else f"{self.mode} mode")
        return Decision("ask", flag="--mode edit or --yes", rule=self._edit_rule(unruled), free_in="edit")

    def _external(self, call: Call, external: ExternalAction, shell: Shell) -> Decision:
        if external.runs_in:
            there = self._judge(external.like_command, shell.at(external.runs_in))
            if (usual := there.for_the_model("ask", self.sandbox, yes=False)).verdict == "deny":
                return usual
            return PLANNING if self.mode == "plan" else Decision("ask")
        judge = self._judge(external.like_command, shell) if external.like_command else None
        if judge and (ban := judge.rule_ban()):
            return Decision("deny", ban)
        if self.mode == "plan" and not external.changes_nothing:
            return PLANNING
        if external.untrusted_code and (self.mode == "auto" or not self.yes):
            return Decision("ask", flag=f"--trust with {allow_flag(call.name)}")
        rules = judge.allowing_rules(blanket=True) if judge else []
        if rule := rules[0] if rules else self._tool_rule(self.rules.allow, call):
            return Decision("allow", f"the rule {rule}")
        if external.keeps_code and self.mode == "auto":
            return Decision("ask", flag=allow_flag(call.name))
        if self.yes:
            return Decision("allow", "--yes")
        return Decision("ask", flag="--yes", rule=external.approval.rule)

    def _tool_rule(self, rules: tuple[Rule, ...], call: Call) -> Rule | None:
        """Paths, commands and hosts are matched against the intent; other patterns against the subject."""
        for rule in rules:
            by_subject = rule.tool not in (*PATH_TOOLS, RUN, FETCH) and any(
                wildcard_match(rule.pattern, about) for about in (call.subject, call.action)
            )
            if rule.tool == call.name and (not rule.pattern or by_subject):
                return rule
        return None

    def _edit_rule(self, paths: list[Path]) -> str:
        """The folder that holds them all, but never the whole project."""
        tops = [
            top
            for top in (self._project.root, *self._project.added)
            if all(p.is_relative_to(top) for p in paths)
        ]
        if tops and (folder := Path(os.path.commonpath([path.parent for path in paths]))) not in tops:
            return str(Rule(EDIT, f"{literal(self._project.show(folder))}/**"))
        return str(Rule(EDIT, self._exactly(paths[0]))) if len(paths) == 1 else ""

    def _exactly(self, path: Path) -> str:
        shown = literal(self._project.show(path))
        return shown if "/" in shown else f"./{shown}"  # a bare name would match at any depth


def _offering(decision: Decision, command: Command, judge: "Judge") -> Decision:
    """With the tool's own rule for "always", unless the question is one that only an exact rule answers."""
    if decision.verdict != "deny" and not decision.read_only:
        effects, code = judge.effects(), command.preview if isinstance(command, Programs) else ""
        decision = replace(decision, effects=replace(effects, mentions=f"{effects.mentions}\n{code}"))
    own = command.rule if isinstance(command, Programs) else ""
    ordinary = not decision.reason or decision.rule
    return replace(decision, rule=own) if own and decision.verdict == "ask" and ordinary else decision


def _first(reasons: Iterable[str]) -> str:
    return next(filter(None, reasons), "")
