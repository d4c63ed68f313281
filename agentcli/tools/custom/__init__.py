"""Tools that the user or the model wrote."""
