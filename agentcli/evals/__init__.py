"""Tasks that are judged by their outcome, and the runner that puts a model through them."""
