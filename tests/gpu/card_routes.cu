// The routes of a card that holds its buffers, with the SDK's double, which must be on the library path.
// Links: -ldl
#include "trial.cuh"

#include <csignal>
#include <dlfcn.h>
#include <memory>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr size_t BUFFER_BYTES = 16 * MiB;
constexpr int RECORD_LEN = 2048;
constexpr int LINES = 4;
// The double's data is a ramp of this length. tests/doubles/README.md has its formula.
constexpr int RAMP = 65521;

struct Route {
    const char *source;
    const char *route;
    int product;
    int channels;
    double rate;
    bool has_headers;
};

constexpr int ADQ7 = 0x23;
const Route ADQ3_PEER = {"adq3", "peer", 0x35, 2, 14e9, false};
const Route ADQ3_HOST = {"adq3", "host", 0x31, 2, 7e9, true};
const Route ADQ7_HOST = {"adq7", "host", ADQ7, 2, 7e9, false};
// With headers the SDK copies each sample on one thread, which sets the rate. So this route is held to a lower one.
const Route ADQ7_HOST_WITH_HEADERS = {"adq7", "host", ADQ7, 2, 3e9, true};

static std::string name_of(const Route &route)
{
    return std::string(route.source) + " " + route.route + (route.has_headers ? " with headers" : "");
}

// The SDK's double, reset to be the card of a route.
class CardDouble {
public:
    explicit CardDouble(const Route &route) : library_(dlopen("libadq.so", RTLD_NOW))
    {
        if (!library_ || !dlsym(library_, "double_set")) throw std::runtime_error("the SDK's double is not on the library path");
        set("reset", 1);
        set("product", route.product);
        set("rate", route.rate);
    }
    void set(const char *key, long long value) { function<void(const char *, long long)>("double_set")(key, value); }
    long long get(const char *key) { return function<long long(const char *)>("double_get")(key); }
    bool was_misused() { return *function<const char *()>("double_violations")(); }

private:
    template <typename Function> Function *function(const char *name) { return reinterpret_cast<Function *>(dlsym(library_, name)); }
    void *library_;
};

// While it lives, another process stops this whole process for 30 ms, ten times a second.
class Staller {
public:
    Staller()
    {
        const pid_t parent = getpid();
        child_ = fork();
        if (child_ != 0) return;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        // The signal that ends the child is taken only while the parent runs.
        sigset_t ending;
        sigemptyset(&ending);
        sigaddset(&ending, SIGTERM);
        sigprocmask(SIG_BLOCK, &ending, nullptr);
        const timespec running = {0, 70'000'000};
        while (sigtimedwait(&ending, nullptr, &running) != SIGTERM) {
            kill(parent, SIGSTOP);
            usleep(30'000);
            kill(parent, SIGCONT);
        }
        _exit(0);
    }
    Staller(const Staller &) = delete;
    ~Staller()
    {
        kill(child_, SIGTERM);
        waitpid(child_, nullptr, 0);
    }

private:
    pid_t child_;
};

// Counts the samples that differ from the double's. `first` is the value of the ramp at the buffer's first sample.
static __global__ void check_card_samples(const int16_t *samples, unsigned count, unsigned channels, unsigned first, unsigned long long *wrong)
{
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= count) return;
    const int expected = int((first + index / channels + 1000 * (index % channels)) % RAMP) - 32760;
    if (samples[index] != expected) atomicAdd(wrong, 1ULL);
}

static gpustream::Config config_of(const Route &route, size_t bytes)
{
    gpustream::Config config;
    config.set("source", route.source).set("adq_route", route.route).set("device", "cuda");
    config.set("stream_channels", route.channels).set("record_len", RECORD_LEN).set("nof_lines_buf", LINES);
    if (route.product == ADQ7) config.set("adq7_host_headers", int(route.has_headers));
    config.set("nof_rec_line", bytes / (2 * RECORD_LEN * LINES * route.channels));
    return config;
}

