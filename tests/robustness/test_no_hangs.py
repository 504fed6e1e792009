"""Whatever a driver does, every call returns, and says why."""

import contextlib
import os
from pathlib import Path

import numpy as np
import pytest

from gpustream import Error, Stream
from gpustream.errors import error_for
from support.binding import PATIENCE, K, call, last_error, status_of
from support.command import run_json
from support.devices import DOUBLED_DEVICES, needs_cuda, needs_driver_doubles
from support.doubles import Double
from support.errors import refused
from support.samples import SMALL, ramp
from support.streams import counts, drain, poll, take
from support.waiting import eventually

doubled = pytest.mark.parametrize("device", DOUBLED_DEVICES)
KEYS = SMALL | {"rate": 0, "buffers": 3, "sim_overflow_every": 2, "sim_drop_trigger_every": 7, "watchdog_ms": 100}


def live(device, ring, arm, **keys):
    """A stream's whole life, with a fault armed after its open. Gives the errors that it met."""
    errors, samples = [], np.empty(384, np.int16)
    try:
        stream = Stream(device=device, ring_buffers=ring, **KEYS | keys)
    except Error as failure:
        return [failure]
    arm()
    try:
        for buffer in stream.start():
            read = call("read_samples", buffer.handle, samples, 384)
            if (read, call("release", buffer.handle)) == (K.OK, K.OK) and not buffer.invalid_lines:
                assert np.array_equal(samples, ramp(buffer.sequence, 384))
    except Error as failure:
        errors.append(failure)
    completed, *parts = counts(stream, "buffers_completed buffers_delivered buffers_lost buffers_waiting")
    assert completed == sum(parts)
    for ending, owner in (("stop", stream.handle), ("close", 0)):
        if (status := status_of(ending, stream.handle)) < 0:
            errors.append(error_for(status, last_error(owner)))
    return errors


def sweep(one, width=1):
    """Tries the first call, the second and so on, until a try does not get that far. Each has a process of its own."""
    for first in range(1, 5000, width):
        children = []
        for nth in range(first, first + width):
            if (child := os.fork()) == 0:
                try:
                    os._exit(0 if one(nth) else 3)
                except BaseException as failure:
                    print(nth, repr(failure), flush=True)
                    os._exit(1)
            children.append(child)
        endings = {os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children}
        assert endings <= {0, 3}, (first, endings)
        if endings == {3}:
            return first
    raise AssertionError("the calls never end")


@doubled
@pytest.mark.parametrize("ring", [2, 0])
def test_any_one_device_call_may_fail(device, ring):
    driver = Double(device)
    reported = 0
    for nth in range(1, 5000):
        driver.set(reset=1).fail("*", nth, 719 if device == "cuda" else -5)
        errors = live(device, ring, lambda: None, watchdog_ms=10000)
        assert all(failure.status in (K.ERROR_DEVICE, K.ERROR_NO_DEVICE) for failure in errors), (nth, errors)
        if not driver["injected"]:
            break
        if errors:
            reported += 1
        driver.set(reset=1)
    # The other calls free something, and their failure harms nothing.
    assert reported > 100 and not errors


def sweep_hangs(device, arm, folder, **keys):
    """Makes each event or call in turn hang. Gives how many of the hangs were reported, and how many were not."""

    def one(nth):
        double = Double(device)
        errors = live(device, 2, lambda: arm(double, nth), **keys)
        assert all(failure.status == K.ERROR_HUNG for failure in errors), errors
        assert errors or not double["hanging"]
        if double["injected"]:
            # This runs in a process of its own.
            (folder / f"{nth}.{'reported' if errors else 'unreported'}").touch()
        return double["injected"]

    sweep(one, 4)
    return len(list(folder.glob("*.reported"))), len(list(folder.glob("*.unreported")))


def stick_event(double, nth):
    double.set(stuck_event=nth)


def hang_launch(double, nth):
    double.hang("clEnqueueNDRangeKernel", nth)


@doubled
def test_any_one_event_may_never_finish(device, tmp_path):
    reported, unreported = sweep_hangs(device, stick_event, tmp_path)
    # Nothing waits for a few events, since a later one on the same queue speaks for them.
    assert reported > 15 and unreported < reported / 5


@pytest.mark.parametrize(
    ("name", "device", "keys"),
    [
        pytest.param("cuda", "cuda", {}, marks=needs_cuda),
        ("opencl", "opencl", {}),
        pytest.param("adq", "cuda", {"source": "adq7", "sim_overflow_every": 0}, marks=needs_cuda),
    ],
)
@needs_driver_doubles
def test_any_one_call_on_the_engines_threads_may_never_return(name, device, keys):
    def one(nth):
        double = Double(name).set(hang_spares_main_thread=1)
        # CUDA's calls come in threes, and most of them free one of the spare events.
        every = name == "adq" or nth < 100 or "GPUSTREAM_THOROUGH" in os.environ
        errors = live(device, 2, lambda: double.hang("*", nth if every else nth * 7 - 600), **keys)
        assert not double["hanging"] or errors[-1].status == K.ERROR_HUNG and "not returned" in str(errors[-1]), errors
        return double["injected"]

    assert sweep(one, 4) > 8


