/* Records that the card has acquired. They are only described, and their samples are made when
 * they are delivered. */
#ifndef RECORDS_H
#define RECORDS_H

#include "data/calibration.h"
#include "data/feed.h"

/* What all the records of one input have in common during one epoch. */
struct origin {
    int input;
    long long epoch;
    size_t record_len;
    size_t sample_bytes;
    size_t feed_channel;   /* the input's place among the active inputs */
    size_t feed_channels;  /* the number of active inputs */
    size_t feed_per_record; /* the fed samples that one trigger uses up */
};

/* Consecutive records of one input that differ only in their place. */
struct record_run {
    uint64_t first; /* counted from 0 in each epoch */
    uint64_t count;
    uint32_t first_number; /* as the header gives it */
    size_t length;         /* the samples in each record, which are fewer if it was cut short */
    const struct feed *feed;
    uint64_t feed_position;
    int pattern;
    bool garbled;
    bool damaged;
    bool follows_loss; /* records were lost just before the first one */
};

/* Drops `count` records from the front of a run. */
void run_skip(struct record_run *run, const struct origin *origin, uint64_t count);

/* Whether `later` could be the rest of `earlier`. */
bool run_continues(const struct record_run *earlier, const struct record_run *later, const struct origin *origin);

/* Whether the run's samples are the default data, and so need not be composed. */
bool run_is_default_data(const struct record_run *run, const struct origin *origin);

/* The next three are about the run's first record. */
uint64_t record_ramp_position(const struct record_run *run, const struct origin *origin);
uint64_t record_timestamp(const struct record_run *run);

/* Writes `count` samples, from the sample `from`. `calibration` is NULL if the card applies none. */
void record_compose(void *to, const struct record_run *run, const struct origin *origin, size_t from, size_t count,
                    const struct calibration *calibration);

#endif
