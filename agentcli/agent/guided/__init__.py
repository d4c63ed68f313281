"""The json protocol's help for a weak model. It chooses every step; code narrows, shows, merges and checks."""
