"""The devices that a test can run on, as lists of parameters that skip what this build or machine lacks."""

import os
import subprocess

import pytest

from support.binding import COMMAND

REAL_GPU = "GPUSTREAM_REAL_GPU" in os.environ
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
KERNEL_DEVICES = [
    "host",
    pytest.param("cuda", marks=pytest.mark.skipif(not REAL_GPU, reason="CUDA kernels need a GPU")),
    "opencl",
]
RING_AND_DIRECT = pytest.mark.parametrize("ring", [4, 0], ids=["ring", "direct"])
