/* Commands, and waiting for them. */
#include "layer.h"

#include <string.h>
#include <unistd.h>

/* The last three parameters of every command. */
#define EVENTS cl_uint count, const cl_event *after, cl_event *event

#define FORWARD(function, ...)                                                                     \
    ENTER(return code);                                                                            \
    hold_behind_waits(queue);                                                                      \
    return note_event(real.function(__VA_ARGS__, count, after, event), event)

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem mem, cl_bool blocking, size_t offset,
                           size_t size, void *to, EVENTS)
{
    FORWARD(clEnqueueReadBuffer, queue, mem, blocking, offset, size, to);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem mem, cl_bool blocking, size_t offset,
                            size_t size, const void *from, EVENTS)
{
    FORWARD(clEnqueueWriteBuffer, queue, mem, blocking, offset, size, from);
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                           size_t to_offset, size_t size, EVENTS)
{
    FORWARD(clEnqueueCopyBuffer, queue, from, to, from_offset, to_offset, size);
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem mem, const void *pattern, size_t pattern_size,
                           size_t offset, size_t size, EVENTS)
{
    FORWARD(clEnqueueFillBuffer, queue, mem, pattern, pattern_size, offset, size);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t *offset, const size_t *global, const size_t *local, EVENTS)
{
    if (knobs.launch_delay_us)
        usleep((useconds_t)knobs.launch_delay_us);
    FORWARD(clEnqueueNDRangeKernel, queue, kernel, dimensions, offset, global, local);
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, EVENTS)
{
    FORWARD(clEnqueueMarkerWithWaitList, queue);
}

cl_int clEnqueueBarrierWithWaitList(cl_command_queue queue, EVENTS)
{
    FORWARD(clEnqueueBarrierWithWaitList, queue);
}

cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem mem, void *mapping, EVENTS)
{
    FORWARD(clEnqueueUnmapMemObject, queue, mem, mapping);
}

void *clEnqueueMapBuffer(cl_command_queue queue, cl_mem mem, cl_bool blocking, cl_map_flags flags,
                         size_t offset, size_t size, EVENTS, cl_int *status)
{
    ENTER(return fail_with(status, code));
    hold_behind_waits(queue);
    void *mapping = real.clEnqueueMapBuffer(queue, mem, blocking, flags, offset, size, count, after, event, status);
    note_event(CL_SUCCESS, mapping ? event : NULL);
    return mapping;
}

cl_int clFlush(cl_command_queue queue)
{
    ENTER(return code);
    return real.clFlush(queue);
}

cl_int clFinish(cl_command_queue queue)
{
    ENTER(return code);
    if (queue) {
        HOLD(&lock);
        if (!block_while(&lock, has_pending_wait, queue))
            return CL_OUT_OF_RESOURCES;
    }
    return real.clFinish(queue);
}

cl_int clGetEventInfo(cl_event event, cl_event_info name, size_t size, void *value, size_t *needed)
{
    ENTER(return code);
    cl_int status = real.clGetEventInfo(event, name, size, value, needed);
    if (status == CL_SUCCESS && name == CL_EVENT_COMMAND_EXECUTION_STATUS && value) {
        HOLD(&lock);
        if (is_stuck(event))
            memcpy(value, &(cl_int){CL_SUBMITTED}, sizeof(cl_int));
    }
    return status;
}

struct event_list {
    cl_uint count;
    const cl_event *events;
};

static bool is_held_up(const void *argument)
{
    const struct event_list *list = argument;
    for (cl_uint i = 0; i < list->count; i++)
        if (is_stuck(list->events[i]))
            return true;
    return knobs.wait_for_all && has_pending_wait(NULL);
}

cl_int clWaitForEvents(cl_uint count, const cl_event *events)
{
    ENTER(return code);
    if (events) {
        HOLD(&lock);
        if (!block_while(&lock, is_held_up, &(struct event_list){count, events}))
            return CL_OUT_OF_RESOURCES;
    }
    return real.clWaitForEvents(count, events);
}
