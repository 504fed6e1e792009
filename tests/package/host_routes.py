"""Records from the SDK's double by each route through the host, and checks every sample and header.

python3 tests/package/host_routes.py COMMAND ...

The arguments start the `gpustream` command, which must find the double. The files go to the current folder.
"""

import os
import subprocess
import sys

import numpy as np

RECORD_LEN = 256
# The products of the double, with their sources and channels.
CARDS = [(0x23, "adq7", 2), (0x33, "adq3", 4)]

for product, source, channels in CARDS:
    settings = (
        f"--source {source} --adq-route auto --device host --stream-channels {channels} --record-len {RECORD_LEN}"
    )
    run = f"--nof-rec-line 16 --buffers 20 --adq-hold-ms 60000 --record {source}.npy --recording-what both"
    subprocess.run(
        [*sys.argv[1:], "run", *settings.split(), *run.split()],
        env=os.environ | {"ADQ_DOUBLE": f"product={product}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        check=True,
        timeout=120,
    )
    samples = np.load(f"{source}.npy").reshape(-1, channels)
    position = np.arange(20 * 2 * 16 * RECORD_LEN).reshape(-1, 1)
    assert np.array_equal(samples, (position + 1000 * np.arange(channels)) % 65521 - 32760)
    numbers = np.load(f"{source}.headers.npy")[..., 0].reshape(-1, channels)
    assert np.array_equal(numbers, np.arange(20 * 2 * 16).repeat(channels).reshape(-1, channels))
    print(f"{source} through the host: {samples.size} samples are right")
