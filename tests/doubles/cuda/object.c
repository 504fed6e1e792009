/* The table of everything that has a handle, and the counters that follow it. */
#include "cuda.h"

#include <stdlib.h>

#define HANDLE_BASE 0xC00000000000

struct knobs knobs;
struct counters counters;
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
struct object *objects;

static void count(const struct object *object, long long sign)
{
    if (!object->counted)
        return;
    if (object->kind == STREAM)
        counters.streams += sign;
    else if (object->kind == EVENT)
        counters.events += sign;
    else if (object->kind >= MODULE)
        counters.graphs += sign;
    else if (object->kind == DEVICE_MEMORY)
        counters.device_bytes += sign * (long long)object->size;
    else if (object->kind == HOST_MEMORY)
        counters.pinned_bytes += sign * (long long)object->size;
}

struct object *create(enum kind kind, uint64_t handle, size_t size)
{
    static uint64_t last_id;
    struct object *context = current_context(), *object = allocate(sizeof *object);
    last_id++;
    *object = (struct object){
        .next = objects,
        .kind = kind,
        .handle = handle ? handle : HANDLE_BASE + 16 * last_id,
        .id = last_id,
        .counted = !is_hardware(),
        .size = size,
    };
    if (kind != CONTEXT) {
        object->context = context->handle;
        object->device = context->device;
        counters.allocations += object->counted;
    }
    count(object, 1);
    return objects = object;
}

void destroy(struct object *object)
{
    struct object **link = &objects;
    while (*link != object)
        link = &(*link)->next;
    *link = object->next;
    count(object, -1);
    if (!object->registered)
        free(object->bytes);
    free(object);
}

struct object *find(enum kind kind, uint64_t handle)
{
    struct object *object = objects;
    while (object && (object->kind != kind || object->handle != handle))
        object = object->next;
    return object;
}

struct object *find_range(enum kind kind, uint64_t address, size_t size)
{
    struct object *object = objects;
    while (object && (object->kind != kind || !within(address, size, object->handle, object->size)))
        object = object->next;
    return object;
}

void reset_double(void)
{
    HOLD(&lock);
    for (struct object *object = objects; object; object = object->next)
        object->stuck = false;
    resume_all();
}

const char environment_variable[] = "CUDA_DOUBLE";

const struct key keys[] = {
    KNOB(devices, 1),
    KNOB(memory, 4096 * MIB),
    KNOB(stuck_event, 0),
    KNOB(stuck, 0),
    KNOB(lost, 0),
    KNOB(attribute117, 1),
    KNOB(attribute118, 100),
    KNOB(old_driver, 0),
    {"hold", .set = hold_stream},
    {"resume", .set = resume_stream},
    COUNTER(device_bytes),
    COUNTER(pinned_bytes),
    COUNTER(allocations),
    COUNTER(streams),
    COUNTER(events),
    COUNTER(graphs),
    COUNTER(graph_downloads),
    COUNTER(context_refs),
    COUNTER(pending_waits),
    COUNTER(flushing_waits),
    {0},
};
