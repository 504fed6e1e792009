/* The state of the OpenCL layer, shared by its files. */
#ifndef LAYER_H
#define LAYER_H

#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS

#include "control.h"

/* Whatever the layer defines of the API is exported. */
#pragma GCC visibility push(default)
#include <CL/cl.h>
#pragma GCC visibility pop

#define BUS_ADDRESSABLE ((cl_mem_flags)1 << 30)
#define EXTERNAL_PHYSICAL ((cl_mem_flags)1 << 31)

#define REAL_FUNCTIONS(X)                                                                          \
    X(clGetDeviceInfo) X(clGetExtensionFunctionAddressForPlatform)                                 \
    X(clCreateContext) X(clRetainContext) X(clReleaseContext)                                      \
    X(clCreateCommandQueue) X(clCreateCommandQueueWithProperties)                                  \
    X(clRetainCommandQueue) X(clReleaseCommandQueue)                                               \
    X(clCreateBuffer) X(clCreateSubBuffer) X(clRetainMemObject) X(clReleaseMemObject)              \
    X(clEnqueueMapBuffer) X(clEnqueueUnmapMemObject) X(clEnqueueReadBuffer)                        \
    X(clEnqueueWriteBuffer) X(clEnqueueCopyBuffer) X(clEnqueueFillBuffer)                          \
    X(clEnqueueNDRangeKernel) X(clEnqueueMarkerWithWaitList) X(clEnqueueBarrierWithWaitList)       \
    X(clFlush) X(clFinish) X(clCreateUserEvent) X(clRetainEvent) X(clReleaseEvent)                 \
    X(clGetEventInfo) X(clWaitForEvents)

/* The system's own versions of the functions that the layer wraps. */
#define FIELD(name) __typeof__(name) *name;
extern struct real {
    REAL_FUNCTIONS(FIELD)
} real;
#undef FIELD

extern struct knobs {
    atomic_llong offer, aperture, signal_lag_us, wait_for_all, stuck_event, stuck;
    atomic_llong fresh_marker, fails_late, frees_wait, launch_delay_us;
} knobs;

extern struct counters {
    atomic_llong events, mems, queues, hardware_queues, contexts, pending_waits, resident_bytes;
} counters;

/* Never held across a call of the system's that may run a callback. */
extern pthread_mutex_t lock;

static inline void *fail_with(cl_int *status, cl_int code)
{
    if (status)
        *status = code;
    return NULL;
}

/* references.c: the references taken through the layer, each kind under its counter. */
void *add_reference(void *handle, atomic_llong *kind); /* passes NULL through */
bool drop_reference(const void *handle, atomic_llong *kind);
bool is_last_reference(const void *handle);
cl_int note_event(cl_int status, const cl_event *event); /* of a command just enqueued */
bool is_stuck(cl_event event);                           /* needs the lock */

/* amd.c */
cl_mem create_bus_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status);
bool is_bus_buffer(cl_mem mem);
void *amd_function(const char *name);

/* hardware_queues.c */
cl_command_queue join_hardware_queue(cl_command_queue queue, cl_device_id device); /* passes NULL through */
void leave_hardware_queue(cl_command_queue queue);
bool share_hardware_queue(const void *one, const void *other); /* needs the lock */

/* signal.c */
struct signal { /* a buffer's marker */
    cl_uint value;
    long long visible_at;
};

void signal_write(struct signal *signal, cl_uint value); /* needs the lock */
cl_int signal_wait(struct signal *signal, cl_command_queue queue, cl_mem mem, cl_uint value,
                   cl_uint count, const cl_event *after, cl_event *event);

/* Whether a wait is pending on the queue's hardware queue. NULL asks about any queue. Needs the lock. */
bool has_pending_wait(const void *queue);

/* Call this before each command. The command then waits for what is pending on the same hardware queue. */
void hold_behind_waits(cl_command_queue queue);

#endif
