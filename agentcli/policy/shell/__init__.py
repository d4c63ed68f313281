"""Understanding a command line well enough to judge it. Nothing here runs the command."""
