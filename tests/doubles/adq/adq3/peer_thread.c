/* The thread that writes an ADQ3's buffers to the GPU, for one epoch. It takes a batch of filled
 * buffers, sends them all without the lock, waits for them to land, and then reports them.
 *
 * The link's memory holds the ramp, from which default data is sent as it is. After the ramp comes
 * a staging area, in which all other samples and the headers are composed. */
#include "peer.h"

#include "data/ramp.h"
#include "delivery.h"

#include <stdlib.h>

#define BATCH_BYTES (16 * MIB)
#define SPARE_STAGING_BYTES MIB
#define STAGING_ALIGNMENT 64
#define LONGEST_EARLY_REPORT (20 * MS)
#define LINGER_INTERVAL (250 * US)

struct job {
    int input;
    int buffer;
    struct backlog records;
    struct header common_header;
    const char *samples; /* in the link's memory, once they have been found or composed */
};

struct batch {
    struct job jobs[MAX_INPUTS * MAX_BUFFERS];
    int count;
};

/* Without the lock, the thread reads only the rings' sizes and the addresses, which do not change. */
struct writer {
    struct card *card;
    const int16_t *ramp;
    char *staging;
    size_t staging_bytes;
    size_t staging_used;
    bool has_failed;
};

static size_t aligned(size_t bytes) { return (bytes + STAGING_ALIGNMENT - 1) / STAGING_ALIGNMENT * STAGING_ALIGNMENT; }

/* The staging area that one buffer may need. */
static size_t staging_for(const struct buffer_ring *ring)
{
    size_t headers = ring->has_headers ? ring->records_per_buffer * sizeof(struct header) : 0;
    return aligned(ring->buffer_bytes) + aligned(headers);
}

static size_t largest_staging(const struct card *card)
{
    size_t bytes = 0;
    for (int input = 0; input < MAX_INPUTS; input++)
        bytes = larger(bytes, staging_for(buffer_ring_of(card, input)));
    return bytes;
}

static size_t ramp_bytes(const struct card *card) { return RAMP_BLOCK * sizeof(int16_t) + largest_staging(card); }

bool peer_thread_open_link(struct card *card, enum destination destination, uint64_t address)
{
    size_t bytes = ramp_bytes(card) + largest_staging(card) + SPARE_STAGING_BYTES;
    if (!link_open(&card->link, destination, address, bytes))
        return false;
    ramp_write(card->link.memory, 0, ramp_bytes(card) / sizeof(int16_t));
    return true;
}

static void send_bytes(struct writer *writer, uint64_t address, const void *from, size_t bytes)
{
    if (!writer->has_failed && bytes > 0 && !link_write(&writer->card->link, address, from, bytes))
        writer->has_failed = true;
}

static void await_landing(struct writer *writer)
{
    if (!link_flush(&writer->card->link))
        writer->has_failed = true;
    writer->staging_used = 0;
}

static char *take_staging(struct writer *writer, size_t bytes)
{
    char *memory = writer->staging + writer->staging_used;
    writer->staging_used += aligned(bytes);
    return memory;
}

/* Sends a buffer's headers, and the first `sample_bytes` of its samples. */
static void send_job(struct writer *writer, struct job *job, size_t sample_bytes)
{
    const struct buffer_ring *ring = buffer_ring_of(writer->card, job->input);
    const struct peer_input *addresses = &peer_of(writer->card)->inputs[job->input];
    if (writer->staging_used + staging_for(ring) > writer->staging_bytes)
        await_landing(writer);

    struct delivery delivery = {
        .sample_stride = ring->record_bytes,
        .header_bytes = header_bytes(),
        .common_header = job->common_header,
    };
    delivery.header_stride = delivery.header_bytes;
    size_t all_headers = ring->records_per_buffer * delivery.header_bytes;
    if (ring->has_headers)
        delivery.headers = take_staging(writer, all_headers);
    if (backlog_is_default_data(&job->records)) {
        uint64_t position = record_ramp_position(backlog_oldest(&job->records), &job->records.origin);
        job->samples = (const char *)(writer->ramp + ramp_aligned_index(position));
    } else {
        delivery.samples = take_staging(writer, ring->buffer_bytes);
        job->samples = delivery.samples;
    }
    deliver_records(&job->records, &delivery);

    if (ring->has_headers)
        send_bytes(writer, addresses->header_addresses[job->buffer], delivery.headers, all_headers);
    send_bytes(writer, addresses->sample_addresses[job->buffer], job->samples, sample_bytes);
}

