/* What the ADQ7's peer-to-peer buffers hold. */
#ifndef PEER_SAMPLES_H
#define PEER_SAMPLES_H

#include "data/calibration.h"
#include "data/feed.h"
#include "data/pattern.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct geometry {
    size_t record_len, channels, records /* a line */, lines;
};

static inline size_t line_samples(const struct geometry *geometry)
{
    return geometry->record_len * geometry->channels * geometry->records;
}

static inline size_t buffer_samples(const struct geometry *geometry)
{
    return line_samples(geometry) * geometry->lines;
}

/* Where a buffer starts in each kind of data. */
struct position {
    uint64_t buffer, counter, fed;
};

/* Everything that decides one buffer's samples. */
struct content {
    struct geometry geometry;
    struct position position;
    const struct feed *feed;
    int pattern;
    struct calibration calibration;
    bool planar, headers, garbled;
};

/* The store holds the default data of every buffer, and room to compose any other data. */
size_t store_samples(const struct geometry *geometry);
void store_fill(int16_t *store, const struct geometry *geometry);

/* The buffer, somewhere in the store, with the samples in [from, to) ready to send. */
const int16_t *samples_prepare(int16_t *store, const struct content *content, size_t from, size_t to);

void position_advance(struct position *position, const struct geometry *geometry);

#endif
