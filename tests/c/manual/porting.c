/* Around the fragment of docs/porting.md: a buffer of the simulator's with two channels. */
#include "expect.h"
#include <gpustream/gpu_streaming_defines.h>

enum { RECORD_LEN = 2048, RECORDS = 512, LINES = 2, CHANNELS = 2, SAMPLES = RECORD_LEN * RECORDS * LINES * CHANNELS };

static int16_t samples[SAMPLES];
static uint32_t valid[LINES];
static char printed[256];

int main(void)
{
    uint64_t config = 0;
    uint64_t stream = 0;
    gpustream_buffer buffer;
    OK(gpustream_config_new(&config));
    OK(gpustream_config_set(config, "device", "host"));
    OK(gpustream_config_set(config, "rate", "0"));
    OK(gpustream_config_set_int(config, "stream_channels", CHANNELS));
    OK(gpustream_open(config, &stream));
    OK(gpustream_start(stream));
    OK(gpustream_acquire(stream, GPUSTREAM_FOREVER, &buffer));
    OK(gpustream_read_samples(buffer.handle, samples, SAMPLES));
    OK(gpustream_read_valid(buffer.handle, valid, LINES));
    OK(gpustream_close(stream));

#define printf(...) snprintf(printed, sizeof printed, __VA_ARGS__)
    /* THE FRAGMENT */
#undef printf

    /* Line 1, record 7, sample 100, channel 1. */
    int index = ((RECORDS + 7) * RECORD_LEN + 100) * CHANNELS + 1;
    char expected[256];
    snprintf(expected, sizeof expected, "%d, in a line that is valid\n", GPUSTREAM_SIM_SAMPLE(0, index));
    EXPECT(!strcmp(printed, expected));
    return 0;
}
