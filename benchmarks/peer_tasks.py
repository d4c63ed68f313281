"""The same twelve tasks for agentcli and its peers."""

# Fixed before any agent was measured or tuned. None needs a command run: aider runs none unattended.
TASKS = (
    *("create-countdown", "set-workers", "one-step-1", "one-step-4"),
    *("find-button-label", "version-file", "two-page-sizes", "two-step-2"),
    *("long-python-file", "rename-js-function", "hard-1", "hard-3"),
)
