#include "host_buffer.h"

#include "data/ramp.h"
#include "delivery.h"

#include <stdlib.h>
#include <string.h>

#define SCRIBBLE 0xDD
#define GAP_BYTES 64 /* between scattered records, and between their headers */

struct record {
    void *header;
    void *data;
    uint64_t size;
};

union record_array {
    struct {
        struct record **record;
        int32_t nof_records;
    } pointer_first;
    struct {
        int32_t nof_records;
        struct record **record;
    } count_first;
};

struct host_buffer {
    size_t record_count;
    size_t record_bytes;
    size_t records_per_part;
    size_t part_count;
    bool is_scattered;

    char *own_samples;
    size_t sample_stride;
    bool uses_own_samples; /* Otherwise the records point into the large store of the ramp. */
    char *headers;         /* NULL without metadata */
    size_t header_stride;
    size_t header_bytes;

    struct record *records;
    struct record **record_pointers;
    union record_array *arrays; /* by part; NULL if the parts are single records */

    bool *is_lent; /* by part */
    size_t lent_parts;
    size_t next_part; /* It equals part_count when there is nothing left to lend. */
};

struct host_buffer *host_buffer_create(const struct buffer_ring *ring, size_t records_per_array)
{
    struct host_buffer *buffer = allocate(sizeof *buffer);
    size_t count = ring->records_per_buffer;
    buffer->record_count = count;
    buffer->record_bytes = ring->record_bytes;
    buffer->records_per_part = larger(records_per_array, 1);
    buffer->part_count = (count + buffer->records_per_part - 1) / buffer->records_per_part;
    buffer->next_part = buffer->part_count;
    buffer->is_scattered = knobs.scattered_records;

    size_t gap = buffer->is_scattered ? GAP_BYTES : 0;
    buffer->sample_stride = ring->record_bytes + gap;
    buffer->header_bytes = header_bytes();
    buffer->header_stride = buffer->header_bytes + gap;
    if (ring->has_headers)
        buffer->headers = allocate(count * buffer->header_stride);

    buffer->records = allocate(count * sizeof *buffer->records);
    buffer->record_pointers = allocate(count * sizeof *buffer->record_pointers);
    for (size_t index = 0; index < count; index++)
        buffer->record_pointers[index] = &buffer->records[index];
    if (records_per_array > 0)
        buffer->arrays = allocate(buffer->part_count * sizeof *buffer->arrays);
    buffer->is_lent = allocate(buffer->part_count * sizeof *buffer->is_lent);
    return buffer;
}

void host_buffer_destroy(struct host_buffer *buffer)
{
    if (!buffer)
        return;
    free(buffer->own_samples);
    free(buffer->headers);
    free(buffer->records);
    free(buffer->record_pointers);
    free(buffer->arrays);
    free(buffer->is_lent);
    free(buffer);
}

/* Returns the records' samples in the large store, or NULL if they have to be composed. */
static char *find_prepared_samples(const struct host_buffer *buffer, const struct backlog *records)
{
    bool is_large = buffer->record_count * buffer->record_bytes >= LARGE_BUFFER_BYTES;
    if (!is_large || buffer->is_scattered || !backlog_is_default_data(records))
        return NULL;
    uint64_t position = record_ramp_position(backlog_oldest(records), &records->origin);
    return (char *)ramp_in_large_store(position, records->samples);
}

void host_buffer_fill(struct host_buffer *buffer, struct card *card, struct backlog *records)
{
    char *samples = find_prepared_samples(buffer, records);
    buffer->uses_own_samples = !samples;
    if (buffer->uses_own_samples) {
        if (!buffer->own_samples)
            buffer->own_samples = allocate(buffer->record_count * buffer->sample_stride);
        samples = buffer->own_samples;
    }
    struct delivery delivery = {
        .samples = buffer->uses_own_samples ? samples : NULL,
        .sample_stride = buffer->sample_stride,
        .headers = buffer->headers,
        .header_stride = buffer->header_stride,
        .header_bytes = buffer->header_bytes,
        .common_header = common_header(card, records->origin.input),
        .has_valid_times = true,
    };
    deliver_records(records, &delivery);

    for (size_t index = 0; index < buffer->record_count; index++) {
        buffer->records[index] = (struct record){
            .header = buffer->headers ? buffer->headers + index * buffer->header_stride : NULL,
            .data = samples + index * buffer->sample_stride,
            .size = buffer->record_bytes,
        };
    }
    buffer->next_part = 0;
}

bool host_buffer_has_parts_to_lend(const struct host_buffer *buffer) { return buffer->next_part < buffer->part_count; }

size_t host_buffer_lent_parts(const struct host_buffer *buffer) { return buffer->lent_parts; }

static size_t records_in_part(const struct host_buffer *buffer, size_t part)
{
    return smaller(buffer->records_per_part, buffer->record_count - part * buffer->records_per_part);
}

int64_t host_buffer_lend(struct host_buffer *buffer, void **pointer)
{
    size_t part = buffer->next_part++;
    buffer->is_lent[part] = true;
    buffer->lent_parts++;
    if (!buffer->arrays) {
        *pointer = &buffer->records[part];
        return buffer->record_bytes;
    }

    union record_array *array = &buffer->arrays[part];
    struct record **first = &buffer->record_pointers[part * buffer->records_per_part];
    size_t count = records_in_part(buffer, part);
    memset(array, 0, sizeof *array);
    if (knobs.array_count_first) {
        array->count_first.nof_records = count;
        array->count_first.record = first;
    } else {
        array->pointer_first.record = first;
        array->pointer_first.nof_records = count;
    }
    *pointer = array;
    return count;
}

static void end_loan(struct host_buffer *buffer, size_t part)
{
    size_t first = part * buffer->records_per_part;
    size_t count = records_in_part(buffer, part);
    if (buffer->uses_own_samples)
        memset(buffer->own_samples + first * buffer->sample_stride, SCRIBBLE, count * buffer->sample_stride);
    if (buffer->headers)
        memset(buffer->headers + first * buffer->header_stride, SCRIBBLE, count * buffer->header_stride);
    buffer->is_lent[part] = false;
    buffer->lent_parts--;
}

bool host_buffer_take_back(struct host_buffer *buffer, const void *pointer)
{
    uintptr_t first_part = buffer->arrays ? (uintptr_t)buffer->arrays : (uintptr_t)buffer->records;
    size_t part_bytes = buffer->arrays ? sizeof *buffer->arrays : sizeof *buffer->records;
    uintptr_t offset = (uintptr_t)pointer - first_part;
    size_t part = offset / part_bytes;
    if (offset % part_bytes != 0 || part >= buffer->part_count || !buffer->is_lent[part])
        return false;
    end_loan(buffer, part);
    return true;
}

void host_buffer_revoke(struct host_buffer *buffer)
{
    for (size_t part = 0; part < buffer->part_count; part++) {
        if (buffer->is_lent[part])
            end_loan(buffer, part);
    }
    buffer->next_part = buffer->part_count;
}
