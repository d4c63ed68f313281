"""Paths, text files, processes and git. Nothing here knows about models."""
