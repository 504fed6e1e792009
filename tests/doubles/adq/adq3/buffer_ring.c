#include "buffer_ring.h"

#define SKEWED_INPUT 1
#define UNLIMITED_BUFFERS (1 << 30)

static struct buffer_ring rings[MAX_CARDS][MAX_INPUTS];

struct buffer_ring *buffer_ring_of(const struct card *card, int input) { return &rings[card - cards][input]; }

void buffer_rings_prepare(struct card *card, const struct parameters *parameters, int first_buffer, bool overwrites)
{
    for (int input = 0; input < MAX_INPUTS; input++) {
        const struct channel_parameters *channel = &parameters->channel[input];
        struct buffer_ring *ring = buffer_ring_of(card, input);
        *ring = (struct buffer_ring){.busy = ring->busy, .overwrites = overwrites};
        if (channel->nof_records == 0)
            continue;
        ring->count = channel->nof_buffers;
        ring->records_per_buffer = channel->record_buffer_size / channel->record_size;
        ring->record_bytes = channel->record_size;
        ring->buffer_bytes = channel->record_buffer_size;
        ring->has_headers = channel->metadata_enabled;
        ring->next = (unsigned)first_buffer % ring->count;
    }
}

void buffer_rings_free_all(struct card *card)
{
    for (int input = 0; input < MAX_INPUTS; input++)
        buffer_ring_of(card, input)->busy = 0;
}

/* The buffers that can fill before the ring comes to a busy one. */
static uint64_t free_buffers(const struct buffer_ring *ring)
{
    if (ring->overwrites)
        return UNLIMITED_BUFFERS;
    int available = 0;
    while (available < ring->count) {
        int buffer = (ring->next + available) % ring->count;
        if (ring->busy >> buffer & 1)
            break;
        available++;
    }
    return available;
}

/* The buffers that have filled, and that the route has not taken yet. */
static uint64_t filled_buffers(const struct card *card, int input)
{
    const struct buffer_ring *ring = buffer_ring_of(card, input);
    if (ring->count == 0)
        return 0;
    return smaller(card->acquisition.backlogs[input].records / ring->records_per_buffer, free_buffers(ring));
}

/* The place of an input's next buffer in the order of all the inputs' buffers. */
static uint64_t turn_of(const struct card *card, int input)
{
    uint64_t skew = input == SKEWED_INPUT ? knobs.channel_skew : 0;
    return buffer_ring_of(card, input)->taken + skew;
}

/* The skewed input waits for input 0, but only while that input can fill more buffers by itself. */
static bool waits_for_input_0(const struct card *card, int input)
{
    const struct buffer_ring *leader = buffer_ring_of(card, 0);
    if (input != SKEWED_INPUT || knobs.channel_skew <= 0 || leader->count == 0)
        return false;
    uint64_t filled = filled_buffers(card, 0);
    bool more_will_come = acquisition_is_free_running(card) && free_buffers(leader) > filled;
    return more_will_come && turn_of(card, input) >= leader->taken + filled;
}

int buffer_rings_choose_input(struct card *card, int wanted)
{
    int chosen = -1;
    for (int input = 0; input < MAX_INPUTS; input++) {
        if (wanted != ALL_INPUTS && wanted != input)
            continue;
        if (filled_buffers(card, input) == 0 || waits_for_input_0(card, input))
            continue;
        if (chosen < 0 || turn_of(card, input) < turn_of(card, chosen))
            chosen = input;
    }
    return chosen;
}

int buffer_ring_take(struct card *card, int input, struct backlog *records)
{
    struct buffer_ring *ring = buffer_ring_of(card, input);
    int buffer = ring->next;
    *records = backlog_split(&card->acquisition.backlogs[input], ring->records_per_buffer);
    if (!ring->overwrites)
        ring->busy |= 1u << buffer;
    ring->next = (buffer + 1) % ring->count;
    ring->taken++;
    return buffer;
}

long long buffer_rings_next_due(const struct card *card)
{
    uint64_t triggers = ENDLESS;
    for (int input = 0; input < MAX_INPUTS; input++) {
        const struct buffer_ring *ring = buffer_ring_of(card, input);
        if (ring->count == 0)
            continue;
        uint64_t started = card->acquisition.backlogs[input].records % ring->records_per_buffer;
        triggers = smaller(triggers, ring->records_per_buffer - started);
    }
    return acquisition_time_of(card, triggers);
}

long long buffer_rings_memory_fill(struct card *card, uint64_t more_triggers)
{
    long long bytes = 0;
    for (int input = 0; input < MAX_INPUTS; input++) {
        const struct buffer_ring *ring = buffer_ring_of(card, input);
        if (ring->count == 0)
            continue;
        uint64_t waiting = card->acquisition.backlogs[input].records + more_triggers;
        uint64_t room = free_buffers(ring) * ring->records_per_buffer;
        if (waiting > room)
            bytes += (waiting - room) * ring->record_bytes;
    }
    return bytes;
}
