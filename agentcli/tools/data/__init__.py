"""The data group: queries over files, and exact arithmetic."""
