"""gpustream check and gpustream devices, for the routes of a card that holds its buffers."""

import re

import pytest

from support.command import check, command
from support.devices import needs_cuda
from support.doubles import DOUBLES

ADQ3 = "product=0x31"
# A memory that soon fills, so that the trial of the overflow is short.
QUICK = "rate=2e7,dram_bytes=8e6"
ROUTES = {
    "adq7_host": ("product=0x23", "--adq-route", "host", "--device", "host"),
    "adq7_pages": ("product=0x23", "--adq-route", "host", "--device", "host", "--adq7-host-headers", 0),
    "adq3_host": (ADQ3, "--adq-route", "host", "--device", "host"),
    "adq3_peer": (ADQ3, "--adq-route", "peer", "--device", "cuda"),
}


def check_route(folder, route, knobs):
    product, *flags = ROUTES[route]
    return check(folder, f"{product},{QUICK},{knobs}", *flags, "--stream-channels", 2)


def cases(*rows):
    """Rows of parameters that begin with a route and the double's knobs."""
    return [pytest.param(*row, id="-".join(row[:2]), marks=[needs_cuda] * row[0].endswith("peer")) for row in rows]


@pytest.mark.parametrize(("route", "knobs"), cases(*[(route, "") for route in ROUTES]))
def test_a_card_that_is_as_assumed_passes(route, knobs, tmp_path):
    status, report = check_route(tmp_path, route, knobs)
    assert status == 0 and "DIFFERS" not in report, report
    for topic in ("geometry", "streaming", "restart", "samples", "triggers", "overflow flag"):
        assert re.search(f"ok +{topic}", report), report


@pytest.mark.parametrize(
    ("route", "knobs", "status", "words"),
    cases(
        ("adq7_host", "no_endless_records=1", 12, "TriggeredStreamingSetup"),
        ("adq7_host", "first_record_number=1", 19, "Advised settings: adq_first_record=1"),
        ("adq7_host", "damaged_record_every=100", 19, "missing or damaged"),
        ("adq7_pages", "planar=1", 19, "lay them out otherwise"),
        ("adq7_pages", "raw_is_endless=1", 19, "more records came than were triggered"),
        ("adq3_host", "record_numbers_continue=1", 19, "Advised settings: adq_first_record=-1"),
        ("adq3_host", "firmware_atd=1", 12, "load FWDAQ"),
        ("adq3_host", "max_transfer_bytes=600000", 20, "adq_transfer_bytes"),
        ("adq3_peer", "no_json_addresses=1", 10, "adq_route=host"),
        ("adq3_peer", "ignores_json_addresses=1", 12, "record_buffer_bus_address"),
        ("adq3_peer", "no_p2p_firmware=1", 20, "--adq-route host"),
        ("adq3_peer", "first_buffer_index=2", 18, "out of turn"),
        ("adq3_peer", "locks_survive_start=1", 18, "does not free the transfer buffers"),
        ("adq3_peer", "report_first=1", 19, "before its samples have landed"),
        ("adq3_peer", "linger_us=250000", 19, "Advised settings: adq3_quiet_ms="),
    ),
)
def test_each_other_reading_that_does_not_just_work_is_named(route, knobs, status, words, tmp_path):
    got, report = check_route(tmp_path, route, knobs)
    assert got == status and words in report, report


def test_the_family_is_found_and_auto_takes_the_host_behind_an_iommu_that_translates(tmp_path):
    (tmp_path / "kernel/iommu_groups/7").mkdir(parents=True)
    (tmp_path / "kernel/iommu_groups/7/type").write_text("DMA\n")
    status, report = check(tmp_path, f"product=0x34,{QUICK}")
    assert status == 0 and "ADQ30" in report and re.search("note +route .*IOMMU", report), report


def test_devices_lists_each_card_with_its_keys_and_routes():
    listed = command("devices", ADQ_DOUBLE="product=0x33,cards=2").stdout
    assert "card 2    ADQ36: source=adq3 adq3_card=2\n  adq_route=host: to any device" in listed
    assert re.search("adq_route=peer to opencl:0: no: .* NVIDIA", listed), listed
    without_sdk = command("devices", "--adq7-library", DOUBLES / "none.so").stdout
    assert re.search("cards +none: the ADQ SDK was not found", without_sdk), without_sdk
