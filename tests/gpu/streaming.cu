// Trials of the engine on a real GPU. The card is the model, or the SDK's double.
// Links: -ldl
#include "trial.cuh"

#include <dlfcn.h>
#include <future>

constexpr size_t BYTES = 16 * MiB;
constexpr double RATE = 7e9, PERIOD = BYTES / RATE;

static void sustained(double seconds)
{
    gpustream::Stream stream(buffers_of(BYTES).set("rate", RATE));
    Checker checker(BYTES);
    stream.start();
    Tally got = check_for(stream, checker, seconds);
    report(!got.lost && !got.wrong && !got.flagged && stream.get_int("rate_kept"),
           "sustained: %.2f GB/s for %.0f s: %lld buffers, %lld lost (%d late), %lld flagged, %llu wrong samples, source %d ms behind at most",
           got.rate / 1e9, seconds, got.delivered, got.lost, int(stream.get_int("lost_late")), got.flagged, got.wrong,
           int(stream.get_int("source_behind_ms")));
}

static void flat_out(double seconds)
{
    gpustream::Stream stream(buffers_of(BYTES).set("rate", "max"));
    Checker checker(BYTES);
    double before = bare_copy(BYTES, seconds / 15);
    stream.start();
    Tally got = check_for(stream, checker, seconds);
    double bare = (before + bare_copy(BYTES, seconds / 15)) / 2;
    report(got.rate >= 0.95 * bare && !got.wrong, "flat_out: %.2f GB/s for %.0f s, %.3f of the bare copy (%.2f); %lld of %lld lost, %llu wrong samples",
           got.rate / 1e9, seconds, got.rate / bare, bare / 1e9, got.lost, got.lost + got.delivered, got.wrong);
}

// A direct consumer that is 1.5 periods late on one buffer in 50. The guide's loop accepts a buffer whose marker is
// the one that it expected; ours, one whose release says so.
static void late(double seconds)
{
    for (bool guide : {false, true}) {
        gpustream::Stream stream(buffers_of(BYTES).set("rate", RATE).set("ring_buffers", 0).set("buffers", int(seconds / 2 / PERIOD)));
        Checker checker(BYTES);
        long long taken = 0, wrong = 0, accepted_wrong = 0, clean = 0;
        unsigned long long wrong_samples = 0;
        uint32_t expected = 1;
        stream.start();
        for (auto &buffer : stream.on(checker.queue)) {
            bool as_expected = buffer->marker == std::exchange(expected, buffer->marker + 1), flagged = buffer->flags;
            if (++taken % 50 == 0) spin_until(now() + 1.5 * PERIOD);
            checker.check(buffer);
            bool intact = buffer.release(), is_wrong = std::exchange(wrong_samples, checker.wrong()) != checker.wrong();
            wrong += is_wrong;
            accepted_wrong += is_wrong && (guide ? as_expected : intact);
            clean += intact && !flagged;
        }
        double share = double(clean) / stream.get_int("buffers_completed");
        if (guide)
            report(accepted_wrong > 0, "late, the guide's rule as a control: it accepted %lld of %lld overwritten buffers", accepted_wrong, wrong);
        else
            report(!accepted_wrong && wrong && share >= 0.9, "late: %lld of %lld overwritten buffers called intact; %.3f of %d intact with no flag",
                   accepted_wrong, wrong, share, int(stream.get_int("buffers_completed")));
    }
}

static __global__ void busy(long long cycles)
{
    for (long long began = clock64(); clock64() - began < cycles;) continue;
}

