"""The eight tools that every chat starts with."""
