/* Modules, graphs and captures. The only kernels that this double knows are the product's `chain_step` and `interleave`. */
#include "cuda.h"

#include <string.h>

#define FUNCTION(module) ((module) + 1)
#define NODE(index) (0x40DE0 + (index))

struct launch {
    uint64_t function;
    unsigned grid[3], block[3], shared;
    void **arguments, **extra;
};

_Thread_local unsigned capture_mode;

EXPORT CUresult cuModuleLoadData(uint64_t *module, const char *image)
{
    ENTER_DRIVER();
    REQUIRE_CONTEXT();
    REQUIRE_NO_WAITS();
    if (knobs.old_driver)
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    if (!strstr(image, ".entry chain_step"))
        return CUDA_ERROR_NOT_SUPPORTED;
    *module = create(MODULE, 0, 0)->handle;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuModuleGetFunction(uint64_t *function, uint64_t handle, const char *name)
{
    ENTER_DRIVER();
    REQUIRE_OBJECT(module, MODULE, handle);
    bool interleaves = !strcmp(name, "interleave");
    REQUIRE(interleaves || !strcmp(name, "chain_step"), CUDA_ERROR_INVALID_VALUE, "there is no kernel %s", name);
    *function = interleaves ? INTERLEAVE_FUNCTION(handle) : FUNCTION(handle);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuGraphCreate(uint64_t *graph, unsigned flags)
{
    ENTER_DRIVER();
    REQUIRE_CONTEXT();
    REQUIRE(!flags, CUDA_ERROR_INVALID_VALUE, "flags must be 0");
    *graph = create(GRAPH, 0, 0)->handle;
    return CUDA_SUCCESS;
}

static CUresult take_launch(struct step *step, const struct launch *launch)
{
    REQUIRE(find(MODULE, launch->function - FUNCTION(0)), CUDA_ERROR_INVALID_HANDLE, "the kernel is not loaded");
    memcpy(step, launch->arguments[0], sizeof *step);
    uint64_t threads = (uint64_t)launch->grid[0] * launch->block[0];
    REQUIRE(threads >= 8 && threads >= step->copy_bytes / 16 && threads >= step->download_words,
            CUDA_ERROR_INVALID_VALUE, "%lu threads are too few", threads);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuGraphAddKernelNode(uint64_t *node, uint64_t handle, const uint64_t *after, size_t count,
                                     const struct launch *launch)
{
    ENTER_DRIVER();
    REQUIRE_OBJECT(graph, GRAPH, handle);
    bool in_line = graph->nodes ? count == 1 && *after == NODE(graph->nodes - 1) : count == 0;
    REQUIRE(in_line && graph->nodes < MAX_NODES, CUDA_ERROR_INVALID_VALUE, "each node must follow the last");
    *node = NODE(graph->nodes);
    return take_launch(&graph->steps[graph->nodes++], launch);
}

EXPORT CUresult cuGraphInstantiate_v2(uint64_t *made, uint64_t handle, uint64_t *culprit, char *log, size_t size)
{
    (void)culprit, (void)log, (void)size;
    ENTER_DRIVER();
    REQUIRE_CONTEXT();
    REQUIRE_OBJECT(graph, GRAPH, handle);
    struct object *runnable = create(RUNNABLE, 0, 0);
    runnable->nodes = graph->nodes;
    memcpy(runnable->steps, graph->steps, sizeof graph->steps);
    *made = runnable->handle;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuGraphExecKernelNodeSetParams(uint64_t handle, uint64_t node, const struct launch *launch)
{
    ENTER_DRIVER();
    REQUIRE_OBJECT(runnable, RUNNABLE, handle);
    REQUIRE(node - NODE(0) < runnable->nodes, CUDA_ERROR_INVALID_VALUE, "%#lx is none of its nodes", node);
    return take_launch(&runnable->steps[node - NODE(0)], launch);
}

EXPORT CUresult cuGraphLaunch(uint64_t handle, CUstream stream)
{
    ENTER_LANE(lane, stream);
    REQUIRE_OBJECT(runnable, RUNNABLE, handle);
    for (const struct step *step = runnable->steps; step < runnable->steps + runnable->nodes; step++)
        if (!submit_step(lane, step))
            return CUDA_ERROR_ILLEGAL_ADDRESS;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuModuleUnload(uint64_t handle)
{
    ENTER_DRIVER();
    REQUIRE_CONTEXT();
    REQUIRE_NO_WAITS();
    REQUIRE_OBJECT(module, MODULE, handle);
    destroy(module);
    return CUDA_SUCCESS;
}

#define DESTROYS(name, kind)                  \
    EXPORT CUresult name(uint64_t handle)     \
    {                                         \
        ENTER_DRIVER();                       \
        REQUIRE_OBJECT(object, kind, handle); \
        destroy(object);                      \
        return CUDA_SUCCESS;                  \
    }
DESTROYS(cuGraphDestroy, GRAPH)
DESTROYS(cuGraphExecDestroy, RUNNABLE)

/* It touches only the thread's own state, so it is not counted and never fails. */
EXPORT CUresult cuThreadExchangeStreamCaptureMode(unsigned *mode)
{
    unsigned old = capture_mode;
    capture_mode = *mode;
    *mode = old;
    return CUDA_SUCCESS;
}

/* One capture at a time, in the global mode. It records nothing. */
EXPORT CUresult cuStreamBeginCapture_v2(CUstream stream, unsigned mode)
{
    ENTER_LANE(lane, stream);
    REQUIRE(stream && !mode && !capturing, CUDA_ERROR_INVALID_VALUE, "this double cannot make that capture");
    capturing = stream;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamEndCapture(CUstream stream, uint64_t *graph)
{
    ENTER_LANE(lane, stream);
    REQUIRE(stream == capturing, CUDA_ERROR_INVALID_VALUE, "the stream is not capturing");
    capturing = 0;
    *graph = create(GRAPH, 0, 0)->handle;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamIsCapturing(CUstream stream, unsigned *status)
{
    ENTER_LANE(lane, stream);
    *status = stream && stream == capturing;
    return CUDA_SUCCESS;
}
