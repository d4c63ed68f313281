"""The interactive chat: inline, so that the terminal keeps its own scrollback."""
