"""Reading a patch as people and models write it, and applying it to text."""
