"""Finding the server and talking to it. Nothing here knows about files."""
