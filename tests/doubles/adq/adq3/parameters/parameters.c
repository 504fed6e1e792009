/* The values that an ADQ3's parameters have by themselves. */
#include "parameters.h"

#include <stdarg.h>
#include <stdio.h>

#define BASE_SAMPLING_RATE 2.5e9
#define INPUT_RANGE_MILLIVOLTS 500

bool refuse(struct reason *reason, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason->text, sizeof reason->text, format, arguments);
    va_end(arguments);
    return false;
}

int installed_channels(void)
{
    switch (knobs.product) {
    case PRODUCT_ADQ30:
        return 1;
    case PRODUCT_ADQ36:
        return 4;
    default:
        return 2;
    }
}

static const char *product_name(void)
{
    switch (knobs.product) {
    case PRODUCT_ADQ30:
        return "ADQ30";
    case PRODUCT_ADQ33:
        return "ADQ33";
    case PRODUCT_ADQ35:
        return "ADQ35";
    case PRODUCT_ADQ36:
        return "ADQ36";
    default:
        return "ADQ32";
    }
}

void parameters_refresh_constants(struct parameters *parameters, const struct card *card)
{
    bool is_atd = knobs.firmware_atd;
    parameters->nof_channels = installed_channels();
    parameters->serial_number = card->serial;
    parameters->product_name = product_name();
    parameters->firmware_type = is_atd ? "ADQ_FIRMWARE_TYPE_FWATD" : "ADQ_FIRMWARE_TYPE_FWDAQ";
    parameters->firmware_name = is_atd ? "FWATD" : "FWDAQ";
    parameters->record_buffer_size_step = knobs.chunk;
    for (int input = 0; input < MAX_INPUTS; input++) {
        struct channel_parameters *channel = &parameters->channel[input];
        channel->base_sampling_rate = 0;
        channel->input_ranges[0] = 0;
        channel->nof_bytes_per_sample = 0;
        if (input >= installed_channels())
            continue;
        channel->base_sampling_rate = parameters->sampling_frequency;
        channel->input_ranges[0] = INPUT_RANGE_MILLIVOLTS;
        channel->nof_bytes_per_sample = is_atd ? 4 : 2;
    }
}

void parameters_initialize(struct parameters *parameters, const struct card *card)
{
    *parameters = (struct parameters){
        .transfer_records_to_host_enabled = 1,
        .continue_on_overflow_enabled = is_new_api() ? knobs.continue_on_overflow_default : 0,
        .frequency = 1000,
        .sampling_frequency = BASE_SAMPLING_RATE,
    };
    for (int input = 0; input < MAX_INPUTS; input++) {
        parameters->channel[input] = (struct channel_parameters){
            .trigger_source = TRIGGER_INVALID,
            .trigger_edge = EDGE_RISING,
            .nof_bits_per_sample = knobs.firmware_atd ? 32 : 16,
            .arm_hysteresis = 100,
            .skip_factor = 1,
            .input_range = INPUT_RANGE_MILLIVOLTS,
        };
    }
    parameters_refresh_constants(parameters, card);
}

static void adjust_addresses(long long *addresses)
{
    for (int slot = 0; slot < MAX_ADDRESS_SLOTS; slot++) {
        if (knobs.ignores_json_addresses)
            addresses[slot] = 0;
        if (knobs.truncates_addresses)
            addresses[slot] &= UINT32_MAX;
    }
}

void parameters_adjust(struct parameters *parameters)
{
    long long multiple = knobs.rounds_record_length;
    for (int input = 0; input < MAX_INPUTS; input++) {
        struct channel_parameters *channel = &parameters->channel[input];
        bool is_plausible = channel->record_length > 0 && channel->record_length <= UINT32_MAX;
        if (multiple > 0 && is_plausible)
            channel->record_length = (channel->record_length + multiple - 1) / multiple * multiple;
        adjust_addresses(channel->record_buffer_bus_address);
        adjust_addresses(channel->metadata_buffer_bus_address);
        adjust_addresses(channel->marker_buffer_bus_address);
    }
}

int first_active_input(const struct parameters *parameters)
{
    for (int input = 0; input < MAX_INPUTS; input++) {
        if (parameters->channel[input].nof_records != 0)
            return input;
    }
    return -1;
}
