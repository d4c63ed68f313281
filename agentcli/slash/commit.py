"""/commit: code chooses the files and commits; the model writes the message."""

import asyncio
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath

from agentcli import tokens
from agentcli.agent.session import Session
from agentcli.agent.turn import Ending, Turn
from agentcli.errors import AgentError, UsageError
from agentcli.events import Answer, Approval, CallOutput, Channel, Notice, Status
from agentcli.messages import Call, Result
from agentcli.policy import secrets
from agentcli.policy.intents import ExternalAction
from agentcli.slash import added_secrets, drafting, templates
from agentcli.slash.command import PLANNING
from agentcli.slash.diff import masked_lines, withheld
from agentcli.wording import some_of
from agentcli.workspace.git import commit as committing
from agentcli.workspace.git import comparison
from agentcli.workspace.git.commit import Operation, under_way
from agentcli.workspace.git.patches import Patch
from agentcli.workspace.git.repository import Repository

_MESSAGE_ONLY = re.compile(r"(?<!\S)--message-only(?!\S)")
_REPLY_TOKENS = 400
_DIFF_TOKENS = 3000  # more makes the wait longer, and the message no better

_WIDTH = 72
_LONGEST_SUBJECT = 120
_EXAMPLES = 5
_PREFIX = re.compile(r"[a-z]+(\([^)]*\))?!?: ")
_CONVENTIONAL = re.compile(r"(feat|fix|docs|style|refactor|perf|test|build|ci|chore|revert)(\(.*?\))?!?: ")
_LABEL = re.compile(
    r"(?im)^[#* ]*(?:(?:git )?commit(?: message)?|subject(?: line)?|message|title|body)\**:\**\s*"
)
_QUOTED = re.compile(r"""(?s)(\*\*|["'`])((?:(?!\1).)+)\1\.?|“(.+)”""")
_ABOUT_ITSELF = re.compile(
    r"(?im)^(?:(?:this|the) (?:commit )?(?:message|subject)\b|explanation:|diff --git |```)"
)
_NO_MESSAGE = re.compile(r"(?i)(i |i'm |sorry|as an ai|please |[{<]|@@|--- |\+|git commit|.*:$)")
_VERBS = {"added": "Add", "changed": "Update", "deleted": "Remove", "renamed": "Rename"}
_TYPES = (
    ("fix", r"(fix|correct|handle|prevent|avoid)"),
    ("feat", r"(add|implement|support|introduce|allow)"),
    ("refactor", r"(refactor|rename|move|simplify|extract)"),
    ("docs", r"document"),
)


@dataclass(frozen=True)
class _Proposal:
    repository: Repository
    patches: list[Patch]
    staged: bool
    operation: Operation
    suspects: list[str]
    leftovers: list[str]  # that are staged
    message: str


async def run(session: Session, text: str, turn: Turn) -> Ending:
    hint, message_only = _MESSAGE_ONLY.sub("", text).strip(), bool(_MESSAGE_ONLY.search(text))
    if option := re.match(r"--?[a-z]\S*", hint):
        raise UsageError(f"{option[0][:80]!r} was not expected. Use: /commit [HINT] [--message-only]")
    if session.policy.mode == "plan" and not message_only:
        return Ending(Status.REFUSED, error=PLANNING)
    proposal = await asyncio.to_thread(_propose, session, hint)
    if not message_only:
        if refusal := proposal.operation.refusal or _secret_in_the_way(proposal):
            return Ending(Status.UNFINISHED, error=refusal)
        for warning in await asyncio.to_thread(_warnings, proposal):
            turn.emit(Notice(warning, "warning"))
    if proposal.suspects:
        proposal = _heed_suspects(proposal, turn, leave_out=not message_only)
    if not proposal.patches and not proposal.operation.name:
        return Ending(Status.UNFINISHED, error="There is nothing to commit.")
    proposal = replace(proposal, message=proposal.message or await _write(session, proposal, hint, turn))
    if message_only:
        await drafting.leave_note(session, f"/commit proposed:\n{proposal.message}", turn, from_hook=True)
        return Ending(answer=proposal.message)
    call = Call("commit", {})
    external = ExternalAction(
        _approval(proposal), partial(_commit, proposal, call), like_command="git commit"
    )
    result = await session.dispatcher.run(call, session.tool_context(), turn, intent=external)
    if result.refused:
        return Ending(Status.REFUSED, error="Nothing was committed.")
    if not result.ok:
        return Ending(Status.UNFINISHED, error=result.text.removeprefix("Error: "))
    await drafting.leave_note(session, f"The user ran /commit. {result.text}", turn)
    return Ending(answer=result.text)


