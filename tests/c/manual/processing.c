/* Around the fragment of docs/processing.md: a running stream of spectra, and one of its buffers. */
#include "expect.h"

int main(void)
{
    uint64_t config = 0;
    uint64_t stream = 0;
    gpustream_buffer buffer;
    OK(gpustream_config_new(&config));
    OK(gpustream_config_set(config, "device", "host"));
    OK(gpustream_config_set(config, "rate", "0"));
    OK(gpustream_config_set(config, "nof_rec_line", "4"));
    OK(gpustream_config_set(config, "buffers", "100"));
    OK(gpustream_config_set(config, "process", "spectrum"));
    OK(gpustream_open(config, &stream));
    OK(gpustream_start(stream));
    OK(gpustream_acquire(stream, GPUSTREAM_FOREVER, &buffer));

    /* The fragment frees its config, and with it the error of a key that was refused. */
#define gpustream_config_set(...) OK(gpustream_config_set(__VA_ARGS__))
    /* THE FRAGMENT */

    char text[256];
    OK(gpustream_last_error(stream, text, sizeof text));
    EXPECT(!strcmp(text, ""));
    EXPECT(number == 1 && used == 0);
    while (used != number) {
        OK(gpustream_release(buffer.handle));
        OK(gpustream_acquire(stream, GPUSTREAM_FOREVER, &buffer));
        OK(gpustream_buffer_get(buffer.handle, "calibration", &used));
    }
    OK(gpustream_close(stream));
    return 0;
}
