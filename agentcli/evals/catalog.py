"""Finding task files, and choosing among them."""

import tomllib
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from agentcli.errors import UsageError
from agentcli.evals.task import TIERS, Task
from agentcli.settings import files

SHIPPED = Path(__file__).parent / "tasks"
_SET_ASIDE = "set_aside"
_SETS = {"tuning": (False,), "set-aside": (True,), "all": (False, True)}


def load(folder: Path = SHIPPED) -> list[Task]:
    """The easiest tier first."""
    paths = [*folder.glob("*.toml"), *(folder / _SET_ASIDE).glob("*.toml")]
    if not paths:
        raise UsageError(f"{folder} holds no task. --tasks takes a folder of .toml files.")
    tasks = [_read(path, set_aside=path.parent != folder) for path in paths]
    return sorted(tasks, key=lambda task: (TIERS.index(task.tier), task.set_aside, task.name))


def select(tasks: Sequence[Task], filters: Sequence[str], which: str) -> list[Task]:
    """A filter is a tier or part of a name. Only a tier finds tasks set aside, lest one be singled out."""

    def matches(task: Task, word: str) -> bool:
        return task.tier == word if word in TIERS else not task.set_aside and word in task.name

    in_set = [task for task in tasks if task.set_aside in _SETS[which]]
    if not in_set:
        raise UsageError(f"There is no task in --set {which}.")
    if idle := [word for word in filters if not any(matches(task, word) for task in in_set)]:
        raise UsageError(f"No task matches {idle[0]!r}. Give part of a name, or one of {', '.join(TIERS)}.")
    return [task for task in in_set if not filters or any(matches(task, word) for word in filters)]


def _read(path: Path, *, set_aside: bool) -> Task:
    try:
        values = tomllib.loads(files.read_text(path))
        return Task.model_validate(values | {"name": path.stem, "set_aside": set_aside})
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}. Mend that line.") from None
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
        said = ": ".join(filter(None, (place, problem["msg"].removeprefix("Value error, "))))
        raise UsageError(f"{path} is not a valid task: {said}.") from None
