// The memory that the trial's process shares with the card's process.
#pragma once

#include <cuda.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include <unistd.h>

namespace remote_card {

constexpr uint32_t KEPT_TIMES = 1 << 16;

// A device address, in a form that another process can open.
struct ExportedAddress {
    CUipcMemHandle allocation;
    size_t offset;
};

struct SharedState {
    ExportedAddress slots[2];
    ExportedAddress marker_words[2];
    size_t buffer_bytes;
    double rate;
    double achieved_rate;

    // The trial sets the first, and the card follows with the second.
    std::atomic<bool> should_run;
    std::atomic<bool> is_running;

    std::atomic<double> stall_seconds;
    std::atomic<double> stall_interval;
    std::atomic<long long> stalls;

    alignas(64) std::atomic<uint32_t> notice;
    alignas(64) std::atomic<double> times_of_notices[KEPT_TIMES];
};

inline double monotonic_seconds()
{
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Ends the process if a call of the driver has failed.
inline void require_success(CUresult result, const char *call)
{
    if (result != CUDA_SUCCESS) {
        std::fprintf(stderr, "the remote card: %s gave %d\n", call, int(result));
        _exit(1);
    }
}
#define DRIVER(call) remote_card::require_success(call, #call)

// The whole life of the card's process.
[[noreturn]] void run_card_process(SharedState &shared);

} // namespace remote_card
