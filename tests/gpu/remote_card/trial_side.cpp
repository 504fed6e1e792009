// The trial's side of the remote card, and the calls of the SDK that drive it. All other calls are the double's.
#include "remote_card.h"
#include "shared_state.h"

#include <cerrno>
#include <new>
#include <thread>

#include <sys/mman.h>
#include <sys/wait.h>

// From the double of gdrcopy: the device pointer behind a bus address.
extern "C" uint64_t double_bus_resolve(uint64_t address, size_t size);

namespace remote_card {
namespace {

SharedState *shared;
// What the last set-up through the SDK asked for.
Targets planned;

ExportedAddress export_address(CUdeviceptr address)
{
    CUcontext context;
    CUdeviceptr base;
    ExportedAddress exported;
    DRIVER(cuPointerGetAttribute(&context, CU_POINTER_ATTRIBUTE_CONTEXT, address));
    DRIVER(cuPointerGetAttribute(&base, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, address));
    DRIVER(cuCtxPushCurrent(context));
    DRIVER(cuIpcGetMemHandle(&exported.allocation, base));
    DRIVER(cuCtxPopCurrent(&context));
    exported.offset = address - base;
    return exported;
}

void set_running(bool running)
{
    shared->should_run = running;
    while (shared->is_running != running) usleep(50);
}

// A trial whose card has failed would wait for good.
void end_with_the_card(pid_t card_process)
{
    while (waitpid(card_process, nullptr, 0) < 0 && errno == EINTR) continue;
    _exit(1);
}

} // namespace

void spawn()
{
    void *memory = mmap(nullptr, sizeof(SharedState), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    shared = new (memory) SharedState{};
    const pid_t card_process = fork();
    if (card_process == 0) run_card_process(*shared);
    std::thread(end_with_the_card, card_process).detach();
}

void set_rate(double rate) { shared->rate = rate; }

void stall_this_process(double seconds, double interval)
{
    if (seconds > 0) shared->stall_interval = interval;
    shared->stall_seconds = seconds;
}

long long stalls() { return shared->stalls; }

void start(const Targets &targets)
{
    for (int slot = 0; slot < 2; slot++) {
        shared->slots[slot] = export_address(targets.slots[slot]);
        shared->marker_words[slot] = export_address(targets.marker_words[slot]);
    }
    shared->buffer_bytes = targets.buffer_bytes;
    shared->notice = 0;
    set_running(true);
}

void stop() { set_running(false); }

uint32_t notice() { return shared->notice; }

double time_of_notice(uint32_t marker) { return shared->times_of_notices[marker % KEPT_TIMES]; }

double achieved_rate() { return shared->achieved_rate; }

extern "C" unsigned ADQ_SetupDMAP2p2D(void *, int, unsigned long long *addresses, unsigned long long *, unsigned record_len,
                                      unsigned records, unsigned lines, unsigned channels, unsigned, void *)
{
    // The list has the samples, the marker word and the flags of each slot. This card has no invalid lines.
    for (int slot = 0; slot < 2; slot++) {
        planned.slots[slot] = double_bus_resolve(addresses[3 * slot], 1);
        planned.marker_words[slot] = double_bus_resolve(addresses[3 * slot + 1], 1);
    }
    planned.buffer_bytes = sizeof(int16_t) * record_len * records * lines * channels;
    return 1;
}

extern "C" int ADQ_StartStreaming(void *, int)
{
    start(planned);
    return 1;
}

extern "C" int ADQ_StopStreaming(void *, int)
{
    stop();
    return 1;
}

extern "C" int ADQ_GetStreamOverflow(void *, int) { return 0; }

// This spins, as the loop by hand does. A marker that the caller knows of already is no news.
extern "C" unsigned ADQ_WaitforGPUMarker(void *, int, unsigned *markers, unsigned, unsigned expected, unsigned timeout_ms)
{
    const double deadline = monotonic_seconds() + timeout_ms / 1e3;
    while (notice() < expected)
        if (monotonic_seconds() > deadline) return 0;
    markers[0] = notice();
    return 1;
}

} // namespace remote_card
