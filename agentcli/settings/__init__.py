"""What the user can set, and the layers it comes from."""
