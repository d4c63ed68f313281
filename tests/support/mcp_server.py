"""An MCP server written by hand, so that it starts at once and can misbehave.

As a program it speaks over stdio, and its arguments are its quirks. `Web` is the same over HTTP.
"""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ORDER = {
    "type": "object",
    "$defs": {
        "Item": {
            "type": "object",
            "properties": {"name": {"type": "string"}, "count": {"type": "integer", "minimum": 1}},
            "required": ["name"],
        }
    },
    "properties": {
        "items": {"type": "array", "items": {"$ref": "#/$defs/Item"}},
        "note": {"anyOf": [{"type": "string", "maxLength": 2000}, {"type": "null"}]},
    },
    "required": ["items"],
}
_ANYTHING = {"type": "object", "additionalProperties": True}


class Brain:
    def __init__(self, quirks=()):
        self.cancelled = 0
        self.tools = [
            {"name": "order", "description": "Order things. " * 200, "inputSchema": ORDER},
            {"name": "give", "inputSchema": _ANYTHING},
            {"name": "state", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},
            *({"name": name, "inputSchema": {"type": "object"}} for name in ("die", "freeze", "wait", "a.b")),
        ]
        if "many" in quirks:
            self.tools += [
                {"name": f"thing{n}", "description": "Does it.", "inputSchema": ORDER} for n in range(300)
            ]

    def answer(self, message):
        method, params = message["method"], message.get("params", {})
        self.cancelled += method == "notifications/cancelled"
        if "id" not in message:
            return None
        if params.get("name") == "wait":  # and never finish
            progress = {"progressToken": params["_meta"]["progressToken"], "progress": 1, "total": 9}
            return {"jsonrpc": "2.0", "method": "notifications/progress", "params": progress}
        if method == "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "test", "version": "1"}}
            result = {"protocolVersion": "2025-06-18", **about}
        elif method == "tools/list":
            start = int(params.get("cursor", 0))
            end = start * 2 + 3
            result = {"tools": self.tools[start:end]} | ({"nextCursor": str(end)} if self.tools[end:] else {})
        elif method == "tools/call":
            result = self._call(params["name"], params.get("arguments", {}))
        else:
            return {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "Unknown"}}
        return {"jsonrpc": "2.0", "id": message["id"], "result": result}

    def _call(self, name, arguments):
        if name == "give":
            return arguments
        if name == "die":
            sys.exit(f"out of paper, with the key {os.environ.get('SHOP_KEY')}")
        if name == "freeze":
            time.sleep(100)
        if name == "state":
            seen = {key: os.environ.get(key) for key in ("LM_API_TOKEN", "COPY", "GREETING")}
            arguments = {"pid": os.getpid(), "cancelled": self.cancelled, **seen}
        return {"content": [{"type": "text", "text": json.dumps(arguments)}]}


class Web(ThreadingHTTPServer):
    def __init__(self, key):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.brain, self.key, self.session = Brain(), key, "first"
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        web, message = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Authorization"] != f"Bearer {web.key}":
            return self.send_error(401)
        if self.headers.get("Mcp-Session-Id", web.session) != web.session:
            return self.send_error(404)
        answer = web.brain.answer(message)
        self.send_response(200 if answer else 202)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Mcp-Session-Id", web.session)
        self.end_headers()
        return answer and self.wfile.write(f"data: {json.dumps(answer)}\n\n".encode())

    def log_message(self, *words):
        pass


def main(quirks):
    brain = Brain(quirks)
    if "stubborn" in quirks:
        subprocess.Popen([sys.executable, "-Sc", "import time; time.sleep(100)"], start_new_session=True)
    while "flood" in quirks:
        print("la la la")
    for line in () if "mute" in quirks else sys.stdin:
        if "chatty" in quirks:
            os.write(1, b"Working \xff\n{}\nstill working... ")
        if answer := brain.answer(json.loads(line)):
            print(json.dumps(answer), flush=True)
    if {"mute", "stubborn"} & set(quirks):
        time.sleep(100)


if __name__ == "__main__":
    main(sys.argv[1:])
