/* The default data is a ramp of prime length that repeats for ever. A position counts samples
 * from the start of its first repetition. */
#ifndef RAMP_H
#define RAMP_H

#include <stddef.h>
#include <stdint.h>

#define RAMP_LENGTH 65521
#define RAMP_ALIGNMENT 32 /* in samples, which is 64 bytes */

/* In this many samples, each value of the ramp lies at an aligned place exactly once. */
#define RAMP_BLOCK ((size_t)RAMP_ALIGNMENT * RAMP_LENGTH)

/* Transfer buffers of this size or more are served from the large store. */
#define LARGE_BUFFER_BYTES (256 * 1024)

void ramp_write(int16_t *to, uint64_t position, size_t count);

/* Where a position lies, aligned, in the first block of memory that holds the ramp from 0. */
size_t ramp_aligned_index(uint64_t position);

/* The large store is too big for a processor's cache. It is made once, and never freed.
 * These two functions need the cards' lock. */
void ramp_prepare_large_store(void);

/* Returns `count` samples of the ramp, from another part of the large store each time.
 * Returns NULL if they do not fit in it. */
const int16_t *ramp_in_large_store(uint64_t position, size_t count);

#endif
