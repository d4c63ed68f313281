async def test_a_servers_arguments_are_shown_without_their_secrets(chat):
    args = ["-y", "shop", "--api-key", "plum", "--token=plum", "postgres://me:plum@127.0.0.1/x?k=plum", "jam"]
    chat.settings["mcp_servers"] = {"shop": {"command": "serve", "args": args, "env": {"K": "jam"}}}
    shown = (await chat.say("/mcp shop")).answer
    assert "Runs: serve -y shop --api-key *** --token=*** postgres://127.0.0.1 ***\n" in shown
