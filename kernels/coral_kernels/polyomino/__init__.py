"""Polyomino packing: check an answer, or draw an instance."""

from coral_kernels.packing_error import InvalidPacking
from coral_kernels.polyomino.checker import Coverage, InvalidInstance, Layout, check, count_pieces, lay_out
from coral_kernels.polyomino.generator import generate

__all__ = [
    "Coverage",
    "InvalidInstance",
    "InvalidPacking",
    "Layout",
    "check",
    "count_pieces",
    "generate",
    "lay_out",
]
