"""A program as four arrays, and the checks that make it safe to run without bounds checks."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coral_kernels.vliw import isa
from coral_kernels.vliw.isa import SimulationError

# Each array's type, and its shape after the first axis.
_LAYOUT = {
    "opcodes": (np.uint8, ()),
    "operands": (np.int64, (isa.MAX_OPERANDS,)),
    "sizes": (np.uint8, ()),
    "costs": (np.uint8, ()),
}
_LIMITS = np.array(list(isa.SLOT_LIMITS.values()))
_ANY = 2**16 - 1
_HIGHEST = np.where(isa.WIDTHS > 0, isa.SCRATCH_SIZE - isa.WIDTHS, _ANY).astype(np.uint16)
# With offsets this small, a sum that overflows cannot land in scratch.
_MAX_OFFSET = 2**62


@dataclass(frozen=True, eq=False)
class Program:
    """A checked program. Making one checks everything, so the arrays may come from anywhere.

    `opcodes` and `operands` have a row for each slot, in the order listed, without debug slots. For each
    bundle, `sizes` counts its slots and `costs` is 1 if it takes a cycle.
    """

    opcodes: np.ndarray
    operands: np.ndarray
    sizes: np.ndarray
    costs: np.ndarray
    # The simulator keeps its own form of the program here, so that it is made once.
    _lowered: list[Any] = field(default_factory=list, init=False, repr=False)

    def __post_init__(self) -> None:
        for name in _LAYOUT:
            object.__setattr__(self, name, _frozen(name, getattr(self, name)))
        self._check_structure()
        self._check_engines()
        self._check_addresses()

    def arrays(self) -> dict[str, np.ndarray]:
        """Plain data for another process, which passes it to `from_arrays`."""
        return {name: getattr(self, name) for name in _LAYOUT}

    @classmethod
    def from_arrays(cls, arrays: object) -> "Program":
        if not isinstance(arrays, dict) or arrays.keys() != _LAYOUT.keys():
            raise SimulationError(f"an encoded program has the arrays {', '.join(_LAYOUT)}")
        return cls(**arrays)

    def slot_bundles(self) -> np.ndarray:
        """The bundle of each slot."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def slot(self, index: int) -> tuple[str | int, ...]:
        operation = isa.OPERATIONS[self.opcodes[index]]
        return (operation.name, *self.operands[index, : len(operation.operands)].tolist())

    def error(self, index: int, problem: str) -> SimulationError:
        """An error that names the slot with this index."""
        bundles = self.slot_bundles()
        engines = isa.ENGINE_OF[self.opcodes[np.searchsorted(bundles, bundles[index]) : index + 1]]
        position = int(np.count_nonzero(engines[:-1] == engines[-1]))
        name = isa.slot_name(int(bundles[index]), isa.ENGINES[engines[-1]], position)
        return SimulationError(f"{name} {self.slot(index)}: {problem}")

    def _check_structure(self) -> None:
        if len(self.sizes) != len(self.costs) or len(self.opcodes) != len(self.operands):
            raise SimulationError("the arrays of an encoded program differ in length")
        if self.sizes.sum(dtype=np.int64) != len(self.opcodes):
            raise SimulationError("the sizes of the bundles do not add up to the number of slots")
        if (self.opcodes >= len(isa.OPERATIONS)).any():
            raise SimulationError("an encoded program has an unknown opcode")
        if (self.costs > 1).any() or ((self.sizes > 0) & (self.costs == 0)).any():
            raise SimulationError("a bundle costs 0 or 1 cycles, and 1 if it has slots")

    def _check_engines(self) -> None:
        groups = self.slot_bundles() * len(_LIMITS) + isa.ENGINE_OF.take(self.opcodes)
        counts = np.bincount(groups, minlength=len(self.sizes) * len(_LIMITS))
        crowded = np.flatnonzero(counts.reshape(-1, len(_LIMITS)) > _LIMITS)
        if len(crowded):
            group = int(crowded[0])
            raise too_many_slots(group // len(_LIMITS), isa.ENGINES[group % len(_LIMITS)], counts[group])
        if np.count_nonzero(np.diff(groups, prepend=-1)) != np.count_nonzero(counts):
            raise SimulationError("a bundle lists an engine twice")

    def _check_addresses(self) -> None:
        shifted = np.flatnonzero(self.opcodes == isa.LOAD_OFFSET)
        offsets = self.operands[shifted, 2]
        distant = shifted[(offsets > _MAX_OFFSET) | (offsets < -_MAX_OFFSET)]
        if len(distant):
            raise self.error(int(distant[0]), "the offset is too large")
        addresses = _saturated(self.operands)
        addresses[shifted, :2] = _saturated(self.operands[shifted, :2] + offsets[:, None])
        outside = addresses > _HIGHEST.take(self.opcodes, axis=0)
        if outside.any():
            index, operand = divmod(int(outside.argmax()), isa.MAX_OPERANDS)
            opcode, operands = self.opcodes[index], self.operands[index].tolist()
            address = operands[operand] + (operands[2] if opcode == isa.LOAD_OFFSET else 0)
            raise self.error(index, out_of_range("scratch", address, int(isa.WIDTHS[opcode, operand])))


def out_of_range(space: str, address: int, width: int, size: int = isa.SCRATCH_SIZE) -> str:
    words = f"word {address}" if width == 1 else f"words {address} to {address + width - 1}"
    return f"address out of range ({space} {words}, and {space} has {size} words)"


def too_many_slots(bundle: int, engine: str, count: int) -> SimulationError:
    limit = isa.SLOT_LIMITS[engine]
    name = isa.slot_name(bundle, engine, limit)
    return SimulationError(f"{name}: too many slots ({count}, and {engine} has {limit})")


def _saturated(operands: np.ndarray) -> np.ndarray:
    """As 16 bits. Read as unsigned, a negative address is huge, so one comparison then checks both ends."""
    narrow = np.empty(operands.shape, np.uint16)
    return np.minimum(operands.view(np.uint64), _ANY, out=narrow, casting="unsafe")


def _frozen(name: str, array: object) -> np.ndarray:
    """The array, made read-only so that it stays as it was checked."""
    dtype, rest = _LAYOUT[name]
    if type(array) is not np.ndarray or array.dtype != dtype or not array.ndim or array.shape[1:] != rest:
        raise SimulationError(f"`{name}` of an encoded program has the wrong type or shape")
    limit = isa.MAX_SLOTS if name in ("opcodes", "operands") else isa.MAX_BUNDLES
    if len(array) > limit:
        raise SimulationError(f"`{name}` of an encoded program has more than {limit:,} rows")
    owned = np.require(array, requirements=["C_CONTIGUOUS", "ALIGNED", "OWNDATA"])
    owned.flags.writeable = False
    return owned
