"""Checks on the form of a candidate's answer."""

from typing import Any

import numpy as np

from coral_plugin.grader import Invalid, real_array


def parts_of(answer: object, *names: str) -> list[Any]:
    if not isinstance(answer, list | tuple) or len(answer) != len(names):
        raise Invalid(f"The result must be {len(names)} values: ({', '.join(names)}).")
    return list(answer)


def integer_array(value: Any, shape: tuple[int | None, ...], name: str) -> np.ndarray:
    floats = real_array(value, shape, name)
    if floats.size and np.asarray(value).dtype.kind == "f":
        raise Invalid(f"{name} must hold integers, not floats.")
    # Anything so large is out of range for every task, and must not wrap round into range when added up.
    return floats.clip(-(2**31), 2**31).astype(np.int64)


def step_heights(heights: object, n_points: object, name: str) -> np.ndarray:
    array = real_array(heights, (None,), name)
    if not len(array):
        raise Invalid(f"{name} must have at least one step.")
    if (count := float(real_array(n_points, (), "n_points"))) != len(array):
        raise Invalid(f"n_points is {count:g}, but {name} has {len(array)} steps.")
    return array