def _propose(session: Session, hint: str) -> _Proposal:
    repository = Repository(session.project.root)
    if conflicts := repository.conflicts():
        raise AgentError(
            f"There are conflicts in {some_of(conflicts)}. Resolve them and `git add` them first."
        )
    operation, in_index = under_way(repository), _changes(repository, staged=True)
    leftovers = [path for patch in in_index if patch.leftover for path in patch.paths]
    staged = bool(operation.name) or not all(patch.leftover for patch in in_index)
    patches = [
        patch for patch in (in_index if staged else _changes(repository, staged=False)) if not patch.leftover
    ]
    suspects = [patch.path for patch in patches if _may_add_a_secret(patch, repository)]
    # Where nothing is concluded, git's message may be stale: it outlives the unstaging of its changes.
    keeps_message = operation.name or (not hint and (staged or operation.authorship))
    message = operation.message if keeps_message else ""
    return _Proposal(repository, patches, staged, operation, suspects, leftovers, message)


def _changes(repository: Repository, *, staged: bool) -> list[Patch]:
    """Of a submodule, a commit records only which commit it is at."""
    return comparison.changes(repository, staged=staged, submodules=False)


def _may_add_a_secret(patch: Patch, repository: Repository) -> bool:
    return patch.kind != "deleted" and (
        secrets.is_secret_path(repository.top / patch.path)
        or patch.gap == "unreadable"
        or added_secrets.first_line(patch) is not None
    )


def _secret_in_the_way(proposal: _Proposal) -> str:
    """Leaving a file out of a merge or the like would drop its change for good."""
    if not (proposal.suspects and proposal.operation.name):
        return ""
    return (
        f"Nothing was committed: there may be a secret in {some_of(proposal.suspects, 20)}, and the "
        f"{proposal.operation.name} takes all that is staged. Unstage it; if there is none, use git commit."
    )


def _warnings(proposal: _Proposal) -> list[str]:
    repository, warnings = proposal.repository, []
    if proposal.leftovers:
        warnings.append(f"Left out, as a killed agentcli left it behind: {some_of(proposal.leftovers, 3)}.")
    if inside := list(comparison.submodules_with_changes(repository)):
        warnings.append(
            f"Left out, as a submodule has commits of its own: the changes inside {some_of(inside)}. "
            "Run /commit in that folder, then here."
        )
    if proposal.patches and not proposal.operation.afterwards and not repository.on_a_branch():
        warnings.append("This commit will be on no branch. `git switch -c NAME` keeps it.")
    return warnings


def _heed_suspects(proposal: _Proposal, turn: Turn, *, leave_out: bool) -> _Proposal:
    names, suspects = some_of(proposal.suspects, 20), set(proposal.suspects)
    if not leave_out:
        turn.emit(Notice(f"There may be a secret in {names}. Check before you commit.", "warning"))
        return proposal
    turn.emit(
        Notice(f"Left out, as there may be a secret in it: {names}. If not, use git commit.", "warning")
    )
    return replace(proposal, patches=[patch for patch in proposal.patches if patch.path not in suspects])


