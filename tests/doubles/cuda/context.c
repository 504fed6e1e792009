/* The driver, its devices and their contexts. */
#include "cuda.h"

#include <stdio.h>

#define MAX_DEVICES 16
#define MAX_DEPTH 64
#define LAST_ATTRIBUTE 135

bool initialized;

static struct primary {
    CUcontext handle; /* the same each time that it comes to life */
    long long references;
} primaries[MAX_DEVICES];

static _Thread_local CUcontext stack[MAX_DEPTH];
static _Thread_local int depth;

struct object *current_context(void) { return depth ? find(CONTEXT, stack[depth - 1]) : NULL; }

#define ENTER_DEVICE(device)                                                                       \
    ENTER_DRIVER();                                                                                \
    if (device < 0 || device >= knobs.devices || device >= MAX_DEVICES)                            \
    return CUDA_ERROR_INVALID_DEVICE

EXPORT CUresult cuInit(unsigned flags)
{
    ENTER(return code);
    HOLD(&lock);
    REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE, "flags must be 0");
    if (is_lost())
        return CUDA_ERROR_LAUNCH_FAILED;
    if (knobs.devices == 0)
        return CUDA_ERROR_NO_DEVICE;
    initialized = true;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDriverGetVersion(int *version)
{
    ENTER(return code);
    REQUIRE_POINTER(version);
    if (is_lost())
        return CUDA_ERROR_LAUNCH_FAILED;
    *version = 12060;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGetCount(int *count)
{
    ENTER_DRIVER();
    REQUIRE_POINTER(count);
    *count = knobs.devices;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ENTER_DEVICE(ordinal);
    REQUIRE_POINTER(device);
    *device = ordinal;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGetName(char *name, int length, CUdevice device)
{
    ENTER_DEVICE(device);
    REQUIRE(name && length > 0, CUDA_ERROR_INVALID_VALUE, "no room for the name");
    snprintf(name, length, "CUDA double %d", device);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGetPCIBusId(char *id, int length, CUdevice device)
{
    ENTER_DEVICE(device);
    REQUIRE(id && length > 0, CUDA_ERROR_INVALID_VALUE, "no room for the id");
    snprintf(id, length, "0000:%02X:00.0", 0xE0 + device);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
    ENTER_DEVICE(device);
    REQUIRE_POINTER(bytes);
    *bytes = knobs.memory;
    return CUDA_SUCCESS;
}

static int attribute_value(int attribute, CUdevice device)
{
    switch (attribute) {
    case 1: return 1024;           /* threads a block */
    case 8: return 48 * 1024;      /* shared memory a block */
    case 10: return 32;            /* warp size */
    case 16: return 4;             /* multiprocessors */
    case 33: return 0xE0 + device; /* PCI bus */
    case 41: return 1;             /* unified addressing */
    case 75: return 9;             /* compute capability, major */
    case 78: return 1;             /* stream priorities */
    case 116: return 1;            /* GPUDirect RDMA */
    case 117: return knobs.attribute117;
    case 118: return knobs.attribute118;
    default: return 0;
    }
}

EXPORT CUresult cuDeviceGetAttribute(int *value, int attribute, CUdevice device)
{
    ENTER_DEVICE(device);
    REQUIRE_POINTER(value);
    if (attribute < 1 || attribute > LAST_ATTRIBUTE)
        return CUDA_ERROR_INVALID_VALUE;
    *value = attribute_value(attribute, device);
    return CUDA_SUCCESS;
}

static CUcontext create_context(CUcontext handle, CUdevice device)
{
    struct object *context = create(CONTEXT, handle, 0);
    context->device = device;
    return context->context = context->handle;
}

static void destroy_context(CUcontext context)
{
    drop_work(context);
    for (struct object *object = objects, *next; object; object = next) {
        next = object->next;
        if (object->context == context)
            destroy(object);
    }
}

EXPORT CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    ENTER_DEVICE(device);
    REQUIRE_POINTER(context);
    struct primary *primary = &primaries[device];
    if (primary->references++ == 0)
        primary->handle = create_context(primary->handle, device);
    counters.context_refs++;
    *context = primary->handle;
    return CUDA_SUCCESS;
}

static CUresult release_primary(CUdevice device)
{
    struct primary *primary = &primaries[device];
    REQUIRE(primary->references > 0, CUDA_ERROR_INVALID_CONTEXT, "more releases than retains");
    if (--primary->references == 0)
        destroy_context(primary->handle);
    counters.context_refs--;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    ENTER_DEVICE(device);
    return release_primary(device);
}

EXPORT CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    ENTER_DEVICE(device);
    return release_primary(device);
}

EXPORT CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device)
{
    (void)flags;
    ENTER_DEVICE(device);
    REQUIRE_POINTER(context);
    REQUIRE(depth < MAX_DEPTH, CUDA_ERROR_INVALID_VALUE, "%d contexts pushed and not popped", depth);
    *context = stack[depth++] = create_context(0, device);
    counters.context_refs++;
    return CUDA_SUCCESS;
}

static bool is_primary(CUcontext context)
{
    for (int device = 0; device < MAX_DEVICES; device++)
        if (context && primaries[device].handle == context)
            return true;
    return false;
}

EXPORT CUresult cuCtxDestroy_v2(CUcontext context)
{
    ENTER_DRIVER();
    REQUIRE(find(CONTEXT, context) && !is_primary(context), CUDA_ERROR_INVALID_CONTEXT,
            "%#lx is no live context from cuCtxCreate", context);
    REQUIRE(!waits_for_word(context), CUDA_ERROR_LAUNCH_TIMEOUT, "a stream of that context is waiting for a word");
    destroy_context(context);
    if (depth && stack[depth - 1] == context)
        depth--;
    counters.context_refs--;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxGetCurrent(CUcontext *context)
{
    ENTER_DRIVER();
    REQUIRE_POINTER(context);
    *context = depth ? stack[depth - 1] : 0;
    return CUDA_SUCCESS;
}

/* A primary context may be made current while it is released; calls that use it then fail. */
#define REQUIRE_KNOWN(context)                                                                     \
    REQUIRE(find(CONTEXT, context) || is_primary(context), CUDA_ERROR_INVALID_CONTEXT,             \
            "%#lx is no context", context)

EXPORT CUresult cuCtxSetCurrent(CUcontext context)
{
    ENTER_DRIVER();
    if (context)
        REQUIRE_KNOWN(context);
    if (depth)
        depth--;
    if (context)
        stack[depth++] = context;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    ENTER_DRIVER();
    REQUIRE_KNOWN(context);
    REQUIRE(depth < MAX_DEPTH, CUDA_ERROR_INVALID_VALUE, "%d contexts pushed and not popped", depth);
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    ENTER_DRIVER();
    REQUIRE(depth > 0, CUDA_ERROR_INVALID_CONTEXT, "no context is current");
    depth--;
    if (context)
        *context = stack[depth];
    return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxGetDevice(CUdevice *device)
{
    ENTER_DRIVER();
    REQUIRE_POINTER(device);
    if (!current_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    *device = current_context()->device;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    ENTER_DRIVER();
    REQUIRE_CONTEXT();
    if (least)
        *least = 0;
    if (greatest)
        *greatest = -5;
    return CUDA_SUCCESS;
}
