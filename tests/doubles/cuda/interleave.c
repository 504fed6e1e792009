/* Plain launches. The only kernel that can be launched outside a graph is the product's `interleave`. */
#include "cuda.h"

#define REQUIRE_INTERLEAVE(function)                                                               \
    REQUIRE(find(MODULE, (function) - INTERLEAVE_FUNCTION(0)), CUDA_ERROR_INVALID_HANDLE, "the kernel is not loaded")

enum { TO, FROM, RECORDS, RECORD_LEN, CHANNELS };

EXPORT CUresult cuFuncGetAttribute(int *value, unsigned attribute, uint64_t function)
{
    (void)attribute;
    ENTER_DRIVER();
    REQUIRE_INTERLEAVE(function);
    *value = 0;
    return CUDA_SUCCESS;
}

/* The product links this, and needs it only for kernels that this double cannot load. */
EXPORT CUresult cuFuncSetAttribute(void) { return CUDA_ERROR_NOT_SUPPORTED; }

EXPORT CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, uint64_t function, int threads, size_t shared)
{
    (void)threads, (void)shared;
    ENTER_DRIVER();
    REQUIRE_INTERLEAVE(function);
    *blocks = 1;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuLaunchKernel(uint64_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                               unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void **arguments,
                               void **extra)
{
    (void)shared, (void)extra;
    ENTER_LANE(lane, stream);
    REQUIRE_INTERLEAVE(function);
    REQUIRE(grid_x && block_x && grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1, CUDA_ERROR_INVALID_VALUE,
            "the kernel needs a grid and blocks of one dimension");

    size_t records = *(uint32_t *)arguments[RECORDS];
    size_t record_len = *(uint32_t *)arguments[RECORD_LEN];
    struct work work = {.action = INTERLEAVE, .lane = lane, .value = *(uint32_t *)arguments[CHANNELS]};
    work.size = records * record_len * work.value * sizeof(int16_t);
    work.to = device_end(__func__, *(uint64_t *)arguments[TO], work.size);
    work.from = device_end(__func__, *(uint64_t *)arguments[FROM], work.size);
    if (!work.to || !work.from)
        return CUDA_ERROR_ILLEGAL_ADDRESS;
    submit(work);
    return CUDA_SUCCESS;
}

void run_interleave(const struct work *work)
{
    int16_t *to = (int16_t *)work->to;
    const int16_t *from = (const int16_t *)work->from;
    size_t channels = work->value;
    size_t channel_samples = work->size / sizeof *to / channels;
    for (size_t channel = 0; channel < channels; channel++)
        for (size_t sample = 0; sample < channel_samples; sample++)
            to[sample * channels + channel] = from[channel * channel_samples + sample];
}
