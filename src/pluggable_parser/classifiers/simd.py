"""Sum sixteen int8 weights at a time, keeping the totals in the CPU's vector registers.

numba's auto-vectoriser writes the totals back to memory after each feature, which takes most of
the time. This one loop is therefore written in LLVM IR.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16


@intrinsic  # type: ignore[untyped-decorator]
def sum_lanes(
    typing_context: Any, weights: Any, columns: Any, row: Any, first_lane: Any, totals: Any
) -> Any:
    """Compute `totals[row, lanes] = sum(weights[id, lanes] for id in columns[:, row])`.

    `lanes` is the `LANES` columns from `first_lane`. `weights` is int8, and each total must fit in
    16 bits. The arguments here are numba types; `generate_code` receives the values.
    """
    int8_vector = ir.VectorType(ir.IntType(8), LANES)
    int16_vector = ir.VectorType(ir.IntType(16), LANES)
    float_vector = ir.VectorType(ir.FloatType(), LANES)

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def get_pointer(array_type: Any, value: Any, *indices: Any) -> Any:
            array = context.make_array(array_type)(context, builder, value)
            return cgutils.get_item_pointer(context, builder, array_type, array, indices)

        table, ids, row_index, lane, output = values
        total = cgutils.alloca_once(builder, int16_vector)
        builder.store(ir.Constant(int16_vector, None), total)
        length = builder.extract_value(context.make_array(columns)(context, builder, ids).shape, 0)
        with cgutils.for_range(builder, length) as loop:
            feature_id = builder.load(get_pointer(columns, ids, loop.index, row_index))
            source = get_pointer(weights, table, builder.zext(feature_id, length.type), lane)
            source = builder.bitcast(source, int8_vector.as_pointer())
            lanes = builder.sext(builder.load(source, align=1), int16_vector)
            builder.store(builder.add(builder.load(total), lanes), total)
        target = get_pointer(totals, output, row_index, lane)
        target = builder.bitcast(target, float_vector.as_pointer())
        builder.store(builder.sitofp(builder.load(total), float_vector), target, align=1)

    return types.void(weights, columns, types.intp, types.intp, totals), generate_code
