#include "peer_samples.h"

#include "data/ramp.h"

#define HEADER_SAMPLES 8

static size_t ramp_samples(const struct geometry *geometry)
{
    return buffer_samples(geometry) + RAMP_BLOCK;
}

size_t store_samples(const struct geometry *geometry)
{
    return ramp_samples(geometry) + buffer_samples(geometry);
}

void store_fill(int16_t *store, const struct geometry *geometry)
{
    ramp_write(store, 0, ramp_samples(geometry));
}

void position_advance(struct position *position, const struct geometry *geometry)
{
    /* A slot must never get the counter values that it had two buffers before. */
    uint64_t advance = (geometry->record_len + 1) * geometry->records * geometry->lines;
    position->counter += advance + (advance % 32768 == 0);
    position->fed += buffer_samples(geometry);
    position->buffer++;
}

/* The value at one place of one record, as the card lays it out. */
static int16_t value_at(const struct content *content, const int16_t *ramp, size_t record, size_t place)
{
    size_t length = content->geometry.record_len, channels = content->geometry.channels;
    if (content->headers) {
        if (place < HEADER_SAMPLES)
            return place == 0 ? (int16_t)record : (int16_t)(0x4800 + 0x111 * place);
        place -= HEADER_SAMPLES;
    }
    if (content->planar)
        place = place < length ? place * channels : (place - length) * channels + 1;

    if (content->pattern != PATTERN_OFF) {
        size_t sample = channels == 2 ? place / 2 : place;
        uint64_t counter = content->position.counter + record * (length + 1) + sample;
        return calibration_apply(&content->calibration, sample, pattern_value(content->pattern, counter));
    }
    size_t index = record * length * channels + place;
    if (!content->feed)
        return ramp[index];
    return feed_sample(content->feed, content->position.fed + index);
}

const int16_t *samples_prepare(int16_t *store, const struct content *content, size_t from, size_t to)
{
    /* Each buffer enters the ramp a little further on than the one before. */
    const int16_t *ramp = store + RAMP_ALIGNMENT * (content->position.buffer % RAMP_LENGTH);
    if (!content->feed && content->pattern == PATTERN_OFF && !content->planar && !content->headers && !content->garbled)
        return ramp;

    int16_t *composed = store + ramp_samples(&content->geometry);
    size_t per_record = content->geometry.record_len * content->geometry.channels;
    size_t record = from / per_record, place = from % per_record;
    for (size_t i = from; i < to; i++) {
        composed[i] = value_at(content, ramp, record, place) ^ (content->garbled ? GARBLE : 0);
        if (++place == per_record) {
            place = 0;
            record++;
        }
    }
    return composed;
}
