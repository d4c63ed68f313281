"""The jobs group: commands in the background, and watches on files."""
