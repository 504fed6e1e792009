"""Streams from the card's double."""

from support.binding import K, Stream
from support.doubles import Double
from support.samples import SMALL

RESTARTED = K.AFTER_OVERFLOW | K.AFTER_RESTART


def card_stream(device, **keys):
    return Stream(**{"source": "adq7", "device": device} | SMALL | keys)


def next_buffer(card, stream):
    card.set(step=1)
    return stream.acquire().keep()


def nothing_is_left():
    return [Double("adq")[key] for key in ("units", "writing")] + [
        Double("gdr")[key] for key in ("open", "pinned")
    ] == [0] * 4
