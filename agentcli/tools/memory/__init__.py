"""The memory group: facts that outlast a chat, and searching them, the chats and the files."""
