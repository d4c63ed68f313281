"""Real processes for tests to start, and to look for afterwards."""

import os
import shlex
import socket
import sys
import time
from contextlib import suppress

import psutil


def python(code):
    return shlex.join([os.path.realpath(sys.executable), "-Sc", code])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def listener(port):
    """It listens, in silence, once it has had a line of input."""
    listen = f"held = socket.create_server(('127.0.0.1', {port}))"
    return python(f"import socket, time; input('? '); {listen}; time.sleep(60)")


def working_in(folder):
    """The living processes whose working folder this is."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.cwd() == str(folder):
                found.append(process)
    return found


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.03)
