"""For tests of the tools that run a project's programs."""

import os
import sysconfig
import venv
from pathlib import Path

from tests.support.programs import missing


def make_venv(folder, *, borrowing=False):
    """Without pip. `borrowing` lets it import what the tests can, such as pytest and pip."""
    venv.create(folder, symlinks=os.name != "nt")
    if borrowing:
        (site_packages(folder) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder


def site_packages(environment):
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(environment)}))


def conda_environment():
    """One with Python, made beforehand in a folder called envs."""
    prefix = os.environ.get("CONDA_TEST_PREFIX")
    return Path(prefix) if prefix else missing("a conda environment (CONDA_TEST_PREFIX)")


def contents(folder):
    """Every file and folder in the project, but for its venv."""
    paths = (path for path in folder.rglob("*") if ".venv" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in paths}
