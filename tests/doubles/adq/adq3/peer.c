/* The start of the ADQ3's peer-to-peer route, and the calls that report and unlock its buffers. */
#include "peer.h"

#include "adq3.h"

#include <string.h>

#define ALL_BUFFERS ((1u << MAX_BUFFERS) - 1)

struct status {
    struct {
        uint32_t flags;
        int32_t nof_completed_buffers;
        int16_t completed_buffers[MAX_BUFFERS];
    } channel[MAX_INPUTS];
    uint32_t flags;
    int32_t reserved;
};

_Static_assert(sizeof(struct status) == 328, "the SDK's layout");

/* For the knob odd_p2p_status: a layout that a later SDK might have. */
struct odd_status {
    uint32_t version;
    uint32_t size;
    struct {
        uint32_t flags;
        int32_t nof_completed_buffers;
        int32_t completed_buffers[2 * MAX_BUFFERS];
    } channel[MAX_INPUTS];
};

struct peer *peer_of(const struct card *card)
{
    static struct peer peers[MAX_CARDS];
    return &peers[card - cards];
}

static void unlist_buffers(struct peer_input *input, unsigned mask)
{
    int kept = 0;
    for (int place = 0; place < input->listed_count; place++) {
        if (!(mask >> input->listed[place] & 1))
            input->listed[kept++] = input->listed[place];
    }
    input->listed_count = kept;
}

void peer_list_buffer(struct card *card, int input, int buffer)
{
    struct peer_input *own = &peer_of(card)->inputs[input];
    /* A buffer that is still listed has just been overwritten, and its earlier contents are lost. */
    unlist_buffers(own, 1u << buffer);
    own->listed[own->listed_count++] = buffer;
    announce();
}

static long long held_buffers(struct card *card)
{
    long long buffers = 0;
    for (int input = 0; input < MAX_INPUTS; input++)
        buffers += __builtin_popcount(peer_of(card)->inputs[input].held);
    return buffers;
}

static bool is_transferring(struct card *card)
{
    const struct peer *peer = peer_of(card);
    return !peer->is_broken && (peer->has_writes_in_flight || buffer_rings_choose_input(card, ALL_INPUTS) >= 0);
}

static void stop(struct card *card)
{
    for (int input = 0; input < MAX_INPUTS; input++)
        peer_of(card)->inputs[input].held = 0;
}

static const struct route peer_route = {
    .memory_fill = buffer_rings_memory_fill,
    .held = held_buffers,
    .is_transferring = is_transferring,
    .stop = stop,
};

/* The memory that the card has been told to write to. */
struct targets {
    enum destination destination;
    struct {
        unsigned long long address;
        unsigned long long bytes;
    } ranges[2 * MAX_INPUTS * MAX_BUFFERS];
    int count;
};

static bool add_target(struct targets *targets, const char *kind, int input, int buffer, unsigned long long address,
                       unsigned long long bytes)
{
    REQUIRE(bus_reaches(targets->destination, address, bytes), false,
            "%s buffer %d of channel %d (%llu bytes at %#llx) is not inside pinned memory", kind, buffer, input, bytes,
            address);
    for (int other = 0; other < targets->count; other++) {
        unsigned long long start = targets->ranges[other].address;
        unsigned long long end = start + targets->ranges[other].bytes;
        REQUIRE(address >= end || address + bytes <= start, false, "%s buffer %d of channel %d overlaps another buffer",
                kind, buffer, input);
    }
    targets->ranges[targets->count].address = address;
    targets->ranges[targets->count].bytes = bytes;
    targets->count++;
    return true;
}

static bool take_addresses(struct peer_input *own, const struct channel_parameters *channel, int input,
                           struct targets *targets)
{
    for (int buffer = 0; buffer < channel->nof_buffers; buffer++) {
        uint64_t samples = channel->record_buffer_bus_address[buffer];
        uint64_t headers = channel->metadata_buffer_bus_address[buffer];
        if (!add_target(targets, "record", input, buffer, samples, channel->record_buffer_size))
            return false;
        if (channel->metadata_enabled &&
            !add_target(targets, "metadata", input, buffer, headers, channel->metadata_buffer_size))
            return false;
        own->sample_addresses[buffer] = samples;
        own->header_addresses[buffer] = headers;
    }
    return true;
}

