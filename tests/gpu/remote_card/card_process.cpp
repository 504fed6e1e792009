// The card's process. It writes by DMA alone: a kernel, or a copy of a few bytes, would wait for its turn on the GPU's
// multiprocessors, as no card does, and would so hide losses.
#include "remote_card.h"
#include "shared_state.h"

#include <gpustream/gpu_streaming_defines.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>
#include <vector>

#include <sys/prctl.h>

namespace remote_card {
namespace {

// The simulator's ramp has this period, and moves on by so many samples with each buffer.
constexpr size_t RAMP_PERIOD = 65521, RAMP_STEP = 32;
// At a set rate, a buffer is written in so many pieces, which are spread over its period.
constexpr size_t PIECES = 4;
// While the card catches up after a delay of its own, a piece takes this share of its time. A real card never bursts.
constexpr double CATCH_UP_SHARE = 0.9;
constexpr uint32_t MOST_BUFFERS_IN_FLIGHT = 8;
// Flat out, only every second marker gets a notice. The event behind a notice leaves the link idle, as a card's does not.
constexpr uint32_t BUFFERS_PER_NOTICE_FLAT_OUT = 2;

// Opens the trial's allocations. The driver refuses to open one twice.
class OpenedMemory {
public:
    ~OpenedMemory()
    {
        for (const Opened &opened : opened_) DRIVER(cuIpcCloseMemHandle(opened.base));
    }

    CUdeviceptr open(const ExportedAddress &address)
    {
        for (const Opened &opened : opened_)
            if (!std::memcmp(&opened.allocation, &address.allocation, sizeof address.allocation)) return opened.base + address.offset;
        CUdeviceptr base;
        DRIVER(cuIpcOpenMemHandle(&base, address.allocation, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
        opened_.push_back({address.allocation, base});
        return base + address.offset;
    }

private:
    struct Opened {
        CUipcMemHandle allocation;
        CUdeviceptr base;
    };
    std::vector<Opened> opened_;
};

// One run of the card, from a start to a stop.
class Epoch {
public:
    explicit Epoch(SharedState &shared) : shared_(shared), buffers_per_notice_(shared.rate == FLAT_OUT ? BUFFERS_PER_NOTICE_FLAT_OUT : 1)
    {
        for (int slot = 0; slot < 2; slot++) {
            slots_[slot] = memory_.open(shared.slots[slot]);
            marker_words_[slot] = memory_.open(shared.marker_words[slot]);
        }
        size_t ramp_samples = shared.buffer_bytes / sizeof *ramp_ + RAMP_STEP * RAMP_PERIOD;
        DRIVER(cuMemHostAlloc(reinterpret_cast<void **>(&ramp_), ramp_samples * sizeof *ramp_, 0));
        for (size_t i = 0; i < ramp_samples; i++) ramp_[i] = GPUSTREAM_SIM_SAMPLE(0, i);
        DRIVER(cuStreamCreate(&queue_, CU_STREAM_NON_BLOCKING));
        for (CUevent &event : landed_) DRIVER(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    }

    ~Epoch()
    {
        for (CUevent event : landed_) DRIVER(cuEventDestroy(event));
        DRIVER(cuStreamDestroy(queue_));
        DRIVER(cuMemFreeHost(ramp_));
    }

    // Writes buffers until the trial stops the card.
    void run()
    {
        const double began = monotonic_seconds();
        next_piece_at_ = ideal_piece_at_ = began;
        while (shared_.should_run) {
            if (shared_.rate == NO_TRIGGERS) {
                usleep(100);
                continue;
            }
            for (uint32_t count = 0; count < buffers_per_notice_; count++) write_buffer();
        }
        while (shared_.notice < sent_) give_notice();
        shared_.achieved_rate = sent_ * double(shared_.buffer_bytes) / (monotonic_seconds() - began);
    }

private:
    void write_buffer()
    {
        while (sent_ - shared_.notice >= MOST_BUFFERS_IN_FLIGHT) give_notice();
        const int slot = sent_ % 2;
        const char *samples = reinterpret_cast<const char *>(ramp_ + sent_ % RAMP_PERIOD * RAMP_STEP);
        const size_t piece_bytes = shared_.rate == FLAT_OUT ? shared_.buffer_bytes : shared_.buffer_bytes / PIECES;
        for (size_t offset = 0; offset < shared_.buffer_bytes; offset += piece_bytes) {
            wait_for_turn(piece_bytes);
            DRIVER(cuMemcpyHtoDAsync(slots_[slot] + offset, samples + offset, piece_bytes, queue_));
        }
        sent_++;
        DRIVER(cuStreamWriteValue32(queue_, marker_words_[slot], sent_, 0));
        if (sent_ % buffers_per_notice_ == 0) DRIVER(cuEventRecord(landed_[sent_ % MOST_BUFFERS_IN_FLIGHT], queue_));
    }

    void wait_for_turn(size_t piece_bytes)
    {
        give_notice();
        if (shared_.rate == FLAT_OUT) return;
        while (monotonic_seconds() < next_piece_at_) give_notice();
        const double piece_seconds = piece_bytes / shared_.rate;
        ideal_piece_at_ += piece_seconds;
        next_piece_at_ = std::max(ideal_piece_at_, monotonic_seconds() + CATCH_UP_SHARE * piece_seconds);
    }

    // Tells the trial of the next marker, if it has landed.
    void give_notice()
    {
        const uint32_t marker = shared_.notice + buffers_per_notice_;
        if (marker > sent_ || cuEventQuery(landed_[marker % MOST_BUFFERS_IN_FLIGHT]) == CUDA_ERROR_NOT_READY) return;
        shared_.times_of_notices[marker % KEPT_TIMES] = monotonic_seconds();
        shared_.notice = marker;
    }

    SharedState &shared_;
    const uint32_t buffers_per_notice_;
    OpenedMemory memory_;
    CUdeviceptr slots_[2];
    CUdeviceptr marker_words_[2];
    int16_t *ramp_;
    CUstream queue_;
    CUevent landed_[MOST_BUFFERS_IN_FLIGHT];
    // The latest marker that has been submitted.
    uint32_t sent_ = 0;
    double next_piece_at_ = 0;
    // When the next piece would be due if the card had never been late.
    double ideal_piece_at_ = 0;
};

void sleep_seconds(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

void stall_the_trial(SharedState &shared, pid_t trial)
{
    for (;;) {
        const double seconds = shared.stall_seconds;
        if (seconds == 0) {
            sleep_seconds(0.001);
            continue;
        }
        const double interval = shared.stall_interval;
        kill(trial, SIGSTOP);
        sleep_seconds(seconds);
        kill(trial, SIGCONT);
        shared.stalls++;
        sleep_seconds(interval - seconds);
    }
}

} // namespace

void run_card_process(SharedState &shared)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::thread(stall_the_trial, std::ref(shared), getppid()).detach();
    CUcontext context;
    DRIVER(cuInit(0));
    DRIVER(cuDevicePrimaryCtxRetain(&context, 0));
    DRIVER(cuCtxSetCurrent(context));
    for (;;) {
        while (!shared.should_run) usleep(100);
        {
            Epoch epoch(shared);
            shared.is_running = true;
            epoch.run();
        }
        shared.is_running = false;
    }
}

} // namespace remote_card
