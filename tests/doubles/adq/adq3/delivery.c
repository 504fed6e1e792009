#include "delivery.h"

#include "adq3.h"

#include <string.h>

enum { STATUS_END_MISSING = 2, STATUS_RISING_EDGE = 8, STATUS_MEMORY_SHIFT = 5 };
enum { FORMAT_INT16, FORMAT_INT32 };

#define TIME_UNIT 25e-12
#define JUNK_TIME 0x5A5A5A5A5A5A5A5A

struct header common_header(struct card *card, int input)
{
    const struct channel_parameters *channel = &parameters_of(card)->channel[input];
    double seconds_per_sample = channel->skip_factor / channel->base_sampling_rate;
    struct header header = {
        .version_major = is_new_api() ? 2 : 1,
        .record_status = acquisition_memory_eighths(card) << STATUS_MEMORY_SHIFT,
        .channel = input,
        .data_format = channel->nof_bytes_per_sample == sizeof(int16_t) ? FORMAT_INT16 : FORMAT_INT32,
        .sampling_period = seconds_per_sample / TIME_UNIT + 0.5,
    };
    if (channel->trigger_edge == EDGE_RISING)
        header.record_status |= STATUS_RISING_EDGE;
    if (is_new_api())
        header.time_unit.in_version_2 = TIME_UNIT;
    else
        header.time_unit.in_version_1 = TIME_UNIT;
    memcpy(header.serial_number, card->serial, sizeof header.serial_number);
    return header;
}

static void write_header(char *to, const struct record_run *record, const struct delivery *delivery)
{
    struct header header = delivery->common_header;
    header.record_length = record->length;
    header.record_number = record->first_number;
    header.timestamp = delivery->has_valid_times ? record_timestamp(record) : JUNK_TIME;
    header.record_start = delivery->has_valid_times ? 0 : JUNK_TIME;
    if (record->damaged)
        header.record_status |= STATUS_END_MISSING;
    memcpy(to, &header, delivery->header_bytes);
}

void deliver_records(struct backlog *records, const struct delivery *delivery)
{
    if (!delivery->samples && !delivery->headers)
        backlog_clear(records);
    for (size_t index = 0; records->records > 0; index++) {
        struct record_run record = backlog_take(records, 1);
        if (delivery->samples) {
            char *to = delivery->samples + index * delivery->sample_stride;
            record_compose(to, &record, &records->origin, 0, record.length, NULL);
        }
        if (delivery->headers)
            write_header(delivery->headers + index * delivery->header_stride, &record, delivery);
    }
}
