/* A card with memory of its own. Every route but the ADQ7's peer-to-peer route is built on it.
 *
 * Each trigger adds one record to the backlog of each active input. A record stays there until its
 * route delivers it. The part of the backlog that the free transfer buffers have room for counts as
 * transferred, and the rest fills the card's memory.
 *
 * No thread drives this. Whoever looks at a card, or frees a transfer buffer, first calls
 * acquisition_catch_up. All of these functions need the cards' lock. */
#ifndef ACQUISITION_H
#define ACQUISITION_H

#include "backlog.h"

#include <limits.h>

#define MAX_INPUTS 8
#define ENDLESS UINT64_MAX
#define NEVER LLONG_MAX

struct card;

/* The way from the card's memory to the caller. */
struct route {
    /* The bytes that would be in the card's memory after so many more triggers. */
    long long (*memory_fill)(struct card *card, uint64_t more_triggers);
    /* The transfer buffers or records that the caller has not given back. */
    long long (*held)(struct card *card);
    /* Whether a transfer is under way or could begin. NULL if transfers take no time. */
    bool (*is_transferring)(struct card *card);
    /* Called at each stop, before the backlogs are cleared. */
    void (*stop)(struct card *card);
};

struct input_settings {
    uint64_t records; /* 0 turns the input off */
    size_t record_len;
    bool has_headers; /* Only records with headers can go missing or be damaged. */
};

struct acquisition_settings {
    struct input_settings inputs[MAX_INPUTS];
    size_t sample_bytes;
    double sample_rate;
    bool cuts_damaged_records;
    bool loses_records_silently; /* A full memory then causes no overflow. */
};

struct acquisition {
    const struct route *route; /* NULL if the latest epoch was on the ADQ7's peer-to-peer route */
    struct acquisition_settings settings;
    struct backlog backlogs[MAX_INPUTS];
    bool has_lost_records[MAX_INPUTS]; /* since the input's latest record */

    uint64_t triggers; /* in this epoch */
    uint64_t trigger_limit;
    size_t longest_record;
    size_t bytes_per_trigger;
    long long memory_peak;

    uint32_t next_number;
    bool has_numbered; /* whether an earlier epoch has left next_number behind */

    long long clock_ns; /* the time up to which triggers have been acquired */
    double triggers_per_ns;
    double part_of_trigger; /* how far the clock is on its way to the next trigger */
};

void acquisition_start(struct card *card, const struct route *route, const struct acquisition_settings *settings);
void acquisition_stop(struct card *card);

/* Acquires the records whose triggers have come by now. Does nothing on a card without a route. */
void acquisition_catch_up(struct card *card);

/* Acquires records for so many triggers at once. */
void acquisition_trigger(struct card *card, uint64_t count);

/* Whether more triggers will come by the clock. */
bool acquisition_is_free_running(const struct card *card);

/* When so many more triggers will have come by the clock, or NEVER. */
long long acquisition_time_of(const struct card *card, uint64_t more_triggers);

long long acquisition_memory_fill(struct card *card);

/* How full the card's memory is, from 0 to 7, as the record headers give it. */
unsigned acquisition_memory_eighths(struct card *card);

#endif
