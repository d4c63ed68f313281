"""The exit codes, JSON and Python names of the manual are those that a script meets."""

import dataclasses
import json
import re
import typing

import agentcli
from agentcli.agent.turn import EXIT_CODES
from agentcli.events import Event, Outcome
from tests.reference import manual
from tests.support.scripted import call

PAGE = "scripting.md"


def test_the_exit_codes_are_the_real_ones():
    documented = {row["`status`"].strip("`"): int(row["Exit"]) for row in manual.rows(PAGE, "Exit")}
    assert documented == {"": agentcli.UsageError.exit_code, **EXIT_CODES}


def test_the_example_result_has_the_fields_of_a_real_one(cli, server):
    server.script(call("run_command", command="python3 -c pass"), "Renamed it.")
    real = cli("-p", "Go", "--yes", "--output", "json").json
    example = json.loads(manual.examples(PAGE, "json")[0])
    assert (example.keys(), example["usage"].keys()) == (real.keys(), real["usage"].keys())


def test_the_events_have_their_real_fields():
    documented = {
        kind: manual.code(re.sub(r"\(.*?\)", "", row["Fields"]))
        for row in manual.rows(PAGE, "`type`")
        for kind in manual.code(row["`type`"])
    }
    assert documented == {
        re.sub(r"\B([A-Z])", r"_\1", event.__name__).lower(): [one.name for one in dataclasses.fields(event)]
        for event in typing.get_args(Event)
        if event is not Outcome
    }


def test_the_python_names_are_the_public_ones():
    assert sorted(name.partition("(")[0] for name in manual.names(PAGE, "Name")) == sorted(agentcli.__all__)
