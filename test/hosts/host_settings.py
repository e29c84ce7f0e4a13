"""Settings that make the hosts quick and right on a machine with fewer cores than ranks."""
from driver import Settings

HOST_SETTINGS: Settings = {
    # A rank that waits gives its core away.
    "MPIR_CVAR_CH4_PROGRESS_THROTTLE": 1, "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT": 16,
    "OMPI_MCA_mpi_yield_when_idle": 1,
    # UCX takes 0.4 s in each process to hook mmap, for the sake of network cards.
    "UCX_MEM_EVENTS": "no", "UCX_MEM_MMAP_HOOK_MODE": "none",
    # Open MPI's AVX sums of small integers differ from plain ones when they overflow.
    "OMPI_MCA_op": "^avx",
}
