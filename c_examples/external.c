/* Any digitizer that delivers to host memory. It fills pinned memory that gpustream lends, so nothing is copied twice.
 *
 *   external [key=value ...]
 */
#include "check.h"

/* This stands in for your digitizer's read call. */
static uint64_t digitize(int16_t *to, uint64_t capacity)
{
    for (uint64_t i = 0; i < capacity; i++) to[i] = (int16_t)(i % 1000);
    return capacity;
}

static int32_t take(uint64_t stream, uint32_t timeout_ms)
{
    gpustream_buffer buffer;
    int32_t status = check(gpustream_acquire(stream, timeout_ms, &buffer), stream);
    if (status == GPUSTREAM_OK) {
        printf("buffer %d is on the device\n", (int)buffer.sequence);
        check(gpustream_release(buffer.handle), stream);
    }
    return status;
}

int main(int argc, char **argv)
{
    uint64_t config;
    check(gpustream_config_new(&config), 0);
    check(gpustream_config_set(config, "source", "external"), config);
    uint64_t stream = open_with_arguments(config, argc, argv);
    check(gpustream_start(stream), stream);

    /* One thread does both jobs here, and the source waits for the reader, so neither wait may be endless. */
    for (int filled = 0; filled < 20;) {
        uint64_t address, capacity;
        if (check(gpustream_external_lend(stream, 10, &address, &capacity), stream) == GPUSTREAM_OK) {
            check(gpustream_external_commit(stream, digitize((int16_t *)(uintptr_t)address, capacity)), stream);
            filled++;
        }
        while (take(stream, 0) == GPUSTREAM_OK) continue;
    }
    check(gpustream_external_end(stream), stream);
    while (take(stream, GPUSTREAM_FOREVER) == GPUSTREAM_OK) continue;
    return check(gpustream_close(stream), 0);
}
