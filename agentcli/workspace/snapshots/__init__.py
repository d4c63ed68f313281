"""What the agent changed in the project, and taking it back. docs/rewind.md has the promises and formats."""
