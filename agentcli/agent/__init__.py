"""The loop, the prompt and the context budget. Nothing here prints."""