async def _write(session: Session, proposal: _Proposal, hint: str, turn: Turn) -> str:
    repository, patches = proposal.repository, proposal.patches
    style = CommitStyle(await asyncio.to_thread(repository.subjects))
    writer = drafting.Writer(await session.connection.model(turn), "the commit message", _REPLY_TOKENS)
    instructions = templates.shipped("commit").filled(f"The author says: {hint}" if hint else "")
    ctx, room = session.tool_context(), min(writer.room(instructions), _DIFF_TOKENS)
    readable = [patch for patch in patches if not withheld(patch, repository.top, ctx)]
    # The weakest models retell the examples instead of the diff; for them, code alone applies the style.
    examples = CommitStyle(()) if writer.model.is_weak else style
    facts = await asyncio.to_thread(_facts, patches, readable, examples, room)
    draft = await writer.write(f"{facts}\n\n{instructions}", turn)
    if message := message_from_reply(draft.text, style):
        return message
    source = "your hint" if hint else "the file names"
    turn.emit(Notice(f"The model gave no usable message; this one is from {source}."))
    return _fallback_message(patches, hint, style)


def _approval(proposal: _Proposal) -> Approval:
    files = "\n".join(f"  {patch.kind:8} {patch.path}" for patch in proposal.patches)
    body = f"{proposal.message}\n\n{files}"
    if proposal.operation.name:
        return Approval(f"Conclude the {proposal.operation.name}?", body, message=proposal.message)
    paths = tuple(dict.fromkeys(patch.path for patch in proposal.patches))
    title = "Commit what is staged?" if proposal.staged else "Commit these changes?"
    return Approval(title, body, message=proposal.message, files=paths)


async def _commit(proposal: _Proposal, call: Call, answer: Answer, channel: Channel) -> Result:
    repository, operation = proposal.repository, proposal.operation
    message = (proposal.message if answer.message is None else answer.message).strip()
    ticked = None if answer.files is None or operation.name else set(answer.files)
    chosen = [patch for patch in proposal.patches if ticked is None or patch.path in ticked]
    if not message or not (chosen or operation.name):
        raise AgentError(
            f"Nothing was committed: {'no file is ticked' if message else 'the message is empty'}."
        )
    # Writing and approving take a while, and only what was approved may go in.
    now = await asyncio.to_thread(_changes, repository, staged=proposal.staged)
    if stale := sorted(patch.path for patch in set(chosen) - set(now)):
        raise AgentError(f"Nothing was committed: {some_of(stale)} changed meanwhile. Run /commit again.")
    paths = [path for patch in chosen for path in patch.paths]
    others = [path for patch in set(now) - set(chosen) for path in patch.paths]
    finished = await committing.commit(
        repository,
        message,
        add=[] if proposal.staged else paths,
        leave_out=others if proposal.staged else proposal.leftovers,
        options=operation.authorship,
        on_output=lambda text: channel.emit(CallOutput(call.id, text)),
    )
    if not finished.ok:
        how = "timed out" if finished.timed_out else "or one of its hooks failed"
        said = f"git commit {how}:\n{finished.output.strip()}\n\nThe message was:\n{message}"
        return Result(said, ok=False, summary="not committed")
    commit, subject = repository.head()[:7], "".join(repository.subjects(1)) if chosen else ""
    subject = message.partition("\n")[0] if operation.name else subject  # a hook may have changed it
    said = f"Committed {commit}: {subject}\n{some_of([patch.path for patch in chosen])}"
    return Result(
        said + f"\nGo on with `{operation.afterwards}`." * bool(operation.afterwards), summary=commit
    )


@dataclass(frozen=True)
class CommitStyle:
    """The habits of a repository's subjects. A few commits, or mixed ones, make no habit."""

    subjects: Sequence[str]

    @property
    def conventional(self) -> bool:
        return self._usual(_CONVENTIONAL.match)

    def applied(self, subject: str) -> str:
        prefix = found[0] if (found := _PREFIX.match(subject)) else ""
        rest = subject[len(prefix) :]
        if self.conventional and not prefix:
            prefix = next((name for name, verbs in _TYPES if re.match(verbs, rest.lower())), "chore") + ": "
        elif _CONVENTIONAL.match(prefix) and self._usual(lambda old: not _PREFIX.match(old)):
            prefix = ""
        if re.match(r"[A-Za-z][a-z]* ", rest):  # not a name from the code
            if self._usual(lambda old: _PREFIX.sub("", old, 1)[:1].islower()):
                rest = rest[0].lower() + rest[1:]
            elif self._usual(lambda old: _PREFIX.sub("", old, 1)[:1].isupper()):
                rest = rest[0].upper() + rest[1:]
        return prefix + (rest.removesuffix(".") if self._usual(lambda old: old[-1] != ".") else rest)

    def _usual(self, holds: Callable[[str], object]) -> bool:
        count = len(self.subjects)
        return count >= 3 and sum(bool(holds(subject)) for subject in self.subjects) >= 0.7 * count


