/* The CUDA driver, real or double, as the card and gdrcopy use it. */
#ifndef DRIVER_H
#define DRIVER_H

#include "cuda_abi.h"

#include <stdbool.h>
#include <stddef.h>

struct driver {
    CUresult (*cuCtxPushCurrent_v2)(CUcontext);
    CUresult (*cuCtxPopCurrent_v2)(CUcontext *);
    CUresult (*cuCtxGetStreamPriorityRange)(int *, int *);
    CUresult (*cuPointerGetAttribute)(void *, int, CUdeviceptr);
    CUresult (*cuMemHostAlloc)(void **, size_t, unsigned);
    CUresult (*cuMemFreeHost)(void *);
    CUresult (*cuStreamCreateWithPriority)(CUstream *, unsigned, int);
    CUresult (*cuStreamDestroy_v2)(CUstream);
    CUresult (*cuStreamSynchronize)(CUstream);
    CUresult (*cuMemcpyHtoDAsync_v2)(CUdeviceptr, const void *, size_t, CUstream);
};

extern struct driver driver;

/* Bracket every use of `driver`, so that its double neither counts nor fails the calls.
 * They nest. driver_begin aborts if there is no libcuda.so.1. */
void driver_begin(void);
void driver_end(void);

/* An attribute of the allocation at an address, or 0 if there is none. */
uint64_t pointer_attribute(CUdeviceptr address, int attribute);

/* Whether the allocation with this buffer id has gone. Needs no live context, and ids are unique. */
bool was_freed(CUdeviceptr address, uint64_t buffer_id);

#endif
