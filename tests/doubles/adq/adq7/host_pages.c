/* The ADQ7's calls that give a transfer buffer as it is, which is called a page. This double has only pages without
 * headers, each of which is a whole number of records. The channels alternate sample by sample. */
#include "adq.h"
#include "data/ramp.h"

#include <stdlib.h>
#include <string.h>

#define SCRIBBLE 0x5A
/* The store of two channels has this many repetitions of the ramp, which is 128 MiB. */
#define PAIR_STORE_REPETITIONS 512
/* The default data of input B is this far ahead of input A's. */
#define INPUT_B_LEAD 1000

/* Returns `count` pairs of the default data of both inputs, from another part of a large store each time.
 * `position` is that of input A. */
static const int16_t *pairs_in_large_store(uint64_t position, size_t count)
{
    static int16_t *store;
    static size_t next_repetition;
    if (!store) {
        int16_t *ramp = allocate((RAMP_LENGTH + INPUT_B_LEAD) * sizeof *ramp);
        ramp_write(ramp, 0, RAMP_LENGTH + INPUT_B_LEAD);
        store = allocate(2 * sizeof *store * RAMP_LENGTH * PAIR_STORE_REPETITIONS);
        for (size_t pair = 0; pair < (size_t)RAMP_LENGTH * PAIR_STORE_REPETITIONS; pair++) {
            store[2 * pair] = ramp[pair % RAMP_LENGTH];
            store[2 * pair + 1] = ramp[pair % RAMP_LENGTH + INPUT_B_LEAD];
        }
        free(ramp);
    }
    size_t repetitions = count / RAMP_LENGTH + 2;
    if (next_repetition + repetitions > PAIR_STORE_REPETITIONS)
        next_repetition = 0;
    size_t first_pair = next_repetition * RAMP_LENGTH + position % RAMP_LENGTH;
    next_repetition += repetitions;
    return store + 2 * first_pair;
}

/* Returns a large page of default data without composing it, or NULL if `records` are any other data. */
static const int16_t *ready_page(const struct card *card, const struct backlog *records, size_t channels)
{
    bool is_plain = card->host.buffer_bytes >= LARGE_BUFFER_BYTES && !knobs.planar;
    for (size_t channel = 0; channel < channels; channel++)
        is_plain = is_plain && backlog_is_default_data(&records[channel]);
    if (!is_plain)
        return NULL;
    uint64_t position = record_ramp_position(backlog_oldest(&records[0]), &records[0].origin);
    if (channels == 1)
        return ramp_in_large_store(position, records[0].samples);
    return pairs_in_large_store(position, records[0].samples);
}

static void compose_page(int16_t *page, const struct card *card, struct backlog *records, size_t channels)
{
    size_t length = card->host.record_len;
    int16_t *samples = allocate(length * sizeof *samples);
    for (; records[0].records > 0; page += length * channels) {
        for (size_t channel = 0; channel < channels; channel++) {
            struct record_run record = backlog_take(&records[channel], 1);
            record_compose(samples, &record, &records[channel].origin, 0, length, &card->calibration);
            for (size_t sample = 0; sample < length; sample++)
                page[knobs.planar ? channel * length + sample : sample * channels + channel] = samples[sample];
        }
    }
    free(samples);
}

EXPORT int ADQ_CollectDataNextPage(void *unit, int adq_num)
{
    ENTER_ADQ7(unit, adq_num, 0);
    struct host_route *host = &card->host;
    size_t channels = __builtin_popcount(card->stream_config.mask);
    size_t record_bytes = host->record_len * channels * sizeof(int16_t);
    REQUIRE(!has_record_headers(card), 0, "this double has no pages with headers");
    REQUIRE(host_route_filled_buffers(card) > 0, 0, "no transfer buffer is filled");
    REQUIRE(host->buffer_bytes % record_bytes == 0, 0, "this double's pages must be whole records");
    struct record_stream *stream = host_route_take_buffer(card);

    struct backlog records[ADQ7_INPUTS];
    size_t channel = 0;
    for (int input = 0; input < ADQ7_INPUTS; input++)
        if (card->stream_config.mask >> input & 1)
            records[channel++] = backlog_split(&stream->backlogs[input], host->buffer_bytes / record_bytes);

    /* A page lasts only until the next one is collected. */
    static int16_t *composed[MAX_CARDS];
    static size_t composed_bytes[MAX_CARDS];
    size_t index = card - cards;
    if (composed[index])
        memset(composed[index], SCRIBBLE, composed_bytes[index]);
    free(composed[index]);
    composed[index] = NULL;

    host->page = ready_page(card, records, channels);
    if (!host->page) {
        composed_bytes[index] = host->buffer_bytes;
        composed[index] = allocate(host->buffer_bytes);
        compose_page(composed[index], card, records, channels);
        host->page = composed[index];
    }
    for (channel = 0; channel < channels; channel++)
        backlog_clear(&records[channel]);
    return 1;
}

EXPORT const void *ADQ_GetPtrStream(void *unit, int adq_num)
{
    ENTER(return NULL);
    CLAIM_CARD(ADQ7_FAMILY, unit, adq_num, NULL);
    REQUIRE(card->host.page, NULL, "no page has been collected");
    return card->host.page;
}

EXPORT unsigned ADQ_GetSamplesPerPage(void *unit, int adq_num)
{
    ENTER_ADQ7(unit, adq_num, 0);
    return card->host.buffer_bytes / sizeof(int16_t) - (knobs.short_pages ? 32 : 0);
}
