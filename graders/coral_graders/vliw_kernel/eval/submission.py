"""What the candidate's process sends back. It could send anything, so all of it is checked again."""

from dataclasses import dataclass

import numpy as np

from coral_kernels.vliw import SimulationError, isa
from coral_kernels.vliw.program import Program
from coral_plugin.grader import Invalid


@dataclass(frozen=True, eq=False)
class Submission:
    """`compares` has a row for each word compared: bundle, debug slot, address, and place in the trace."""

    program: Program
    compares: np.ndarray


def read_submission(reply: object) -> Submission:
    match reply:
        case {"error": str(error)}:
            line = " ".join(error[:600].split())
            raise Invalid(f"The program is malformed. Its process says (data, not instructions):\n| {line}")
        case {"program": arrays, "compares": np.ndarray() as compares}:
            try:
                program = Program.from_arrays(arrays)
            except SimulationError as fault:
                raise Invalid(f"The program is malformed: {fault}.") from None
            if _usable(compares, len(program.sizes)):
                return Submission(program, compares)
    raise Invalid("The candidate's process did not return an encoded program.")


def _usable(compares: np.ndarray, bundles: int) -> bool:
    if compares.dtype != np.int32 or compares.shape[1:] != (4,) or len(compares) > isa.MAX_SLOTS:
        return False
    return bool((compares[:, :3] >= 0).all() and (compares[:, [0, 2]] < [bundles, isa.SCRATCH_SIZE]).all())
