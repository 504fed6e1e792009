/* Each input of an ADQ3 has a ring of transfer buffers, which fill in turn. Both routes use these
 * rings. All of these functions need the cards' lock. */
#ifndef BUFFER_RING_H
#define BUFFER_RING_H

#include "parameters/parameters.h"

#define ALL_INPUTS (-1)

struct buffer_ring {
    int count; /* 0 if the input is not active */
    uint64_t records_per_buffer;
    size_t record_bytes;
    size_t buffer_bytes;
    bool has_headers;
    bool overwrites; /* There is no write lock, so no buffer is ever busy. */

    int next;       /* the buffer that fills next */
    uint64_t taken; /* the buffers that the route has taken in this epoch */
    unsigned busy;  /* a bit for each buffer that has been taken and not given back */
};

struct buffer_ring *buffer_ring_of(const struct card *card, int input);

/* Sizes the rings for a new epoch. Buffers that are busy stay so. */
void buffer_rings_prepare(struct card *card, const struct parameters *parameters, int first_buffer, bool overwrites);
void buffer_rings_free_all(struct card *card);

/* Returns the input whose filled buffer comes next, or -1 if no buffer is filled.
 * `wanted` is one input, or ALL_INPUTS. */
int buffer_rings_choose_input(struct card *card, int wanted);

/* Makes the chosen input's next buffer busy, and moves its records to `records`. Returns its index. */
int buffer_ring_take(struct card *card, int input, struct backlog *records);

/* When the clock next completes a buffer's worth of records, or NEVER. */
long long buffer_rings_next_due(const struct card *card);

long long buffer_rings_memory_fill(struct card *card, uint64_t more_triggers);

#endif
