"""What a run-then-check grader is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from coral_plugin.core.picture import Picture
from coral_plugin.grading.candidate import Candidate
from coral_plugin.grading.failures import Invalid

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Score:
    value: float
    metrics: Mapping[str, Any] = field(default_factory=dict)
    feedback: str = ""
    picture: Picture | None = None
    files: Mapping[str, bytes] = field(default_factory=dict)
    """What `candidate.wanted` asked for."""


class RunThenCheck:
    """Runs the candidate elsewhere and scores the data that comes back. One instance grades many candidates."""

    preload: tuple[str, ...] = ("numpy",)
    """Modules to import once, in the process that candidates are forked from."""

    def __init__(self, args: Mapping[str, Any], secret: int) -> None:
        self.args = dict(args)
        self.secret = secret
        """A random number that is fixed for a run and unknown to its agents, for drawing private inputs."""

    def prepare(self) -> None:
        """Load data and warm up. No candidate is charged for this time."""

    def grade(self, candidate: Candidate) -> Score:
        raise NotImplementedError

    def test(self, candidate: Candidate) -> Score:
        """The public check behind `coral test`. It is free, so it must reveal nothing private."""
        raise NotImplementedError

    def held_out(self, candidate: Candidate) -> Score:
        """A score that agents never see."""
        raise NotImplementedError


def real_array(value: Any, shape: tuple[int | None, ...], name: str) -> "NDArray[np.float64]":
    """`value` as finite 64-bit floats, or Invalid. None in `shape` allows any length."""
    import numpy as np

    try:
        array = np.asarray(value)
    except (ValueError, OverflowError):
        raise Invalid(f"{name} must be a regular array of numbers.") from None
    if array.dtype.kind not in "iuf":
        raise Invalid(f"{name} must hold only real numbers.")
    if array.ndim != len(shape) or any(
        want not in (None, got) for want, got in zip(shape, array.shape, strict=True)
    ):
        wanted = str(shape).replace("None", "n")
        raise Invalid(f"{name} must have shape {wanted}, not {array.shape}.")
    with np.errstate(over="ignore"):
        floats = array.astype(np.float64)
    if not np.isfinite(floats).all():
        raise Invalid(f"{name} must be finite, but holds NaN or infinity.")
    return floats
