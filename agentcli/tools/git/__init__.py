"""The git group: git itself, and GitHub through gh."""
