/* The ADQ3's route to host memory, on which the SDK lends its own buffers to the caller.
 * It has no thread: a buffer gets its contents when a wait first needs them. */
#include "adq3.h"
#include "data/ramp.h"
#include "host_buffer.h"

#define FLAG_STARVING 1
#define FLAG_DISCARDED 4
#define STARVING_EVERY 3

struct input_readout {
    struct host_buffer *buffers[MAX_BUFFERS];
    /* The previous epoch's buffers stay allocated. A late read then finds scribbled memory, and a
     * late return cannot be taken for a pointer of this epoch. */
    struct host_buffer *previous_buffers[MAX_BUFFERS];
    struct host_buffer *latest; /* the buffer that was filled last, or NULL */
};

struct readout {
    struct input_readout inputs[MAX_INPUTS];
    unsigned long long successful_waits;
};

static struct readout *readout_of(const struct card *card)
{
    static struct readout readouts[MAX_CARDS];
    return &readouts[card - cards];
}

static long long lent_parts(struct card *card)
{
    long long parts = 0;
    for (int input = 0; input < MAX_INPUTS; input++) {
        for (int index = 0; index < buffer_ring_of(card, input)->count; index++)
            parts += host_buffer_lent_parts(readout_of(card)->inputs[input].buffers[index]);
    }
    return parts;
}

static void stop(struct card *card)
{
    for (int input = 0; input < MAX_INPUTS; input++) {
        for (int index = 0; index < buffer_ring_of(card, input)->count; index++)
            host_buffer_revoke(readout_of(card)->inputs[input].buffers[index]);
    }
    buffer_rings_free_all(card);
}

static const struct route readout_route = {.memory_fill = buffer_rings_memory_fill, .held = lent_parts, .stop = stop};

static void replace_buffers(struct input_readout *readout, const struct buffer_ring *ring, long long in_array)
{
    size_t records_per_array = in_array < 0 ? ring->records_per_buffer : smaller(in_array, ring->records_per_buffer);
    for (int index = 0; index < MAX_BUFFERS; index++) {
        host_buffer_destroy(readout->previous_buffers[index]);
        readout->previous_buffers[index] = readout->buffers[index];
        readout->buffers[index] = index < ring->count ? host_buffer_create(ring, records_per_array) : NULL;
    }
    readout->latest = NULL;
    if (ring->buffer_bytes >= LARGE_BUFFER_BYTES)
        ramp_prepare_large_store();
}

int readout_start(struct card *card)
{
    const struct parameters *parameters = parameters_of(card);
    REQUIRE(parameters->marker_mode == MARKER_HOST_AUTO, ADQ3_INVALID,
            "the SDK owns the buffers, but marker_mode is not HOST_AUTO");
    REFUSE_IF(parameters->memory_owner != OWNER_API, ADQ3_UNSUPPORTED, "the double lends only its own records");

    buffer_rings_free_all(card);
    buffer_rings_prepare(card, parameters, 0, false);
    struct readout *readout = readout_of(card);
    for (int input = 0; input < MAX_INPUTS; input++) {
        long long in_array = parameters->channel[input].nof_record_buffers_in_array;
        replace_buffers(&readout->inputs[input], buffer_ring_of(card, input), in_array);
    }
    readout->successful_waits = 0;
    start_on_route(card, &readout_route);
    return ADQ3_OK;
}

/* Returns an input whose latest buffer has a part to lend, or -1. It fills a buffer if need be. */
static int find_input_to_lend_from(struct card *card, int wanted)
{
    struct readout *readout = readout_of(card);
    for (int input = 0; input < MAX_INPUTS; input++) {
        const struct host_buffer *latest = readout->inputs[input].latest;
        bool is_wanted = wanted == ANY_CHANNEL || wanted == input;
        if (is_wanted && latest && host_buffer_has_parts_to_lend(latest))
            return input;
    }

    acquisition_catch_up(card);
    int input = buffer_rings_choose_input(card, wanted);
    if (input < 0)
        return -1;
    struct backlog records;
    int index = buffer_ring_take(card, input, &records);
    readout->inputs[input].latest = readout->inputs[input].buffers[index];
    host_buffer_fill(readout->inputs[input].latest, card, &records);
    return input;
}

EXPORT int64_t ADQ_WaitForRecordBuffer(void *unit, int adq_num, int *channel, void **buffer, int timeout_ms,
                                       uint32_t *flags)
{
    ENTER_ADQ3(unit, adq_num);
    REQUIRE(channel && buffer, ADQ3_INVALID, "an output pointer is NULL");
    REQUIRE(*channel >= ANY_CHANNEL && *channel < installed_channels(), ADQ3_INVALID, "no channel %d", *channel);
    REQUIRE(timeout_ms >= 0, ADQ3_INVALID, "a timeout of %d", timeout_ms);
    REFUSE_IF(!card->streaming, ADQ3_NOT_READY, "no acquisition is running");
    REQUIRE(card->acquisition.route == &readout_route, ADQ3_INVALID, "the records go to the caller's own buffers");

    long long epoch = current_epoch(card);
    long long deadline = now_ns() + timeout_ms * MS;
    int input;
    while ((input = find_input_to_lend_from(card, *channel)) < 0) {
        int status = await_transfer(card, epoch, deadline);
        if (status != ADQ3_OK)
            return status;
    }

    struct readout *readout = readout_of(card);
    readout->successful_waits++;
    bool gives_flags_only = knobs.starving_flags && readout->successful_waits % STARVING_EVERY == 0;
    *channel = input;
    if (flags)
        *flags = gives_flags_only ? FLAG_STARVING : 0;
    if (flags && atomic_exchange(&knobs.discard, 0))
        *flags |= FLAG_DISCARDED;
    if (gives_flags_only) {
        *buffer = NULL;
        return 0;
    }
    return host_buffer_lend(readout->inputs[input].latest, buffer);
}

EXPORT int ADQ_ReturnRecordBuffer(void *unit, int adq_num, int channel, void *part)
{
    ENTER_ADQ3(unit, adq_num);
    REQUIRE(channel >= 0 && channel < installed_channels(), ADQ3_INVALID, "no channel %d", channel);
    REQUIRE(card->streaming && card->acquisition.route == &readout_route, ADQ3_INVALID,
            "%p is returned, but every record buffer died at the stop", part);
    acquisition_catch_up(card);

    struct buffer_ring *ring = buffer_ring_of(card, channel);
    for (int index = 0; index < ring->count; index++) {
        struct host_buffer *buffer = readout_of(card)->inputs[channel].buffers[index];
        if (!host_buffer_take_back(buffer, part))
            continue;
        if (host_buffer_lent_parts(buffer) == 0 && !host_buffer_has_parts_to_lend(buffer)) {
            ring->busy &= ~(1u << index);
            announce();
        }
        return ADQ3_OK;
    }
    violation(__func__, "%p is not a record buffer that channel %d has lent", part, channel);
    return ADQ3_INVALID;
}
