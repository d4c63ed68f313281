"""Where skills are kept, and which of them a chat has."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from agentcli.policy.paths import real
from agentcli.settings.layers import Config
from agentcli.tools.context import ToolContext
from agentcli.tools.registry import Toolbox
from agentcli.tools.skills import skill
from agentcli.tools.skills.skill import Skill
from agentcli.workspace import front_matter, text
from agentcli.workspace.project import Project

_IN_PROJECT = (".agentcli/skills", ".agents/skills", ".claude/skills")
_OF_OTHER_AGENTS = (".agents/skills", ".claude/skills", ".lmstudio/skills")
_MAX_ENTRIES = 1000  # in one folder


@dataclass
class FoundSkills:
    skills: dict[str, Skill] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    shadowed: list[Skill] = field(default_factory=list)  # an earlier one has the name

    @property
    def for_model(self) -> list[Skill]:
        return [one for one in self.skills.values() if one.for_model]


def users_folder(config: Config) -> Path:
    return config.folders.config / "skills"


def find(config: Config, toolbox: Toolbox, project: Project, may_read: Callable[[Path], bool]) -> FoundSkills:
    """Of two with one name, the first wins. Cheap enough for every key: only a file that changed is read."""
    found = FoundSkills()
    if toolbox.is_off("load_skill"):
        return found
    repository = Project(project.root, (*project.added, *config.above))
    above = {top / place: top for top in config.above for place in _IN_PROJECT}
    for folder, is_projects in _folders(config, project).items():
        for file, status in _files(folder, found.problems):
            ban = _ban(file, repository, may_read) if is_projects else ""
            read = ban or _read(file, status.st_size, status.st_mtime_ns)
            if isinstance(read, str):
                found.problems.append(f"The skill {project.show(file)} was passed over: {read}.")
            elif earlier := found.skills.get(read.name):
                found.shadowed += [read] if real(earlier.file) != real(file) else []
            else:
                found.skills[read.name] = replace(read, top=above[folder]) if folder in above else read
    return found


def in_reach(ctx: ToolContext) -> FoundSkills:
    return find(ctx.config, ctx.toolbox, ctx.project, ctx.may_read)


def is_skills_own(ctx: ToolContext, path: Path) -> bool:
    """Whether a path, its links resolved, is in a skill's folder. Nobody is asked here, so secrets stay out."""
    if not ctx.may_read(path):
        return False
    return any(path.is_relative_to(real(one.file.parent)) for one in in_reach(ctx).skills.values())


def _folders(config: Config, project: Project) -> dict[Path, bool]:
    """Each, and whether it came with the project. The project may be the user's home."""
    home = Path(os.path.expanduser(config.folders.home))
    users = [users_folder(config), *(home / place for place in _OF_OTHER_AGENTS)]
    tops = (project.root, *reversed(config.above))
    projects = (top / place for top in tops for place in _IN_PROJECT)
    every = [*projects, *users, *map(Path, config.settings.skill_dirs)]
    return {folder: folder not in users and folder.is_relative_to(tops[-1]) for folder in every}


def _files(folder: Path, problems: list[str]) -> Iterator[tuple[Path, os.stat_result]]:
    try:
        names = sorted(name for name in os.listdir(folder) if not name.startswith("."))  # noqa: PTH208
    except OSError:
        return
    if len(names) > _MAX_ENTRIES:
        problems.append(f"Only the first {_MAX_ENTRIES} skills in {folder} were read.")
    # A setting may name one skill's own folder.
    for home in [folder] if skill.FILE in names else (folder / name for name in names[:_MAX_ENTRIES]):
        for file in (home / skill.FILE, home / skill.FILE.lower()):
            try:
                status = file.stat()
            except OSError:
                continue
            yield file, status
            break


def _ban(file: Path, project: Project, may_read: Callable[[Path], bool]) -> str:
    """A cloned project's skill may be a link to any of the user's files."""
    target = real(file)
    if not (project.contains(target) and project.contains(real(file.parent))):
        return "it links out of the project"
    return "" if may_read(target) else "it may not be read"


@lru_cache(maxsize=4 * _MAX_ENTRIES)
def _read(file: Path, size: int, changed_at: int) -> Skill | str:
    """The skill, or what is wrong with it."""
    if size > front_matter.MAX_BYTES:
        return skill.TOO_LARGE
    try:
        return skill.parse(text.read_text(file, size), file)
    except OSError as error:
        return f"it cannot be read ({error.strerror})"
    except ValueError as error:
        return str(error)
