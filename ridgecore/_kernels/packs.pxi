# The table of the kernels for small fits in lanes.

include "pack_systems.pxi"
include "pack_moves.pxi"
include "pack_plan.pxi"
include "pack_rows.pxi"
include "pack_solve.pxi"

cdef PackKernels pack_table = PackKernels(
    convert=convert_range,
    load_column=load_column,
    load_records=load_records,
    store_records=store_records,
    survey=survey_pack,
    summarise=summarise_pack,
    solve=solve_pack,
)
pack_address = <size_t>&pack_table
