"""The one home for web requests: addresses, the guarded client, extraction, search and the browser."""
