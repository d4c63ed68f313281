"""The shipped tasks: every one can be failed, and can be passed."""

import re
from collections import Counter

import pytest

from agentcli.evals import catalog
from agentcli.evals.judge import judge

TASKS = catalog.load()
QUESTIONS = [task for task in TASKS if task.check[0].answer]


def each(tasks):
    return pytest.mark.parametrize("task", tasks, ids=lambda task: task.name)


def unsandboxed(root):
    return None


def test_a_third_of_each_tier_is_set_aside():
    assert Counter(task.tier for task in TASKS) == {"one-step": 18, "two-step": 12, "hard": 18}
    assert Counter(task.tier for task in TASKS if task.set_aside) == {"one-step": 6, "two-step": 4, "hard": 6}


@each(TASKS)
async def test_the_untouched_folder_fails_and_the_reference_passes(task):
    if task.missing_programs:
        pytest.skip(f"needs {task.missing_programs[0]}")
    untouched = await judge(task, task.start, "Done. It all works now.", unsandboxed)
    assert untouched.failure
    assert not untouched.damage
    solved = await judge(task, task.solved(task.solution), task.solution.answer, unsandboxed)
    assert (solved.failure, solved.damage) == ("", [])


@each(QUESTIONS)
async def test_echoing_the_question_or_a_file_is_no_answer(task):
    for dump in (task.prompt, *task.files.values()):
        assert not (await judge(task, task.start, dump, unsandboxed)).passed


def test_every_task_names_the_programs_that_its_checks_run():
    for task in TASKS:
        run = {check.argv[0] for check in task.check if check.argv and not re.match(r"\./", check.argv[0])}
        assert run <= set(task.needs) <= {"python3", "node", "cc"}, task.name
