"""Streams from the card's double."""

import os

from support.binding import K
from support.doubles import Double
from support.samples import SMALL
from support.streams import keep, open_prepared, take

RESTARTED = K.AFTER_OVERFLOW | K.AFTER_RESTART


def allow_hardware_queues(count):
    """On AMD, each start of the card uses one up. Call this before the test's first stream."""
    os.environ["GPU_MAX_HW_QUEUES"] = str(count)


def card_stream(device, prepare=None, **keys):
    return open_prepared(prepare, **{"source": "adq7", "device": device} | SMALL | keys)


def next_buffer(card, stream):
    card.set(step=1)
    return keep(take(stream))


def nothing_is_left():
    return [Double("adq")[key] for key in ("units", "writing")] + [
        Double("gdr")[key] for key in ("open", "pinned")
    ] == [0] * 4
