"""Tools that understand a project's code."""
