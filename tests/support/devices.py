"""The devices that a test can run on, as lists of parameters that skip what this build or machine lacks."""

import os
import subprocess

import pytest

from support.binding import COMMAND

REAL_GPU = "GPUSTREAM_REAL_GPU" in os.environ
# Whether to try every case of a test that otherwise takes a sample of them.
THOROUGH = REAL_GPU or "GPUSTREAM_THOROUGH" in os.environ
# A `watchdog_ms` for tests that wait for it to pass. A real driver can take some tenths of a second to free a context.
SHORT_WATCHDOG_MS = 2000 if REAL_GPU else 200
HAS_CUDA = "cuda" in subprocess.check_output([COMMAND, "--version"], text=True)

needs_cuda = pytest.mark.skipif(not HAS_CUDA, reason="this build has no CUDA")
needs_driver_doubles = pytest.mark.skipif(REAL_GPU, reason="the drivers are real, not doubles")

CUDA = pytest.param("cuda", marks=needs_cuda)
DEVICES = ["host", CUDA, "opencl"]
# The devices whose driver is a double, which can be made to fail or hang.
DOUBLED_DEVICES = [
    pytest.param("cuda", marks=[needs_cuda, needs_driver_doubles]),
    pytest.param("opencl", marks=needs_driver_doubles),
]
# The devices that the card's double can write to.
CARD_DEVICES = [CUDA, pytest.param("opencl", marks=needs_driver_doubles)]
# The devices that run kernels. The CUDA driver's double does not.
CUDA_WITH_KERNELS = pytest.param("cuda", marks=pytest.mark.skipif(not REAL_GPU, reason="CUDA kernels need a GPU"))
KERNEL_DEVICES = ["host", CUDA_WITH_KERNELS, "opencl"]
# The devices that compile a user's kernel.
COMPILING_DEVICES = [CUDA_WITH_KERNELS, "opencl"]
RING_AND_DIRECT = pytest.mark.parametrize("ring", [4, 0], ids=["ring", "direct"])


def on_kernel_devices(for_host, for_others):
    """The parameters `device, case` for two lists of cases. PoCL takes a second to compile each stage."""
    parameters = [("host", case) for case in for_host] + [("opencl", case) for case in for_others]
    return parameters + [("cuda", case) for case in for_others if REAL_GPU]


def with_seeds(for_opencl, count=24):
    """Runs a test with so many seeds on the host. Other devices get them all only in a thorough run."""
    seeds = range(count)
    return pytest.mark.parametrize(("device", "seed"), on_kernel_devices(seeds, seeds if THOROUGH else for_opencl))
