"""However agentcli ends, its jobs end too."""

import os
import signal
import threading

import psutil
import pytest

from tests.support.driving import spawn
from tests.support.processes import eventually, python, working_in
from tests.support.scripted import Say, call

pytestmark = pytest.mark.skipif(os.name == "nt", reason="POSIX signals")

STUBBORN_DAEMON = python(
    "import os, signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); os.fork() and os._exit(0); "
    "os.setsid(); print('up', flush=True); time.sleep(100)"
)


@pytest.mark.parametrize("ending", ["exit", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_no_process_is_left(server, folder, ending):
    answer = threading.Event()
    server.script(
        call("run_command", command=f"sleep 100 & {STUBBORN_DAEMON}; sleep 100", background=True),
        call("job", action="wait", text="up"),
        Say("Done.", before=answer),
    )
    agent = spawn("-p", "--yes", "Go", cwd=folder)
    try:
        eventually(lambda: len(server.requests) == 3 or agent.poll() is not None)
        assert agent.poll() is None, agent.communicate()
        assert len(working_in(folder)) >= 4
        children = psutil.Process(agent.pid).children()
        answer.set() if ending == "exit" else agent.send_signal(getattr(signal, ending))
        agent.communicate()
        if ending == "SIGKILL":
            eventually(lambda: not working_in(folder) and not any(map(is_alive, children)))
        assert not working_in(folder) and not any(map(is_alive, children))
    finally:
        answer.set()
        agent.kill()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
