"""The REPL, print mode and everything else that a person sees."""