SPECTRA = {"process": "spectrum", "background": "line", "buffers": 2, "sim_overflow_every": 0}


@needs_driver_doubles
def test_any_one_device_call_may_fail_while_spectra_are_made_and_the_next_run_is_right():
    driver = Double("opencl")
    with Stream(device="opencl", **KEYS | SPECTRA | {"watchdog_ms": 10000}) as stream:

        def run():
            found = []
            for buffer in stream.start():
                try:
                    found.append(buffer["result"].numpy())
                finally:
                    buffer.release()
            return found

        right = run()
        for nth in range(1, 5000):
            # This upload is one more thing to fail.
            stream.calibrate(window="hann")
            driver.set(reset=1).fail("*", nth, -5)
            try:
                assert np.array_equal(run(), right, equal_nan=True)
            except Error as failure:
                assert failure.status == K.ERROR_DEVICE, (nth, failure)
            status_of("stop", stream.handle)
            injected = driver["injected"]
            driver.set(reset=1)
            assert np.array_equal(run(), right, equal_nan=True), nth
            if not injected:
                break
    assert nth > 50


@needs_driver_doubles
@pytest.mark.parametrize("arm", [stick_event, hang_launch], ids=["event", "launch"])
def test_a_kernel_may_never_finish_and_its_launch_never_return(arm, tmp_path):
    # This fills the driver's cache of kernels, as compiling them takes longer than the watchdog below allows.
    flags = [f"--{key}={value}" for key, value in (KEYS | SPECTRA | {"watchdog_ms": 200_000}).items()]
    run_json("--device", "opencl", "--ring-buffers", 2, *flags)
    reported, unreported = sweep_hangs("opencl", arm, tmp_path, **SPECTRA, watchdog_ms=500)
    assert reported > 3 and unreported < reported / 2


@doubled
def test_a_free_running_card_whose_call_never_returns_ends_the_run(device):
    driver = Double(device)
    stream = Stream(device=device, rate=1e5, watchdog_ms=300, **SMALL).start()
    driver.hang("cuMemcpyHtoDAsync_v2" if device == "cuda" else "clEnqueueWriteBuffer")
    with refused(K.ERROR_HUNG):
        drain(stream)
    assert stream["health"] == "failed" and status_of("close", stream.handle) in (K.OK, K.ERROR_HUNG)


@needs_cuda
@needs_driver_doubles
def test_after_a_lost_gpu_close_still_returns():
    stream = Stream(device="cuda", rate=1e6, **SMALL).start()
    held = take(stream)
    Double("cuda").set(lost=1)
    with refused(K.ERROR_DEVICE, "719"):
        held.samples.numpy().ravel()
    eventually(lambda: stream["health"] == "failed")
    with refused(K.ERROR_DEVICE, "719"):
        stream.stop()
    assert status_of("close", stream.handle) < 0 and "leaked" in last_error()


def library_threads():
    """The names of the library's threads, which Python's `threading` does not see."""
    names = []
    for task in Path("/proc/self/task").iterdir():
        # A thread may end meanwhile.
        with contextlib.suppress(OSError):
            names.append((task / "comm").read_text().strip())
    return [name for name in names if name.startswith("gpustream")]


@needs_driver_doubles
def test_the_engine_thread_takes_its_core_and_no_signals():
    core = max(os.sched_getaffinity(0))
    with Stream(device="host", engine_core=core, engine_wait="spin", rate=0, **SMALL).start() as stream:
        engine = next(
            task for task in Path("/proc/self/task").iterdir() if (task / "comm").read_text() == "gpustream\n"
        )
        assert "gpustream" in library_threads()
        blocked = int((engine / "status").read_text().split("SigBlk:")[1].split()[0], 16)
        assert os.sched_getaffinity(int(engine.name)) == {core} and blocked & 2 and poll(stream, PATIENCE).sequence == 0
    with Stream(device="host", engine_core=core, file=__file__, file_format="i16", file_loop=1, **SMALL).start():

        def readers():
            tasks = Path("/proc/self/task").iterdir()
            return [int(task.name) for task in tasks if (task / "comm").read_text() == "gpustream-file\n"]

        eventually(lambda: [os.sched_getaffinity(task) for task in readers()] == [os.sched_getaffinity(0)])
    with refused(K.ERROR_VALUE, "engine_core 1023"):
        Stream(device="host", engine_core=1023)
    try:
        with Stream(device="host", engine_priority=5):
            assert os.SCHED_FIFO in [os.sched_getscheduler(int(task)) & 0xFF for task in os.listdir("/proc/self/task")]
    except Error as failure:
        assert "rtprio" in str(failure)
    eventually(lambda: not library_threads())
