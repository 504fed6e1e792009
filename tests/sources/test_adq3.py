"""source=adq3, against the SDK's double: its parameters, and the other reading of each thing that is only assumed."""

import ctypes as c
import json

import numpy as np
import pytest

from support.binding import K, call
from support.card import nothing_is_left
from support.devices import CUDA, needs_cuda, needs_driver_doubles
from support.doubles import DOUBLES, Double
from support.errors import refused
from support.holding_cards import PEER, RECORDS, card_records, holding_card, holding_stream, next_buffers
from support.samples import joined
from support.streams import counts, keep, take

BOTH_ROUTES = pytest.mark.parametrize("route", ["adq3_host", PEER])


def acquisition_set(inputs, **keys):
    """A set of acquisition parameters for an ADQ36, in which only these inputs are on."""
    turned_on = {"nof_records": "-1", "record_length": "96", "trigger_source": "ADQ_EVENT_SOURCE_SYNC"} | keys
    channels = [turned_on if index in inputs else {} for index in range(4)]
    return {"id": "ADQ_PARAMETER_ID_DATA_ACQUISITION", "channel": channels}


@pytest.mark.parametrize(("product", "channels"), [(0x34, 1), (0x32, 2), (0x33, 3), (0x33, 4)])
@pytest.mark.parametrize("device", ["host", CUDA, "opencl"])
def test_each_product_streams_its_channels_interleaved_by_the_best_route(product, channels, device):
    card = holding_card("adq3_auto", product=product)
    with holding_stream("adq3_auto", adq_route=None, device=device, stream_channels=channels).start() as stream:
        assert stream["adq_route"] == ("peer" if device == "cuda" else "host")
        expected = card_records(0, 2 * RECORDS, inputs=range(channels))
        assert np.array_equal(joined(next_buffers(card, stream, 2)), expected.ravel())
    assert nothing_is_left()


def test_the_keys_reach_the_card_and_the_card_supplies_its_rate_and_range():
    card = holding_card("adq3_host", cards=2)
    keys = {"trigger": "internal", "edge": "falling", "period": 5000, "sample_skip": 4, "test_pattern": "up"}
    with holding_stream("adq3_host", adq3_serial="SPD-00002", **{f"adq3_{key}": keys[key] for key in keys}) as stream:
        assert [card[key] for key in ("trigger", "edge", "period", "skip", "pattern", "mask")] == [4, 0, 5000, 4, 1, 1]
        assert (stream["sample_rate"], stream["volts_per_code"]) == (2.5e9 / 4, 0.5 / 65536)
    with holding_stream("adq3_host", sample_rate=1e9, process="levels") as stream:
        assert (stream["sample_rate"], card["trigger"], stream["clip_high"]) == (1e9, 2, 32752)


@BOTH_ROUTES
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_the_cards_own_parameters_chooses_the_inputs_and_the_keys_overrule_it(route, encoding, tmp_path):
    card = holding_card(route, product=0x33)
    front_end = {"id": "ADQ_PARAMETER_ID_ANALOG_FRONTEND", "channel": [{"dc_offset": 100.0}] * 4}
    sets = [acquisition_set([1, 3], horizontal_offset="-50"), front_end]
    (tmp_path / "card.json").write_text(json.dumps(sets, indent=2), encoding, newline="\r\n")
    with holding_stream(route, record_len=None, adq3_parameters=tmp_path / "card.json", adq3_edge="falling") as stream:
        assert counts(stream, "stream_channels record_len") == [2, 96]
        assert [card[key] for key in ("mask", "trigger", "edge")] == [0b1010, 9, 0]
        assert (stream["volts_offset"], stream["trigger_delay"]) == (-0.1, -50 / 2.5e9)
        expected = card_records(0, RECORDS, 96, inputs=(1, 3))
        assert np.array_equal(joined(next_buffers(card, stream.start(), 1)), expected.ravel())


