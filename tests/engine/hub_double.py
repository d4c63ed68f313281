"""A loopback stand-in for Hugging Face: paged listings, ranged downloads, and faults on demand."""

import json
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

PAGE = 3


class HubDouble(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}  # {repo: {path: bytes}}; any other repository is refused
        self.requests = []
        self.downloads = []  # (path, first byte asked for)
        self.faults = []  # one for each coming download: "drop", "stall", "corrupt", "no ranges" or a status
        self.release = threading.Event()  # ends a stall


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        address = urlsplit(self.path)
        owner, name, action, _, *path = unquote(address.path).removeprefix("/api/models")[1:].split("/")
        files = self.server.repos.get(f"{owner}/{name}")
        if files is None:
            self.begin(403, 0)
        elif action == "tree":
            self.list(files, address.path, int(parse_qs(address.query).get("cursor", [0])[0]))
        else:
            self.send_file("/".join(path), files["/".join(path)])

    def list(self, files, path, cursor):
        entries = [{"type": "directory", "path": "docs"}] + [
            {"type": "file", "path": name, "size": len(data), "lfs": {"oid": sha256(data).hexdigest()}}
            for name, data in files.items()
        ]
        body = json.dumps(entries[cursor : cursor + PAGE]).encode()
        more = {"Link": f'<{self.server.url}{path}?cursor={cursor + PAGE}>; rel="next"'}
        self.begin(200, len(body), more if entries[cursor + PAGE :] else {})
        self.wfile.write(body)

    def send_file(self, path, data):
        fault = self.server.faults.pop(0) if self.server.faults else None
        first = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.downloads.append((path, first))
        if isinstance(fault, int):
            self.begin(fault, 0)
            return
        ranged = first and fault != "no ranges"
        body = data[first:] if ranged else data
        self.begin(206 if ranged else 200, len(body))
        half = len(body) // 2
        self.wfile.write(body[:half])
        if fault == "stall":
            self.server.release.wait(60)
        if fault != "drop":
            self.wfile.write(bytes(len(body) - half) if fault == "corrupt" else body[half:])

    def begin(self, status, length, headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": length, **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
