/* Copies, fills and waits for words. */
#include "cuda.h"

#include <string.h>

#define WAIT_THEN_FLUSH (1u << 30)
#define FLUSH_IN_QUEUE 2
/* A real stream takes about so many waits and kernels, and then blocks the call. */
#define LONGEST_LANE 1020

/* Both give the bytes behind one end of a copy, or NULL after a violation. */
unsigned char *device_end(const char *function, CUdeviceptr address, size_t size)
{
    struct object *memory = find_range(DEVICE_MEMORY, address, size);
    if (memory)
        return memory->bytes + (address - memory->handle);
    violation(function, "%zu bytes at %#lx are not inside device memory", size, address);
    return NULL;
}

static unsigned char *host_end(const char *function, const void *pointer, size_t size)
{
    struct object *memory = memory_at((uintptr_t)pointer);
    if (pointer && (!memory || memory == find_range(HOST_MEMORY, (uintptr_t)pointer, size)))
        return (unsigned char *)pointer;
    violation(function, "%zu bytes at %p are not inside host memory", size, pointer);
    return NULL;
}

static bool is_pageable(const void *pointer) { return !find_range(HOST_MEMORY, (uintptr_t)pointer, 1); }

static CUresult copy(struct lane lane, unsigned char *to, const unsigned char *from, size_t size, bool pageable)
{
    if (!to || !from)
        return CUDA_ERROR_INVALID_VALUE;
    submit((struct work){.action = COPY, .lane = lane, .to = to, .from = from, .size = size, .pageable = pageable});
    return CUDA_SUCCESS;
}

/* For a synchronous copy, once its stream has drained. It is never queued, so a wait that is given
 * up leaves no work behind that names the caller's memory. */
static CUresult copy_now(unsigned char *to, const unsigned char *from, size_t size)
{
    if (!to || !from)
        return CUDA_ERROR_INVALID_VALUE;
    memcpy(to, from, size);
    return CUDA_SUCCESS;
}

#define DEVICE(address) device_end(__func__, address, size)
#define HOST(pointer) host_end(__func__, pointer, size)

EXPORT CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    ENTER_LANE(lane, stream);
    return copy(lane, DEVICE(to), HOST(from), size, is_pageable(from));
}

EXPORT CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    ENTER_LANE(lane, stream);
    return copy(lane, DEVICE(to), DEVICE(from), size, false);
}

/* Into pageable memory it is synchronous, as in the real driver. */
EXPORT CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    ENTER_LANE(lane, stream);
    if (!is_pageable(to))
        return copy(lane, HOST(to), DEVICE(from), size, false);
    CUresult result = drain(lane);
    return result ? result : copy_now(HOST(to), DEVICE(from), size);
}

EXPORT CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size)
{
    ENTER_LANE(lane, 0);
    CUresult result = drain(lane);
    return result ? result : copy_now(DEVICE(to), HOST(from), size);
}

EXPORT CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size)
{
    ENTER_LANE(lane, 0);
    CUresult result = drain(lane);
    return result ? result : copy_now(HOST(to), DEVICE(from), size);
}

EXPORT CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, size_t count, CUstream stream)
{
    ENTER_LANE(lane, stream);
    REQUIRE(address % 4 == 0, CUDA_ERROR_INVALID_VALUE, "%#lx is not aligned to 4 bytes", address);
    size_t size = count <= SIZE_MAX / 4 ? count * 4 : SIZE_MAX;
    unsigned char *to = DEVICE(address);
    if (!to)
        return CUDA_ERROR_INVALID_VALUE;
    submit((struct work){.action = FILL, .lane = lane, .to = to, .size = size, .value = value});
    return CUDA_SUCCESS;
}

EXPORT CUresult cuFlushGPUDirectRDMAWrites(int target, int scope)
{
    ENTER_DRIVER();
    REQUIRE_CONTEXT();
    REQUIRE(target == 0 && (scope == 100 || scope == 200), CUDA_ERROR_INVALID_VALUE,
            "unknown target %d or scope %d", target, scope);
    REQUIRE(knobs.attribute117 & 1, CUDA_ERROR_NOT_SUPPORTED, "attribute 117 does not offer it");
    return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr address, unsigned value, unsigned flags)
{
    ENTER_LANE(lane, stream);
    if (knobs.old_driver)
        return CUDA_ERROR_NOT_SUPPORTED;
    unsigned char *to = device_end(__func__, address, 4);
    REQUIRE(to && address % 4 == 0 && !flags, CUDA_ERROR_INVALID_VALUE, "no aligned word, or flags");
    submit((struct work){.action = FILL, .lane = lane, .to = to, .size = 4, .value = value});
    return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, unsigned value, unsigned flags)
{
    ENTER_LANE(lane, stream);
    if (knobs.old_driver)
        return CUDA_ERROR_NOT_SUPPORTED;
    unsigned char *word = device_end(__func__, address, 4);
    REQUIRE(word && address % 4 == 0, CUDA_ERROR_INVALID_VALUE, "no aligned word");
    REQUIRE(!(flags & ~WAIT_THEN_FLUSH), CUDA_ERROR_INVALID_VALUE, "this double has no flags %#x", flags);
    REQUIRE(!flags || knobs.attribute117 & FLUSH_IN_QUEUE, CUDA_ERROR_NOT_SUPPORTED, "attribute 117 offers no flush");
    REQUIRE(lane_length(&lane) < LONGEST_LANE, CUDA_ERROR_LAUNCH_TIMEOUT, "the stream is full, so this would block");
    counters.flushing_waits += flags != 0;
    submit((struct work){.action = WAIT_FOR_WORD, .lane = lane, .words[CONDITION] = (uint32_t *)word, .value = value});
    return CUDA_SUCCESS;
}
