/* The values that an ADQ3 refuses when they are set or validated. */
#include "parameters.h"

#define FEWEST_BUFFERS 2

static bool check_acquisition(const struct channel_parameters *channel, int input, struct reason *reason)
{
    if (channel->nof_records == 0)
        return true;
    if (input >= installed_channels())
        return refuse(reason, "channel %d does not exist, but has records", input);
    if (channel->nof_records < -1)
        return refuse(reason, "channel %d: nof_records is %lld", input, channel->nof_records);
    if (channel->record_length <= 0 || channel->record_length > UINT32_MAX)
        return refuse(reason, "channel %d: record_length %lld is out of range", input, channel->record_length);
    if (channel->nof_bits_per_sample != 8 * channel->nof_bytes_per_sample)
        return refuse(reason, "channel %d: the firmware has no %lld-bit samples", input, channel->nof_bits_per_sample);
    return true;
}

static bool check_transfer(const struct parameters *parameters, int input, struct reason *reason)
{
    const struct channel_parameters *channel = &parameters->channel[input];
    long long most_buffers = smaller(MAX_BUFFERS, knobs.address_slots);
    long long bytes = channel->record_buffer_size;
    long long chunk = knobs.chunk;
    if (channel->nof_buffers == 0)
        return true;
    if (input >= installed_channels())
        return refuse(reason, "channel %d does not exist, but has buffers", input);
    if (channel->nof_buffers < FEWEST_BUFFERS || channel->nof_buffers > most_buffers)
        return refuse(reason, "channel %d: nof_buffers %lld is not between %d and %lld", input, channel->nof_buffers,
                      FEWEST_BUFFERS, most_buffers);
    if (channel->record_size <= 0 || bytes <= 0)
        return refuse(reason, "channel %d is active, but has a size of 0", input);
    if (bytes % channel->record_size != 0)
        return refuse(reason, "channel %d: record_buffer_size %lld is not a whole number of records", input, bytes);
    if (chunk > 0 && bytes % chunk != 0)
        return refuse(reason, "channel %d: record_buffer_size %lld is not a multiple of %lld", input, bytes, chunk);
    if (bytes > UINT32_MAX || (!uses_own_buffers(parameters) && bytes > knobs.max_transfer_bytes))
        return refuse(reason, "channel %d: record_buffer_size %lld is too large", input, bytes);

    long long all_headers = bytes / channel->record_size * header_bytes();
    if (channel->metadata_enabled && channel->metadata_buffer_size < all_headers)
        return refuse(reason, "channel %d: metadata_buffer_size %lld is too small for %lld bytes of headers", input,
                      channel->metadata_buffer_size, all_headers);
    return true;
}

static bool check_readout(const struct channel_parameters *channel, int input, struct reason *reason)
{
    long long in_array = channel->nof_record_buffers_in_array;
    if (in_array < 0 && in_array != knobs.follow_constant)
        return refuse(reason, "channel %d: nof_record_buffers_in_array is %lld", input, in_array);
    return true;
}

static bool covers(int set, int wanted) { return set == wanted || set == SET_TOP; }

static bool check_channel(const struct parameters *parameters, int input, int set, struct reason *reason)
{
    const struct channel_parameters *channel = &parameters->channel[input];
    if (covers(set, SET_ACQUISITION) && !check_acquisition(channel, input, reason))
        return false;
    if (covers(set, SET_TRANSFER) && !check_transfer(parameters, input, reason))
        return false;
    if (covers(set, SET_READOUT) && !check_readout(channel, input, reason))
        return false;
    if (input >= installed_channels())
        return true;
    if (channel->skip_factor < 1)
        return refuse(reason, "channel %d: skip_factor is %lld", input, channel->skip_factor);
    if (channel->level < INT16_MIN || channel->level > INT16_MAX)
        return refuse(reason, "channel %d: level %lld is out of range", input, channel->level);
    if (channel->input_range <= 0)
        return refuse(reason, "channel %d: input_range is not positive", input);
    return true;
}

bool parameters_check(const struct parameters *parameters, int set, struct reason *reason)
{
    if (set == SET_CONSTANT)
        return refuse(reason, "the constant parameters cannot be set");
    if (parameters->period < 0 || (parameters->period == 0 && parameters->frequency <= 0))
        return refuse(reason, "the periodic source has neither a positive period nor a positive frequency");
    if (parameters->sampling_frequency <= 0)
        return refuse(reason, "sampling_frequency is not positive");
    for (int input = 0; input < MAX_INPUTS; input++) {
        if (!check_channel(parameters, input, set, reason))
            return false;
    }
    return true;
}
