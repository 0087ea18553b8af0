"""From Python bundles to a `Program`, without numba.

A loop over slots in Python would cost more than all the simulation, so `_pack` makes a few passes in C and
gives up at anything unusual. `_tidy` then goes slot by slot, to mend the program or to say what is wrong.
"""

import operator
import reprlib
import struct
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import chain, compress, zip_longest
from typing import Any

import numpy as np

from coral_kernels.vliw import isa
from coral_kernels.vliw.isa import SimulationError
from coral_kernels.vliw.program import Program, too_many_slots

Bundle = dict[str, list[tuple[Any, ...]]]

_DEBUG = len(isa.ENGINES)
_ENGINE_NUMBERS = {engine: number for number, engine in enumerate((*isa.ENGINES, "debug"))}
_NAME_NUMBERS = {name: number for number, name in enumerate(dict.fromkeys(n for _, n in isa.OPCODES))}
_UNKNOWN = 255
_OPCODES = np.array(
    [[isa.OPCODES.get((engine, name), _UNKNOWN) for name in _NAME_NUMBERS] for engine in isa.ENGINES],
    np.uint8,
)
_SEQUENCES = {list, tuple}
# The slots of this many engines stay in the processor's cache, and are too few to wake the garbage collector.
_CHUNK = 72
_INT64_MAX = 2**63 - 1


def encode(bundles: Any) -> Program:
    """Check a list of bundles, each `{engine: [(operation, operands...), ...]}`, and pack it."""
    if not _is_sequence(bundles):
        raise SimulationError(f"a program is a list of bundles, not {_show(bundles)}")
    if len(bundles) > isa.MAX_BUNDLES:
        raise SimulationError(f"the program has {len(bundles):,} bundles; the limit is {isa.MAX_BUNDLES:,}")
    try:
        return _pack(bundles)
    except (TypeError, LookupError, ValueError, OverflowError, struct.error):
        pass
    return _pack(_tidy(list(bundles)))


def _pack(bundles: Any) -> Program:
    # `_small` refuses a number above 255, and each length is checked before anything is flattened.
    engine_counts = _small(map(len, bundles))
    _require(engine_counts.max(initial=0) <= len(_ENGINE_NUMBERS))
    engines = _small(map(_ENGINE_NUMBERS.__getitem__, chain.from_iterable(bundles)))
    working = engines != _DEBUG
    groups = list(compress(chain.from_iterable(map(dict.values, bundles)), working.tobytes()))
    _require(_SEQUENCES.issuperset(map(type, groups)))
    counts = _small(map(len, groups))
    if (total := int(counts.sum(dtype=np.int64))) > isa.MAX_SLOTS:
        raise _too_long(total)
    owners = np.repeat(np.arange(len(bundles)), engine_counts)[working]
    sizes = np.bincount(owners, counts, len(bundles))
    _require(sizes.max(initial=0) <= sum(isa.SLOT_LIMITS.values()))
    costs = np.bincount(owners, minlength=len(bundles)) > 0
    names, lengths, operands = _pack_slots(groups, total)
    opcodes = _OPCODES[np.repeat(engines[working], counts), names]
    _require(np.array_equal(isa.ARITY.take(opcodes) + 1, lengths))
    return Program(opcodes, operands, sizes.astype(np.uint8), costs.astype(np.uint8))


