/* Which queues share a hardware queue, by the rule of AMD's runtime. */
#include "layer.h"

#include <stdlib.h>

#define USUAL_LIMIT 4

struct hardware_queue {
    struct hardware_queue *next; /* the list begins with the oldest */
    cl_device_id device;
    int users;
};

struct queue {
    struct queue *next;
    cl_command_queue handle;
    struct hardware_queue *hardware;
};

static struct hardware_queue *hardware_queues;
static struct queue *queues;

/* The runtime reads the variable once. The layer does so at the first queue, so that a test can set it. */
static int limit(void)
{
    static int value;
    if (!value) {
        const char *text = getenv("GPU_MAX_HW_QUEUES");
        value = text ? atoi(text) : USUAL_LIMIT;
        if (value < 1)
            die("GPU_MAX_HW_QUEUES is not a number above 0:", text);
    }
    return value;
}

/* A new hardware queue while the device has room for one, or else the oldest of those with the fewest users. */
static struct hardware_queue *choose_hardware_queue(cl_device_id device)
{
    struct hardware_queue *least_used = NULL;
    struct hardware_queue **link = &hardware_queues;
    int count = 0;
    for (; *link; link = &(*link)->next) {
        if ((*link)->device != device)
            continue;
        count++;
        if (!least_used || (*link)->users < least_used->users)
            least_used = *link;
    }
    if (count >= limit())
        return least_used;
    *link = allocate(sizeof **link);
    (*link)->device = device;
    counters.hardware_queues++;
    return *link;
}

static void remove_hardware_queue(struct hardware_queue *hardware)
{
    struct hardware_queue **link = &hardware_queues;
    while (*link != hardware)
        link = &(*link)->next;
    *link = hardware->next;
    counters.hardware_queues--;
    free(hardware);
}

/* The link that points to the queue's entry, or to NULL if it has none. */
static struct queue **find_queue(const void *handle)
{
    struct queue **link = &queues;
    while (*link && (*link)->handle != handle)
        link = &(*link)->next;
    return link;
}

cl_command_queue join_hardware_queue(cl_command_queue handle, cl_device_id device)
{
    if (!handle)
        return NULL;
    HOLD(&lock);
    struct queue *queue = allocate(sizeof *queue);
    *queue = (struct queue){queues, handle, choose_hardware_queue(device)};
    queue->hardware->users++;
    queues = queue;
    return handle;
}

void leave_hardware_queue(cl_command_queue handle)
{
    HOLD(&lock);
    struct queue **link = find_queue(handle);
    struct queue *queue = *link;
    if (!queue)
        return;
    *link = queue->next;
    if (--queue->hardware->users == 0)
        remove_hardware_queue(queue->hardware);
    free(queue);
}

bool share_hardware_queue(const void *one, const void *other)
{
    struct queue *first = *find_queue(one);
    struct queue *second = *find_queue(other);
    return first && second && first->hardware == second->hardware;
}
