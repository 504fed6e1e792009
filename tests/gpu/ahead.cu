// Trials of engine_mode=ahead, with a card in another process.
// Links: -lcuda
// Links: -lremote_card
#include "remote_card/remote_card.h"
#include "safe_loop.cuh"
#include "trial.cuh"

#include <cuda.h>

#include <functional>
#include <future>

constexpr double RATE = 7e9;
// A trouble lasts 30 ms, and comes ten times a second.
constexpr double TROUBLE_SECONDS = 0.03, TROUBLE_INTERVAL = 0.1;
// A ring lasts this long, unless a trial says otherwise.
constexpr double RING_SECONDS = 0.15;

// Makes a stream's context current for as long as this lives.
class InContextOf {
public:
    explicit InContextOf(const gpustream::Stream &stream) { cuCtxPushCurrent(reinterpret_cast<CUcontext>(stream.get_int("context"))); }
    InContextOf(const InContextOf &) = delete;
    ~InContextOf()
    {
        CUcontext popped;
        cuCtxPopCurrent(&popped);
    }
};

// A stream from the remote card, and a kernel that checks every sample. The kernel runs in the stream's context for small
// buffers, and in the application's for large ones.
class CheckedStream {
public:
    gpustream::Stream stream;

    CheckedStream(const char *mode, size_t bytes, double rate, int ring = 0) : stream(config(mode, bytes, ring))
    {
        remote_card::set_rate(rate);
        if (bytes < 16 * MiB) context_.emplace(stream);
        checker_.emplace(bytes);
    }

    Checker &checker() { return *checker_; }

    // Checks the buffers of the started stream for so long, and then stops it.
    Tally check(double seconds) { return check_for(stream, *checker_, seconds); }

private:
    static gpustream::Config config(const char *mode, size_t bytes, int ring)
    {
        gpustream::Config config = buffers_of(bytes);
        config.set("source", "adq7").set("adq7_library", "libremote_card.so").set("engine_mode", mode);
        config.set("ring_buffers", ring ? ring : int(RING_SECONDS * RATE / bytes));
        return config;
    }

    std::optional<InContextOf> context_;
    std::optional<Checker> checker_;
};

// Calls `trouble` ten times a second or a little less, on a thread in the application's context, while this lives.
class Troublemaker {
public:
    explicit Troublemaker(std::function<void()> trouble)
    {
        thread_ = std::async(std::launch::async, [this, trouble] {
            while (!ended_) {
                rest(TROUBLE_INTERVAL - TROUBLE_SECONDS);
                const double began = now();
                trouble();
                longest_ = std::max(longest_.load(), now() - began);
                count_++;
            }
        });
    }
    ~Troublemaker() { ended_ = true; }
    long long count() const { return count_; }
    double longest_ms() const { return longest_ * 1e3; }

private:
    std::atomic<bool> ended_{false};
    std::atomic<long long> count_{0};
    std::atomic<double> longest_{0};
    std::future<void> thread_;
};

// The mode `notice` runs for a tenth of the time, as a control: a trouble that costs it nothing proves nothing.
static void in_both_modes(const char *name, size_t bytes, double seconds, const std::function<std::string(CheckedStream &, double, Tally &)> &trial)
{
    for (const std::string mode : {"ahead", "notice"}) {
        const bool is_control = mode == "notice";
        const double duration = is_control ? seconds / 10 : seconds;
        CheckedStream checked(mode.c_str(), bytes, RATE);
        Tally got;
        checked.stream.start();
        const std::string trouble = trial(checked, duration, got);
        const bool kept_rate = remote_card::achieved_rate() > 0.99 * RATE;
        const bool as_expected = is_control ? got.lost > 0 : !got.lost && !got.flagged;
        report(kept_rate && as_expected && !got.wrong, "%s, %zu MiB, %s: %.2f GB/s for %g s with %s: %lld of %lld lost, %lld flagged, %llu wrong samples", name,
               bytes / MiB, mode.c_str(), remote_card::achieved_rate() / 1e9, duration, trouble.c_str(), got.lost, got.lost + got.delivered, got.flagged,
               got.wrong);
    }
}

static std::string check_through_stalls(CheckedStream &checked, double seconds, Tally &got)
{
    const long long before = remote_card::stalls();
    remote_card::stall_this_process(TROUBLE_SECONDS, TROUBLE_INTERVAL);
    got = checked.check(seconds);
    remote_card::stall_this_process(0, 0);
    rest(TROUBLE_INTERVAL);
    return std::to_string(remote_card::stalls() - before) + " stalls";
}

static void stalls(double seconds)
{
    for (size_t bytes : {MiB, 16 * MiB}) in_both_modes("stalls", bytes, seconds, check_through_stalls);
}

// Checks a stream beside a trouble, and says how often that came.
static auto beside(std::function<void()> trouble)
{
    return [trouble](CheckedStream &checked, double seconds, Tally &got) {
        Troublemaker maker(trouble);
        got = checked.check(seconds);
        return std::to_string(maker.count()) + " calls of up to " + std::to_string(int(maker.longest_ms())) + " ms";
    };
}

