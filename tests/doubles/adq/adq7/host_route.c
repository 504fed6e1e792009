/* Keeps count of the transfer buffers of the ADQ7's route to host memory. */
#include "adq.h"
#include "data/ramp.h"

#define DEFAULT_BUFFER_COUNT 8
#define DEFAULT_BUFFER_BYTES (512 * 1024)

static const struct route route_to_host;

static bool is_running(const struct card *card)
{
    return card->streaming && card->acquisition.route == &route_to_host;
}

/* The bytes that have been acquired, and are in no filled transfer buffer. */
static long long untransferred_bytes(const struct record_stream *stream)
{
    long long unread = stream->record_bytes_left;
    for (int input = 0; input < ADQ7_INPUTS; input++) {
        const struct backlog *backlog = &stream->backlogs[input];
        unread += backlog->records * stream->header_space + backlog->samples * sizeof(int16_t);
    }
    return unread - stream->filled_bytes;
}

static unsigned free_buffers(const struct host_route *host)
{
    return host->buffer_count - host->current.filled_buffers - host->old.filled_buffers;
}

static void add_filled_buffer(struct record_stream *stream, unsigned bytes)
{
    unsigned place = (stream->oldest_buffer + stream->filled_buffers) % MAX_TRANSFER_BUFFERS;
    stream->buffer_sizes[place] = bytes;
    stream->filled_buffers++;
    stream->filled_bytes += bytes;
}

static void fill_whole_buffers(struct card *card)
{
    struct host_route *host = &card->host;
    if (!is_running(card))
        return;
    acquisition_catch_up(card);
    while (free_buffers(host) > 0 && untransferred_bytes(&host->current) >= host->buffer_bytes)
        add_filled_buffer(&host->current, host->buffer_bytes);
}

unsigned host_route_filled_buffers(struct card *card)
{
    fill_whole_buffers(card);
    return card->host.current.filled_buffers + card->host.old.filled_buffers;
}

void host_route_flush(struct card *card)
{
    struct host_route *host = &card->host;
    fill_whole_buffers(card);
    if (!is_running(card) || free_buffers(host) == 0)
        return;
    long long bytes = untransferred_bytes(&host->current);
    if (bytes > 0 || knobs.flush_gives_empty_buffer)
        add_filled_buffer(&host->current, bytes);
}

static struct record_stream *oldest_stream(struct host_route *host)
{
    return host->old.filled_buffers > 0 ? &host->old : &host->current;
}

struct record_stream *host_route_take_buffer(struct card *card)
{
    struct record_stream *stream = oldest_stream(&card->host);
    stream->filled_bytes -= stream->buffer_sizes[stream->oldest_buffer];
    stream->oldest_buffer = (stream->oldest_buffer + 1) % MAX_TRANSFER_BUFFERS;
    stream->filled_buffers--;
    return stream;
}

void host_route_read(struct card *card, const struct read_targets *targets)
{
    const struct record_stream *oldest = oldest_stream(&card->host);
    unsigned bytes = oldest->buffer_sizes[oldest->oldest_buffer];
    unpack_transfer_buffer(card, host_route_take_buffer(card), bytes, targets);
}

void host_route_drop_old_buffers(struct card *card)
{
    struct host_route *host = &card->host;
    for (int input = 0; input < ADQ7_INPUTS; input++)
        backlog_clear(&host->old_backlogs[input]);
    host->old = (struct record_stream){0};
}

static void keep_filled_buffers(struct card *card)
{
    struct host_route *host = &card->host;
    fill_whole_buffers(card);
    host_route_drop_old_buffers(card);
    host->old = host->current;
    host->old.backlogs = host->old_backlogs;
    for (int input = 0; input < ADQ7_INPUTS; input++) {
        struct backlog *backlog = &card->acquisition.backlogs[input];
        host->old_backlogs[input] = backlog_split(backlog, backlog->records);
    }
}

static void stop(struct card *card)
{
    struct host_route *host = &card->host;
    if (knobs.keeps_old_buffers && host->old.filled_buffers == 0)
        keep_filled_buffers(card);
    host->current = (struct record_stream){0};
}

static long long memory_fill(struct card *card, uint64_t more_triggers)
{
    const struct host_route *host = &card->host;
    size_t active_inputs = __builtin_popcount(card->stream_config.mask);
    size_t per_trigger = card->acquisition.bytes_per_trigger + active_inputs * host->current.header_space;
    long long waiting = untransferred_bytes(&host->current) + more_triggers * per_trigger;
    long long room = (long long)free_buffers(host) * host->buffer_bytes;
    return waiting > room ? waiting - room : 0;
}

static long long held_buffers(struct card *card) { return host_route_filled_buffers(card); }

static const struct route route_to_host = {.memory_fill = memory_fill, .held = held_buffers, .stop = stop};

void host_route_start(struct card *card)
{
    struct host_route *host = &card->host;
    bool has_headers = has_record_headers(card);
    struct acquisition_settings settings = {
        .sample_bytes = sizeof(int16_t),
        .sample_rate = ADQ7_SAMPLE_RATE,
        .cuts_damaged_records = true,
    };
    for (int input = 0; input < ADQ7_INPUTS; input++) {
        if (card->stream_config.mask >> input & 1)
            settings.inputs[input] = (struct input_settings){host->records, host->record_len, .has_headers = has_headers};
    }
    if (host->buffer_bytes >= LARGE_BUFFER_BYTES)
        ramp_prepare_large_store();
    host->current = (struct record_stream){.backlogs = card->acquisition.backlogs};
    host->current.header_space = has_headers ? HEADER_SPACE : 0;
    host->page = NULL;
    host->latest_read_failed = false;
    acquisition_start(card, &route_to_host, &settings);
}

void host_route_initialize(struct card *card)
{
    host_route_drop_old_buffers(card);
    card->host = (struct host_route){.buffer_count = DEFAULT_BUFFER_COUNT, .buffer_bytes = DEFAULT_BUFFER_BYTES};
}
