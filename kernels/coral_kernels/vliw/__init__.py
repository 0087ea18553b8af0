"""A simulator of the VLIW machine in Anthropic's performance take-home.

Importing this package and encoding a program need only NumPy. The first simulation loads numba.
"""

from coral_kernels.vliw.encoding import encode
from coral_kernels.vliw.isa import SimulationError
from coral_kernels.vliw.simulation import simulate, simulate_trials

__all__ = ["SimulationError", "encode", "simulate", "simulate_trials"]
