"""Skip-gram's inner step, for up to four inputs against a list of outputs (DGE Eq. 11-14).

numba's own vectoriser cannot keep a tile of sums in registers, so this module spells the step out in
LLVM's generic vector types. Python loops here are unrolled; `for_range` loops run in the kernel.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

TILE = 4  # inputs in a step, and outputs scored together
LANES = 16  # floats in a vector; LLVM splits it where the processor's are narrower
SLAB = 2 * LANES  # a row's width is a multiple of this
SATURATED = 6.0  # as in word2vec, a score beyond this moves nothing

Value = Any  # an LLVM value
_FLOAT = ir.FloatType()
_VECTOR = ir.VectorType(_FLOAT, LANES)
_FAST = ("fast",)


class _Step:
    """Writes the code of one step."""

    def __init__(self, builder: Any, width: Value, outputs: Value, count: Value, errors: Value) -> None:
        self.b, self.width, self.outputs, self.count, self.errors = builder, width, outputs, count, errors

    def score(self, inputs: list[Value], labels: Value, rate: Value) -> None:
        """errors[output, input] = rate * (label - sigmoid(input . output))"""
        b, number = self.b, self.count.type
        with cgutils.for_range_slice(b, number(0), self.count, number(TILE)) as (first, _):
            few = b.icmp_signed("<=", b.sub(self.count, first), number(TILE // 2))
            with b.if_else(few) as branches:
                for branch, columns in zip(branches, (TILE // 2, TILE), strict=True):
                    with branch:
                        dots = self._dots(inputs, first, columns)
                        wanted = self._pick(self._load(labels, first), [i // TILE for i in range(LANES)])
                        error = b.fmul(self._error(wanted, dots), self._spread(rate))
                        self._store(error, self.errors, b.mul(first, number(TILE)))

    def update(self, inputs: list[Value]) -> None:
        """Move both sides along their gradients, each computed from the other's old value.

        As in word2vec, an input sees the output as the inputs before it left it. That draws a window's
        nodes together, and is worth about 0.03 of link-prediction AUC.
        """
        b, number = self.b, self.count.type
        with cgutils.for_range_slice(b, number(0), self.width, number(SLAB)) as (start, _):
            offsets = [b.add(start, number(lane)) for lane in range(0, SLAB, LANES)]
            old = [[self._load(row, at) for row in inputs] for at in offsets]
            moves = [[self._accumulator() for _ in inputs] for _ in offsets]
            with cgutils.for_range(b, self.count) as output:
                row = self.row(self.outputs, output.index)
                errors = b.gep(self.errors, [b.mul(output.index, number(TILE))])
                steps = [self._spread(b.load(b.gep(errors, [number(i)]))) for i in range(len(inputs))]
                for at, values, totals in zip(offsets, old, moves, strict=True):
                    moving = self._load(row, at)
                    for step, value, total in zip(steps, values, totals, strict=True):
                        b.store(self._fma(step, moving, b.load(total)), total)
                        moving = self._fma(step, value, moving)
                    self._store(moving, row, at)
            # Rows are read again, so a node that stands twice among the inputs gets both moves.
            for at, totals in zip(offsets, moves, strict=True):
                for row, total in zip(inputs, totals, strict=True):
                    self._store(b.fadd(self._load(row, at), b.load(total)), row, at)

    def row(self, addresses: Value, index: Value) -> Value:
        return self.b.inttoptr(self.b.load(self.b.gep(addresses, [index])), _FLOAT.as_pointer())

    def _dots(self, inputs: list[Value], first: Value, columns: int) -> Value:
        """A vector whose lane `TILE * output + input` holds that pair's dot product."""
        b, number = self.b, self.count.type
        outputs = [self.row(self.outputs, b.add(first, number(column))) for column in range(columns)]
        totals = [[self._accumulator() for _ in inputs] for _ in outputs]
        with cgutils.for_range_slice(b, number(0), self.width, number(SLAB)) as (start, _):
            for lane in range(0, SLAB, LANES):
                at = b.add(start, number(lane))
                values = [self._load(row, at) for row in inputs]
                for row, sums in zip(outputs, totals, strict=True):
                    output = self._load(row, at)
                    for value, total in zip(values, sums, strict=True):
                        b.store(self._fma(value, output, b.load(total)), total)
        vectors = [_VECTOR(None)] * LANES
        for column, sums in enumerate(totals):
            vectors[TILE * column : TILE * column + len(sums)] = map(b.load, sums)
        # Each round adds neighbouring lanes of two vectors into one; after four, each lane is a whole sum.
        while len(vectors) > 1:
            vectors = [
                b.fadd(
                    *(self._pick(left, list(range(odd, 2 * LANES, 2)), right) for odd in (0, 1)), flags=_FAST
                )
                for left, right in zip(vectors[::2], vectors[1::2], strict=True)
            ]
        return vectors[0]

    def _error(self, labels: Value, dots: Value) -> Value:
        """label - sigmoid(dot), with sigmoid(x) = 1/2 + tanh(x/2)/2 by a Pade fraction (error < 2e-4)."""
        b = self.b
        square = b.fmul(dots, dots)
        above, under = (self._polynomial(square, terms) for terms in ((1, 420, 15120), (60, 6720, 60480)))
        error = b.fsub(b.fsub(labels, _constant(0.5)), b.fdiv(b.fmul(dots, above), under))
        return b.select(b.fcmp_ordered("<", square, _constant(SATURATED**2)), error, _VECTOR(None))

    def _polynomial(self, x: Value, terms: tuple[float, ...]) -> Value:
        total = _constant(terms[0])
        for term in terms[1:]:
            total = self._fma(total, x, _constant(term))
        return total

    def _accumulator(self) -> Value:
        return cgutils.alloca_once_value(self.b, _VECTOR(None))

    def _fma(self, x: Value, y: Value, z: Value) -> Value:
        return self.b.fadd(self.b.fmul(x, y, flags=("contract",)), z, flags=("contract",))

    def _load(self, floats: Value, at: Value) -> Value:
        return self.b.load(self.b.bitcast(self.b.gep(floats, [at]), _VECTOR.as_pointer()), align=4)

    def _store(self, vector: Value, floats: Value, at: Value) -> None:
        self.b.store(vector, self.b.bitcast(self.b.gep(floats, [at]), _VECTOR.as_pointer()), align=4)

    def _pick(self, vector: Value, lanes: list[int], second: Value = None) -> Value:
        mask = ir.VectorType(cgutils.int32_t, LANES)(lanes)
        return self.b.shuffle_vector(vector, second or vector, mask)

    def _spread(self, scalar: Value) -> Value:
        return self._pick(self.b.insert_element(_VECTOR(None), scalar, cgutils.int32_t(0)), [0] * LANES)


def _constant(value: float) -> Value:
    return _VECTOR([float(value)] * LANES)


@intrinsic
def step(
    _: Any, inputs: Any, size: Any, outputs: Any, labels: Any, count: Any, width: Any, rate: Any, errors: Any
) -> Any:
    """Train the first min(size, TILE) `inputs` against the first `count` `outputs`.

    Both hold the addresses of rows of `width` floats. `outputs` must hold TILE more readable addresses,
    `labels` LANES more floats, and the scratch array `errors` TILE * (count + TILE) floats.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        inputs, size, outputs, labels, count, width, rate, errors = (
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, numba.types.Array)
            else value
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        writer = _Step(builder, width, outputs, count, errors)
        for rows in range(1, TILE + 1):
            with builder.if_then(builder.icmp_signed(">=" if rows == TILE else "==", size, size.type(rows))):
                tile = [writer.row(inputs, size.type(i)) for i in range(rows)]
                writer.score(tile, labels, rate)
                writer.update(tile)

    whole = numba.intp
    return numba.void(inputs, whole, outputs, labels, whole, whole, numba.float32, errors), generate
