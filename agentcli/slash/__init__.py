"""Slash commands: the built-in ones and the loader for Markdown ones."""
