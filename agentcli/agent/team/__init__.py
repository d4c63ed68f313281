"""Sub-agents: the same loop with a fresh context."""
