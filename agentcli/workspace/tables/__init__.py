"""Tables and JSON as people save them, and read-only queries over them."""
