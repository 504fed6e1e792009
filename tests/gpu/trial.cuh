// What the trials on a real GPU share: a kernel that checks every sample, the bare copy, and the report.
#pragma once

#include <gpustream.hpp>
#include <gpustream/gpu_streaming_defines.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <thread>

constexpr size_t MiB = 1 << 20;

#define CUDA(call)                                                                                  \
    do {                                                                                            \
        if (cudaError_t error = (call)) throw std::runtime_error(std::string(#call ": ") + cudaGetErrorString(error)); \
    } while (0)

inline double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }
inline void rest(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }
inline void spin_until(double time)
{
    while (now() < time) continue;
}

inline int failures = 0;

__attribute__((format(printf, 2, 3))) inline void report(bool met, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    std::printf("%s ", met ? "met   " : "MISSED");
    std::vprintf(format, arguments);
    std::printf("\n");
    std::fflush(stdout);
    va_end(arguments);
    failures += !met;
}

// A point for tests/bench/plot.py.
inline void point(const char *plot, const std::string &curve, double x, double y) { std::printf("point\t%s\t%s\t%g\t%g\n", plot, curve.c_str(), x, y); }

// The percentiles of some durations.
class Latencies {
public:
    explicit Latencies(std::vector<double> seconds) : sorted_(std::move(seconds)) { std::sort(sorted_.begin(), sorted_.end()); }
    // In microseconds.
    double at(double percentile) const { return sorted_.at(size_t(sorted_.size() * percentile / 100)) * 1e6; }
    void print_curve(const std::string &name) const
    {
        for (double percentile : {10., 30., 50., 70., 90., 95., 98., 99., 99.5, 99.8, 99.9}) point("latency", name, percentile, at(percentile));
    }

private:
    std::vector<double> sorted_;
};

// The simulator on CUDA, with buffers of this size in 4 lines.
inline gpustream::Config buffers_of(size_t bytes)
{
    gpustream::Config config;
    config.set("device", "cuda").set("record_len", 2048).set("nof_lines_buf", 4).set("nof_rec_line", bytes / (4 * 4096));
    return config;
}

// Counts wrong samples, eight to a thread. The card's double does not tell its buffer's number, so with
// `any_number` the ramp is taken from the first sample.
static __global__ void check_samples(const int16_t *samples, size_t count, uint64_t sequence, bool any_number, unsigned long long *wrong)
{
    size_t first = (blockIdx.x * size_t(blockDim.x) + threadIdx.x) * 8;
    if (first >= count) return;
    int4 packed = *reinterpret_cast<const int4 *>(samples + first);
    size_t shift = any_number ? samples[0] + 32760 : 0;
    int bad = 0;
    for (int i = 0; i < 8; i++)
        bad += reinterpret_cast<const int16_t *>(&packed)[i] != GPUSTREAM_SIM_SAMPLE(any_number ? 0 : sequence, first + i + shift);
    if (bad) atomicAdd(wrong, bad);
}

// A queue that checks buffers.
class Checker {
public:
    cudaStream_t queue;

    explicit Checker(size_t bytes) : count_(bytes / 2)
    {
        CUDA(cudaStreamCreateWithFlags(&queue, cudaStreamNonBlocking));
        CUDA(cudaMalloc(&wrong_, 16));
        CUDA(cudaMallocHost(&seen_, 8));
        CUDA(cudaMemsetAsync(wrong_, 0, 16, queue));
        // The first launch loads the kernel, which must not happen while streaming.
        check_samples<<<1, 1, 0, queue>>>(nullptr, 0, 0, false, wrong_);
        wrong();
    }
    Checker(const Checker &) = delete;
    ~Checker()
    {
        cudaFree(wrong_);
        cudaFreeHost(seen_);
        cudaStreamDestroy(queue);
    }
    void check(const gpustream::Buffer &buffer, bool any_number = false) { check(buffer.samples(), buffer->sequence, any_number); }
    void check(const int16_t *samples, uint64_t sequence, bool any_number)
    {
        check_samples<<<(count_ + 2047) / 2048, 256, 0, queue>>>(samples, count_, sequence, any_number, wrong_);
        CUDA(cudaGetLastError());
    }
    // The count of wrong samples on the GPU, for a kernel of the caller's on `queue`.
    unsigned long long *counter() const { return wrong_; }
    // The wrong samples so far. This waits for the queue.
    unsigned long long wrong()
    {
        CUDA(cudaMemcpyAsync(seen_, wrong_, 8, cudaMemcpyDeviceToHost, queue));
        CUDA(cudaStreamSynchronize(queue));
        return *seen_;
    }

private:
    size_t count_;
    unsigned long long *wrong_, *seen_;
};

// What a worker that checks every sample saw.
struct Tally {
    long long delivered = 0, lost = 0, flagged = 0;
    unsigned long long wrong = 0;
    double rate = 0;
};

// Takes buffers from a started stream for so long, never waiting for the GPU, and then stops it.
// `check` puts the check of a buffer on the checker's queue.
template <typename Check> Tally check_each_for(gpustream::Stream &stream, Checker &checker, double seconds, Check check)
{
    Tally tally;
    const double bytes = stream.get_int("buffer_bytes");
    double began = 0;
    bool has_stopped = false;
    for (auto &buffer : stream.on(checker.queue)) {
        check(buffer);
        tally.flagged += buffer->flags != 0;
        if (tally.delivered++ == 0) began = now();
        // The time that the stop takes is no part of the rate.
        if (has_stopped) continue;
        const double elapsed = now() - began;
        tally.rate = (tally.delivered - 1) * bytes / elapsed;
        has_stopped = elapsed > seconds;
        if (has_stopped) stream.stop();
    }
    tally.lost = stream.get_int("buffers_lost");
    tally.wrong = checker.wrong();
    return tally;
}

// Does that for buffers that hold the simulator's ramp.
inline Tally check_for(gpustream::Stream &stream, Checker &checker, double seconds, bool any_number = false)
{
    return check_each_for(stream, checker, seconds, [&](const gpustream::Buffer &buffer) { checker.check(buffer, any_number); });
}

// The same from open to close. `kept` says whether the simulator kept its rate.
inline Tally run(const gpustream::Config &config, double seconds, bool *kept = nullptr)
{
    gpustream::Stream stream(config);
    Checker checker(stream.get_int("buffer_bytes"));
    stream.start();
    Tally got = check_for(stream, checker, seconds);
    if (kept) *kept = stream.get_int("rate_kept");
    return got;
}

// Bytes a second of nothing but copies from pinned memory to two slots in turn, with the queue never empty.
inline double bare_copy(size_t bytes, double seconds)
{
    char *host, *slots;
    cudaStream_t queue;
    cudaEvent_t done[2];
    CUDA(cudaMallocHost(&host, bytes));
    CUDA(cudaMalloc(&slots, 2 * bytes));
    CUDA(cudaStreamCreateWithFlags(&queue, cudaStreamNonBlocking));
    for (size_t i = 0; i < bytes; i++) host[i] = char(i * 7 + i / 251);
    for (cudaEvent_t &event : done) CUDA(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    size_t copies = 0;
    double began = now();
    for (int batch = 0; now() - began < seconds; batch ^= 1) {
        for (int i = 0; i < 16; i++) CUDA(cudaMemcpyAsync(slots + copies++ % 2 * bytes, host, bytes, cudaMemcpyHostToDevice, queue));
        CUDA(cudaEventRecord(done[batch], queue));
        CUDA(cudaEventSynchronize(done[batch ^ 1]));
    }
    CUDA(cudaStreamSynchronize(queue));
    double rate = copies * bytes / (now() - began);
    for (cudaEvent_t event : done) CUDA(cudaEventDestroy(event));
    CUDA(cudaStreamDestroy(queue));
    CUDA(cudaFree(slots));
    CUDA(cudaFreeHost(host));
    return rate;
}

struct Trial {
    const char *name;
    void (*run)(double seconds);
};

// Runs each name[:seconds] among the arguments.
template <size_t N> int run_trials(const Trial (&trials)[N], int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        std::string argument = argv[i], name = argument.substr(0, argument.find(':'));
        double seconds = name == argument ? 60 : std::atof(argument.c_str() + name.size() + 1);
        for (const Trial &trial : trials)
            try {
                if (name == trial.name) trial.run(seconds);
            } catch (const std::exception &error) {
                report(false, "%s: %s", trial.name, error.what());
            }
    }
    return failures != 0;
}
