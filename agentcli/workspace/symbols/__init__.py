"""What source files define, and where each name is used."""
