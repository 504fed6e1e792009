/* The keys of each parameter set. */
#include "schema.h"

#include <string.h>

#define LAST_API_WITHOUT_SAMPLE_SIZE 4

static bool is_old_api(void) { return !is_new_api(); }

static bool has_bytes_per_sample(void) { return is_old_api() && knobs.api > LAST_API_WITHOUT_SAMPLE_SIZE; }

static bool has_addresses(void) { return !knobs.no_json_addresses; }

static int channel_count(void) { return knobs.short_channel_arrays ? installed_channels() : MAX_INPUTS; }

static int address_count(void) { return smaller(knobs.address_slots, MAX_ADDRESS_SLOTS); }

static int input_range_count(void) { return 1; }

#define IN_CARD(member) .offset = offsetof(struct parameters, member)
#define IN_CHANNEL(member) .offset = offsetof(struct channel_parameters, member)

/* A key that has the name of the member that keeps its value. */
#define CARD_KEY(member, field_type) .key = #member, .type = field_type, IN_CARD(member)
#define CHANNEL_KEY(member, field_type) .key = #member, .type = field_type, IN_CHANNEL(member)

#define ID(id) .key = "id", .type = FIELD_ID, .set = id
#define GROUP(name, fields) .key = name, .type = FIELD_OBJECT, .members = fields
#define CHANNELS(fields) GROUP("channel", fields), IN_CARD(channel), .array_length = channel_count
#define ADDRESSES(member) CHANNEL_KEY(member, FIELD_UINT64), .array_length = address_count, .is_present = has_addresses

static const struct enum_name event_sources[] = {
    {"ADQ_EVENT_SOURCE_INVALID", TRIGGER_INVALID},
    {"ADQ_EVENT_SOURCE_SOFTWARE", TRIGGER_SOFTWARE},
    {"ADQ_EVENT_SOURCE_TRIG", TRIGGER_TRIG},
    {"ADQ_EVENT_SOURCE_LEVEL", TRIGGER_LEVEL},
    {"ADQ_EVENT_SOURCE_PERIODIC", TRIGGER_INTERNAL},
    {"ADQ_EVENT_SOURCE_SYNC", TRIGGER_SYNC},
    {0},
};

static const struct enum_name edges[] = {
    {"ADQ_EDGE_FALLING", EDGE_FALLING},
    {"ADQ_EDGE_RISING", EDGE_RISING},
    {0},
};

static const struct enum_name marker_modes[] = {
    {"ADQ_MARKER_MODE_HOST_AUTO", MARKER_HOST_AUTO},
    {"ADQ_MARKER_MODE_HOST_MANUAL", MARKER_HOST_MANUAL},
    {"ADQ_MARKER_MODE_USER_ADDR", MARKER_USER_ADDRESS},
    {0},
};

static const struct enum_name memory_owners[] = {
    {"ADQ_MEMORY_OWNER_API", OWNER_API},
    {"ADQ_MEMORY_OWNER_USER", OWNER_USER},
    {0},
};

static const struct enum_name pattern_sources[] = {
    {"ADQ_TEST_PATTERN_SOURCE_DISABLE", SOURCE_DISABLE},
    {"ADQ_TEST_PATTERN_SOURCE_COUNT_UP", SOURCE_COUNT_UP},
    {"ADQ_TEST_PATTERN_SOURCE_COUNT_DOWN", SOURCE_COUNT_DOWN},
    {"ADQ_TEST_PATTERN_SOURCE_TRIANGLE", SOURCE_TRIANGLE},
    {0},
};

static const struct field acquisition_channel[] = {
    {CHANNEL_KEY(horizontal_offset, FIELD_INT64)},
    {CHANNEL_KEY(record_length, FIELD_INT64)},
    {CHANNEL_KEY(nof_records, FIELD_INT64)},
    {CHANNEL_KEY(trigger_source, FIELD_ENUM), .names = event_sources},
    {CHANNEL_KEY(trigger_edge, FIELD_ENUM), .names = edges},
    {CHANNEL_KEY(nof_bits_per_sample, FIELD_INT32), .is_present = is_new_api},
    {"bytes_per_sample", FIELD_INT32, IN_CHANNEL(nof_bytes_per_sample), .is_present = has_bytes_per_sample},
    {"dynamic_record_length_enabled", FIELD_INT32, IN_CHANNEL(acquires_dynamic_length), .is_present = is_new_api},
    {0},
};

