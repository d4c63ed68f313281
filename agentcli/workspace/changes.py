"""The only place that writes project files. A change is data first, so it can be shown and approved."""

import os
import secrets
import shutil
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from agentcli.errors import ToolError
from agentcli.workspace import diffs
from agentcli.workspace.text import decode, is_binary


@dataclass(frozen=True)
class FileChange:
    path: Path
    before: bytes | None  # None: the file does not exist
    after: bytes | None  # None: delete it


def apply(changes: Sequence[FileChange]) -> None:
    """Make all the changes, or none and raise ToolError."""
    changes = [change for change in changes if change.before != change.after]
    with ExitStack() as undo:
        # Whatever needs disk space comes first, while no file has been touched.
        spares = []
        for change in changes:
            with _explained(change):
                _check(change)
                spares.append(_stage(change, undo))
        for change, spare in zip(changes, spares, strict=True):
            with _explained(change):
                _check(change)
                _commit(change, spare, undo)
        undo.pop_all()
    for spare in filter(None, spares):
        _quietly(spare.unlink)


def diff(change: FileChange, shown_path: str) -> str:
    """A unified diff for a person to read."""
    before, after = change.before or b"", change.after or b""
    old_name = "/dev/null" if change.before is None else f"a/{shown_path}"
    new_name = "/dev/null" if change.after is None else f"b/{shown_path}"
    if is_binary(before) or is_binary(after):
        return f"Binary files {old_name} and {new_name} differ\n"
    return f"--- {old_name}\n+++ {new_name}\n" + diffs.unified(decode(before), decode(after))


def check_writable(path: Path) -> None:
    """Refuse an existing file that is read-only, which a rename would replace all the same."""
    if not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise ToolError(f"{path.name} is read-only. Ask the user whether it may be changed.")


def written_path(change: FileChange) -> Path:
    """What `apply` really touches: it writes through a final link, but deletes the link itself."""
    if change.after is None:
        return Path(os.path.realpath(change.path.parent)) / change.path.name
    return _target(change)


def put_file(path: Path, data: bytes, mode: int) -> None:
    """Replace a file or link in one step. Unlike `apply`, it never writes through a link."""
    with _replacing(path) as spare:
        _create(spare, data, 0o600)
        if stat.S_ISREG(_mode_of(path)):
            _copy_attributes(path, spare)
        if stat.S_IMODE(spare.stat().st_mode) != mode:
            spare.chmod(mode)


def put_link(path: Path, target: str) -> None:
    with _replacing(path) as spare:
        spare.symlink_to(target, target_is_directory=os.path.isdir(path.parent / target))  # noqa: PTH112


def put_folder(path: Path, mode: int) -> None:
    if not stat.S_ISDIR(_mode_of(path)):
        path.mkdir(mode)
    if stat.S_IMODE(_mode_of(path)) != mode:
        path.chmod(mode)


def remove(path: Path) -> None:
    """Remove a file, a link or an empty folder."""
    if stat.S_ISDIR(_mode_of(path)):
        path.rmdir()
    else:
        _unlock_on_windows(path)
        path.unlink()


def remove_spares(folder: Path, process_id: int) -> None:
    """Clear away the temporary files of a process that was killed while it wrote."""
    for spare in folder.glob(f".agentcli-{process_id}-*.tmp"):
        _quietly(spare.unlink)


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    spare = _spare_name(path)
    try:
        yield spare
        _unlock_on_windows(path)
        spare.replace(path)
    except BaseException:
        _quietly(spare.unlink)
        raise


def _unlock_on_windows(path: Path) -> None:
    """Only there does a read-only file resist being removed or replaced."""
    if os.name == "nt" and stat.S_ISREG(_mode_of(path)):
        path.chmod(stat.S_IWRITE)


def _mode_of(path: Path) -> int:
    return path.lstat().st_mode if os.path.lexists(path) else 0


@contextmanager
def _explained(change: FileChange) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise ToolError(f"could not write {change.path.name}: {reason}. Tell the user.") from error


def _check(change: FileChange) -> None:
    path, before = change.path, change.before
    if before is None:
        unchanged = not path.exists()
    else:
        unchanged = path.is_file() and path.stat().st_size == len(before) and path.read_bytes() == before
    if not unchanged:
        raise ToolError(f"{path.name} changed in the meantime, so nothing was written. Read it again.")
    if before is not None:
        check_writable(path)


def _stage(change: FileChange, undo: ExitStack) -> Path | None:
    """A spare name beside the file, holding its new content. None if it must be written in place."""
    if change.after is None:
        return _spare_name(change.path)
    target = _target(change)
    if change.before is None:
        _make_parents(target, undo)
    elif target.stat().st_nlink > 1 or not os.access(target.parent, os.W_OK):
        return None
    spare = _spare_name(target)
    mode = 0o666 if change.before is None else 0o600  # the umask applies; a secret is never exposed
    undo.callback(_quietly, spare.unlink)
    _create(spare, change.after, mode)
    if change.before is not None:
        _copy_attributes(target, spare)
    return spare


def _create(path: Path, data: bytes, mode: int) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _commit(change: FileChange, spare: Path | None, undo: ExitStack) -> None:
    target, before = _target(change), change.before
    if spare is None:
        undo.callback(_quietly, lambda: _overwrite(target, before or b""))
        _overwrite(target, change.after or b"")
    elif change.after is None:
        change.path.replace(spare)
        undo.callback(_quietly, lambda: spare.replace(change.path))
    else:
        spare.replace(target)
        undo.callback(_quietly, target.unlink if before is None else lambda: _overwrite(target, before))


def _overwrite(path: Path, data: bytes) -> None:
    with path.open("r+b") as file:
        # Grow first, so that a full disk stops the write before any old byte is lost.
        size = file.seek(0, os.SEEK_END)
        file.write(data[size:])
        file.seek(0)
        file.write(data[:size])
        file.truncate(len(data))
        os.fsync(file.fileno())


def _make_parents(path: Path, undo: ExitStack) -> None:
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir()
            undo.callback(_quietly, folder.rmdir)


def _copy_attributes(source: Path, spare: Path) -> None:
    status = source.stat()
    if sys.platform != "win32":
        _quietly(lambda: os.chown(spare, -1, status.st_gid))
        _quietly(lambda: os.chown(spare, status.st_uid, -1))
    _quietly(lambda: shutil.copystat(source, spare))  # extended attributes, which hold ACLs
    os.utime(spare)  # build tools must see that it changed
    if spare.stat().st_mode != status.st_mode:
        spare.chmod(stat.S_IMODE(status.st_mode))


def _target(change: FileChange) -> Path:
    return Path(os.path.realpath(change.path))


def _spare_name(path: Path) -> Path:
    return path.with_name(f".agentcli-{os.getpid()}-{secrets.token_hex(6)}.tmp")


def _quietly(action: Callable[[], object]) -> None:
    with suppress(OSError):
        action()
