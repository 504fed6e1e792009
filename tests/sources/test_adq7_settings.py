"""What an ADQ7 is told and asked before it streams, and the other readings of its route through the host."""

import ctypes as c

import numpy as np
import pytest

from support.binding import K, call
from support.card import card_stream, next_buffer
from support.devices import needs_cuda
from support.doubles import DOUBLES, Double
from support.errors import refused
from support.holding_cards import RECORDS, card_records, holding_card, holding_stream, next_buffers
from support.samples import joined, ramp
from support.streams import drain, keep, take

VOLTS_PER_CODE = 1 / 65536


def open_as_application(card):
    """Opens the card as an application would. Returns its control unit, and what makes a config adopt it."""
    card.dll.CreateADQControlUnit.restype = c.c_void_p
    unit = c.c_void_p(card.dll.CreateADQControlUnit())
    card.dll.ADQControlUnit_FindDevices(unit)
    return unit, lambda config: call("config_adopt_card", config, unit, 1)


@needs_cuda
@pytest.mark.parametrize("channels", [1, 2])
def test_a_card_that_is_opened_gets_the_stream_mode_and_the_mask_of_its_route(channels):
    card = Double("adq").set(rate=0)
    for route, without_headers in [("peer", 1), ("host", 0)]:
        with card_stream("cuda", adq_route=route, record_len=64, stream_channels=channels):
            assert [card["raw"], card["headerless"], card["mask"]] == [without_headers] * 2 + [2**channels - 1]


@needs_cuda
def test_an_adopted_card_with_the_wrong_stream_mode_or_mask_is_refused_and_left_as_it_is():
    card = Double("adq").set(rate=0)
    unit, adopt = open_as_application(card)
    with refused(K.ERROR_CARD, "have headers", "ADQ_SetStreamConfig"):
        card_stream("cuda", prepare=adopt)
    card.dll.ADQ_SetStreamConfig(unit, 1, 2, 1)
    with refused(K.ERROR_CARD, "streams 2 channel(s)", "stream_channels is 1"):
        card_stream("cuda", prepare=adopt)
    with refused(K.ERROR_CARD, "have no headers"):
        card_stream("host", prepare=adopt, adq_route="host", record_len=64)
    assert [card["raw"], card["headerless"], card["mask"]] == [1, 0, 3]

    # Input B alone is a channel too, on both routes.
    card.dll.ADQ_SetStreamConfig(unit, 1, 3, 2)
    with card_stream("cuda", prepare=adopt).start() as stream:
        assert np.array_equal(next_buffer(card, stream).data, ramp(0, 384))
    card.dll.ADQ_SetStreamConfig(unit, 1, 2, 0)
    with holding_stream("adq7_host", adopt).start() as stream:
        assert np.array_equal(
            joined(next_buffers(card, stream, 1)), card_records(0, RECORDS, inputs=(1,), epoch=1).ravel()
        )

    # If the set-up chooses both itself, the application need not.
    card.set(setup_sets_stream_config=1)
    with card_stream("cuda", prepare=adopt, stream_channels=2):
        card.dll.ADQ_GetProductID(unit, 1)
    card.dll.DeleteADQControlUnit(unit)


def test_the_level_trigger_takes_its_own_calls_with_the_level_in_codes():
    card = holding_card("adq7_host")
    keys = {"adq7_trigger": "level", "adq7_edge": "rising", "adq7_level_channel": 1}
    with holding_stream("adq7_host", adq7_level=-0.125, **keys):
        assert [card[key] for key in ("trigger", "level_codes", "level_edge", "level_mask")] == [3, -8192, 1, 2]
    with refused(K.ERROR_VALUE, "from -0.500 to 0.500"):
        holding_stream("adq7_host", adq7_level=2, **keys)