int peer_start(struct card *card)
{
    const struct parameters *parameters = parameters_of(card);
    REFUSE_IF(!bus_exists || knobs.no_p2p_firmware, ADQ3_UNSUPPORTED, "peer-to-peer transfers are not supported");
    REQUIRE(parameters->marker_mode == MARKER_HOST_MANUAL, ADQ3_INVALID,
            "the caller owns the buffers, but marker_mode is not HOST_MANUAL");

    uint64_t first_address = parameters->channel[first_active_input(parameters)].record_buffer_bus_address[0];
    struct targets targets = {.destination = NVIDIA};
    if (!bus_reaches(NVIDIA, first_address, 1) && bus_reaches(AMD, first_address, 1))
        targets.destination = AMD;
    struct peer *peer = peer_of(card);
    *peer = (struct peer){0};
    for (int input = 0; input < MAX_INPUTS; input++) {
        const struct channel_parameters *channel = &parameters->channel[input];
        if (channel->nof_records != 0 && !take_addresses(&peer->inputs[input], channel, input, &targets))
            return ADQ3_INVALID;
    }

    /* The rings are about to change, so the previous epoch's route must not look at them again. */
    card->acquisition.route = NULL;
    if (!knobs.locks_survive_start)
        buffer_rings_free_all(card);
    buffer_rings_prepare(card, parameters, knobs.first_buffer_index, !parameters->write_lock_enabled);
    if (!peer_thread_open_link(card, targets.destination, first_address))
        return ADQ3_IO_ERROR;
    start_on_route(card, &peer_route);
    peer_thread_start(card);
    return ADQ3_OK;
}

static bool has_listed_buffers(const struct peer *peer)
{
    for (int input = 0; input < MAX_INPUTS; input++) {
        if (peer->inputs[input].listed_count > 0)
            return true;
    }
    return false;
}

static void write_status(const struct peer *peer, void *to)
{
    struct status status = {0};
    struct odd_status odd = {.version = 2, .size = sizeof odd};
    for (int input = 0; input < MAX_INPUTS; input++) {
        const struct peer_input *own = &peer->inputs[input];
        status.channel[input].nof_completed_buffers = own->listed_count;
        odd.channel[input].nof_completed_buffers = own->listed_count;
        for (int place = 0; place < own->listed_count; place++) {
            status.channel[input].completed_buffers[place] = own->listed[place];
            odd.channel[input].completed_buffers[place] = own->listed[place];
        }
    }
    if (knobs.odd_p2p_status)
        memcpy(to, &odd, sizeof odd);
    else
        memcpy(to, &status, sizeof status);
}

static void mark_as_reported(struct peer_input *own, const struct buffer_ring *ring)
{
    for (int place = 0; place < own->listed_count; place++)
        own->held |= ring->busy & (1u << own->listed[place]);
    unlist_buffers(own, knobs.listed_until_unlocked ? ~own->held : ALL_BUFFERS);
}

EXPORT int ADQ_WaitForP2pBuffers(void *unit, int adq_num, void *status, int timeout_ms)
{
    ENTER_ADQ3(unit, adq_num);
    REQUIRE(status, ADQ3_INVALID, "the status is NULL");
    REQUIRE(timeout_ms >= 0, ADQ3_INVALID, "a timeout of %d", timeout_ms);
    REQUIRE(card->streaming && card->acquisition.route == &peer_route, ADQ3_NOT_READY,
            "no peer-to-peer transfer is running");

    struct peer *peer = peer_of(card);
    long long epoch = current_epoch(card);
    long long deadline = now_ns() + timeout_ms * MS;
    while (!has_listed_buffers(peer)) {
        int result = await_transfer(card, epoch, deadline);
        if (result != ADQ3_OK)
            return result;
    }
    write_status(peer, status);
    for (int input = 0; input < MAX_INPUTS; input++)
        mark_as_reported(&peer->inputs[input], buffer_ring_of(card, input));
    return ADQ3_OK;
}

/* Unlocking a buffer that is not locked is harmless, and so is unlocking while the card is stopped. */
EXPORT int ADQ_UnlockP2pBuffers(void *unit, int adq_num, int channel, uint64_t mask)
{
    ENTER_ADQ3(unit, adq_num);
    REQUIRE(channel >= ANY_CHANNEL && channel < installed_channels(), ADQ3_INVALID, "no channel %d", channel);
    REQUIRE(mask <= ALL_BUFFERS, ADQ3_INVALID, "the mask %#llx has bits past buffer %d", (unsigned long long)mask,
            MAX_BUFFERS - 1);
    REQUIRE(!card->streaming || card->acquisition.route == &peer_route, ADQ3_INVALID, "the SDK owns the buffers");
    acquisition_catch_up(card);
    for (int input = 0; input < MAX_INPUTS; input++) {
        if (channel != ANY_CHANNEL && channel != input)
            continue;
        struct peer_input *own = &peer_of(card)->inputs[input];
        unlist_buffers(own, own->held & mask);
        own->held &= ~mask;
        buffer_ring_of(card, input)->busy &= ~mask;
    }
    announce();
    return ADQ3_OK;
}
