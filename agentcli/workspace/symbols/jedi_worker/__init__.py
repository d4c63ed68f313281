"""A program that reads a question about a Python name, and prints the places that mean the same thing.

jedi's own search stops after 30 files and skips short names, overrides and `__all__`. So this asks jedi only
where each single occurrence leads, and joins the answers. It imports nothing else of agentcli's.
"""
