"""Records what a chat's edits and commands do to the files, and takes it back."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from agentcli.messages import UserMessage
from agentcli.store.chat import Chat
from agentcli.workspace.changes import FileChange, written_path
from agentcli.workspace.entries import Entry
from agentcli.workspace.project import Project
from agentcli.workspace.snapshots import plan, recovery, restore, timeline, trees
from agentcli.workspace.snapshots.blobs import digest_of
from agentcli.workspace.snapshots.journal import Journal, Step
from agentcli.workspace.snapshots.plan import Plan
from agentcli.workspace.snapshots.scanner import Scanner
from agentcli.workspace.snapshots.states import ABSENT, Change, Keep, State, is_cache, observe
from agentcli.workspace.snapshots.store import SnapshotError, Store
from agentcli.workspace.snapshots.survey import BeyondLimitError

_PULSE_SECONDS = 0.05
_T = TypeVar("_T")


@dataclass
class Record:
    """What is known of one command."""

    changed: tuple[str, ...] = ()  # paths as the project shows them, once it has ended
    missed: tuple[str, ...] = ()  # what a rewind will not take back, each with its reason


class Recorder:
    """Touches no disk until it is used, and holds nothing open between uses."""

    def __init__(self, project: Project, store_folder: Path, chat: Chat) -> None:
        self._project = project
        self._chat = chat
        self._journal = Journal(chat.folder)
        self._store = Store(store_folder, chat.folder.parent)
        own = (store_folder, store_folder.parent, chat.folder.parent)
        self._scanner = Scanner(project.root, self._store.blobs, frozenset(map(os.path.realpath, own)))
        self._generation = ""  # of the store, when the scanner last relied on it
        self._running: set[str] = set()
        self._busy = threading.Lock()
        self._one_edit = threading.Lock()  # sub-agents write side by side

    @contextmanager
    def editing(self, files: Sequence[FileChange]) -> Iterator[None]:
        """Wraps `changes.apply`. Raises SnapshotError, before the body runs, if it could not be taken back."""
        with self._one_edit:
            yield from self._edit(files)

    @contextmanager
    def editing_unrecorded(self) -> Iterator[None]:
        with self._one_edit:
            yield

    def _edit(self, files: Sequence[FileChange]) -> Iterator[None]:
        files = [file for file in files if file.alters]
        if not files:
            yield
            return
        step, show = self.step("edit", files[0].undoes), self._project.show
        going = {file.path for file in files if file.removes}
        step.moved = {show(f.path): show(f.origin.path) for f in files if f.origin and f.origin.path in going}
        with self._using_store(capped=True):
            with self._store.blobs.securing() as secure:
                intended = [*self._new_folders(files), *(self._intended(file, secure) for file in files)]
            step.changes = list({change.path: change for change in intended}.values())
            self._begin(step)
        written = False
        try:
            yield
            written = True
        finally:
            with self._busy:
                # After a failure, a file that differs was changed by somebody else.
                made = [c for c in recovery.of_writes(step) if written or self._now(c.path) == c.after]
                self._journal.end(step, made)
                self._running.discard(step.id)

    @asynccontextmanager
    async def command(self) -> AsyncIterator[Record]:
        """Wraps a command. Raises SnapshotError, before the body runs, if the snapshot cannot be saved."""
        step, record, stop = self.step("command"), Record(), threading.Event()
        try:
            before = await to_its_end(lambda: self._before(step, stop), stop.set)
        except BaseException:
            if step.id in self._running:
                self._journal.end(step, [])
                self._running.discard(step.id)
            raise
        record.missed = _missed_by(step)
        pulses = asyncio.ensure_future(self._pulse(step))
        try:
            yield record
        finally:
            pulses.cancel()
            await to_its_end(lambda: self._after(step, before, record))

    def going_without(self) -> None:
        """The user accepted a change with no snapshot, so a later rewind must not claim to be complete."""
        step = self.step("command")
        step.blind = "no snapshot could be saved"
        with suppress(SnapshotError, OSError):
            self._journal.begin(step)
            self._journal.end(step, [])

    @property
    def steps_taken(self) -> int:
        return len(self._journal.steps)

    def history(self) -> Sequence[Step]:
        """Every step, once those that a kill cut short have been looked into."""
        if self._cut_short():
            with self._using_store():
                pass
        return self._journal.steps

    def saved(self, digest: str) -> bytes | None:
        """The bytes of a file that a step names. None when they are gone."""
        return self._store.blobs.get(digest)

    def step(
        self, kind: Literal["edit", "command", "rewind", "redo"], target: str = "", head: str = ""
    ) -> Step:
        messages = (entry.id for entry in reversed(self._chat.branch) if isinstance(entry.item, UserMessage))
        return Step(kind, str(self._project.root), next(messages, ""), target=target, head=head)

    def plan(self, aims: dict[str, timeline.Aim], *, force: bool) -> Plan:
        return plan.make(aims, self._project, self._store.blobs, force=force)

    def restore(self, planned: Plan, step: Step) -> Plan:
        """What came of the plan. Raises SnapshotError, with nothing changed, if the present cannot be saved."""
        with self._using_store():
            return restore.carry_out(planned, step, self._journal, self._store.blobs)

    @contextmanager
    def _using_store(self, *, capped: bool = False, tidy: bool = False) -> Iterator[None]:
        with self._busy, self._store.in_use(capped=capped, tidy=tidy):
            for step in self._cut_short():
                self._journal.end(step, self._recover(step))
            yield

    def _cut_short(self) -> list[Step]:
        unended = (step for step in self._journal.steps if not step.ended and step.id not in self._running)
        return [step for step in unended if step.root == str(self._project.root)]

    def _recover(self, step: Step) -> list[Change]:
        if step.kind != "command":
            return list(recovery.of_writes(step))
        if not step.blind and (before := trees.load(step.tree, self._store.blobs)):
            now = self._scan(step, threading.Event())
            return list(recovery.of_command(before, now, self._journal.last_pulse(step))) if now else []
        step.blind = step.blind or "the snapshot before it is gone"
        return []

    def _begin(self, step: Step) -> None:
        self._journal.begin(step)
        self._running.add(step.id)

    def _new_folders(self, files: Sequence[FileChange]) -> Iterator[Change]:
        homes = {written_path(file).parent for file in files}
        for folder in sorted({folder for home in homes for folder in (home, *home.parents)}):
            if not os.path.lexists(folder):
                yield Change(self._project.show(folder), ABSENT, State("folder"))

    def _intended(self, file: FileChange, secure: Keep) -> Change:
        path, blobs = written_path(file), self._store.blobs
        if file.is_exact:  # `apply` refuses it unless the disk agrees
            before, after = _state(file.was, secure), _state(file.becomes, blobs.put)
        else:
            before = observe(path, secure)
            after = ABSENT if file.after is None else State("file", before.mode, blobs.put(file.after))
        return Change(self._project.show(path), before, after)

    def _now(self, path: str) -> State:
        return observe(self._project.root / path, digest_of)

    def _before(self, step: Step, stop: threading.Event) -> trees.Tree | None:
        with self._using_store(capped=True, tidy=True):
            if tree := self._scan(step, stop):
                step.tree = self._store.save_tree(self._project.root, tree)
                step.skipped = sorted(self._project.show(Path(path)) for path in self._scanner.skipped)
            self._begin(step)
        return tree

    def _after(self, step: Step, before: trees.Tree | None, record: Record) -> None:
        self._journal.pulse(step)
        try:
            with self._using_store():
                now = before and self._scan(step, threading.Event())
                self._journal.end(step, list(trees.differences(before, now)) if before and now else [])
        except SnapshotError as error:
            # The step stays open, and is looked into later as if we had been killed.
            record.missed = (f"what this command changed, for now. {error}",)
        else:
            record.changed, record.missed = tuple(timeline.worth_naming(step.changes)), _missed_by(step)
        finally:
            self._running.discard(step.id)

    def _scan(self, step: Step, stop: threading.Event) -> trees.Tree | None:
        if self._generation != self._store.generation:
            self._scanner.start_from(self._store.latest_tree(self._project.root))
            self._generation = self._store.generation
        try:
            return self._scanner.scan(stop)
        except BeyondLimitError as error:
            step.blind = str(error)
            return None

    async def _pulse(self, step: Step) -> None:
        while True:
            await asyncio.sleep(_PULSE_SECONDS)
            self._journal.pulse(step)


def _state(entry: Entry | None, keep: Keep) -> State:
    if entry is None:
        return ABSENT
    data = keep(entry.data) if entry.kind == "file" else os.fsdecode(entry.data)
    return State(entry.kind, entry.mode or 0, data)


def _missed_by(step: Step) -> tuple[str, ...]:
    if step.blind:
        return (f"what commands change ({step.blind})",)
    lost = ((c.path, c.before if c.before.kind == "uncaptured" else c.after) for c in step.changes)
    return tuple(
        f"{path} ({state.reason})"
        for path, state in lost
        if state.kind == "uncaptured" and not is_cache(path)
    )


async def to_its_end(work: Callable[[], _T], on_cancel: Callable[[], None] = lambda: None) -> _T:
    """Run in a thread. A cancellation waits for it, so that nothing is left half recorded."""
    running = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        on_cancel()
        await asyncio.gather(running, return_exceptions=True)
        raise
