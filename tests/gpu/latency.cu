// Latency, and the loss of small buffers, against a loop written by hand.
// Links: -ldl
#include "safe_loop.cuh"
#include "trial.cuh"

#include <dlfcn.h>
#include <future>

constexpr double RATE = 7e9;

// A card on a thread of its own, as the simulator is: two pieces and a marker in each period, and a notice once that has landed.
class Card {
public:
    std::atomic<unsigned> notice{0};
    std::atomic<bool> ended{false};

    Card(size_t bytes, const SafeLoop &loop) : slots_(loop.slots), words_(loop.words), bytes_(bytes)
    {
        CUDA(cudaMallocHost(&host_, bytes));
        for (size_t i = 0; i < bytes / 2; i++) reinterpret_cast<int16_t *>(host_)[i] = GPUSTREAM_SIM_SAMPLE(0, i);
        CUDA(cudaStreamCreateWithPriority(&queue_, cudaStreamNonBlocking, -5));
        CUDA(cudaEventCreateWithFlags(&marked_, cudaEventDisableTiming));
    }

    void run(double seconds)
    {
        using WriteValue = int (*)(cudaStream_t, unsigned *, unsigned, unsigned);
        auto write_value = reinterpret_cast<WriteValue>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuStreamWriteValue32_v2"));
        const double period = bytes_ / RATE;
        double began = now(), ideal_end = began + period;
        for (unsigned marker = 1; marker < seconds / period; marker++, ideal_end += period) {
            double span = std::clamp(ideal_end - began, 0.8 * period, period);
            for (size_t half = 0; half < 2; half++) {
                spin_until(began + half * span / 2);
                CUDA(cudaMemcpyAsync(slots_ + (marker + 1) % 2 * bytes_ + half * bytes_ / 2, host_ + half * bytes_ / 2, bytes_ / 2, cudaMemcpyHostToDevice, queue_));
                while (half == 0 && cudaEventQuery(marked_) == cudaErrorNotReady) continue;
                notice = marker - 1;
            }
            spin_until(began + span);
            began = now();
            if (write_value(queue_, words_ + (marker + 1) % 2 * 16, marker, 0)) throw std::runtime_error("cuStreamWriteValue32_v2");
            CUDA(cudaEventRecord(marked_, queue_));
        }
    }

private:
    char *slots_;
    unsigned *words_;
    size_t bytes_;
    char *host_;
    cudaStream_t queue_;
    cudaEvent_t marked_;
};

struct ByHand {
    std::vector<double> took;
    long long completed = 0;
    long long lost() const { return completed - static_cast<long long>(took.size()); }
};

// Runs the safe loop on the card above. With a `checker`, it launches a kernel on each buffer.
static ByHand by_hand(size_t bytes, bool ring, double seconds, Checker *checker = nullptr)
{
    SafeLoop loop(bytes, ring);
    Card card(bytes, loop);
    ByHand result;
    result.took.reserve(size_t(seconds * RATE / bytes));
    std::future<void> writer = std::async(std::launch::async, [&] {
        struct Ending { Card &card; ~Ending() { card.ended = true; } } ending{card};
        card.run(seconds);
    });
    while (!card.ended) {
        unsigned marker = card.notice;
        if (marker == result.completed) continue;
        double noticed = now();
        result.completed = marker;
        if (!loop.verify(marker)) continue;
        result.took.push_back(now() - noticed);
        if (checker) checker->check(loop.samples(marker), 0, false);
    }
    writer.get();
    CUDA(cudaDeviceSynchronize());
    return result;
}

static Latencies our_latency(int ring, double seconds)
{
    gpustream::Stream stream(buffers_of(MiB).set("rate", RATE).set("ring_buffers", ring).set("buffers", int(seconds * RATE / MiB)));
    std::vector<double> took;
    took.reserve(size_t(seconds * RATE / MiB));
    stream.start();
    for (auto &buffer : stream) took.push_back(now() - buffer->timestamp_ns / 1e9);
    return Latencies(took);
}

static void latency(double seconds)
{
    for (int ring : {0, 64}) {
        Latencies ours = our_latency(ring, seconds), hand(by_hand(MiB, ring, seconds).took);
        const std::string way = ring ? "ring" : "direct";
        ours.print_curve("gpustream, " + way);
        hand.print_curve("by hand, " + way);
        report(ring ? ours.at(50) <= 20 && ours.at(99) <= 50 : ours.at(50) <= hand.at(50) + 2 && ours.at(99) <= hand.at(99) + 2,
               "latency, %s, 1 MiB: %.1f us median and %.1f at p99; the safe loop by hand %.1f and %.1f", way.c_str(), ours.at(50), ours.at(99),
               hand.at(50), hand.at(99));
    }
}

static void small(double seconds)
{
    bool kept;
    Tally got = run(buffers_of(MiB / 2).set("rate", RATE).set("ring_buffers", 1024), seconds, &kept);
    Checker load(MiB / 2);
    ByHand hand = by_hand(MiB / 2, true, seconds / 3, &load);
    report(kept && got.lost * 10'000 < got.delivered && !got.wrong,
           "small, 512 KiB: %.2f GB/s for %.0f s: %lld of %lld lost, %lld flagged, %llu wrong samples; the safe loop by hand lost %lld of %lld",
           got.rate / 1e9, seconds, got.lost, got.lost + got.delivered, got.flagged, got.wrong, hand.lost(), hand.completed);
}

int main(int argc, char **argv)
{
    const Trial trials[] = {{"latency", latency}, {"small", small}};
    return run_trials(trials, argc, argv);
}
