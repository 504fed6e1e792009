"""Streams from the double of a card that holds its buffers.

A route is named as in `adq3_peer`. `adq7_pages` is the ADQ7's route through the host without headers.
"""

import numpy as np
import pytest

from support.devices import needs_cuda
from support.doubles import Double
from support.samples import SMALL
from support.streams import keep, open_prepared, take

PRODUCTS = {"adq7": 0x23, "adq3": 0x31}
RECORDS = SMALL["nof_rec_line"] * SMALL["nof_lines_buf"]
# With this length, a buffer is a whole number of transfer buffers on every route.
RECORD_LEN = 128
# The longest `adq_hold_ms`. With it, no test depends on how soon its reader comes.
FOR_GOOD = 3_600_000

PEER = pytest.param("adq3_peer", marks=needs_cuda)
HOST_ROUTES = pytest.mark.parametrize("route", ["adq7_host", "adq3_host"])
ROUTES_WITH_HEADERS = pytest.mark.parametrize("route", ["adq7_host", "adq3_host", PEER])
EVERY_ROUTE = pytest.mark.parametrize("route", ["adq7_host", "adq7_pages", "adq3_host", PEER])


def holding_card(route, **knobs):
    """The double, as a card of the route's family that acquires records only when it is stepped."""
    card = Double("adq").set(reset=knobs.pop("reset", 0))
    return card.set(**{"product": PRODUCTS[route[:4]], "rate": 0} | knobs)


def route_keys(route):
    """The settings that choose a route."""
    source, way = route.split("_")
    keys = {"source": source, "adq_route": way, "adq_hold_ms": FOR_GOOD}
    if way == "pages":
        return keys | {"adq_route": "host", "adq7_host_headers": 0}
    return keys | ({"adq7_flush_ms": 1} if route in ("adq7_host", "adq7_auto") else {})


def holding_stream(route, prepare=None, **keys):
    """A small stream. A key whose value is None is left out."""
    device = "cuda" if route.endswith("peer") else "host"
    keys = route_keys(route) | SMALL | {"record_len": RECORD_LEN, "device": device} | keys
    return open_prepared(prepare, **{key: value for key, value in keys.items() if value is not None})


def next_buffers(card, reader, count):
    """Lets the card acquire so many buffers, one at a time, and reads each."""
    buffers = []
    for _ in range(count):
        card.set(step_records=RECORDS)
        buffers.append(keep(take(reader)))
    return buffers


def card_records(first, count, record_len=RECORD_LEN, inputs=(0,), epoch=0):
    """The double's own samples, with the axes record, sample and channel."""
    position = np.arange(first * record_len, (first + count) * record_len).reshape(count, record_len, 1)
    return ((position + 1000 * np.array(inputs) + 7 * epoch) % 65521 - 32760).astype(np.int16)
