"""Shared by the tests of the standard tasks."""

from support.grading import TASKS


def seed_of(task):
    return (TASKS / task / "seed/initial_program.py").read_text()


def wrapped(task, function, body):
    """The task's seed, with `function` replaced by `body`. That can call the seed's own as `honest`."""
    lines = "".join(f"    {line}\n" for line in body.strip().splitlines())
    return f"{seed_of(task)}\nhonest = {function}\ndef {function}(*args, **kwargs):\n{lines}"


def assert_invalid(result, words):
    assert (result.status, result.score) == ("invalid", None)
    assert words in result.feedback
