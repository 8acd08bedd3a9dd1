# The table of the kernels for small fits in lanes.

include "pack_systems.pxi"
include "pack_rows.pxi"
include "pack_solve.pxi"

cdef PackKernels pack_table = PackKernels(
    convert=convert_range, survey=survey_pack, summarise=summarise_pack, solve=solve_pack
)
pack_address = <size_t>&pack_table
