#include "backlog.h"

#include "control.h"

#include <stdlib.h>

struct backlog_entry {
    struct record_run run;
    struct backlog_entry *newer;
};

void backlog_add(struct backlog *backlog, const struct record_run *run)
{
    backlog->records += run->count;
    backlog->samples += run->count * run->length;
    if (backlog->newest && run_continues(&backlog->newest->run, run, &backlog->origin)) {
        backlog->newest->run.count += run->count;
        return;
    }
    struct backlog_entry *entry = allocate(sizeof *entry);
    entry->run = *run;
    if (backlog->newest)
        backlog->newest->newer = entry;
    else
        backlog->oldest = entry;
    backlog->newest = entry;
}

const struct record_run *backlog_oldest(const struct backlog *backlog)
{
    return backlog->oldest ? &backlog->oldest->run : NULL;
}

struct record_run backlog_take(struct backlog *backlog, uint64_t most)
{
    struct backlog_entry *entry = backlog->oldest;
    struct record_run taken = entry->run;
    taken.count = smaller(taken.count, most);
    backlog->records -= taken.count;
    backlog->samples -= taken.count * taken.length;

    run_skip(&entry->run, &backlog->origin, taken.count);
    if (entry->run.count == 0) {
        backlog->oldest = entry->newer;
        if (!backlog->oldest)
            backlog->newest = NULL;
        free(entry);
    }
    return taken;
}

struct backlog backlog_split(struct backlog *backlog, uint64_t count)
{
    struct backlog front = {.origin = backlog->origin};
    while (front.records < count) {
        struct record_run run = backlog_take(backlog, count - front.records);
        backlog_add(&front, &run);
    }
    return front;
}

bool backlog_is_default_data(const struct backlog *backlog)
{
    bool is_one_run = backlog->oldest && backlog->oldest == backlog->newest;
    return is_one_run && run_is_default_data(&backlog->oldest->run, &backlog->origin);
}

void backlog_clear(struct backlog *backlog)
{
    while (backlog->oldest)
        backlog_take(backlog, UINT64_MAX);
}
