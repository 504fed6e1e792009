// A stand-in for the card that runs in a process of its own, so that it goes on writing while the trial's process stalls.
//
// libremote_card.so also overrides the streaming calls of the SDK's double, so `adq7_library` can name it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace remote_card {

// Where the card writes, as device pointers of the trial's process.
struct Targets {
    uint64_t slots[2];
    uint64_t marker_words[2];
    size_t buffer_bytes;
};

// Special rates.
constexpr double NO_TRIGGERS = 0, FLAT_OUT = -1;

// Starts the card's process. This must come before any use of CUDA. That process ends with this one.
void spawn();

// Sets the rate in bytes a second, for the next start.
void set_rate(double rate);

// Has the card's process stop this whole process with SIGSTOP for `seconds`, once in each `interval`. 0 ends that.
void stall_this_process(double seconds, double interval);

// The number of stalls so far.
long long stalls();

// Arms the card. Buffer m has the simulator's ramp of the sequence m - 1.
void start(const Targets &targets);

// Stops the card, and returns when its last write has landed.
void stop();

// The latest marker that has landed. It is 0 before the first.
uint32_t notice();

// When a recent marker was noticed, on the monotonic clock, in seconds.
double time_of_notice(uint32_t marker);

// The rate that the card achieved between its last start and stop.
double achieved_rate();

} // namespace remote_card
