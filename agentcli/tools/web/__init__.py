"""The web group."""
