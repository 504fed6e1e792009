/* Waits for a marker. Each is a barrier behind a user event, and nothing but the marker ends it. */
#include "layer.h"

#include <stdlib.h>

struct wait {
    struct wait *next;
    struct signal *signal;
    cl_command_queue queue;
    cl_mem mem; /* retained, so that its share of the aperture is not given back */
    cl_uint value;
    cl_event gate;
    long long due; /* 0 until the marker has reached the value */
};

static struct wait *waits;
static int passing;
static long long all_visible_at;

bool has_pending_wait(const void *queue)
{
    for (struct wait *wait = waits; wait; wait = wait->next)
        if (!queue || wait->queue == queue)
            return true;
    return false;
}

static void unlist(struct wait *wait)
{
    HOLD(&lock);
    struct wait **link = &waits;
    while (*link != wait)
        link = &(*link)->next;
    *link = wait->next;
    counters.pending_waits--;
}

/* The wait leaves the list and lets go of its buffer first: whoever sees it finish may at once
 * queue another, or count on the aperture. */
static void *pass(void *argument)
{
    struct wait *wait = argument;
    sleep_until(wait->due);
    unlist(wait);
    real.clReleaseMemObject(wait->mem);
    clSetUserEventStatus(wait->gate, CL_COMPLETE);
    real.clReleaseEvent(wait->gate);
    free(wait);
    HOLD(&lock);
    passing--;
    return NULL;
}

static void pass_if_reached(struct wait *wait)
{
    if (wait->due || wait->signal->value < wait->value)
        return;
    wait->due = wait->signal->visible_at ? wait->signal->visible_at : now_ns();
    passing++;
    spawn(pass, wait);
}

void signal_write(struct signal *signal, cl_uint value)
{
    signal->value = value;
    signal->visible_at = all_visible_at = now_ns() + knobs.signal_lag_us * US;
    for (struct wait *wait = waits; wait; wait = wait->next)
        if (wait->signal == signal)
            pass_if_reached(wait);
}

static bool queue_is_free(cl_command_queue queue)
{
    HOLD(&lock);
    return !has_pending_wait(queue);
}

static cl_int enqueue_gate(cl_command_queue queue, cl_event *gate, cl_uint count, const cl_event *after,
                           cl_event *event)
{
    cl_context context;
    cl_int status = clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
    if (status != CL_SUCCESS || !(*gate = real.clCreateUserEvent(context, &status)))
        return status;
    cl_event *list = allocate((count + 1) * sizeof *list);
    for (cl_uint i = 0; i < count; i++)
        list[i] = after[i];
    list[count] = *gate;
    status = real.clEnqueueBarrierWithWaitList(queue, count + 1, list, event);
    free(list);
    if (status != CL_SUCCESS)
        real.clReleaseEvent(*gate);
    return status;
}

cl_int signal_wait(struct signal *signal, cl_command_queue queue, cl_mem mem, cl_uint value,
                   cl_uint count, const cl_event *after, cl_event *event)
{
    REQUIRE(queue, CL_INVALID_COMMAND_QUEUE, "the queue is NULL");
    REQUIRE(!count == !after, CL_INVALID_EVENT_WAIT_LIST, "the event list and its length disagree");
    REQUIRE(queue_is_free(queue), CL_INVALID_OPERATION, "a wait is pending on this queue already");
    cl_event gate;
    cl_int status = enqueue_gate(queue, &gate, count, after, event);
    if (status != CL_SUCCESS)
        return status;
    real.clRetainMemObject(mem);

    HOLD(&lock);
    struct wait *wait = allocate(sizeof *wait);
    *wait = (struct wait){waits, signal, queue, mem, value, gate, 0};
    waits = wait;
    counters.pending_waits++;
    pass_if_reached(wait);
    return CL_SUCCESS;
}

static bool is_unsettled(const void *unused)
{
    (void)unused;
    return passing > 0 || now_ns() < all_visible_at;
}

void double_bus_settle(void)
{
    HOLD(&lock);
    block_while(&lock, is_unsettled, NULL);
}