// Opens a stream, checks every sample on the GPU for so long, and closes it.
static Tally check_route(const gpustream::Config &config, double seconds, bool has_stalls, long long *overflows = nullptr)
{
    gpustream::Stream stream(config);
    const unsigned count = stream.get_int("buffer_samples");
    const unsigned channels = stream.get_int("stream_channels");
    const uint64_t line_samples = count / channels / LINES;
    Checker checker(2 * count);
    check_card_samples<<<1, 1, 0, checker.queue>>>(nullptr, 0, 1, 0, checker.counter());
    std::unique_ptr<Staller> staller(has_stalls ? new Staller : nullptr);

    stream.start();
    const auto check = [&](const gpustream::Buffer &buffer) {
        const unsigned first = (buffer->first_line * line_samples + 7 * buffer->epoch) % RAMP;
        check_card_samples<<<(count + 255) / 256, 256, 0, checker.queue>>>(buffer.samples(), count, channels, first, checker.counter());
        CUDA(cudaGetLastError());
    };
    const Tally tally = check_each_for(stream, checker, seconds, check);
    if (overflows) *overflows = stream.get_int("overflows");
    return tally;
}

static void hold_rate(const Route &route, double seconds, bool has_stalls)
{
    CardDouble card(route);
    const Tally got = check_route(config_of(route, BUFFER_BYTES), seconds, has_stalls);
    const bool is_whole = !got.lost && !got.wrong && !got.flagged && !card.get("overflows") && !card.was_misused();
    report(is_whole && got.rate > 0.99 * route.rate,
           "%s%s: %.2f GB/s for %.0f s: %lld buffers, %lld lost, %lld flagged, %llu wrong samples; the card's memory held %.0f MiB at most",
           name_of(route).c_str(), has_stalls ? ", with stalls" : "", got.rate / 1e9, seconds, got.delivered, got.lost, got.flagged, got.wrong,
           double(card.get("dram_peak")) / MiB);
}

// The card overflows after every 40 buffers or so. It then either halts, or goes on with garbled records.
static void recover(const Route &route, double seconds)
{
    for (const bool goes_on : {false, true}) {
        CardDouble card(route);
        card.set("overflow_every_records", 83'000);
        card.set("overflow_goes_on", goes_on);
        long long seen = 0;
        const Tally got = check_route(config_of(route, BUFFER_BYTES), seconds / 2, false, &seen);
        const long long happened = card.get("overflows");
        // The last overflow may come after the stop has been asked for, and have no buffer after it.
        report(!got.wrong && seen > 1 && seen == happened && got.flagged >= seen - 1 && !card.was_misused(),
               "%s, overflowing and %s: %lld of the double's %lld overflows seen; %lld buffers, %lld flagged, %llu wrong samples", name_of(route).c_str(),
               goes_on ? "garbling" : "halting", seen, happened, got.delivered, got.flagged, got.wrong);
    }
}

// The card has more records ready than the route can take, and a memory that never fills.
static void flat_out(Route route, double seconds)
{
    route.rate = 200e9;
    for (const size_t bytes : {1 * MiB, 16 * MiB}) {
        const double bare = bare_copy(bytes, seconds / 4);
        for (const int channels : {1, route.product == ADQ7 ? 2 : 4}) {
            route.channels = channels;
            CardDouble card(route);
            if (channels == 4) card.set("product", 0x33);
            card.set("dram_bytes", 1LL << 50);
            const Tally got = check_route(config_of(route, bytes).set("adq_hold_ms", 3'600'000), seconds, false);
            report(!got.wrong && !got.flagged && !card.was_misused(), "%s, flat out, %zu MiB, %d channel(s): %.1f GB/s, %.2f of the bare copy",
                   name_of(route).c_str(), bytes / MiB, channels, got.rate / 1e9, got.rate / bare);
        }
    }
}

template <typename Run> static void each_route(Run run)
{
    for (const Route &route : {ADQ3_PEER, ADQ3_HOST, ADQ7_HOST, ADQ7_HOST_WITH_HEADERS}) run(route);
}

static void routes(double seconds)
{
    each_route([&](const Route &route) { hold_rate(route, seconds, false); });
}

static void routes_with_stalls(double seconds)
{
    each_route([&](const Route &route) { hold_rate(route, seconds, true); });
}

static void routes_overflowing(double seconds)
{
    each_route([&](const Route &route) { recover(route, seconds); });
}

static void routes_flat_out(double seconds)
{
    each_route([&](const Route &route) { flat_out(route, seconds); });
}

int main(int argc, char **argv)
{
    const Trial trials[] = {{"routes", routes}, {"routes_with_stalls", routes_with_stalls}, {"routes_overflowing", routes_overflowing},
                            {"routes_flat_out", routes_flat_out}};
    return run_trials(trials, argc, argv);
}