static const struct field acquisition[] = {{ID(SET_ACQUISITION)}, {CHANNELS(acquisition_channel)}, {0}};

static const struct field transfer_common[] = {
    {CARD_KEY(marker_mode, FIELD_ENUM), .names = marker_modes},
    {CARD_KEY(write_lock_enabled, FIELD_INT32)},
    {CARD_KEY(transfer_records_to_host_enabled, FIELD_INT32), .is_present = is_old_api},
    {CARD_KEY(record_buffer_memory_owner, FIELD_ENUM), .names = memory_owners, .is_present = is_new_api},
    {CARD_KEY(packed_buffers_enabled, FIELD_INT32)},
    {CARD_KEY(continue_on_overflow_enabled, FIELD_INT32), .is_present = is_new_api},
    {0},
};

static const struct field transfer_channel[] = {
    {ADDRESSES(record_buffer_bus_address)},
    {ADDRESSES(metadata_buffer_bus_address)},
    {ADDRESSES(marker_buffer_bus_address)},
    {CHANNEL_KEY(nof_buffers, FIELD_INT64)},
    {CHANNEL_KEY(record_size, FIELD_INT64)},
    {CHANNEL_KEY(record_buffer_size, FIELD_INT64)},
    {CHANNEL_KEY(metadata_buffer_size, FIELD_INT64)},
    {"record_length_infinite_enabled", FIELD_INT32, IN_CHANNEL(infinite_record_length_enabled),
     .is_present = is_old_api},
    {CHANNEL_KEY(infinite_record_length_enabled, FIELD_INT32), .is_present = is_new_api},
    {CHANNEL_KEY(dynamic_record_length_enabled, FIELD_INT32), .is_present = is_new_api},
    {CHANNEL_KEY(metadata_enabled, FIELD_INT32)},
    {0},
};

static const struct field transfer[] = {
    {ID(SET_TRANSFER)},
    {GROUP("common", transfer_common)},
    {CHANNELS(transfer_channel)},
    {0},
};

static const struct field readout_common[] = {{CARD_KEY(memory_owner, FIELD_ENUM), .names = memory_owners}, {0}};

static const struct field readout_channel[] = {
    {CHANNEL_KEY(nof_record_buffers_in_array, FIELD_INT64), .is_present = is_new_api},
    {CHANNEL_KEY(incomplete_records_enabled, FIELD_INT32)},
    {0},
};

static const struct field readout[] = {
    {ID(SET_READOUT)},
    {GROUP("common", readout_common)},
    {CHANNELS(readout_channel)},
    {0},
};

static const struct field firmware[] = {
    {"type", FIELD_TEXT, IN_CARD(firmware_type)},
    {"name", FIELD_TEXT, IN_CARD(firmware_name)},
    {0},
};

static const struct field constant_channel[] = {
    {CHANNEL_KEY(base_sampling_rate, FIELD_DOUBLE)},
    {"input_range", FIELD_DOUBLE, IN_CHANNEL(input_ranges), .array_length = input_range_count},
    {CHANNEL_KEY(nof_bytes_per_sample, FIELD_INT32), .is_present = is_new_api},
    {0},
};

static const struct field constant[] = {
    {ID(SET_CONSTANT)},
    {CARD_KEY(nof_channels, FIELD_INT32)},
    {CARD_KEY(serial_number, FIELD_TEXT)},
    {CARD_KEY(product_name, FIELD_TEXT)},
    {GROUP("firmware", firmware), .is_present = is_new_api},
    {CARD_KEY(firmware_name, FIELD_TEXT), .is_present = is_old_api},
    {CARD_KEY(record_buffer_size_step, FIELD_INT32), .is_present = is_new_api},
    {CHANNELS(constant_channel)},
    {0},
};

