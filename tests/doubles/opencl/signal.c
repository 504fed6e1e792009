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

/* Holds up the commands of a queue that shares its hardware queue with a pending wait. */
struct held_gate {
    struct held_gate *next;
    cl_command_queue queue;
    cl_event gate;
};

static struct wait *waits;
static struct held_gate *held_gates;
static int passing;
static long long all_visible_at;

bool has_pending_wait(const void *queue)
{
    for (struct wait *wait = waits; wait; wait = wait->next)
        if (!queue || share_hardware_queue(wait->queue, queue))
            return true;
    return false;
}

/* Adds `gate` to those that open when the last wait on the queue's hardware queue passes. False if none is pending. */
static bool add_held_gate(cl_command_queue queue, cl_event gate)
{
    HOLD(&lock);
    if (!has_pending_wait(queue))
        return false;
    struct held_gate *held_gate = allocate(sizeof *held_gate);
    *held_gate = (struct held_gate){held_gates, queue, gate};
    held_gates = held_gate;
    return true;
}

/* Takes a gate off the list whose queue is no longer held up, or gives NULL. */
static cl_event take_free_gate(void)
{
    HOLD(&lock);
    for (struct held_gate **link = &held_gates; *link; link = &(*link)->next) {
        struct held_gate *held_gate = *link;
        if (!has_pending_wait(held_gate->queue)) {
            cl_event gate = held_gate->gate;
            *link = held_gate->next;
            free(held_gate);
            return gate;
        }
    }
    return NULL;
}

static void open_gate(cl_event gate)
{
    clSetUserEventStatus(gate, CL_COMPLETE);
    real.clReleaseEvent(gate);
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
    for (cl_event gate; (gate = take_free_gate());)
        open_gate(gate);
    open_gate(wait->gate);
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
    for (struct wait *wait = waits; wait; wait = wait->next)
        if (wait->queue == queue)
            return false;
    return true;
}

static bool is_held_up(cl_command_queue queue)
{
    HOLD(&lock);
    return queue && has_pending_wait(queue);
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

void hold_behind_waits(cl_command_queue queue)
{
    cl_event gate;
    if (!is_held_up(queue) || enqueue_gate(queue, &gate, 0, NULL, NULL) != CL_SUCCESS)
        return;
    if (!add_held_gate(queue, gate))
        open_gate(gate);
}

cl_int signal_wait(struct signal *signal, cl_command_queue queue, cl_mem mem, cl_uint value,
                   cl_uint count, const cl_event *after, cl_event *event)
{
    REQUIRE(queue, CL_INVALID_COMMAND_QUEUE, "the queue is NULL");
    REQUIRE(!count == !after, CL_INVALID_EVENT_WAIT_LIST, "the event list and its length disagree");
    REQUIRE(queue_is_free(queue), CL_INVALID_OPERATION, "a wait is pending on this queue already");
    hold_behind_waits(queue);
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
