/* Device memory and pinned memory. */
#include "cuda.h"

#include <stdlib.h>
#include <string.h>

#define GPU_PAGE 65536
#define ALIGNMENT 256
#define JUNK 0xA5

/* Outside the host's address space, so that using a device pointer as a host one faults. */
static CUdeviceptr next_page = 0xD00000000000;

static long long free_bytes(CUdevice device)
{
    long long left = knobs.memory;
    for (struct object *object = objects; object; object = object->next)
        if (object->kind == DEVICE_MEMORY && object->device == device)
            left -= object->size;
    return left > 0 ? left : 0;
}

static unsigned char *junk(size_t size)
{
    void *bytes;
    return posix_memalign(&bytes, 4096, size) == 0 ? memset(bytes, JUNK, size) : NULL;
}

EXPORT CUresult cuMemGetInfo_v2(size_t *available, size_t *total)
{
    ENTER_DRIVER();
    REQUIRE_CONTEXT();
    if (available)
        *available = free_bytes(current_context()->device);
    if (total)
        *total = knobs.memory;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    ENTER_DRIVER();
    REQUIRE_CONTEXT();
    REQUIRE_POINTER(address);
    REQUIRE(size > 0, CUDA_ERROR_INVALID_VALUE, "0 bytes");
    unsigned char *bytes = size <= (size_t)free_bytes(current_context()->device) ? junk(size) : NULL;
    if (!bytes)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = next_page + ALIGNMENT;
    next_page += (size / GPU_PAGE + 2) * GPU_PAGE;
    create(DEVICE_MEMORY, *address, size)->bytes = bytes;
    return CUDA_SUCCESS;
}

static CUresult allocate_host(void **address, size_t size)
{
    REQUIRE_CONTEXT();
    REQUIRE_POINTER(address);
    REQUIRE(size > 0, CUDA_ERROR_INVALID_VALUE, "0 bytes");
    unsigned char *bytes = junk(size);
    if (!bytes)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = create(HOST_MEMORY, (uintptr_t)bytes, size)->bytes = bytes;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemHostAlloc(void **address, size_t size, unsigned flags)
{
    ENTER_DRIVER();
    REQUIRE(flags <= 7, CUDA_ERROR_INVALID_VALUE, "unknown flags %#x", flags);
    return allocate_host(address, size);
}

EXPORT CUresult cuMemAllocHost_v2(void **address, size_t size)
{
    ENTER_DRIVER();
    return allocate_host(address, size);
}

EXPORT CUresult cuMemHostRegister_v2(void *address, size_t size, unsigned flags)
{
    ENTER_DRIVER();
    REQUIRE_CONTEXT();
    REQUIRE_POINTER(address);
    REQUIRE(size > 0 && flags <= 15, CUDA_ERROR_INVALID_VALUE, "0 bytes, or unknown flags %#x", flags);
    uintptr_t start = (uintptr_t)address;
    for (struct object *other = objects; other; other = other->next)
        if (other->kind == HOST_MEMORY && other->handle < start + size && start < other->handle + other->size)
            return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    struct object *memory = create(HOST_MEMORY, start, size);
    memory->bytes = address;
    memory->registered = true;
    return CUDA_SUCCESS;
}

static CUresult free_memory(enum kind kind, uint64_t address, bool registered)
{
    REQUIRE_CONTEXT();
    REQUIRE_NO_WAITS();
    if (!address)
        return CUDA_SUCCESS;
    struct object *memory = find(kind, address);
    REQUIRE(memory, CUDA_ERROR_INVALID_VALUE, "%#lx is not the start of an allocation", address);
    REQUIRE(memory->registered == registered, CUDA_ERROR_INVALID_VALUE, "%#lx needs the other call", address);
    REQUIRE(!work_names(memory), CUDA_ERROR_INVALID_VALUE, "queued work still names %#lx", address);
    destroy(memory);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemFree_v2(CUdeviceptr address)
{
    ENTER_DRIVER();
    return free_memory(DEVICE_MEMORY, address, false);
}

EXPORT CUresult cuMemFreeHost(void *address)
{
    ENTER_DRIVER();
    return free_memory(HOST_MEMORY, (uintptr_t)address, false);
}

EXPORT CUresult cuMemHostUnregister(void *address)
{
    ENTER_DRIVER();
    return free_memory(HOST_MEMORY, (uintptr_t)address, true);
}

struct object *memory_at(uint64_t address)
{
    struct object *memory = find_range(DEVICE_MEMORY, address, 1);
    return memory ? memory : find_range(HOST_MEMORY, address, 1);
}

EXPORT CUresult cuPointerSetAttribute(const void *value, int attribute, CUdeviceptr address)
{
    ENTER_DRIVER();
    REQUIRE_POINTER(value);
    REQUIRE(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, CUDA_ERROR_INVALID_VALUE,
            "attribute %d cannot be set", attribute);
    struct object *memory = memory_at(address);
    REQUIRE(memory, CUDA_ERROR_INVALID_VALUE, "%#lx is in no allocation", address);
    memory->sync_memops = *(const unsigned *)value != 0;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuPointerGetAttribute(void *value, int attribute, CUdeviceptr address)
{
    ENTER_DRIVER();
    REQUIRE_POINTER(value);
    struct object *memory = memory_at(address);
    if (!memory)
        return CUDA_ERROR_INVALID_VALUE;
    uint32_t *narrow = value;
    uint64_t *wide = value;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: *wide = memory->context; break;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: *wide = memory->id; break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: *wide = memory->handle; break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *wide = memory->size; break;
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: *narrow = memory->sync_memops; break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *narrow = memory->device; break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *narrow = memory->kind == HOST_MEMORY ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
        break;
    default: return CUDA_ERROR_NOT_SUPPORTED;
    }
    return CUDA_SUCCESS;
}
