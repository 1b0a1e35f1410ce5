"""The local form of blur, which makes use of a Gaussian being separable.

A state holds its regions' means blurred within each plane. So a flip updates a few rows of one plane, and a pixel's
pull sums one value from each of a few planes. An image is one plane.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from stochseg.core.jit import float32, inlined, int64

LANES = 8  # values of a row that are updated at once


class Footprint(NamedTuple):
    base: np.ndarray  # (size,) float32: the pull if all means were 0
    planes: np.ndarray  # float32 taps across the planes
    rows: np.ndarray  # float32 taps across the rows
    columns: np.ndarray  # by a pixel's column, the taps along its row from the first that is inside; whole LANES
    reach: int  # along a row
    height: int  # of a plane, in rows
    means: np.ndarray  # float32, by label
    weight: float
    own: float  # half of the pull that a unit rise in a pixel's mean takes from that pixel
    missing: int  # the code of pixels that take no part


@inlined
def blur_change(
    footprint: Footprint | None, blurred: np.ndarray, x: np.uint64, code: int, old: int, new: np.uint8
) -> float:
    if footprint is not None:
        step = (footprint.means[new] - footprint.means[old]) * float32(code != footprint.missing)
        pull, stride = footprint.base[x] + footprint.means[old], np.uint64(footprint.height * len(footprint.columns))
        y = x - stride * np.uint64(len(footprint.planes) // 2)
        for i in range(len(footprint.planes)):
            if y < np.uint64(len(blurred)):  # a plane before the first wraps round, and fails this too
                pull -= footprint.planes[i] * blurred[y]
            y += stride
        return footprint.weight * step * (step * footprint.own - pull)
    return float32(0)


@inlined
def update_blurred(
    footprint: Footprint | None, blurred: np.ndarray, x: np.uint64, code: int, old: int, new: np.uint8
) -> None:
    if footprint is not None:
        step = (footprint.means[new] - footprint.means[old]) * float32(code != footprint.missing)
        (width, taps), radius = footprint.columns.shape, len(footprint.rows) // 2
        line = x // np.uint64(width)
        row, column = int64(line % np.uint64(footprint.height)), int64(x) - int64(line) * width
        corner = int64(x) - min(column, footprint.reach) - radius * width
        for j in range(max(radius - row, 0), min(len(footprint.rows), footprint.height - row + radius)):
            scale = step * footprint.rows[np.uint64(j)]
            for k in range(0, taps, LANES):
                _add_lanes(blurred, corner + j * width + k, footprint.columns, column * taps + k, scale)


@intrinsic
def _add_lanes(typer: Any, target: Any, at: Any, source: Any, start: Any, scale: Any) -> Any:
    """target[at:][:LANES] += scale * source.flat[start:][:LANES]. The compiler leaves so short a loop unvectorised."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def lanes_of(place: int) -> Any:
            array = context.make_array(signature.args[place])(context, builder, arguments[place])
            return builder.bitcast(cgutils.gep(builder, array.data, arguments[place + 1]), vector.as_pointer())

        vector = ir.VectorType(ir.FloatType(), LANES)
        first = builder.insert_element(vector(ir.Undefined), arguments[4], ir.IntType(32)(0))
        scales = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)([0] * LANES))
        sums, terms = (builder.load(lanes_of(place), align=4, typ=vector) for place in (0, 2))
        builder.store(builder.fadd(sums, builder.fmul(terms, scales)), lanes_of(0), align=4)

    return types.void(target, types.int64, source, types.int64, types.float32), emit
