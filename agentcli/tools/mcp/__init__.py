"""The MCP client: each server is a group of tools."""
