"""look and convert, and what read_file gives for a file that is not text."""
