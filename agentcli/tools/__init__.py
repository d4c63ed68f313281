"""The registry, the dispatcher and one module for each group of tools."""
