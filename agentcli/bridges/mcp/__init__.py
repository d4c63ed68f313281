"""Our tools as a Model Context Protocol server, for LM Studio and other clients."""