def _pack_slots(groups: list[Any], total: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each slot's name, length and operands. Turned into columns, each of these converts in one call."""
    names, lengths = np.empty(total, np.uint8), np.empty(total, np.uint8)
    operands = np.zeros((total, isa.MAX_OPERANDS), np.int64)
    rows = slice(0, 0)
    for start in range(0, len(groups), _CHUNK):
        slots: list[Any] = reduce(operator.iadd, groups[start : start + _CHUNK], [])
        if not slots:
            continue
        rows = slice(rows.stop, rows.stop + len(slots))
        lengths[rows] = _small(map(len, slots))
        _require(lengths[rows].max() <= 1 + isa.MAX_OPERANDS)
        first, *columns = zip_longest(*slots, fillvalue=0)
        # With a single key, itemgetter would not return a tuple.
        names[rows] = _small(operator.itemgetter(first[0], *first)(_NAME_NUMBERS))[1:]
        pack = struct.Struct(f"{len(slots)}q").pack
        for position, column in enumerate(columns):
            operands[rows, position] = np.frombuffer(pack(*column), np.int64)
    return names, lengths, operands


def _small(numbers: Iterable[int]) -> np.ndarray:
    return np.frombuffer(bytearray(numbers), np.uint8)


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _tidy(bundles: list[Any]) -> list[Bundle]:
    # One bundle listed a million times is cheap to write, and must be as cheap to tidy.
    tidied: dict[int, Bundle] = {}
    total = 0
    for number, bundle in enumerate(bundles):
        if id(bundle) not in tidied:
            tidied[id(bundle)] = _tidy_bundle(number, bundle)
        total += sum(map(len, tidied[id(bundle)].values()))
        if total > isa.MAX_SLOTS:
            raise _too_long(total)
    return [tidied[id(bundle)] for bundle in bundles]


def _tidy_bundle(number: int, bundle: Any) -> Bundle:
    if not isinstance(bundle, Mapping):
        raise SimulationError(f"bundle {number}: a bundle maps engines to slots, not {_show(bundle)}")
    return {
        engine: _tidy_group(number, engine, slots) for engine, slots in bundle.items() if engine != "debug"
    }


def _tidy_group(bundle: int, engine: Any, slots: Any) -> list[tuple[Any, ...]]:
    if engine not in isa.ENGINES:
        known = ", ".join(_ENGINE_NUMBERS)
        raise SimulationError(f"bundle {bundle}: unknown engine {_show(engine)} (there are {known})")
    if not _is_sequence(slots):
        raise SimulationError(f"bundle {bundle}: {engine} takes a list of slots, not {_show(slots)}")
    if len(slots) > isa.SLOT_LIMITS[engine]:
        raise too_many_slots(bundle, engine, len(slots))
    tidied = []
    for position, slot in enumerate(slots):
        try:
            tidied.append(_tidy_slot(engine, slot))
        except SimulationError as error:
            raise SimulationError(
                f"{isa.slot_name(bundle, engine, position)} {_show(slot)}: {error}"
            ) from None
    return tidied


def _tidy_slot(engine: str, slot: Any) -> tuple[Any, ...]:
    if not _is_sequence(slot) or not slot:
        raise SimulationError("a slot is a tuple of an operation and its operands")
    if not isinstance(slot[0], str) or (engine, slot[0]) not in isa.OPCODES:
        known = " ".join(name for owner, name in isa.OPCODES if owner == engine)
        raise SimulationError(f"unknown operation ({engine} has {known})")
    operation = isa.OPERATIONS[isa.OPCODES[engine, slot[0]]]
    if len(slot) - 1 != len(operation.operands):
        raise SimulationError(
            f"the number of operands must be {len(operation.operands)}, not {len(slot) - 1}"
        )
    return (operation.name, *map(_tidy_operand, operation.operands, list(slot)[1:]))


def _tidy_operand(role: str, operand: Any) -> int:
    try:
        value = operator.index(operand)
    except TypeError:
        raise SimulationError(f"operand {_show(operand)} is not an integer") from None
    if -_INT64_MAX <= value <= _INT64_MAX:
        return value
    if role == "l":
        return value & isa.WORD_MASK
    if role == "t":
        return _INT64_MAX if value > 0 else -_INT64_MAX
    raise SimulationError(f"address out of range ({_show(value)})")


def _is_sequence(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes | range)


def _too_long(slots: int) -> SimulationError:
    return SimulationError(f"the program has at least {slots:,} slots; the limit is {isa.MAX_SLOTS:,}")


class _ShortRepr(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        # Python refuses to print an integer of thousands of digits.
        return repr(x) if x.bit_length() <= 128 else f"<{x.bit_length()}-bit integer>"


def _show(value: object) -> str:
    return _ShortRepr().repr(value)[:200]
