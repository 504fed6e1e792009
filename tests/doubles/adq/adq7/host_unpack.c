/* The work of GetDataStreaming: it sorts a transfer buffer into samples and headers by input.
 * Headers are written with the lock held. The samples are copied afterwards, without it. */
#include "adq.h"
#include "data/ramp.h"

#include <stdlib.h>
#include <string.h>

enum { STATUS_EARLIER_RECORDS_LOST = 1, STATUS_END_LOST = 8, STATUS_MEMORY_SHIFT = 4 };

#define SAMPLE_PERIOD 8 /* in the header's unit of 25 ps */

struct header {
    uint8_t status;
    uint8_t user_id;
    uint8_t channel;
    uint8_t format;
    uint32_t serial;
    uint32_t number;
    int32_t sample_period;
    uint64_t timestamp;
    int64_t record_start;
    uint32_t length;
    uint16_t general_purpose[2];
};

_Static_assert(sizeof(struct header) == 40, "the SDK's layout");

/* Samples to be copied. They lie in one record, unless they are default data. */
struct piece {
    int16_t *target;
    struct record_run record;
    struct origin origin;
    size_t from;
    size_t count;
    const int16_t *source; /* NULL if the samples have to be composed */
};

struct piece_list {
    struct piece *pieces;
    size_t count;
    size_t capacity;
};

struct unpacking {
    struct card *card;
    struct record_stream *stream;
    const struct read_targets *targets;
    unsigned memory_eighths;
    struct piece_list lists[ADQ7_INPUTS];
};

/* Takes the record that was triggered first, and of two such that of the lower input. */
static void begin_next_record(struct record_stream *stream)
{
    uint64_t earliest = ENDLESS;
    for (int input = 0; input < ADQ7_INPUTS; input++) {
        const struct record_run *run = backlog_oldest(&stream->backlogs[input]);
        if (run && run->first < earliest) {
            earliest = run->first;
            stream->record_input = input;
        }
    }
    stream->record = backlog_take(&stream->backlogs[stream->record_input], 1);
    stream->record_bytes_left = HEADER_SPACE + stream->record.length * sizeof(int16_t);
}

static size_t samples_read_of_record(const struct record_stream *stream)
{
    size_t length = stream->record.length;
    return length - smaller(length, stream->record_bytes_left / sizeof(int16_t));
}

/* Whether `next` can be copied together with `piece`, as one stretch of the default data. */
static bool extends(const struct piece *piece, const struct piece *next)
{
    if (!run_is_default_data(&piece->record, &piece->origin) || !run_is_default_data(&next->record, &next->origin))
        return false;
    uint64_t end = record_ramp_position(&piece->record, &piece->origin) + piece->from + piece->count;
    return record_ramp_position(&next->record, &next->origin) + next->from == end;
}

static void add_piece(struct piece_list *list, const struct piece *piece)
{
    if (list->count > 0 && extends(&list->pieces[list->count - 1], piece)) {
        list->pieces[list->count - 1].count += piece->count;
        return;
    }
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 1;
        list->pieces = realloc(list->pieces, list->capacity * sizeof *list->pieces);
        if (!list->pieces)
            die("out of", "memory");
    }
    list->pieces[list->count++] = *piece;
}

/* Adds the header of the stream's current record. If the record began in an earlier call, its
 * header is expected in the caller's array already, and only its length and status are written. */
static void add_header(struct unpacking *unpacking, bool began_earlier)
{
    const struct record_stream *stream = unpacking->stream;
    const struct record_run *record = &stream->record;
    const struct read_targets *targets = unpacking->targets;
    int input = stream->record_input;
    char *place = (char *)targets->headers[input] + targets->headers_added[input] * sizeof(struct header);

    struct header header = {
        .channel = input,
        .serial = 1 + (unpacking->card - cards),
        .number = record->first_number,
        .sample_period = SAMPLE_PERIOD * unpacking->card->skip,
        .timestamp = record_timestamp(record),
    };
    if (began_earlier && !knobs.headers_rewritten)
        memcpy(&header, place, sizeof header);

    bool is_complete = stream->record_bytes_left == 0;
    header.length = samples_read_of_record(stream);
    header.status = unpacking->memory_eighths << STATUS_MEMORY_SHIFT;
    if (is_complete && record->follows_loss)
        header.status |= STATUS_EARLIER_RECORDS_LOST;
    if (is_complete && record->damaged)
        header.status |= STATUS_END_LOST;
    memcpy(place, &header, sizeof header);

    targets->headers_added[input]++;
    targets->header_status[input] = is_complete;
}

/* Reads at most `bytes` of one record, and returns how many it read. */
static size_t read_from_record(struct unpacking *unpacking, size_t bytes)
{
    struct record_stream *stream = unpacking->stream;
    const struct read_targets *targets = unpacking->targets;
    if (stream->record_bytes_left == 0)
        begin_next_record(stream);

    size_t from = samples_read_of_record(stream);
    bytes = smaller(bytes, stream->record_bytes_left);
    stream->record_bytes_left -= bytes;
    size_t count = samples_read_of_record(stream) - from;
    /* The caller hears of a record together with its first sample. */
    if (count == 0)
        return bytes;

    int input = stream->record_input;
    struct piece piece = {
        .target = (int16_t *)targets->samples[input] + targets->samples_added[input],
        .record = stream->record,
        .origin = stream->backlogs[input].origin,
        .from = from,
        .count = count,
    };
    add_piece(&unpacking->lists[input], &piece);
    targets->samples_added[input] += count;
    add_header(unpacking, from > 0);
    return bytes;
}

static void find_sources_in_large_store(struct piece_list *list)
{
    ramp_prepare_large_store();
    for (size_t i = 0; i < list->count; i++) {
        struct piece *piece = &list->pieces[i];
        if (!run_is_default_data(&piece->record, &piece->origin))
            continue;
        uint64_t position = record_ramp_position(&piece->record, &piece->origin) + piece->from;
        piece->source = ramp_in_large_store(position, piece->count);
    }
}

static void copy_pieces(const struct piece_list *list, const struct calibration *calibration)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct piece *piece = &list->pieces[i];
        if (piece->source)
            memcpy(piece->target, piece->source, piece->count * sizeof *piece->source);
        else
            record_compose(piece->target, &piece->record, &piece->origin, piece->from, piece->count, calibration);
    }
}

void unpack_transfer_buffer(struct card *card, struct record_stream *stream, size_t bytes,
                            const struct read_targets *targets)
{
    struct unpacking unpacking = {.card = card, .stream = stream, .targets = targets};
    unpacking.memory_eighths = acquisition_memory_eighths(card);
    for (int input = 0; input < ADQ7_INPUTS; input++) {
        targets->samples_added[input] = 0;
        targets->headers_added[input] = 0;
        targets->header_status[input] = 1;
    }
    while (bytes > 0)
        bytes -= read_from_record(&unpacking, bytes);
    if (card->host.buffer_bytes >= LARGE_BUFFER_BYTES) {
        for (int input = 0; input < ADQ7_INPUTS; input++)
            find_sources_in_large_store(&unpacking.lists[input]);
    }

    struct calibration calibration = card->calibration;
    card->host.is_copying = true;
    UNLOCKED {
        for (int input = 0; input < ADQ7_INPUTS; input++) {
            copy_pieces(&unpacking.lists[input], &calibration);
            free(unpacking.lists[input].pieces);
        }
    }
    card->host.is_copying = false;
    announce();
}
