// The macros compile as OpenCL C, with 64-bit arithmetic.
#include <gpustream/gpu_streaming_defines.h>

typedef char past_32_bits[GPUSTREAM_BUFFER_BYTES(40000, 3000, 40, 2) == 19200000000ul ? 1 : -1];

kernel void pick(global const short *samples, global const uint *valid, global long *out)
{
    *out = GPUSTREAM_SAMPLE_1CH(samples, 1, 2, 3, 64, 8) + GPUSTREAM_SAMPLE_2CH(samples, 1, 2, 3, 1, 64, 8)
           + GPUSTREAM_LINE_VALID(valid, 1) + GPUSTREAM_MARKER_SLOT(3) + GPUSTREAM_RECORD_START(1, 2, 64, 8, 1)
           + GPUSTREAM_VALID_BYTES(2) + GPUSTREAM_SIM_SAMPLE(4, 5) + GPUSTREAM_SAMPLE_INDEX_1CH(1, 2, 3, 64, 8)
           + GPUSTREAM_SAMPLE_INDEX_2CH(1, 2, 3, 1, 64, 8);
}
