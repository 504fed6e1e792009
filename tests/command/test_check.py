"""gpustream check: each failure and each other reading of the card is named, and its advice works."""

import re

import numpy as np
import pytest

from gpustream import Stream
from support.binding import K
from support.command import check
from support.devices import needs_cuda, needs_driver_doubles
from support.doubles import DOUBLES, Double
from support.samples import SMALL, ramp
from support.streams import keep, take

pytestmark = needs_cuda


@pytest.mark.parametrize("device", ["cuda", pytest.param("opencl", marks=needs_driver_doubles)])
def test_a_card_that_is_as_assumed_passes_and_the_rest_is_listed_as_not_tried(device, tmp_path):
    status, report = check(tmp_path, "short_line_every=3", "--device", device)
    assert (
        status == 0 and "DIFFERS" not in report and re.search("ok +valid flags +the card writes a 32-bit 0", report)
    ), report
    assert re.search("not tried +early overwrite", report) and re.search("not tried +threads", report)


@needs_driver_doubles
def test_marker_words_can_be_tried_on_amd(tmp_path):
    status, report = check(tmp_path, "markers_anywhere=1", "--device", "opencl", "--adq7-directgma", "words")
    assert status == 0 and re.search("ok +marker words", report) and re.search("ok +first marker", report), report


def test_records_with_headers_fail_even_when_the_advice_is_followed(tmp_path):
    status, report = check(tmp_path, "record_header=1", "--adq7-verify", 0)
    assert status == 19 and "as you have" in report and "is well" not in report, report


@pytest.mark.parametrize(
    ("knobs", "arguments", "status", "cure"),
    [
        ("", ["--adq7-library", "/no/libadq.so"], 10, "install Teledyne's ADQ SDK"),
        ("cards=0", [], 11, "lspci"),
        ("no_p2p_firmware=1", [], 12, "FWDAQ"),
        ("link_width=4,no_p2p_firmware=1", [], 13, "8 lanes"),
        ("", ["--device", "host"], 14, "device=cuda"),
        ("", ["--nof-lines-buf", 64], 15, "Resizable BAR"),
        ("", ["--adq7-gdrcopy", DOUBLES / "libgdrapi_nvidia.so"], 17, "NVIDIA's gdrcopy"),
        ("rate=0", [], 18, "PCIe switch"),
        ("max_line_samples=1000000", ["--record-len", 4096], 20, "too many samples per line"),
    ],
)
def test_each_failure_has_its_cure_and_its_exit_status(knobs, arguments, status, cure, tmp_path):
    got, report = check(tmp_path, knobs, *arguments)
    assert got == status and cure in report, report


def test_nothing_streams_behind_an_iommu_that_translates(tmp_path):
    (tmp_path / "kernel/iommu_groups/7").mkdir(parents=True)
    (tmp_path / "kernel/iommu_groups/7/type").write_text("DMA-FQ\n")
    status, report = check(tmp_path)
    assert status == 16 and "iommu=pt" in report and "streaming" not in report


@pytest.mark.parametrize(
    ("knobs", "topic", "advice"),
    [
        ({"flags_mark_valid": 1}, "valid flags", "adq7_flags=marks_valid"),
        ({"flags_bytewide": 1}, "valid flags", "adq7_flags=unknown"),
        ({"timeout_status": 1}, "timeout status", ""),
        ({"first_marker": 4_000_000_000}, "first marker", "adq7_first_marker=4000000000"),
        ({"markers_continue": 1}, "first marker", "adq7_first_marker=-1"),
        ({"no_marker_words": 1}, "marker words", "adq7_verify=0"),
        ({"marker_first": 1}, "write order", "adq7_verify=0"),
        ({"record_header": 1}, "records", "adq7_verify=0"),
        ({"overflow_clears": 1}, "overflow flag", ""),
        ({"linger_us": 250_000}, "quiet interval", r"adq7_quiet_ms=\d+"),
        ({"zero_waits": 1}, "timeout of 0", "adq7_least_wait_ms=1"),
        ({"planar": 1}, "channels", "stream_channels=1"),
        ({"record_multiple": 128}, "record length", "adq7_record_multiple=128"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_the_other_reading_is_named_and_with_its_advice_nothing_wrong_is_called_intact(knobs, topic, advice, tmp_path):
    knobs = knobs | {"short_line_every": 5}
    status, report = check(tmp_path, ",".join(f"{key}={value}" for key, value in knobs.items()))
    assert re.findall("DIFFERS +(.*?)  ", report) == [topic] and status == (19 if advice else 0), report
    advised = "".join(re.findall("Advised settings: (.*)", report))
    assert re.fullmatch(advice, advised)

    Double("adq").set(overflow_every=8, **knobs)
    keys = SMALL | {"record_len": 128, "stream_channels": 2} | dict(pair.split("=") for pair in advised.split())
    with Stream(source="adq7", device="cuda", **keys).start() as stream:
        judged = 0
        while stream["restarts"] < 2 or judged < 5:
            buffer = keep(take(stream))
            judged += 1
            lines = buffer.data.reshape(3, -1)[buffer.valid == 1]
            if len(lines) and not buffer.flags & K.UNVERIFIED:
                number = (
                    (int(lines[0, 0]) + 32760 - int(buffer.valid.argmax()) * lines.shape[1])
                    * pow(32, -1, 65521)
                    % 65521
                )
                assert np.array_equal(lines, ramp(number, buffer.data.size).reshape(3, -1)[buffer.valid == 1])
                assert buffer.valid.tolist() == [(3 * number + line + 1) % 5 != 0 for line in range(3)]
            assert bool(buffer.flags & K.UNVERIFIED) == ("adq7_verify" in keys)
