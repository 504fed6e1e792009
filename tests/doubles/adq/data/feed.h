/* The samples that a test gave to double_feed. The functions need the cards' lock. */
#ifndef FEED_H
#define FEED_H

#include <stdint.h>

/* A feed never changes, and it outlives its replacement, because records that have been
 * acquired but not yet delivered still refer to it. So it can be read without the lock. */
struct feed {
    struct feed *older;
    uint64_t count;
    int16_t samples[];
};

/* Returns NULL while the cards give their default data. */
const struct feed *feed_current(void);

/* Copies the samples. NULL goes back to the default data. */
void feed_replace(const int16_t *samples, long long count);

/* Frees every feed but the current one. Nothing may refer to them any more. */
void feed_free_replaced(void);

static inline int16_t feed_sample(const struct feed *feed, uint64_t index)
{
    return index < feed->count ? feed->samples[index] : 0;
}

#endif
