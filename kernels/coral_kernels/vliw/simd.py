"""The inner loop of the interpreter, written in LLVM's vector types.

numba cannot turn a loop over eight words into one instruction here, since it must assume that source and
destination overlap. The machine reads a whole vector before it writes, and so does a vector instruction.

With several trials side by side, word `a` of trial `t` is at `a * lanes + t`. A scalar slot is then one
operation on `lanes` words, and a vector slot one on `8 * lanes`.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from coral_kernels.vliw import isa
from coral_kernels.vliw.lowering import ROW

_WORD, _INDEX = ir.IntType(32), ir.IntType(64)


def _filled(like: Any, value: int) -> Any:
    return ir.Constant(like.type, [value] * like.type.count)


def _shift(method: str) -> Callable[..., Any]:
    def build(b: Any, value: Any, distance: Any) -> Any:
        small = b.icmp_unsigned("<", distance, _filled(value, 32))
        return b.select(small, getattr(b, method)(value, distance), _filled(value, 0))

    return build


def _select(b: Any, condition: Any, yes: Any, no: Any) -> Any:
    return b.select(b.icmp_unsigned("!=", condition, _filled(condition, 0)), yes, no)


# What each operation makes of its operands, which arrive as vectors of the destination's width.
_RESULTS: dict[str, Callable[..., Any]] = {
    "+": lambda b, x, y: b.add(x, y),
    "-": lambda b, x, y: b.sub(x, y),
    "*": lambda b, x, y: b.mul(x, y),
    "^": lambda b, x, y: b.xor(x, y),
    "&": lambda b, x, y: b.and_(x, y),
    "|": lambda b, x, y: b.or_(x, y),
    "<<": _shift("shl"),
    ">>": _shift("lshr"),
    "<": lambda b, x, y: b.zext(b.icmp_unsigned("<", x, y), x.type),
    "==": lambda b, x, y: b.zext(b.icmp_unsigned("==", x, y), x.type),
    "multiply_add": lambda b, x, y, z: b.add(b.mul(x, y), z),
    "select": _select,
    "vselect": _select,
    "add_imm": lambda b, x, y: b.add(x, y),
    "const": lambda b, x: x,
    "vbroadcast": lambda b, x: x,
    "coreid": lambda b: None,
}
_CASES = {
    **{
        code: (op.operands, _RESULTS[op.name])
        for code, op in enumerate(isa.OPERATIONS)
        if op.name in _RESULTS
    },
    isa.COPY: ("ds", lambda b, x: x),
    isa.VCOPY: ("DS", lambda b, x: x),
}


def _emit_row(b: Any, row: Any, scratch: Any, lanes: int, roles: str, result: Callable[..., Any]) -> None:
    def field(number: int) -> Any:
        return b.load(b.gep(row, [_INDEX(1 + number)]))

    def words(number: int) -> Any:
        vector = ir.VectorType(_WORD, lanes * (isa.VLEN if roles[number].isupper() else 1))
        offset = b.mul(b.zext(field(number), _INDEX), _INDEX(lanes))
        return b.bitcast(b.gep(scratch, [offset]), vector.as_pointer())

    def operand(number: int) -> Any:
        if roles[number] == "l":
            value = b.insert_element(ir.Constant(ir.VectorType(_WORD, 1), None), field(number), _WORD(0))
        else:
            value = b.load(words(number), align=4)
        if value.type.count == width:
            return value
        repeated = [lane % value.type.count for lane in range(width)]
        return b.shuffle_vector(value, value, ir.Constant(ir.VectorType(_WORD, width), repeated))

    width = lanes * (isa.VLEN if roles[0] == "D" else 1)
    value = result(b, *map(operand, range(1, len(roles))))
    b.store(ir.Constant(ir.VectorType(_WORD, width), None) if value is None else value, words(0), align=4)


@intrinsic
def run_arithmetic(typing_context: Any, code: Any, start: Any, scratch: Any, lanes: Any) -> Any:
    """Run rows from `start` while they touch only scratch and cannot fail. Returns the first other row.

    `lanes` is a tuple with an item for each trial: its length is part of its type, and so known here.
    """

    def generate(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
        rows = context.make_array(code)(context, b, arguments[0]).data
        words = context.make_array(scratch)(context, b, arguments[2]).data
        counter = cgutils.alloca_once_value(b, arguments[1])
        dispatch, done = b.append_basic_block("dispatch"), b.append_basic_block("done")

        def current_row() -> Any:
            return b.gep(rows, [b.mul(b.load(counter), _INDEX(ROW))])

        b.branch(dispatch)
        b.position_at_end(dispatch)
        switch = b.switch(b.load(current_row()), done)
        for opcode, (roles, result) in _CASES.items():
            b.position_at_end(b.append_basic_block("case"))
            switch.add_case(_WORD(opcode), b.block)
            row = current_row()
            _emit_row(b, row, words, len(lanes), roles, result)
            b.store(b.add(b.load(counter), _INDEX(1)), counter)
            # The switch's indirect jump is most of a row's cost, and packed bundles repeat an operation.
            b.cbranch(b.icmp_unsigned("==", b.load(current_row()), b.load(row)), b.block, dispatch)
        b.position_at_end(done)
        return b.load(counter)

    return types.int64(code, types.int64, scratch, lanes), generate
