// The parts of the C++ wrapper that no example uses. It records to the file that it is given.
#include "expect.h"

#include <gpustream.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

// The floats and the bytes of the first result.
static std::pair<size_t, size_t> result_of(gpustream::Config &config, const char *key, const char *value)
{
    gpustream::Stream stream(config.set(key, value));
    stream.start();
    std::optional<gpustream::Buffer> buffer = stream.acquire(60000);
    std::vector<float> floats;
    std::vector<uint8_t> bytes;
    EXPECT(buffer->read_result(floats) && buffer->read_result_bytes(bytes) && buffer->get("result_records") == 6);
    return {floats.size(), bytes.size()};
}

// Whether `work` throws an Error with this status, and with these words in its text.
template <class Work> static bool is_refused(int32_t status, const char *words, Work work)
{
    try {
        work();
    } catch (const gpustream::Error &error) {
        return error.status() == status && strstr(error.what(), words);
    }
    return false;
}

// A stream whose results are a part of the samples, its spectra, and the sum of that part.
static gpustream::Stream open_stages()
{
    gpustream::Config config;
    config.set("device", "host").set("rate", 0).set("record_len", 64).set("nof_rec_line", 4).set("nof_lines_buf", 3).set("sample_rate", 64e6);
    config.set_stage("part", "kind", "select").set_stage("part", "record", std::string("1:3")).set_stage("part", "keep", true);
    config.set_stage("bins", "kind", "spectrum").set_stage("bins", "input", "part").set_stage("bins", "spectrum_output", "complex");
    config.set_stage("bins", "window_poly", {2.0, 0.0}).set_stage("bins", "bins", 5);
    config.set_stage("total", "kind", "reduce").set_stage("total", "input", "part").set_stage("total", "op", "sum");
    config.set_stage("total", "over", "line,record,sample,channel");
    return gpustream::Stream(config);
}

static void stages_are_described_before_the_start()
{
    gpustream::Stream stream = open_stages();
    EXPECT(stream.results() == std::vector<std::string>({"bins", "part", "total"}));
    gpustream::ResultShape bins = stream.shape("bins");
    EXPECT(bins.type == GPUSTREAM_RESULT_COMPLEX64 && bins.unit == "codes" && bins.bytes == 240 && bins.floats == 60 && bins.block == 1);
    EXPECT(bins.axes.size() == 4 && bins.axes[1].name == "record" && bins.axes[1].start == 1 && bins.axes[1].unit.empty());
    EXPECT(bins.axes[3].name == "bin" && bins.axes[3].length == 5 && std::abs(bins.axes[3].step - 1e6) < 1e-3 && bins.axes[3].unit == "Hz");
    EXPECT(stream.shape("total").axes.empty() && stream.shape("samples").type == GPUSTREAM_RESULT_INT16);
    EXPECT(is_refused(GPUSTREAM_ERROR_KEY, "\"bins\"", [&] { stream.shape("bin"); }));
    EXPECT(gpustream::Stream(gpustream::Config().set("device", "host")).results().empty());
}

static void results_are_read_by_name()
{
    gpustream::Stream stream = open_stages();
    EXPECT(stream.calibrate(gpustream::Config().set_stage("part", "record", "2:4")) == 1);
    stream.start();
    std::optional<gpustream::Buffer> buffer = stream.acquire(60000);
    std::vector<float> samples, part, bins, total;
    EXPECT(buffer->read_stage("samples", samples) && buffer->read_stage("part", part));
    EXPECT(buffer->read_stage("bins", bins) && buffer->read_stage("total", total));
    EXPECT(part.size() == 3 * 2 * 64 && std::equal(part.begin(), part.begin() + 128, samples.begin() + 128));
    EXPECT(total.size() == 1 && std::abs(total[0] / std::accumulate(part.begin(), part.end(), 0.0) - 1) < 1e-5);
    // The window is 2 everywhere, so the first bin is twice the record's sum.
    EXPECT(bins.size() == 60 && std::abs(bins[0] / std::accumulate(part.begin(), part.begin() + 64, 0.0) - 2) < 1e-4);

    std::vector<uint8_t> bytes;
    int16_t sample = 0;
    gpustream_view view = buffer->stage("part");
    EXPECT(buffer->read_stage_bytes("part", bytes) && bytes.size() == 768 && view.bytes == 768);
    EXPECT(memcmp(bytes.data(), reinterpret_cast<const void *>(view.samples), 768) == 0);
    EXPECT(buffer->read_stage_bytes("part", 2 * 200, &sample, 2) && sample == part[200]);
    EXPECT(is_refused(GPUSTREAM_ERROR_ARGUMENT, "768", [&] { (void)buffer->read_stage_bytes("part", 767, &sample, 2); }));
    EXPECT(is_refused(GPUSTREAM_ERROR_KEY, "\"total\"", [&] { buffer->stage("totl"); }));
}

int main(int, char **arguments)
{
    stages_are_described_before_the_start();
    results_are_read_by_name();

    using Sizes = std::pair<size_t, size_t>;
    gpustream::Config config;
    config.set("device", "host").set("rate", 0).set("record_len", 64).set("nof_rec_line", 2).set("nof_lines_buf", 3).set("buffers", 4);
    EXPECT(result_of(config, "process", "levels") == Sizes(10, 80));
    EXPECT(result_of(config, "process", "spectrum") == Sizes(192, 768));
    EXPECT(result_of(config, "spectrum_output", "complex") == Sizes(384, 1536));
    EXPECT(result_of(config, "spectrum_output", "u8") == Sizes(192, 192));

    gpustream::Stream stream(config);
    EXPECT(stream.calibrate(gpustream::Config().set("window", "none")) == 1);
    stream.start_recording(arguments[1]);
    stream.start();
    for (auto &buffer : stream) EXPECT(buffer.get("calibration") == 1);
    stream.stop_recording();
    EXPECT(stream.get_int("recorded_buffers") == 4);
}
