"""Sixteen float32 values that kernels compute on at once, as one SIMD value.

LLVM's loop vectorizer gives up on most of our loops, so kernels say what is parallel themselves.
Arithmetic and comparisons mix lanes with plain numbers. `minimum`, `maximum`, `sqrt`, `floor` and
`where` take either, so one function can serve one pose or sixteen. None of this runs outside kernels.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Callable[..., Any] = numba.extending.intrinsic

LANES = 16
LANE_INDICES = np.arange(LANES, dtype=np.float32)
Lanes = Any
"""Sixteen floats, or, where a function allows it, one."""

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_FLAGS = ir.VectorType(ir.IntType(1), LANES)


class _Vector(types.Type):
    def __init__(self, name: str) -> None:
        super().__init__(name)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, _FLOATS if kind.name == "lanes" else _FLAGS)


_LANES_TYPE, _MASK_TYPE = _Vector("lanes"), _Vector("mask")


def _convert(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    if wanted != _LANES_TYPE:
        return context.cast(builder, value, kind, wanted)
    if kind == _LANES_TYPE:
        return value
    first = builder.insert_element(_FLOATS(None), context.cast(builder, value, kind, types.float32), _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))


def _call(builder: Any, name: str, value: Any, returns: Any = None, flags: tuple[str, ...] = ()) -> Any:
    suffix = "v16f32" if value.type == _FLOATS else "f64"
    signature = ir.FunctionType(returns or value.type, [value.type])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, [value], fastmath=flags)


def _define_operator(function: Any, operand: _Vector, result: _Vector, emit: Callable[..., Any]) -> None:
    def accepts(kind: Any) -> bool:
        return kind == operand or (operand == _LANES_TYPE and isinstance(kind, types.Number))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_convert(context, builder, value, kind, operand) for value, kind in pairs))

    if emit.__code__.co_argcount == 2:
        type_callable(function)(lambda _: lambda a: result if a == operand else None)
        lower_builtin(function, _Vector)(lower)
        return
    type_callable(function)(
        lambda _: lambda a, b: result if operand in (a, b) and accepts(a) and accepts(b) else None
    )
    for kinds in ((_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)):
        lower_builtin(function, *kinds)(lower)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define_operator(
            getattr(operator, _prefix + _name), _LANES_TYPE, _LANES_TYPE, _arithmetic(_instruction)
        )
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define_operator(getattr(operator, _name), _LANES_TYPE, _MASK_TYPE, _comparison(_symbol))
_define_operator(operator.neg, _LANES_TYPE, _LANES_TYPE, lambda builder, a: builder.fneg(a))
_define_operator(abs, _LANES_TYPE, _LANES_TYPE, lambda builder, a: _call(builder, "fabs", a))
_define_operator(operator.invert, _MASK_TYPE, _MASK_TYPE, lambda builder, a: builder.not_(a))
_define_operator(operator.and_, _MASK_TYPE, _MASK_TYPE, lambda builder, a, b: builder.and_(a, b))
_define_operator(operator.or_, _MASK_TYPE, _MASK_TYPE, lambda builder, a, b: builder.or_(a, b))


def _typed(result: Any, kinds: tuple[Any, ...], wanted: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """What `intrinsic` expects: a signature, and code that converts the arguments and calls `emit`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        triples = zip(values, kinds, wanted, strict=True)
        return emit(builder, *(_convert(context, builder, *triple) for triple in triples))

    return result(*kinds), generate


def _elementwise(kinds: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    result = _LANES_TYPE if _LANES_TYPE in kinds else types.float64
    return _typed(result, kinds, (result,) * len(kinds), emit)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """`value` in every lane."""
    return _typed(_LANES_TYPE, (value,), (_LANES_TYPE,), lambda builder, lanes: lanes)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    return _elementwise((a, b), lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _elementwise((a, b), lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return _elementwise((a,), lambda builder, a: _call(builder, "sqrt", a))


@intrinsic
def floor(_: Any, a: Any) -> Any:
    return _elementwise((a,), lambda builder, a: _call(builder, "floor", a))


@intrinsic
def where(_: Any, condition: Any, a: Any, b: Any) -> Any:
    result = _LANES_TYPE if condition == _MASK_TYPE or _LANES_TYPE in (a, b) else types.float64
    return _typed(result, (condition, a, b), (condition, result, result), ir.IRBuilder.select)


def _reduction(lanes: Any, name: str) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        return _call(builder, f"vector.reduce.{name}", value, ir.FloatType(), ("nnan", "nsz"))

    return _typed(types.float32, (lanes,), (_LANES_TYPE,), emit)


@intrinsic
def lowest(_: Any, lanes: Any) -> Any:
    return _reduction(lanes, "fmin")


@intrinsic
def highest(_: Any, lanes: Any) -> Any:
    return _reduction(lanes, "fmax")


@intrinsic
def lane(_: Any, lanes: Any, index: Any) -> Any:
    """The value in one lane."""
    return _typed(types.float32, (lanes, index), (_LANES_TYPE, types.int32), ir.IRBuilder.extract_element)


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A comparison's result as an integer: bit i is lane i. Visit them with `first_bit`."""

    def emit(builder: Any, flags: Any) -> Any:
        return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))

    return _typed(types.int64, (mask,), (_MASK_TYPE,), emit)


@intrinsic
def first_bit(_: Any, number: Any) -> Any:
    """The index of the lowest set bit; `number &= number - 1` clears it."""
    return _typed(
        types.int64, (number,), (types.int64,), lambda builder, value: builder.cttz(value, cgutils.true_bit)
    )


@intrinsic
def last_bit(_: Any, number: Any) -> Any:
    """The index of the highest set bit."""

    def emit(builder: Any, value: Any) -> Any:
        return builder.sub(value.type(63), builder.ctlz(value, cgutils.true_bit))

    return _typed(types.int64, (number,), (types.int64,), emit)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    start = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(array.data, [start]), _FLOATS.as_pointer())


def _is_packed(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """`array.flat[start : start + LANES]` of a contiguous float32 array, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return (_LANES_TYPE(array, start), generate) if _is_packed(array) else None


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """The inverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return (types.void(array, start, lanes), generate) if _is_packed(array) and lanes == _LANES_TYPE else None


@intrinsic
def gather(_: Any, array: Any, places: Any) -> Any:
    """The values of a contiguous float32 array at sixteen places, which are rounded down and unchecked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        indices, found = builder.fptosi(values[1], ir.VectorType(_INT, LANES)), _FLOATS(None)
        for index in map(_INT, range(LANES)):
            value = builder.load(builder.gep(data, [builder.extract_element(indices, index)]))
            found = builder.insert_element(found, value, index)
        return found

    return (_LANES_TYPE(array, places), generate) if _is_packed(array) and places == _LANES_TYPE else None


@intrinsic(prefer_literal=True)
def scratch(_: Any, size: Any) -> Any:
    """An unset float32 array of a constant size. It lies on the stack, so a kernel must not return it."""
    kind = types.float32[::1]

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        memory = cgutils.alloca_once(builder, ir.ArrayType(ir.FloatType(), size.literal_value))
        memory.align, array = 4 * LANES, context.make_array(kind)(context, builder)
        count, stride = (context.get_constant(types.intp, number) for number in (size.literal_value, 4))
        data = builder.bitcast(memory, array.data.type)
        context.populate_array(
            array, data=data, shape=[count], strides=[stride], itemsize=stride, meminfo=None
        )
        return array._getvalue()

    return (kind(size), generate) if isinstance(size, types.IntegerLiteral) else None