def _facts(patches: list[Patch], readable: list[Patch], style: CommitStyle, room: int) -> str:
    """Every file gets a share of the room; the short ones leave what they do not use to the long ones."""
    examples = "\n".join(subject[:_LONGEST_SUBJECT] for subject in style.subjects[:_EXAMPLES])
    parts = [f"Follow the style of these earlier commits, not their content:\n{examples}"] if examples else []
    parts.append("Files: " + some_of([f"{patch.path} ({patch.kind})" for patch in patches], 40))
    heading = tokens.head(secrets.mask("\n\n".join(parts)), room // 2)
    room -= tokens.estimate(heading)
    chosen = sorted(readable[: max(room // 60, 1)], key=lambda patch: len(patch.text))
    diffs = []
    for index, patch in enumerate(chosen):
        # Beside a pure addition, a small model takes the lines around it for new ones too.
        signs = "+- " if any(line.sign == "-" for line in patch.lines) else "+"
        title = f"Added to {patch.path}" if signs == "+" else f"Changes in {patch.path}"
        lines = "\n".join(line.sign + line.text for line in masked_lines(patch) if line.sign in signs)
        whole, share = f"{secrets.mask(title)}:\n{lines}", room // (len(chosen) - index)
        diffs.append(whole if tokens.fits(whole, share) else tokens.head(whole, share - 5) + "\n[…]")
        room -= tokens.estimate(diffs[-1]) + 1
    return f"{heading}\n\nThe diff:\n" + "\n".join(diffs)


def message_from_reply(reply: str, style: CommitStyle) -> str:
    """Empty when the reply is no message."""
    reply = re.sub(r"(?i)\A.*\bcommit message\b.*:\n", "", reply)
    text = _unquoted(_LABEL.sub("", drafting.unwrapped(_LABEL.sub("", reply))).strip())
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", _ABOUT_ITSELF.split(text)[0])
    subject, _, body = drafting.without_repeats(text).partition("\n")
    subject = _unquoted(re.sub(r"^(#+|[-*]|1\.) ", "", subject).strip())
    if len(subject) > _WIDTH and ". " in subject:  # a paragraph: its first sentence will do
        subject, _, rest = subject.partition(". ")
        body = f"{rest}\n{body}"
    copied = style.subjects[:_EXAMPLES].count(subject) == 1
    if (
        copied
        or len(subject) > _LONGEST_SUBJECT
        or _NO_MESSAGE.match(subject)
        or not re.search(r"\w\w", subject)
    ):
        return ""
    lines = [line for line in body.split("\n") if line.strip("-* ") not in (subject, *style.subjects)]
    wrapped = (textwrap.fill(line, _WIDTH, break_long_words=False, break_on_hyphens=False) for line in lines)
    return (style.applied(subject) + "\n\n" + "\n".join(wrapped).strip("\n")).strip()


def _fallback_message(patches: list[Patch], hint: str, style: CommitStyle) -> str:
    kinds = {patch.kind for patch in patches}
    verb = _VERBS[kinds.pop() if len(kinds) == 1 else "changed"]
    names = list(dict.fromkeys(PurePosixPath(patch.path).name for patch in patches))
    return style.applied(hint or f"{verb} {some_of(names, 3)}")


def _unquoted(text: str) -> str:
    return (found[2] or found[3]).strip() if (found := _QUOTED.fullmatch(text)) else text
