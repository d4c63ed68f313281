"""The `files` group: moving and deleting, patches, edits by line, and replacing across files."""