// A worker, a second reader that stalls for a second at a time, and short kernels that fill the GPU.
static void guest(double seconds)
{
    gpustream::Stream stream(buffers_of(BYTES).set("rate", RATE).set("ring_buffers", 128));
    gpustream::Reader slow = stream.add_reader(GPUSTREAM_READER_IN_ORDER, 64);
    Checker checker(BYTES), slow_checker(BYTES);
    cudaStream_t queue;
    CUDA(cudaStreamCreateWithFlags(&queue, cudaStreamNonBlocking));
    busy<<<1, 1, 0, queue>>>(0);
    CUDA(cudaStreamSynchronize(queue));
    std::atomic<bool> going{true};
    stream.start();
    auto load = std::async(std::launch::async, [&] {
        long long launched = 0;
        for (; going; launched += 20) {
            for (int i = 0; i < 20; i++) busy<<<4096, 256, 0, queue>>>(50'000);
            CUDA(cudaStreamSynchronize(queue));
        }
        return launched;
    });
    // Its share of 64 lasts 153 ms. It stalls for 50 ms and for a second in turn, and catches up in between.
    long long gaps = 0, gaps_after_short = 0, stalls = 0;
    auto reader = std::async(std::launch::async, [&] {
        uint64_t next = 0;
        double resume = now() + 0.5;
        for (auto &buffer : slow.on(slow_checker.queue)) {
            slow_checker.check(buffer);
            if (buffer->lost_before != buffer->sequence - next) throw std::runtime_error("lost_before is wrong");
            gaps += buffer->lost_before;
            gaps_after_short += stalls % 2 ? buffer->lost_before : 0;
            next = buffer->sequence + 1;
            if (now() > resume) {
                rest(++stalls % 2 ? 0.05 : 1);
                resume = now() + 0.5;
            }
        }
        gaps += slow.get_int("buffers_completed") - next;
    });
    Tally got = check_for(stream, checker, seconds);
    going = false;
    reader.get();
    report(!got.lost && !got.wrong && stream.get_int("rate_kept"), "guest, the worker: %.2f GB/s for %.0f s beside %lld kernels: %lld buffers, %lld lost, %llu wrong samples",
           got.rate / 1e9, seconds, load.get(), got.delivered, got.lost, got.wrong);
    report(gaps && gaps == slow.get_int("lost_ring_full") && !gaps_after_short && !slow_checker.wrong(),
           "guest, the second reader: %lld stalls; it missed %lld after short ones and %lld in all, and its counter says %d; %llu wrong samples", stalls,
           gaps_after_short, gaps, int(slow.get_int("lost_ring_full")), slow_checker.wrong());
    CUDA(cudaStreamDestroy(queue));
}

// Lent buffers that the application commits as they are, as after a DMA of its digitizer's.
static void external(double seconds)
{
    gpustream::Stream stream(buffers_of(BYTES).set("source", "external"));
    double before = bare_copy(BYTES, seconds / 4), began = now();
    stream.start();
    auto digitizer = std::async(std::launch::async, [&] {
        uint64_t address, capacity;
        for (int lent = 0; now() - began < seconds; lent++) {
            gpustream::check(gpustream_external_lend(stream.handle(), GPUSTREAM_FOREVER, &address, &capacity), stream.handle());
            for (uint64_t i = 0; lent < 4 && i < capacity; i++) reinterpret_cast<int16_t *>(address)[i] = GPUSTREAM_SIM_SAMPLE(lent, i);
            gpustream::check(gpustream_external_commit(stream.handle(), capacity), stream.handle());
            began = lent == 3 ? now() : began;
        }
        gpustream_external_end(stream.handle());
    });
    Checker checker(BYTES);
    Tally got = check_for(stream, checker, 1e9, true);
    double rate = (got.delivered - 4) * BYTES / (now() - began), bare = (before + bare_copy(BYTES, seconds / 4)) / 2;
    digitizer.get();
    report(rate >= 0.9 * bare && !got.lost && !got.wrong, "external: %.2f GB/s, %.3f of the bare copy (%.2f); %lld lost, %llu wrong samples", rate / 1e9,
           rate / bare, bare / 1e9, got.lost, got.wrong);
}

// The SDK's double, which must be on the library path, writing into this GPU's memory.
static void adq7(double seconds)
{
    void *sdk = dlopen("libadq.so", RTLD_NOW);
    if (!sdk || !dlsym(sdk, "double_set")) throw std::runtime_error("the SDK's double is not on the library path");
    auto set = reinterpret_cast<void (*)(const char *, long long)>(dlsym(sdk, "double_set"));
    auto get = reinterpret_cast<long long (*)(const char *)>(dlsym(sdk, "double_get"));
    auto violations = reinterpret_cast<const char *(*)()>(dlsym(sdk, "double_violations"));
    set("rate", RATE);
    gpustream::Stream stream(buffers_of(BYTES).set("source", "adq7"));
    Checker checker(BYTES);
    stream.start();
    Tally got = check_for(stream, checker, seconds, true);
    report(!got.lost && !got.wrong && !got.flagged && got.rate > 0.99 * RATE && !*violations(),
           "adq7: %.2f GB/s for %.0f s: %lld buffers, %lld lost, %lld flagged, %llu wrong samples", got.rate / 1e9, seconds, got.delivered, got.lost,
           got.flagged, got.wrong);
    set("overflow_every", 50);
    stream.start();
    got = check_for(stream, checker, seconds / 12, true);
    long long overflows = stream.get_int("overflows"), halts = stream.get_int("halts");
    report(!got.wrong && halts && overflows == get("overflows") && got.flagged >= overflows - 1 && !*violations(),
           "adq7, overflowing: %lld of the double's %lld overflows seen, %lld as halts; %lld buffers, %lld flagged, %llu wrong samples", overflows,
           get("overflows"), halts, got.delivered, got.flagged, got.wrong);
}

int main(int argc, char **argv)
{
    const Trial trials[] = {{"sustained", sustained}, {"flat_out", flat_out}, {"late", late}, {"guest", guest}, {"external", external}, {"adq7", adq7}};
    return run_trials(trials, argc, argv);
}
