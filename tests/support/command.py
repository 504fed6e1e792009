"""Running the installed `gpustream` command."""

import json
import os
import subprocess

from support.binding import COMMAND


def command(*arguments, stdin=b"", **environment):
    """Runs the command with extra environment variables. Fails if it panics, or breaks a double's rules."""
    done = subprocess.run(
        [COMMAND, *map(str, arguments)], input=stdin, capture_output=True, env=os.environ | environment
    )
    done.stdout = done.stdout.decode()
    done.stderr = done.stderr.decode()
    assert "double violation" not in done.stderr and "panicked" not in done.stderr, done.stderr
    return done


def run_json(*arguments, **more):
    """Runs `gpustream run --json`, which must succeed, and returns what it printed."""
    done = command("run", "--json", *arguments, **more)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def check(folder, knobs="", *arguments, **environment):
    """Runs `gpustream check` with these knobs of the card's double. Returns its exit status and its report."""
    (folder / "kernel/iommu_groups").mkdir(parents=True, exist_ok=True)
    # Five buffers a second, so that even a busy machine sees each one.
    done = command(
        "check", "--sysfs", folder, *arguments, ADQ_DOUBLE=f"rate=5e6,linger_us=0,{knobs}".strip(","), **environment
    )
    return done.returncode, done.stdout
