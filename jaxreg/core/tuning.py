"""Block sizes and thresholds for each kind of device. They affect results only through rounding.

A CPU is fastest with arrays in cache, and has cheap loops. A GPU is fastest with few, large kernels, and
synchronises with the host on every iteration of a loop whose length is unknown at compile time.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """Fields named `*_values` count float64 elements on one device."""

    block_values: int  # runs x parameters in one call
    grid_cells: int  # per call; a CPU reuses a buffer of this size, but maps a larger one each time
    gram_values: int  # of the rows, in one Gram product
    qr_values: int  # of the rows, in one Householder factorisation
    slab_rows: int  # per matrix in a JAX device's batched Gram product
    tile_runs: int  # runs that share a tile of rows
    tile_errors: int  # runs x rows in a tile
    untiled_errors: int  # runs x rows at once, for a cost that cannot be split by rows
    call_multiplications: int  # per call: under half a second, so that Ctrl-C responds promptly
    call_steps: int  # steps in one call
    call_values: int  # of mini-batches, in one call
    snapshot_values: int  # of theta's snapshots, in one call
    state_values: int  # runs x (parameters + optimizer state) in a block that does not read the rows
    thread_values: int  # runs x steps x state, for each thread, unless the steps read the rows
    max_recorded_runs: int  # up to this many, recording a history is cheaper than repeating the steps
    max_leap_points: int  # up to this many history points, repeated squaring beats compiling a loop
    partial_table_runs: int  # from this many, a table computes steps_needed only for its displayed runs
    unroll: int  # descent steps per iteration of the compiled loop
    search_bits: int  # bits of `steps_needed` that each iteration of its search determines
    static_loops: bool  # whether loop lengths are static, which needs one compilation per length


CPU = Tuning(
    block_values=2**16,
    grid_cells=2**21,
    gram_values=2**16,
    qr_values=2**15,
    slab_rows=1024,
    tile_runs=128,
    tile_errors=32_000,
    untiled_errors=2**21,
    call_multiplications=2**30,
    call_steps=4096,
    call_values=2**20,
    snapshot_values=2**18,
    state_values=2**14,
    thread_values=2**21,
    max_recorded_runs=32,
    max_leap_points=2**16,
    partial_table_runs=2**14,
    unroll=1,
    search_bits=1,
    static_loops=False,
)

GPU = Tuning(
    block_values=2**23,
    grid_cells=2**27,
    gram_values=5 * 2**23,
    qr_values=2**24,
    slab_rows=1024,
    tile_runs=4096,
    tile_errors=2**23,
    untiled_errors=2**26,
    call_multiplications=2**37,
    call_steps=4096,
    call_values=2**24,
    snapshot_values=2**24,
    state_values=2**23,
    thread_values=2**21,
    max_recorded_runs=0,
    max_leap_points=2**16,
    partial_table_runs=2**14,
    unroll=4,
    search_bits=4,
    static_loops=True,
)

TUNINGS = {"cpu": CPU, "gpu": GPU}

# By default, less work stays on the CPU: it ends before a GPU has started and compiled.
MIN_GPU_MULTIPLICATIONS = 2**34

KERNEL_LANES = 128  # runs in a thread block of a GPU kernel: one warpgroup
MAX_KERNEL_PARAMETERS = 33  # more do not fit in a thread's registers
MAX_KERNEL_ROWS = 256  # that a thread reads in one step; more take longer than a launch for each step
MAX_KERNEL_FEATURES = 8  # in the summary's kernel, where a thread holds the sum of every product
MIN_KERNEL_VALUES = 2**22  # of X; the summary of fewer is not worth the compilation of a kernel
MAX_KERNEL_STEPS = 2**15  # in one launch

# These are the same for every kind of device.
UNROLLED_BITS = 16  # a static-length `BitLoop` covers a multiple of this many bits
EXACT_TILE_VALUES = 2**15  # of the rows, in one exact product on the host
MAX_ELEMENTWISE_PARAMETERS = 16  # up to this many, XLA fuses a term-by-term product with adjacent operations
MAX_IN_MEMORY_VALUES = 2**25  # a larger design matrix is stored in a temporary file
