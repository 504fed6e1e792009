/* The two-channel loop of the vendor's guide, in direct delivery: it reads the card's own slots, with no copy.
 * The card may overwrite a slot at any time, so a result counts only once the release has vouched for it.
 *
 *   direct_two_channels [key=value ...]        such as source=adq7 device=cuda
 */
#include "check.h"
#include "gpu_streaming_defines.h"

enum { RECORD_LEN = 1024, NOF_REC_LINE = 64, NOF_LINES_BUF = 4, CHANNELS = 2 };
static int16_t samples[GPUSTREAM_BUFFER_SAMPLES(RECORD_LEN, NOF_REC_LINE, NOF_LINES_BUF, CHANNELS)];
static uint32_t valid[NOF_LINES_BUF];

int main(int argc, char **argv)
{
    uint64_t config;
    check(gpustream_config_new(&config), 0);
    check(gpustream_config_set_int(config, "record_len", RECORD_LEN), config);
    check(gpustream_config_set_int(config, "nof_rec_line", NOF_REC_LINE), config);
    check(gpustream_config_set_int(config, "nof_lines_buf", NOF_LINES_BUF), config);
    check(gpustream_config_set_int(config, "stream_channels", CHANNELS), config);
    check(gpustream_config_set_int(config, "ring_buffers", 0), config);
    check(gpustream_config_set_int(config, "buffers", 20), config);
    check(gpustream_config_set_double(config, "rate", 50e6), config);
    uint64_t stream = open_with_arguments(config, argc, argv);
    check(gpustream_start(stream), stream);

    gpustream_buffer buffer;
    while (check(gpustream_acquire(stream, GPUSTREAM_FOREVER, &buffer), stream) == GPUSTREAM_OK) {
        if (buffer.lost_before) printf("missed %d buffers\n", (int)buffer.lost_before);
        if (buffer.flags & GPUSTREAM_AFTER_OVERFLOW) printf("the card overflowed, and was restarted\n");

        /* A kernel would take buffer.samples and buffer.valid where they are. */
        check(gpustream_read_samples(buffer.handle, samples, sizeof samples / sizeof *samples), stream);
        check(gpustream_read_valid(buffer.handle, valid, NOF_LINES_BUF), stream);
        long long sum[CHANNELS] = {0, 0};
        for (int line = 0; line < NOF_LINES_BUF; line++)
            for (int record = 0; record < NOF_REC_LINE && GPUSTREAM_LINE_VALID(valid, line); record++)
                for (int channel = 0; channel < CHANNELS; channel++)
                    sum[channel] += GPUSTREAM_SAMPLE_2CH(samples, line, record, 0, channel, RECORD_LEN, NOF_REC_LINE);

        if (check(gpustream_release(buffer.handle), stream) == GPUSTREAM_TORN)
            printf("marker %u was overwritten while it was read\n", buffer.marker);
        else
            printf("marker %u in slot %d: first samples sum to %lld in A and %lld in B; %u invalid lines\n", buffer.marker,
                   (int)GPUSTREAM_MARKER_SLOT(buffer.marker), sum[0], sum[1], buffer.invalid_lines);
    }
    return check(gpustream_close(stream), 0);
}
