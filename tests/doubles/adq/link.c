#include "link.h"

#include "control.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const bool bus_exists = true;

static __typeof__(double_bus_resolve) *_Atomic gdr_resolve;
static __typeof__(double_bus_marker) *_Atomic amd_marker;
static __typeof__(double_bus_write) *_Atomic amd_write;
static __typeof__(double_bus_settle) *_Atomic amd_settle;

/* A symbol of another double, if that is loaded: the one beside this library, or any of that name. */
static void *peer_symbol(const char *file, const char *name)
{
    void *library = NULL;
    Dl_info self;
    const char *slash;
    if (dladdr(environment_variable, &self) && (slash = strrchr(self.dli_fname, '/'))) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s/%s", (int)(slash - self.dli_fname), self.dli_fname, file);
        library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    }
    if (!library)
        library = dlopen(file, RTLD_NOW | RTLD_NOLOAD);
    return library ? dlsym(library, name) : NULL;
}

static CUdeviceptr resolve(uint64_t address, size_t size)
{
    if (!gdr_resolve)
        gdr_resolve = peer_symbol("libgdrapi.so", "double_bus_resolve");
    return gdr_resolve ? gdr_resolve(address, size) : 0;
}

static bool find_opencl_layer(void)
{
    if (!amd_marker) {
        amd_write = peer_symbol("libOpenCL_amd.so", "double_bus_write");
        amd_settle = peer_symbol("libOpenCL_amd.so", "double_bus_settle");
        amd_marker = peer_symbol("libOpenCL_amd.so", "double_bus_marker");
    }
    return amd_marker != NULL;
}

bool bus_reaches(enum destination destination, uint64_t address, size_t size)
{
    if (destination == NVIDIA)
        return resolve(address, size) != 0;
    return find_opencl_layer() && amd_marker(address, size) != 0;
}

uint64_t amd_marker_of(uint64_t address) { return find_opencl_layer() ? amd_marker(address, 1) : 0; }

void bus_settle(void)
{
    if (amd_settle)
        amd_settle();
}

/* A context takes its streams and pinned memory with it when it is destroyed. */
static bool context_is_gone(const struct link *link)
{
    return link->destination == NVIDIA && was_freed((uintptr_t)link->memory, link->buffer_id);
}

void link_attach(struct link *link)
{
    if (link->destination == NVIDIA) {
        driver_begin();
        driver.cuCtxPushCurrent_v2(link->context);
    }
}

void link_detach(struct link *link)
{
    if (link->destination == NVIDIA) {
        CUcontext popped;
        driver.cuCtxPopCurrent_v2(&popped);
        driver_end();
    }
}

void link_close(struct link *link)
{
    if (link->destination == AMD) {
        free(link->memory);
    } else if (link->memory && !context_is_gone(link)) {
        link_attach(link);
        driver.cuStreamDestroy_v2(link->stream);
        driver.cuMemFreeHost(link->memory);
        link_detach(link);
    }
    *link = (struct link){0};
}

static CUresult open_cuda(struct link *link)
{
    int lowest = 0, highest = 0;
    driver.cuCtxGetStreamPriorityRange(&lowest, &highest);
    CUresult result = driver.cuStreamCreateWithPriority(&link->stream, CU_STREAM_NON_BLOCKING, highest);
    if (result != CUDA_SUCCESS)
        return result;
    result = driver.cuMemHostAlloc(&link->memory, link->size, 0);
    if (result != CUDA_SUCCESS) {
        driver.cuStreamDestroy_v2(link->stream);
        link->memory = NULL;
        return result;
    }
    link->buffer_id = pointer_attribute((uintptr_t)link->memory, CU_POINTER_ATTRIBUTE_BUFFER_ID);
    return CUDA_SUCCESS;
}

bool link_open(struct link *link, enum destination destination, uint64_t address, size_t size)
{
    REQUIRE(bus_reaches(destination, address, 1), false, "%#lx was unpinned or freed after the set-up",
            address);
    CUcontext context = 0;
    if (destination == NVIDIA)
        context = pointer_attribute(resolve(address, 1), CU_POINTER_ATTRIBUTE_CONTEXT);
    if (link->memory && link->size == size && link->destination == destination &&
        link->context == context && !context_is_gone(link))
        return true;

    link_close(link);
    *link = (struct link){.destination = destination, .size = size, .context = context};
    if (destination == AMD) {
        link->memory = allocate(size);
        return true;
    }
    link_attach(link);
    CUresult result = open_cuda(link);
    link_detach(link);
    REQUIRE(result == CUDA_SUCCESS, false, "the card got no stream or pinned memory: CUDA error %d", result);
    return true;
}

static bool succeeded(CUresult result)
{
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_DEINITIALIZED)
        violation("card", "a write failed with CUDA error %d", result);
    return result == CUDA_SUCCESS;
}

bool link_write(struct link *link, uint64_t address, const void *from, size_t size)
{
    if (link->destination == AMD) {
        if (amd_write(address, from, size))
            return true;
    } else {
        CUdeviceptr to = resolve(address, size);
        if (to)
            return succeeded(driver.cuMemcpyHtoDAsync_v2(to, from, size, link->stream));
    }
    violation("card", "%#lx was unpinned or freed while the card still writes to it", address);
    return false;
}

bool link_flush(struct link *link)
{
    return link->destination == AMD || context_is_gone(link) ||
           succeeded(driver.cuStreamSynchronize(link->stream));
}
