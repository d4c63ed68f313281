"""The built-in engine: download, convert and serve a model."""