def test_a_file_that_is_wrong_is_named_with_the_sdks_own_reason(tmp_path):
    holding_card("adq3_host", product=0x33)
    differing = acquisition_set([0, 1])
    differing["channel"][1] = differing["channel"][1] | {"trigger_source": "ADQ_EVENT_SOURCE_TRIG"}
    lengths = acquisition_set([0, 1])
    lengths["channel"][1] = lengths["channel"][1] | {"record_length": "128"}
    skips = {"id": "ADQ_PARAMETER_ID_SAMPLE_SKIP", "channel": [{"skip_factor": "1"}, {"skip_factor": "4"}]}
    cases = [
        (json.dumps(lengths), {}, K.ERROR_VALUE, ["differ in their record_length"]),
        (json.dumps(skips), {"stream_channels": 2}, K.ERROR_VALUE, ["skip_factor", "adq3_sample_skip"]),
        ('{"id": 1,}', {}, K.ERROR_FILE, ["card.json", "not JSON", "line 1"]),
        ('{"record_len": 5}', {}, K.ERROR_FILE, ['without an "id"']),
        (json.dumps(acquisition_set([0], colour="red")), {}, K.ERROR_CARD, ["the SDK says", "colour", "card.json"]),
        (json.dumps(acquisition_set([0, 2])), {"stream_channels": 1}, K.ERROR_VALUE, ["turn on 2"]),
        (json.dumps(differing), {}, K.ERROR_VALUE, ["differ in their trigger_source"]),
    ]
    for text, keys, status, words in cases:
        (tmp_path / "card.json").write_text(text)
        with refused(status, *words):
            holding_stream("adq3_host", adq3_parameters=tmp_path / "card.json", **keys)
    with refused(K.ERROR_FILE, "none.json"):
        holding_stream("adq3_host", adq3_parameters=tmp_path / "none.json")


@needs_cuda
def test_an_adopted_card_keeps_its_settings_and_is_left_with_no_address_of_ours(tmp_path):
    card = holding_card("adq3_peer", product=0x33)
    card.dll.CreateADQControlUnit.restype = c.c_void_p
    unit = c.c_void_p(card.dll.CreateADQControlUnit())
    card.dll.ADQControlUnit_EnableErrorTrace(unit, 1, bytes(tmp_path))
    card.dll.ADQControlUnit_FindDevices(unit)
    text = json.dumps(acquisition_set([2])).encode()
    assert card.dll.ADQ_SetParametersString(unit, 1, text, c.c_size_t(len(text))) > 0

    def adopt(config):
        call("config_adopt_card", config, unit, 1)

    with holding_stream("adq3_peer", adopt, record_len=None).start() as stream:
        assert card["trigger"] == 9
        assert np.array_equal(joined(next_buffers(card, stream, 1)), card_records(0, RECORDS, 96, (2,)).ravel())
    room = c.create_string_buffer(1 << 17)
    card.dll.ADQ_GetParametersString(unit, 1, 2, room, c.c_size_t(len(room)), 1)
    assert set(json.loads(room.value)["channel"][2]["record_buffer_bus_address"]) == {"0"}

    card.set(max_transfer_bytes=64)
    with refused(K.ERROR_CARD, "set adq_trace_folder"):
        holding_stream("adq3_host", adopt)
    with refused(K.ERROR_CARD, "the SDK says", "adq_transfer_bytes"):
        holding_stream("adq3_host", adopt, adq_trace_folder=tmp_path)
    card.dll.DeleteADQControlUnit(unit)


OF_BOTH_ROUTES = [
    {"api": 4},
    {"api": 7},
    {"hex_strings": 1},
    {"plain_numbers": 1},
    {"short_channel_arrays": 1},
    {"chunk": 2048},
    {"stop_status": -5},
    {"channel_skew": 3},
    {"continue_on_overflow_default": 1},
]
OF_PEER = [{"listed_until_unlocked": 1}, {"listed_until_unlocked": 1, "channel_skew": 2}]
OF_HOST = [{"follow_constant": -2}, {"array_count_first": 1}, {"scattered_records": 1}, {"starving_flags": 1}]


@BOTH_ROUTES
def test_the_other_reading_works_too(route):
    for knobs in OF_BOTH_ROUTES + (OF_PEER if route == "adq3_peer" else OF_HOST):
        card = holding_card(route, reset=1, **knobs)
        keys = {"stream_channels": 2, "adq_transfer_bytes": 1024, "adq3_peer_headers": route == "adq3_peer"}
        with holding_stream(route, **keys) as stream:
            for epoch in range(2):
                # That is more than the card's 16 transfer buffers hold.
                stream.start()
                card.set(step_records=24 * RECORDS)
                buffers = [keep(take(stream)) for _ in range(20)]
                stream.stop()
                expected = card_records(0, 20 * RECORDS, inputs=(0, 1), epoch=epoch)
                assert np.array_equal(joined(buffers), expected.ravel()), knobs
        assert not card.violations(), knobs


