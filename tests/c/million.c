/* On the host, memory is the slots, the ring and a constant, and it stays flat over a million buffers that each
 * get a reading event. */
#include "expect.h"

static uint64_t started(int64_t record_len, int64_t ring)
{
    uint64_t config, stream;
    OK(gpustream_config_new(&config));
    OK(gpustream_config_set(config, "device", "host"));
    OK(gpustream_config_set(config, "rate", "0"));
    OK(gpustream_config_set_int(config, "record_len", record_len));
    OK(gpustream_config_set_int(config, "nof_rec_line", 16));
    OK(gpustream_config_set_int(config, "ring_buffers", ring));
    OK(gpustream_open(config, &stream));
    OK(gpustream_config_free(config));
    OK(gpustream_start(stream));
    return stream;
}

static void take(uint64_t stream, long count)
{
    for (long i = 0; i < count; i++) {
        gpustream_buffer buffer;
        uint64_t event, listed;
        OK(gpustream_acquire(stream, 60000, &buffer));
        OK(gpustream_event_new(&event));
        OK(gpustream_add_reading_event(buffer.handle, event));
        OK(gpustream_get_reading_events(buffer.handle, NULL, 0, &listed));
        EXPECT(listed == 1 && buffer.lost_before == 0);
        OK(gpustream_release(buffer.handle));
        OK(gpustream_event_finish(event));
        OK(gpustream_event_free(event));
    }
}

int main(void)
{
    uint64_t stream = started(4, 256);
    take(stream, 20000);
    long early = status_kib("RssAnon:");
    take(stream, 1000000);
    long growth = status_kib("RssAnon:") - early;
    OK(gpustream_close(stream));

    long beyond[2];
    for (int i = 0; i < 2; i++) {
        long mib = 16 << 2 * i, before = status_kib("RssAnon:");
        take(stream = started(mib << 14, 4), 8);
        beyond[i] = (status_kib("RssAnon:") - before) / 1024 - (4 + 2) * mib;
        OK(gpustream_close(stream));
    }
    printf("growth over a million buffers: %ld KiB; beyond the slots and the ring: %ld MiB with buffers of 16 MiB, %ld with 64\n", growth,
           beyond[0], beyond[1]);
    EXPECT(growth < 256 && beyond[0] < 24 && beyond[1] < 24);
    return 0;
}
