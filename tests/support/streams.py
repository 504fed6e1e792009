"""Ways in which the tests take buffers from the Python package's streams."""

import ctypes as c

from gpustream import Buffer, Cancelled, Config, EndOfStream, Stream
from support.binding import PATIENCE, K, call


def open_prepared(prepare, **keys):
    """Opens a stream. Any `prepare` is first called with the handle of its config."""
    config = Config(**keys)
    if prepare:
        prepare(config.handle)
    return Stream(config)


def counts(reader, keys):
    """The values of the counters whose names are in the text `keys`, from one moment."""
    return list(reader.counters(*keys.split()).values())


def poll(reader, timeout_ms=0):
    """The next buffer, or the status that came instead. The buffer stays held until it is released."""
    try:
        buffer = reader.acquire(timeout_ms / 1000)
    except (EndOfStream, Cancelled) as ending:
        return ending.status
    return K.TIMEOUT if buffer is None else hold(buffer)


def hold(buffer):
    """Keeps a buffer from being released merely because the test no longer refers to it."""
    vars(buffer.reader).setdefault("held_by_test", set()).add(buffer)
    return buffer


def take(reader):
    """The next buffer, which must come."""
    buffer = poll(reader, PATIENCE)
    assert isinstance(buffer, Buffer), f"status {buffer}"
    return buffer


def take_on(reader, queue):
    """The next buffer, which must come, through `gpustream_acquire_on`."""
    buffer = Buffer(reader)
    assert call("acquire_on", reader.handle, PATIENCE, queue, c.byref(buffer.fields)) == K.OK
    return hold(buffer)


def keep(buffer):
    """Reads a buffer's samples into its `data`, as one row, and releases it."""
    buffer.data = buffer.samples.numpy().ravel()
    assert buffer.release()
    vars(buffer.reader).get("held_by_test", set()).discard(buffer)
    return buffer


def drain(reader):
    """Keeps every buffer until the run ends, and returns them."""
    buffers = []
    while isinstance(buffer := poll(reader, PATIENCE), Buffer):
        buffers.append(keep(buffer))
    assert buffer == K.END
    return buffers


def results_of(buffer):
    """A copy of each delivered result, by its name."""
    return {name: buffer[name].numpy() for name in buffer.reader.results}
