/* Writes the samples and the headers of an ADQ3's records into memory. */
#ifndef DELIVERY_H
#define DELIVERY_H

#include "adq.h"

/* Version 2 of the record header. Version 1 ends after 64 bytes, and has a float as its time unit. */
struct header {
    uint8_t version_major;
    uint8_t version_minor;
    uint16_t sync_counter;
    uint16_t general_purpose[2];
    uint64_t timestamp;
    int64_t record_start;
    uint32_t record_length;
    uint8_t user_id;
    uint8_t misc;
    uint16_t record_status;
    uint32_t record_number;
    uint8_t channel;
    uint8_t data_format;
    char serial_number[10];
    uint64_t sampling_period;
    union {
        float in_version_1;
        double in_version_2;
    } time_unit;
    uint32_t firmware_specific;
    uint32_t padding;
};

_Static_assert(sizeof(struct header) == 72, "the SDK's layout");

/* Where records go. A NULL pointer leaves that part out. */
struct delivery {
    char *samples;
    size_t sample_stride;
    char *headers;
    size_t header_stride;
    size_t header_bytes;
    struct header common_header; /* the fields that all the records share */
    bool has_valid_times;
};

/* The fields that the headers of an input's next buffer share. It needs the cards' lock. */
struct header common_header(struct card *card, int input);

/* Writes all the records, and leaves the backlog empty. It needs no lock. */
void deliver_records(struct backlog *records, const struct delivery *delivery);

#endif
