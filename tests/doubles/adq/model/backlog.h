/* A queue of one input's records, oldest first. A zeroed backlog is empty. */
#ifndef BACKLOG_H
#define BACKLOG_H

#include "records.h"

struct backlog {
    struct origin origin;
    uint64_t records;
    uint64_t samples;
    struct backlog_entry *oldest;
    struct backlog_entry *newest;
};

void backlog_add(struct backlog *backlog, const struct record_run *run);

/* Returns NULL if the backlog is empty. */
const struct record_run *backlog_oldest(const struct backlog *backlog);

/* Removes the oldest run, or its first `most` records. The backlog must not be empty. */
struct record_run backlog_take(struct backlog *backlog, uint64_t most);

/* Moves the oldest `count` records to a new backlog. There must be so many. */
struct backlog backlog_split(struct backlog *backlog, uint64_t count);

/* Whether all the records together are one unbroken stretch of the default data. */
bool backlog_is_default_data(const struct backlog *backlog);

void backlog_clear(struct backlog *backlog);

#endif
