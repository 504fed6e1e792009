#include "driver.h"

#include "control.h"

#include <dlfcn.h>

struct driver driver;

static void (*as_hardware)(bool); /* NULL in the real driver */

static void *symbol(void *library, const char *name)
{
    void *address = dlsym(library, name);
    if (!address)
        die("libcuda.so.1 lacks", name);
    return address;
}

static void load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        die("cannot load", dlerror());
#define LOAD(name) driver.name = symbol(library, #name)
    LOAD(cuCtxPushCurrent_v2);
    LOAD(cuCtxPopCurrent_v2);
    LOAD(cuCtxGetStreamPriorityRange);
    LOAD(cuPointerGetAttribute);
    LOAD(cuMemHostAlloc);
    LOAD(cuMemFreeHost);
    LOAD(cuStreamCreateWithPriority);
    LOAD(cuStreamDestroy_v2);
    LOAD(cuStreamSynchronize);
    LOAD(cuMemcpyHtoDAsync_v2);
#undef LOAD
    as_hardware = dlsym(library, "double_as_hardware");
}

void driver_begin(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (as_hardware)
        as_hardware(true);
}

void driver_end(void)
{
    if (as_hardware)
        as_hardware(false);
}

static CUresult query(uint64_t *value, CUdeviceptr address, int attribute)
{
    *value = 0;
    driver_begin();
    CUresult result = driver.cuPointerGetAttribute(value, attribute, address);
    driver_end();
    return result;
}

uint64_t pointer_attribute(CUdeviceptr address, int attribute)
{
    uint64_t value;
    return query(&value, address, attribute) == CUDA_SUCCESS ? value : 0;
}

bool was_freed(CUdeviceptr address, uint64_t buffer_id)
{
    uint64_t id;
    CUresult result = query(&id, address, CU_POINTER_ATTRIBUTE_BUFFER_ID);
    /* The driver shuts down as the process exits, which is no fault of the product. */
    if (result == CUDA_ERROR_DEINITIALIZED)
        return false;
    return result != CUDA_SUCCESS || id != buffer_id;
}
