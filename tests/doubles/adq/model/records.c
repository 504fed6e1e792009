#include "records.h"

#include "data/pattern.h"
#include "data/ramp.h"

#include <string.h>

#define RAMP_SHIFT_PER_INPUT 1000
#define RAMP_SHIFT_PER_EPOCH 7
#define FIRST_TIMESTAMP 1000000
#define TIMESTAMP_STEP 4000

void run_skip(struct record_run *run, const struct origin *origin, uint64_t count)
{
    run->first += count;
    run->count -= count;
    run->first_number += count;
    run->feed_position += count * origin->feed_per_record;
    run->follows_loss = false;
}

bool run_continues(const struct record_run *earlier, const struct record_run *later, const struct origin *origin)
{
    struct record_run expected = *earlier;
    run_skip(&expected, origin, earlier->count);
    bool is_next = later->first == expected.first && later->first_number == expected.first_number;
    bool same_feed = later->feed == expected.feed && later->feed_position == expected.feed_position;
    bool same_faults = later->garbled == expected.garbled && later->damaged == expected.damaged;
    return is_next && same_feed && same_faults && later->pattern == expected.pattern && !later->follows_loss;
}

bool run_is_default_data(const struct record_run *run, const struct origin *origin)
{
    return !run->feed && run->pattern == PATTERN_OFF && !run->garbled && origin->sample_bytes == sizeof(int16_t);
}

uint64_t record_ramp_position(const struct record_run *run, const struct origin *origin)
{
    uint64_t shift = RAMP_SHIFT_PER_INPUT * origin->input + RAMP_SHIFT_PER_EPOCH * origin->epoch;
    return run->first * origin->record_len + shift;
}

uint64_t record_timestamp(const struct record_run *run) { return FIRST_TIMESTAMP + TIMESTAMP_STEP * run->first; }

static void write_pattern(int16_t *to, const struct record_run *run, const struct origin *origin, size_t from,
                          size_t count)
{
    /* The counter runs on between records. An odd step makes 65536 records in a row differ. */
    uint64_t step = (origin->record_len + 1) | 1;
    uint64_t counter = run->first * step + from;
    int pattern = run->pattern;
    for (size_t i = 0; i < count; i++)
        to[i] = pattern_value(pattern, counter + i);
}

static void write_feed(int16_t *to, const struct record_run *run, const struct origin *origin, size_t from,
                       size_t count)
{
    uint64_t index = run->feed_position + from * origin->feed_channels + origin->feed_channel;
    for (size_t i = 0; i < count; i++) {
        to[i] = feed_sample(run->feed, index);
        index += origin->feed_channels;
    }
}

/* Works from the end, so that no sample is overwritten before it has been read. */
static void widen_to_32_bits(int16_t *samples, size_t count)
{
    for (size_t left = count; left > 0; left--) {
        int32_t wide = samples[left - 1];
        memcpy(samples + 2 * (left - 1), &wide, sizeof wide);
    }
}

void record_compose(void *to, const struct record_run *run, const struct origin *origin, size_t from, size_t count,
                    const struct calibration *calibration)
{
    int16_t *samples = to;
    if (run->pattern != PATTERN_OFF)
        write_pattern(samples, run, origin, from, count);
    else if (run->feed)
        write_feed(samples, run, origin, from, count);
    else
        ramp_write(samples, record_ramp_position(run, origin) + from, count);

    if (run->pattern != PATTERN_OFF && calibration && !calibration_is_unity(calibration)) {
        for (size_t i = 0; i < count; i++)
            samples[i] = calibration_apply(calibration, from + i, samples[i]);
    }
    if (run->garbled) {
        for (size_t i = 0; i < count; i++)
            samples[i] ^= GARBLE;
    }
    if (origin->sample_bytes == sizeof(int32_t))
        widen_to_32_bits(samples, count);
}