@pytest.mark.parametrize("route", ["adq7_host", pytest.param("adq7_peer", marks=needs_cuda)])
def test_the_clock_the_bias_and_the_delay_reach_the_card_and_the_axes(route):
    card = holding_card(route)
    keys = {"adq7_clock": "reference_cleaned", "adq7_bias": 4096, "adq7_trigger_delay": 320}
    with holding_stream(route, **keys) as stream:
        assert [card[key] for key in ("clock", "bias_a", "bias_b", "delay")] == [7, 4096, 4096, 320]
        facts = ["sample_rate", "volts_per_code", "volts_offset", "stage.samples.sample.start"]
        assert [stream[key] for key in facts] == [5e9, VOLTS_PER_CODE, -4096 * VOLTS_PER_CODE, 320 / 5e9]
    with holding_stream(route, adq7_sample_skip=4, volts_per_code=2) as stream:
        assert (stream["sample_rate"], stream["volts_per_code"]) == (5e9 / 4, 2)


def test_a_delay_or_a_bias_that_the_card_would_change_is_refused():
    with refused(K.ERROR_VALUE, "use 32 or 64"):
        holding_stream("adq7_host", adq7_trigger_delay=48)
    for bias in ["0.5", "40000", "1,2,3"]:
        with refused(K.ERROR_VALUE, "adq7_bias", "whole numbers"):
            holding_stream("adq7_host", adq7_bias=bias)


@needs_cuda
def test_the_software_trigger_fills_a_buffer_on_the_peer_route():
    card = Double("adq")
    with card_stream("cuda", adq7_trigger="software").start() as stream:
        stream.trigger(RECORDS)
        assert np.array_equal(keep(take(stream)).data, ramp(0, 384)) and card["software_triggers"] == RECORDS


@needs_cuda
def test_an_error_quotes_the_sdks_trace_which_is_removed_unless_the_user_chose_its_folder(tmp_path, monkeypatch):
    Double("adq").set(max_line_samples=100)
    for name in ("temporary", "kept"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    for keys in [{}, {"adq_trace_folder": tmp_path / "kept"}]:
        with refused(K.ERROR_CARD, "the SDK says", "too many samples per line", "nof_rec_line 4"):
            card_stream("cuda", **keys)
    monkeypatch.undo()
    assert not list((tmp_path / "temporary").iterdir()) and list((tmp_path / "kept").iterdir())
    with refused(K.ERROR_FILE, "not a folder"):
        card_stream("cuda", adq_trace_folder=tmp_path / "none")


def test_the_route_through_the_host_needs_no_peer_to_peer_calls_and_no_gdrcopy():
    keys = {"adq7_library": DOUBLES / "libadq_old.so", "adq7_gdrcopy": "/no/libgdrapi.so", "buffers": 2}
    with holding_stream("adq7_auto", **keys).start() as stream:
        assert stream["adq_route"] == "host" and len(drain(stream)) == 2


@pytest.mark.parametrize("knob", ["headers_rewritten", "flush_gives_empty_buffer", "keeps_old_buffers"])
def test_the_other_reading_of_the_route_through_the_host_works_too(knob):
    card = holding_card("adq7_host", **{knob: 1})
    with holding_stream("adq7_host", stream_channels=2, ring_buffers=1) as stream:
        for epoch in range(2):
            stream.start()
            card.set(step_records=80 * RECORDS)
            buffers = [keep(take(stream)) for _ in range(5)]
            stream.stop()
            assert np.array_equal(joined(buffers), card_records(0, 5 * RECORDS, inputs=(0, 1), epoch=epoch).ravel())


def test_what_the_route_through_the_host_cannot_do_is_an_error_of_the_open():
    with refused(K.ERROR_VALUE, "use 64 or more"):
        holding_stream("adq7_host", record_len=32)
    for knobs, cause in [({"no_endless_records": 1}, "TriggeredStreamingSetup"), ({"max_transfer_bytes": 1}, "below")]:
        holding_card("adq7_host", reset=1, **knobs)
        with refused(K.ERROR_CARD, cause, "the SDK says"):
            holding_stream("adq7_host")
