/* Around the fragment of docs/stages.md: a config for small buffers, and a check of the result that the fragment reads. */
#include "expect.h"

enum { SAMPLES = 4 * 64 };

int main(void)
{
    uint64_t config = 0;
    uint64_t stream = 0;
    OK(gpustream_config_new(&config));
    OK(gpustream_config_set(config, "device", "host"));
    OK(gpustream_config_set(config, "rate", "0"));
    OK(gpustream_config_set(config, "record_len", "64"));
    OK(gpustream_config_set(config, "nof_rec_line", "2"));
    OK(gpustream_config_set(config, "buffers", "1"));

    /* The fragment checks no status, and releases the samples that its result is compared with. */
    float samples[SAMPLES];
#define gpustream_config_set(...) OK(gpustream_config_set(__VA_ARGS__))
#define gpustream_open(...) OK(gpustream_open(__VA_ARGS__))
#define gpustream_release(handle) \
    OK(gpustream_read_stage(handle, "samples", samples, SAMPLES)); \
    OK(gpustream_release(handle))
    /* THE FRAGMENT */

    float greatest = samples[0];
    for (int i = 1; i < SAMPLES; i++) {
        if (samples[i] > greatest) greatest = samples[i];
    }
    EXPECT(peak[0] == greatest);
    OK(gpustream_close(stream));
    OK(gpustream_config_free(config));
    return 0;
}
