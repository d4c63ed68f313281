"""The browser group."""