static const struct field level_channel[] = {
    {CHANNEL_KEY(level, FIELD_INT32)},
    {CHANNEL_KEY(arm_hysteresis, FIELD_INT32)},
    {0},
};

static const struct field level[] = {{ID(SET_LEVEL)}, {CHANNELS(level_channel)}, {0}};

static const struct field sample_skip_channel[] = {{CHANNEL_KEY(skip_factor, FIELD_INT64)}, {0}};

static const struct field sample_skip[] = {{ID(SET_SAMPLE_SKIP)}, {CHANNELS(sample_skip_channel)}, {0}};

static const struct field test_pattern_channel[] = {
    {"source", FIELD_ENUM, IN_CHANNEL(pattern_source), .names = pattern_sources},
    {0},
};

static const struct field test_pattern[] = {{ID(SET_TEST_PATTERN)}, {CHANNELS(test_pattern_channel)}, {0}};

static const struct field periodic[] = {
    {ID(SET_PERIODIC)},
    {CARD_KEY(period, FIELD_INT64)},
    {CARD_KEY(frequency, FIELD_DOUBLE)},
    {0},
};

static const struct field frontend_channel[] = {
    {CHANNEL_KEY(input_range, FIELD_DOUBLE)},
    {CHANNEL_KEY(dc_offset, FIELD_DOUBLE)},
    {0},
};

static const struct field frontend[] = {{ID(SET_FRONTEND)}, {CHANNELS(frontend_channel)}, {0}};

static const struct field clock_system[] = {{ID(SET_CLOCK)}, {CARD_KEY(sampling_frequency, FIELD_DOUBLE)}, {0}};

static const struct field signal_processing[] = {{GROUP("sample_skip", sample_skip)}, {0}};

static const struct field event_source[] = {{GROUP("periodic", periodic)}, {GROUP("level", level)}, {0}};

static const struct field top[] = {
    {ID(SET_TOP)},
    {GROUP("constant", constant)},
    {GROUP("afe", frontend)},
    {GROUP("event_source", event_source)},
    {GROUP("signal_processing", signal_processing)},
    {GROUP("test_pattern", test_pattern)},
    {GROUP("acquisition", acquisition)},
    {GROUP("transfer", transfer)},
    {GROUP("readout", readout)},
    {0},
};

static const struct parameter_set sets[] = {
    {SET_ACQUISITION, "ADQ_PARAMETER_ID_DATA_ACQUISITION", acquisition},
    {SET_TRANSFER, "ADQ_PARAMETER_ID_DATA_TRANSFER", transfer},
    {SET_READOUT, "ADQ_PARAMETER_ID_DATA_READOUT", readout},
    {SET_CONSTANT, "ADQ_PARAMETER_ID_CONSTANT", constant},
    {SET_LEVEL, "ADQ_PARAMETER_ID_EVENT_SOURCE_LEVEL", level},
    {SET_SAMPLE_SKIP, "ADQ_PARAMETER_ID_SAMPLE_SKIP", sample_skip},
    {SET_TEST_PATTERN, "ADQ_PARAMETER_ID_TEST_PATTERN", test_pattern},
    {SET_PERIODIC, "ADQ_PARAMETER_ID_EVENT_SOURCE_PERIODIC", periodic},
    {SET_FRONTEND, "ADQ_PARAMETER_ID_ANALOG_FRONTEND", frontend},
    {SET_TOP, "ADQ_PARAMETER_ID_TOP", top},
    {SET_CLOCK, "ADQ_PARAMETER_ID_CLOCK_SYSTEM", clock_system},
    {0},
};

const struct parameter_set *set_with_id(int id)
{
    for (const struct parameter_set *set = sets; set->name; set++) {
        if (set->id == id)
            return set;
    }
    return NULL;
}

const struct parameter_set *set_with_name(const char *name)
{
    for (const struct parameter_set *set = sets; set->name; set++) {
        if (strcmp(set->name, name) == 0)
            return set;
    }
    return NULL;
}
