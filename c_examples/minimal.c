/* The smallest whole program: ten buffers from the simulator, on the best available device. */
#include <gpustream.h>
#include <stdio.h>

static int16_t samples[2 * 512 * 2048]; /* the default lines, records and samples */

int main(void)
{
    uint64_t config = 0, stream = 0;
    gpustream_config_new(&config);
    int32_t status = gpustream_config_set(config, "buffers", "10");
    if (status == GPUSTREAM_OK) status = gpustream_open(config, &stream);
    if (status == GPUSTREAM_OK) status = gpustream_start(stream);

    gpustream_buffer buffer;
    while (status == GPUSTREAM_OK && (status = gpustream_acquire(stream, GPUSTREAM_FOREVER, &buffer)) == GPUSTREAM_OK) {
        status = gpustream_read_samples(buffer.handle, samples, sizeof samples / sizeof *samples);
        if (status == GPUSTREAM_OK)
            printf("buffer %d begins with %d; %d lost before it, %u invalid lines, flags %u\n", (int)buffer.sequence,
                   samples[0], (int)buffer.lost_before, buffer.invalid_lines, buffer.flags);
        gpustream_release(buffer.handle);
    }
    if (status < 0) {
        char text[1024];
        gpustream_last_error(stream ? stream : config, text, sizeof text);
        fprintf(stderr, "%s\n", text);
    }
    gpustream_close(stream);
    gpustream_config_free(config);
    return status < 0;
}
