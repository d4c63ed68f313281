"""Tests that drive a real program: skipped by its name where it is missing, except in CI."""

import os
import shutil

import pytest


def need(*names):
    """The path of the first of these programs that is installed."""
    return next(filter(None, map(shutil.which, names)), None) or missing(" or ".join(names))


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
