/* The references that the caller holds, and which of its events are stuck. */
#include "layer.h"

#include <stdlib.h>

#define BUCKETS 1021

struct entry {
    struct entry *next;
    const void *handle;
    atomic_llong *kind;
    long long references;
    bool stuck;
};

static struct entry *buckets[BUCKETS];

/* The link that points to the handle's entry, or to NULL if it has none. */
static struct entry **find(const void *handle)
{
    struct entry **link = &buckets[(uintptr_t)handle % BUCKETS];
    while (*link && (*link)->handle != handle)
        link = &(*link)->next;
    return link;
}

void *add_reference(void *handle, atomic_llong *kind)
{
    if (!handle)
        return NULL;
    HOLD(&lock);
    struct entry **link = find(handle);
    if (!*link) {
        *link = allocate(sizeof **link);
        **link = (struct entry){.handle = handle, .kind = kind};
    }
    (*link)->references++;
    ++*kind;
    return handle;
}

bool drop_reference(const void *handle, atomic_llong *kind)
{
    HOLD(&lock);
    struct entry **link = find(handle), *entry = *link;
    if (!entry || entry->kind != kind)
        return false;
    --*kind;
    if (--entry->references == 0) {
        *link = entry->next;
        free(entry);
    }
    return true;
}

bool is_last_reference(const void *handle)
{
    HOLD(&lock);
    struct entry *entry = *find(handle);
    return entry && entry->references == 1;
}

cl_int note_event(cl_int status, const cl_event *event)
{
    if (status == CL_SUCCESS && event) {
        add_reference(*event, &counters.events);
        HOLD(&lock);
        (*find(*event))->stuck = next_event_sticks(&knobs.stuck_event, knobs.stuck);
    }
    return status;
}

bool is_stuck(cl_event event)
{
    struct entry *entry = *find(event);
    return entry && entry->stuck;
}

void reset_double(void)
{
    HOLD(&lock);
    for (int bucket = 0; bucket < BUCKETS; bucket++)
        for (struct entry *entry = buckets[bucket]; entry; entry = entry->next)
            entry->stuck = false;
}