static void allocate_and_free_pinned_memory()
{
    void *memory;
    CUDA(cudaHostAlloc(&memory, 32 * MiB, cudaHostAllocDefault));
    CUDA(cudaFreeHost(memory));
}

static void host_allocations(double seconds)
{
    for (size_t bytes : {MiB, 16 * MiB}) in_both_modes("host_allocations", bytes, seconds, beside(allocate_and_free_pinned_memory));
}

static __global__ void occupy(long long nanoseconds)
{
    long long began, time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(began));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    while (time - began < nanoseconds);
}

static void long_kernels(double seconds)
{
    cudaDeviceProp gpu;
    cudaStream_t queue;
    CUDA(cudaGetDeviceProperties(&gpu, 0));
    CUDA(cudaStreamCreateWithFlags(&queue, cudaStreamNonBlocking));
    auto fill_gpu = [&] {
        occupy<<<gpu.multiProcessorCount * gpu.maxThreadsPerMultiProcessor / 512, 512, 0, queue>>>(TROUBLE_SECONDS * 1e9);
        CUDA(cudaStreamSynchronize(queue));
    };
    fill_gpu();
    in_both_modes("long_kernels", 64 * MiB, seconds, beside(fill_gpu));
    CUDA(cudaStreamDestroy(queue));
}

// Stalls of 100 ms, with a ring that lasts 10 ms.
static void long_stalls(double seconds)
{
    CheckedStream checked("ahead", MiB, RATE, 64);
    long long gaps = 0, wrong_gaps = 0;
    uint64_t next = 0;
    checked.stream.start();
    remote_card::stall_this_process(0.1, 0.5);
    const double began = now();
    for (auto &buffer : checked.stream.on(checked.checker().queue)) {
        checked.checker().check(buffer);
        wrong_gaps += buffer->lost_before != buffer->sequence - next;
        gaps += buffer->lost_before;
        next = buffer->sequence + 1;
        if (now() - began > seconds) checked.stream.stop();
    }
    remote_card::stall_this_process(0, 0);
    const long long written = remote_card::notice(), lost = checked.stream.get_int("buffers_lost");
    const long long never_seen = written - checked.stream.get_int("buffers_delivered");
    gaps += written - next;
    report(lost > 0 && lost == never_seen && lost == gaps && !wrong_gaps && !checked.checker().wrong(),
           "long_stalls: of the card's %lld buffers, %lld never came; the gaps have %lld, and the counter says %lld; %llu wrong samples", written, never_seen, gaps,
           lost, checked.checker().wrong());
    rest(0.5);
}

// Adds the time from each notice until its buffer is in hand to `took`.
static void time_stream(const char *mode, double seconds, std::vector<double> &took, unsigned long long &wrong)
{
    CheckedStream checked(mode, MiB, RATE, 64);
    took.reserve(took.size() + size_t(1.1 * seconds * RATE / MiB));
    checked.stream.start();
    const double began = now();
    for (auto &buffer : checked.stream.on(checked.checker().queue)) {
        const double in_hand = now();
        // The copy may have been seen to finish before the card's process gave its notice.
        const bool was_noticed = remote_card::notice() >= buffer->marker;
        if (in_hand - began < seconds) took.push_back(was_noticed ? std::max(0.0, in_hand - remote_card::time_of_notice(buffer->marker)) : 0);
        checked.checker().check(buffer);
        if (in_hand - began > seconds) checked.stream.stop();
    }
    wrong += checked.checker().wrong();
}

static void time_loop_by_hand(double seconds, std::vector<double> &took, unsigned long long &wrong)
{
    SafeLoop loop(MiB, true);
    Checker checker(MiB);
    took.reserve(took.size() + size_t(1.1 * seconds * RATE / MiB));
    remote_card::set_rate(RATE);
    remote_card::start({{uint64_t(loop.slots), uint64_t(loop.slots + MiB)}, {uint64_t(loop.words), uint64_t(loop.words + 16)}, MiB});
    uint32_t last = 0;
    for (const double began = now(); now() - began < seconds;) {
        const uint32_t marker = remote_card::notice();
        if (marker == last) continue;
        last = marker;
        if (!loop.verify(marker)) continue;
        took.push_back(now() - remote_card::time_of_notice(marker));
        checker.check(loop.samples(marker), marker - 1, false);
    }
    remote_card::stop();
    wrong += checker.wrong();
}

static void ahead_latency(double seconds)
{
    unsigned long long wrong = 0;
    // The three take turns, since the host's speed drifts, and differs from core to core.
    constexpr int ROUNDS = 4;
    std::vector<double> took_ahead, took_notice, took_by_hand;
    for (int round = 0; round < ROUNDS; round++) {
        time_stream("ahead", seconds / ROUNDS, took_ahead, wrong);
        time_stream("notice", seconds / ROUNDS, took_notice, wrong);
        time_loop_by_hand(seconds / ROUNDS, took_by_hand, wrong);
    }
    const Latencies ahead(took_ahead), notice(took_notice), hand(took_by_hand);
    report(ahead.at(50) < hand.at(50) && ahead.at(99) < hand.at(99) && !wrong,
           "ahead_latency, 1 MiB: %.1f us median and %.1f at p99; with notice %.1f and %.1f; the safe loop by hand %.1f and %.1f; %llu wrong samples",
           ahead.at(50), ahead.at(99), notice.at(50), notice.at(99), hand.at(50), hand.at(99), wrong);
}

