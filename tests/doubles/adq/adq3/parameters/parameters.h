/* The values of an ADQ3's parameter sets. These are not the SDK's structs: callers see only JSON.
 * Every integer and every enum is kept as a long long. */
#ifndef PARAMETERS_H
#define PARAMETERS_H

#include "adq.h"

#define MAX_BUFFERS 16
#define MAX_ADDRESS_SLOTS 64
#define FIRST_NEW_API 10 /* Keys and headers changed with this version. */

enum {
    SET_ACQUISITION = 1,
    SET_TRANSFER = 2,
    SET_READOUT = 3,
    SET_CONSTANT = 4,
    SET_LEVEL = 6,
    SET_SAMPLE_SKIP = 8,
    SET_TEST_PATTERN = 9,
    SET_PERIODIC = 10,
    SET_FRONTEND = 13,
    SET_TOP = 19,
    SET_CLOCK = 40,
};

enum { TRIGGER_INVALID = 0 }; /* The other sources have the numbers of the ADQ7's trigger modes. */
enum { EDGE_FALLING, EDGE_RISING };
enum { MARKER_HOST_AUTO, MARKER_HOST_MANUAL, MARKER_USER_ADDRESS };
enum { OWNER_API, OWNER_USER };
enum { SOURCE_DISABLE, SOURCE_COUNT_UP, SOURCE_COUNT_DOWN, SOURCE_TRIANGLE };

/* Everything that can be set for one channel, from all the sets. */
struct channel_parameters {
    /* Acquisition. */
    long long horizontal_offset;
    long long record_length;
    long long nof_records;
    long long trigger_source;
    long long trigger_edge;
    long long nof_bits_per_sample;
    long long acquires_dynamic_length;

    /* Transfer. */
    long long record_buffer_bus_address[MAX_ADDRESS_SLOTS];
    long long metadata_buffer_bus_address[MAX_ADDRESS_SLOTS];
    long long marker_buffer_bus_address[MAX_ADDRESS_SLOTS];
    long long nof_buffers;
    long long record_size;
    long long record_buffer_size;
    long long metadata_buffer_size;
    long long infinite_record_length_enabled;
    long long dynamic_record_length_enabled;
    long long metadata_enabled;

    /* Readout. */
    long long nof_record_buffers_in_array;
    long long incomplete_records_enabled;

    /* Constants. */
    double base_sampling_rate;
    double input_ranges[1];
    long long nof_bytes_per_sample;

    /* The smaller sets. */
    long long level;
    long long arm_hysteresis;
    long long skip_factor;
    long long pattern_source;
    double input_range;
    double dc_offset;
};

struct parameters {
    struct channel_parameters channel[MAX_INPUTS];

    /* Transfer. */
    long long marker_mode;
    long long write_lock_enabled;
    long long transfer_records_to_host_enabled;
    long long record_buffer_memory_owner;
    long long packed_buffers_enabled;
    long long continue_on_overflow_enabled;

    /* Readout. */
    long long memory_owner;

    /* Constants. */
    long long nof_channels;
    const char *serial_number;
    const char *product_name;
    const char *firmware_type;
    const char *firmware_name;
    long long record_buffer_size_step;

    /* The periodic source and the clock. */
    long long period;
    double frequency;
    double sampling_frequency;
};

/* Why parameters were refused. */
struct reason {
    char text[300];
};

/* Writes the reason, and returns false. */
bool refuse(struct reason *reason, const char *format, ...) PRINTF_LIKE(2, 3);

void parameters_initialize(struct parameters *parameters, const struct card *card);

/* Brings the constants up to date with the knobs and the clock. */
void parameters_refresh_constants(struct parameters *parameters, const struct card *card);

/* Makes the silent changes that the knobs ask for, to values that have just been set. */
void parameters_adjust(struct parameters *parameters);

/* Checks the values of one set, or of all of them for SET_TOP. */
bool parameters_check(const struct parameters *parameters, int set, struct reason *reason);

/* Returns the input with the lowest number that acquires records, or -1. */
int first_active_input(const struct parameters *parameters);

static inline bool is_new_api(void) { return knobs.api >= FIRST_NEW_API; }

static inline size_t header_bytes(void) { return is_new_api() ? 72 : 64; }

static inline bool uses_own_buffers(const struct parameters *parameters)
{
    return parameters->record_buffer_memory_owner == OWNER_USER || !parameters->transfer_records_to_host_enabled;
}

int installed_channels(void);

#endif
