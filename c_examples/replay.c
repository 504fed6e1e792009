/* Plays a file through a device, and writes each buffer's samples to standard output.
 *
 *   replay file=scan.npy [key=value ...] > scan.raw
 */
#include "check.h"

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

int main(int argc, char **argv)
{
#ifdef _WIN32
    _setmode(_fileno(stdout), _O_BINARY);
#endif
    uint64_t config;
    check(gpustream_config_new(&config), 0);
    check(gpustream_config_set(config, "source", "file"), config);
    uint64_t stream = open_with_arguments(config, argc, argv);
    size_t count = (size_t)get(stream, "buffer_samples");
    int16_t *samples = (int16_t *)malloc(count * sizeof *samples);
    int failed = !samples;
    check(gpustream_start(stream), stream);

    gpustream_buffer buffer;
    while (!failed && check(gpustream_acquire(stream, GPUSTREAM_FOREVER, &buffer), stream) == GPUSTREAM_OK) {
        check(gpustream_read_samples(buffer.handle, samples, count), stream);
        failed = check(gpustream_release(buffer.handle), stream) == GPUSTREAM_TORN || buffer.lost_before > 0
                 || fwrite(samples, sizeof *samples, count, stdout) != count;
    }
    fprintf(stderr, "%d buffers, %d lost, %d torn, %d invalid lines\n", (int)get(stream, "buffers_delivered"),
            (int)get(stream, "buffers_lost"), (int)get(stream, "buffers_torn"), (int)get(stream, "invalid_lines"));
    free(samples);
    check(gpustream_close(stream), 0);
    return failed;
}
