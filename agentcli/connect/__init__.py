"""Getting from the settings to a model that is ready: which server, which model, and loading it."""
