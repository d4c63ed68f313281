"""Finding the way in a long file, a log and long output."""

import pytest

from agentcli.errors import ToolError
from agentcli.tools import failures, truncate
from agentcli.tools.core import navigation
from agentcli.tools.core.edit_file import edit_file
from agentcli.tools.core.list_files import list_files
from agentcli.tools.core.read_file import read_file
from agentcli.tools.core.run_command import as_on_screen
from tests.support.context import tool_context
from tests.support.rewinding import write
from tests.support.scripted import Served, as_prompt, call

CODE = "".join(f"import module{n}\n" for n in range(900)) + "".join(
    f"class Boat{n}:\n    def sail(self):\n        return {n}\n\n" for n in range(40)
)
TAP = [f"ok {n} handles an error: case {n}" for n in range(1, 1501)]
TAP[700:700] = ["not ok 701 keeps brackets", "  ---", "    expected: 'a[]'", "    actual: 'a'", "  ..."]


@pytest.fixture
def read(folder):
    write(folder, {"big.py": CODE, "run.log": "\n".join(TAP), "small.py": "a = 1\nb = 2\n"})
    return lambda path, **given: read_file(tool_context(folder, capable=True), path=path, **given).perform()


def test_a_search_that_stops_before_the_end_says_so(read, folder, monkeypatch):
    write(folder, {"huge.log": "\n".join([*TAP, *["fine"] * 200_000, "ERROR at the end"])})
    assert "at the end" in read("huge.log").text and "Searched only" not in read("huge.log").text
    monkeypatch.setattr(navigation, "_MAX_SEARCHED", 100_000)
    for result in (read("huge.log"), read("huge.log", query="keeps brackets")):
        assert "not ok 701" in result.text and "Searched only up to line" in result.text
    with pytest.raises(ToolError, match="Use grep"):
        read("huge.log", query="at the end")


def test_a_file_too_long_to_show_gives_its_outline_and_does_not_count_as_read(read):
    result = read("big.py")
    assert "Boat39 1057-1059\n  sail 1058-1059" in result.text and "module1" not in result.text
    assert not result.seen and "module0" in read("big.py", limit=10).text


def test_a_line_can_be_reached_and_cited_without_counting(read):
    assert read("big.py", query="Boat7.sail").text.endswith("930\t    def sail(self):\n931\t        return 7")
    assert "\n6: import module5\n" in read("big.py", query="module5").text
    assert "\n902\t    def sail(self):\n" in read("big.py", offset=901, limit=3).text
    assert "[Lines: Boat0 901, sail 902, Boat1 905" in read("big.py", offset=901, limit=150).text


def test_numbers_that_were_copied_into_an_edit_do_not_reach_the_file(read, folder):
    old = read("big.py", offset=902, limit=2).text.split("\n", 1)[1].rpartition("\n")[0]
    change = edit_file(tool_context(folder), path="big.py", old_text=old, new_text=old.replace("n 0", "n -1"))
    assert change.files[0].after.decode() == CODE.replace("return 0\n", "return -1\n")


def test_a_capable_model_gets_no_labels_that_it_does_not_need(read, folder):
    write(folder, {"src/a.py": "", "src/b.py": ""})
    assert read("small.py").text == "a = 1\nb = 2"
    listed = list_files(tool_context(folder, capable=True), glob="**/*.py").perform().text
    assert listed.startswith("big.py 1") and listed.endswith("\nsmall.py\nsrc/\n a.py\n b.py")


def test_of_a_long_log_the_failure_is_shown_with_its_details(read):
    text = read("run.log").text
    assert "701: not ok 701 keeps brackets\n702:   ---\n703:     expected: 'a[]'" in text and len(text) < 3000


async def test_of_long_output_the_failure_is_kept(read, chat, server):
    chat.settings["yes"] = True
    server.script(
        call("run_command", command="sh -c 'cat run.log; exit 1'"), call("run_command", command="cat run.log")
    )
    server.script("Seen.")
    await chat.say("Go")
    for request in server.requests[1:]:
        assert "actual: 'a'" in (result := request["messages"][-1]["content"]) and len(result) < 4000


@pytest.mark.parametrize(
    ("line", "fails"),
    [
        ("FAILED tests/test_a.py::test_b - assert 1 == 2", True),
        ("--- FAIL: TestParse (0.00s)", True),
        ("src/a.c:3:1: error: expected ';'", True),
        ("error[E0308]: mismatched types", True),
        ("src/a.ts(3,1): error TS2304: Cannot find name 'x'.", True),
        ("2026-01-01 12:00:00 ERROR disk full", True),
        ('{"level":"error","msg":"disk full"}', True),
        ("TypeError: x is not a function", True),
        ("  ✗ keeps brackets", True),
        ("tests/test_a.py::test_error_handling PASSED [ 10%]", False),
        ("ok 3 throws TypeError: for an ERROR", False),
        ("12 passed, 0 failed, 0 errors", False),
    ],
)
def test_what_counts_as_a_failure(line, fails):
    assert failures.lines(f"fine\n{line}\nfine", 100) == [f"2: {line}"] * fails


def test_a_thousand_like_failures_do_not_crowd_out_another():
    text = "".join(f"ERROR retry {n}\n" for n in range(500)) + "FATAL disk full\n" + "fine\n" * 900
    assert "501: FATAL disk full" in truncate.fit(text, 500, None, is_output=True)


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        ("line 1\rline 2\rnot ok\r", "line 1\nline 2\nnot ok"),
        ("1/3\r2/3\r3/3\n", "3/3"),
        ("Building\r\x1b[KBuilt\n", "Built"),
        ("".join(f"row {n}\r" for n in range(100)), "row 99"),
    ],
)
def test_lines_that_end_in_cr_stay_and_progress_does_not(output, shown):
    assert as_on_screen(output) == shown


@pytest.mark.parametrize(("window", "most", "advises"), [(16000, 1300, True), (8192, 1000, False)])
async def test_a_larger_window_is_told_how_to_work_and_the_first_request_stays_small(
    chat, server, window, most, advises
):
    server.models, chat.settings["command_timeout"] = [Served(context=window)], 77
    server.script("Hello.")
    await chat.say("Hi")
    assert ("77 s" in server.sent()) == advises and len(as_prompt(server.requests[0])) / 4 < most


def test_the_outline_of_a_test_file_names_its_tests_and_says_where_it_stops(read, folder):
    case = "    t.test('keeps `dots` %d', function (st) {\n        st.end();\n    });\n"
    cases = "".join(case % n for n in range(400))
    write(folder, {"t.js": f"test('parse()', function (t) {{\n{cases}}});\n"})
    result = read("t.js")
    assert "\nparse() 1\n  keeps `dots` 0 2\n  keeps `dots` 1 5\n" in result.text
    shown = result.text.count("keeps")
    assert f"{400 - shown} more, from line {2 + 3 * shown}\n" in result.text


def test_the_reason_of_output_that_was_cut_is_its_first_failure():
    cut = truncate.fit("\n".join(["Error: exit code 1", *TAP]), 500, None, is_output=True)
    assert failures.reason(cut) == "not ok 701 keeps brackets"
