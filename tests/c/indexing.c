/* Each macro agrees with its function, past 2^32 samples, when it is given plain ints. */
#include "expect.h"

#include <gpustream/gpu_streaming_defines.h>
#include <sys/mman.h>

#define SAME(type, macro, function, ...)            \
    do {                                            \
        type value;                                 \
        OK(function(__VA_ARGS__, &value));          \
        EXPECT(value == (type)macro(__VA_ARGS__));  \
    } while (0)

int main(void)
{
    const int len = 40000, records = 3000, lines = 40;
    EXPECT(GPUSTREAM_BUFFER_BYTES(len, records, lines, 2) == 19200000000ull);
    EXPECT(GPUSTREAM_SAMPLE_INDEX(lines - 1, records - 1, len - 1, 1, len, records, 2) == 9599999999ull);
    EXPECT(GPUSTREAM_SAMPLE_INDEX(1, 2, 3, 1, 10, 4, 2) == 127 && GPUSTREAM_MARKER_SLOT(1) == 0 && GPUSTREAM_MARKER_SLOT(0) == 1);
    EXPECT(GPUSTREAM_SAMPLE_INDEX(1, 2, 3, 7, 10, 4, 8) == 511 && GPUSTREAM_BUFFER_BYTES(10, 4, 2, 3) == 480);
    /* Only the pages that are touched take memory. */
    int16_t *samples = mmap(NULL, GPUSTREAM_BUFFER_BYTES(len, records, lines, 2), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    EXPECT(samples != MAP_FAILED);
    const uint32_t valid[3] = {1, 0, 1};

    srand(1);
    for (int i = 1; i <= 100; i++) {
        int line = lines - 1 - i % 5, record = rand() % records, sample = rand() % len, channel = i % 2;
        GPUSTREAM_SAMPLE_1CH(samples, line, record, sample, len, records) = (int16_t)i;
        GPUSTREAM_SAMPLE_2CH(samples, line, record, sample, channel, len, records) = (int16_t)-i;
        SAME(uint64_t, GPUSTREAM_SAMPLE_INDEX, gpustream_sample_index, line, record, sample, channel, len, records, 2);
        SAME(uint64_t, GPUSTREAM_SAMPLE_INDEX, gpustream_sample_index, line, record, sample, i % 8, len, records, 8);
        SAME(uint64_t, GPUSTREAM_SAMPLE_INDEX_1CH, gpustream_sample_index_1ch, line, record, sample, len, records);
        SAME(uint64_t, GPUSTREAM_SAMPLE_INDEX_2CH, gpustream_sample_index_2ch, line, record, sample, channel, len, records);
        SAME(int16_t, GPUSTREAM_SAMPLE, gpustream_sample, samples, line, record, sample, channel, len, records, 2);
        SAME(int16_t, GPUSTREAM_SAMPLE_1CH, gpustream_sample_1ch, samples, line, record, sample, len, records);
        SAME(int16_t, GPUSTREAM_SAMPLE_2CH, gpustream_sample_2ch, samples, line, record, sample, channel, len, records);
        SAME(uint64_t, GPUSTREAM_RECORD_START, gpustream_record_start, line, record, len, records, channel + 1);
        SAME(uint64_t, GPUSTREAM_LINE_START, gpustream_line_start, line, len, records, channel + 1);
        SAME(uint64_t, GPUSTREAM_BUFFER_SAMPLES, gpustream_buffer_samples, len, records, line, channel + 1);
        SAME(uint64_t, GPUSTREAM_BUFFER_BYTES, gpustream_buffer_bytes, len, records, line, channel + 1);
        SAME(uint64_t, GPUSTREAM_VALID_BYTES, gpustream_valid_bytes, INT32_MAX - i);
        SAME(uint32_t, GPUSTREAM_LINE_VALID, gpustream_line_valid, valid, i % 3);
        SAME(uint32_t, GPUSTREAM_MARKER_SLOT, gpustream_marker_slot, UINT32_MAX - 50 + i);
        SAME(int16_t, GPUSTREAM_SIM_SAMPLE, gpustream_sim_sample, UINT64_MAX - i, 9000000000ull + sample);
    }
    return 0;
}
