"""Reading and making PDF, Office, notebook and image files. Libraries are imported where they are used."""