/* A batch takes at most half of a ring, so that the caller can work on one half while the other fills. */
static void take_batch(struct card *card, struct batch *batch, bool one_buffer_only)
{
    int taken[MAX_INPUTS] = {0};
    size_t bytes = 0;
    batch->count = 0;
    acquisition_catch_up(card);
    while (bytes < BATCH_BYTES) {
        int input = buffer_rings_choose_input(card, ALL_INPUTS);
        if (input < 0 || taken[input] == buffer_ring_of(card, input)->count / 2)
            return;
        struct job *job = &batch->jobs[batch->count++];
        job->input = input;
        job->buffer = buffer_ring_take(card, input, &job->records);
        if (buffer_ring_of(card, input)->has_headers)
            job->common_header = common_header(card, input);
        taken[input]++;
        bytes += buffer_ring_of(card, input)->buffer_bytes;
        if (one_buffer_only)
            return;
    }
}

static void write_then_report(struct writer *writer, struct batch *batch)
{
    struct card *card = writer->card;
    UNLOCKED {
        for (struct job *job = batch->jobs; job < batch->jobs + batch->count; job++)
            send_job(writer, job, buffer_ring_of(card, job->input)->buffer_bytes);
        await_landing(writer);
    }
    if (writer->has_failed)
        return;
    for (struct job *job = batch->jobs; job < batch->jobs + batch->count; job++)
        peer_list_buffer(card, job->input, job->buffer);
}

/* How long the second half of a buffer comes after an early report. The card must still keep its rate. */
static long long early_report_lead(const struct card *card, const struct buffer_ring *ring)
{
    double triggers_per_ns = card->acquisition.triggers_per_ns;
    if (triggers_per_ns == 0)
        return LONGEST_EARLY_REPORT;
    double buffer_period = ring->records_per_buffer / triggers_per_ns;
    return smaller(LONGEST_EARLY_REPORT, buffer_period / (2 * installed_channels()));
}

static void report_half_way(struct writer *writer, struct job *job)
{
    struct card *card = writer->card;
    const struct buffer_ring *ring = buffer_ring_of(card, job->input);
    uint64_t address = peer_of(card)->inputs[job->input].sample_addresses[job->buffer];
    size_t half = ring->buffer_bytes / 2;
    long long lead = early_report_lead(card, ring);
    UNLOCKED {
        send_job(writer, job, half);
        await_landing(writer);
    }
    if (writer->has_failed)
        return;
    peer_list_buffer(card, job->input, job->buffer);
    UNLOCKED {
        sleep_until(now_ns() + lead);
        send_bytes(writer, address + half, job->samples + half, ring->buffer_bytes - half);
        await_landing(writer);
    }
}

/* Returns false if no buffer was filled. */
static bool write_batch(struct writer *writer, struct batch *batch)
{
    struct peer *peer = peer_of(writer->card);
    bool reports_first = knobs.report_first;
    take_batch(writer->card, batch, reports_first || knobs.channel_skew > 0);
    if (batch->count == 0)
        return false;
    peer->has_writes_in_flight = true;
    if (reports_first)
        report_half_way(writer, &batch->jobs[0]);
    else
        write_then_report(writer, batch);
    peer->has_writes_in_flight = false;
    peer->is_broken = writer->has_failed;
    announce();
    return true;
}

/* After a stop, the card goes on writing a record into each input's next buffer, unless that is locked. */
static void linger(struct writer *writer)
{
    struct card *card = writer->card;
    for (uint64_t round = 0; now_ns() < card->stop_at; round++) {
        for (int input = 0; input < MAX_INPUTS; input++) {
            const struct buffer_ring *ring = buffer_ring_of(card, input);
            if (ring->count == 0 || (ring->busy >> ring->next & 1))
                continue;
            uint64_t address = peer_of(card)->inputs[input].sample_addresses[ring->next];
            UNLOCKED {
                send_bytes(writer, address, writer->ramp + ramp_aligned_index(round), ring->record_bytes);
                await_landing(writer);
            }
        }
        await_change(smaller(card->stop_at, now_ns() + LINGER_INTERVAL));
    }
}

static void *run_epoch(void *argument)
{
    struct card *card = argument;
    struct batch *batch = allocate(sizeof *batch);
    struct writer writer = {
        .card = card,
        .ramp = card->link.memory,
        .staging = (char *)card->link.memory + ramp_bytes(card),
        .staging_bytes = card->link.size - ramp_bytes(card),
    };
    become_hardware_thread("adq-double");
    link_attach(&card->link);

    HOLD(&lock);
    while (card->streaming) {
        if (writer.has_failed)
            await_change(now_ns() + SECOND);
        else if (!write_batch(&writer, batch))
            await_change(smaller(buffer_rings_next_due(card), now_ns() + SECOND));
    }
    linger(&writer);
    UNLOCKED link_detach(&card->link);
    free(batch);
    card->writing = false;
    announce();
    return NULL;
}

void peer_thread_start(struct card *card)
{
    card->writing = true;
    spawn(run_epoch, card);
}