@needs_cuda
@pytest.mark.parametrize("knobs", [{"odd_p2p_status": 1}, {"first_buffer_index": 3}], ids=lambda knobs: [*knobs][0])
def test_reports_that_are_not_as_assumed_end_the_run_before_any_buffer(knobs):
    card = holding_card("adq3_peer", **knobs)
    with holding_stream("adq3_peer").start() as stream, refused(K.ERROR_CARD, "out of turn", "adq_route=host"):
        next_buffers(card, stream, 1)


@needs_cuda
def test_what_is_missing_or_wrong_is_named_with_its_cure_and_starts_nothing():
    cases = [
        ({}, {"adq3_library": "/no/libadq.so", "record_len": 7, "device": "cuda:9"}, "LIBRARY", "as adq3_library"),
        ({}, {"adq3_library": DOUBLES / "libadq_old.so"}, "CARD", "not of the ADQ3 series"),
        ({"product": 0x23}, {}, "CARD", "set source=adq7"),
        ({"product": 0x26}, {}, "CARD", "source=external"),
        ({"firmware_atd": 1}, {}, "CARD", "load FWDAQ"),
        ({"firmware_atd": 1, "api": 4}, {}, "CARD", "load FWDAQ"),
        ({}, {"adq3_card": 2}, "CARD", "lower adq3_card"),
        ({}, {"stream_channels": 3}, "VALUE", "more than the 2"),
        ({}, {"record_len": 33}, "VALUE", "use 34"),
        ({}, {"stream_channels": 2, "adq3_trigger": "level"}, "VALUE", "each input by itself"),
        ({"rounds_record_length": 256}, {}, "CARD", 'record_length of its Acquisition parameters from "128" to "256"'),
        ({}, {"device": "opencl"}, "NO_DEVICE", "adq_route=host"),
        ({}, {"adq3_gdrcopy": DOUBLES / "libgdrapi_nvidia.so"}, "LIBRARY", "adq_route=host"),
        ({"no_json_addresses": 1}, {}, "LIBRARY", "adq_route=host"),
        ({"address_slots": 32}, {}, "LIBRARY", "adq_route=host"),
        ({"ignores_json_addresses": 1}, {}, "CARD", "record_buffer_bus_address/0"),
        ({"truncates_addresses": 1}, {}, "CARD", "record_buffer_bus_address/0"),
    ]
    for knobs, keys, status, cause in cases:
        card = holding_card("adq3_peer", reset=1, **knobs)
        with refused(getattr(K, f"ERROR_{status}"), cause):
            holding_stream("adq3_peer", **keys)
        assert nothing_is_left() and card["epochs"] == 0, cause


def test_an_sdk_without_the_calls_of_the_series_is_named():
    old = c.CDLL(str(DOUBLES / "libadq_old.so"))
    old.double_set(b"product", c.c_longlong(0x31))
    with refused(K.ERROR_LIBRARY, "does not export ADQ_InitializeParametersString", "ADQ3 series"):
        holding_stream("adq3_host", adq3_library=DOUBLES / "libadq_old.so")
    old.double_set(b"reset", c.c_longlong(1))


@needs_cuda
@needs_driver_doubles
def test_a_buffer_larger_than_bar1_streams_and_a_gpu_that_needs_it_is_flushed():
    card, driver = holding_card("adq3_peer"), Double("cuda").set(attribute118=0)
    Double("gdr").set(bar1=16 << 16)
    keys = {"record_len": 2048, "nof_rec_line": 200, "nof_lines_buf": 2}
    with refused(K.ERROR_MEMORY, "BAR1", "adq_route=host"):
        holding_stream("adq3_peer", **keys)
    with holding_stream("adq3_peer", adq_transfer_bytes=1 << 16, **keys).start() as stream:
        card.set(step_records=400)
        assert np.array_equal(keep(take(stream)).data, card_records(0, 400, 2048).ravel())
        assert driver["calls:cuFlushGPUDirectRDMAWrites"] > 0
        with refused(K.ERROR_KEY, 'no stage "headers"'):
            stream["stage.headers.shape"]