static void ahead_flat_out(double seconds)
{
    for (size_t bytes : {MiB, 4 * MiB, 16 * MiB}) {
        const double before = bare_copy(bytes, seconds / 4);
        Tally got;
        {
            CheckedStream checked("ahead", bytes, remote_card::FLAT_OUT, 256);
            checked.stream.start();
            got = checked.check(seconds);
        }
        const double bare = (before + bare_copy(bytes, seconds / 4)) / 2;
        report(got.rate >= 0.9 * bare && !got.wrong, "ahead_flat_out, %zu MiB: %.2f GB/s of the card's %.2f, %.3f of the bare copy (%.2f); %lld of %lld lost, %llu wrong samples",
               bytes / MiB, got.rate / 1e9, remote_card::achieved_rate() / 1e9, got.rate / bare, bare / 1e9, got.lost, got.lost + got.delivered, got.wrong);
    }
}

// The same with the simulator, whose thread shares the driver with ours.
static void simulator_flat_out(double seconds)
{
    const double before = bare_copy(MiB, seconds / 4);
    Tally got;
    {
        gpustream::Stream stream(buffers_of(MiB).set("rate", "max").set("engine_mode", "ahead").set("ring_buffers", 256));
        InContextOf context(stream);
        Checker checker(MiB);
        stream.start();
        got = check_for(stream, checker, seconds);
    }
    const double bare = (before + bare_copy(MiB, seconds / 4)) / 2;
    report(!got.wrong, "simulator_flat_out, 1 MiB: %.2f GB/s, %.3f of the bare copy (%.2f); %lld of %lld lost, %llu wrong samples", got.rate / 1e9,
           got.rate / bare, bare / 1e9, got.lost, got.lost + got.delivered, got.wrong);
}

static void no_triggers(double seconds)
{
    occupy<<<1, 1>>>(0);
    CUDA(cudaDeviceSynchronize());
    CheckedStream checked("ahead", 16 * MiB, remote_card::NO_TRIGGERS, 500);
    checked.stream.start();
    std::vector<double> took;
    for (const double end = now() + seconds; now() < end; rest(0.001)) {
        occupy<<<1, 1>>>(0);
        const double began = now();
        CUDA(cudaDeviceSynchronize());
        took.push_back(now() - began);
    }
    const double stop_began = now();
    checked.stream.stop();
    const double stop_ms = (now() - stop_began) * 1e3;
    const double longest = *std::max_element(took.begin(), took.end());
    report(longest < 1e-3, "no_triggers: beside 500 pending waits, %zu calls of cudaDeviceSynchronize took %.0f us at the median and %.0f at most; the stop took %.0f ms",
           took.size(), Latencies(took).at(50), longest * 1e6, stop_ms);
}

// Each calibration loads a new kernel, for which the queued copies must first be used up or withdrawn.
static void calibrations(double seconds)
{
    for (size_t bytes : {16 * MiB, 64 * MiB}) {
        gpustream::Config config = buffers_of(bytes);
        config.set("source", "adq7").set("adq7_library", "libremote_card.so").set("engine_mode", "ahead").set("ring_buffers", 64);
        config.set_stage("number", "kind", "kernel").set_stage("number", "shape", "k=1").set_stage("number", "code", "return 0;");
        gpustream::Stream stream(config);
        Checker checker(bytes);
        remote_card::set_rate(RATE);
        stream.start();
        int number = 0;
        Tally got;
        long long count;
        double longest_ms;
        {
            Troublemaker maker([&] { stream.calibrate(gpustream::Config().set_stage("number", "code", "return " + std::to_string(++number) + ";")); });
            got = check_for(stream, checker, seconds);
            count = maker.count();
            longest_ms = maker.longest_ms();
        }
        report(count > 0 && !got.wrong, "calibrations, %zu MiB: %lld new kernels, in up to %.0f ms each: %lld of %lld lost, %lld flagged, %llu wrong samples", bytes / MiB,
               count, longest_ms, got.lost, got.lost + got.delivered, got.flagged, got.wrong);
    }
}

int main(int argc, char **argv)
{
    remote_card::spawn();
    CUDA(cudaFree(nullptr));
    const Trial trials[] = {
        {"stalls", stalls},
        {"host_allocations", host_allocations},
        {"long_stalls", long_stalls},
        {"long_kernels", long_kernels},
        {"ahead_latency", ahead_latency},
        {"ahead_flat_out", ahead_flat_out},
        {"simulator_flat_out", simulator_flat_out},
        {"no_triggers", no_triggers},
        {"calibrations", calibrations},
    };
    return run_trials(trials, argc, argv);
}
