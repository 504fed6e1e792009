/* The ADQ3's calls that start, stop and watch an acquisition, on either route. */
#include "adq3.h"
#include "buffer_ring.h"

#include <stdio.h>
#include <string.h>

enum { STATUS_OVERFLOW = 1, STATUS_DRAM = 2, STATUS_ACQUISITION = 3 };

struct parameters *parameters_of(struct card *card)
{
    static struct parameters all_parameters[MAX_CARDS];
    struct parameters *parameters = &all_parameters[card - cards];
    if (!card->has_adq3_parameters) {
        parameters_initialize(parameters, card);
        buffer_rings_free_all(card);
        card->has_adq3_parameters = true;
    }
    parameters_refresh_constants(parameters, card);
    return parameters;
}

void start_on_route(struct card *card, const struct route *route)
{
    const struct parameters *parameters = parameters_of(card);
    struct acquisition_settings settings = {
        .sample_bytes = parameters->channel[0].nof_bytes_per_sample,
        .sample_rate = parameters->sampling_frequency,
        .loses_records_silently = parameters->continue_on_overflow_enabled,
    };
    for (int input = 0; input < MAX_INPUTS; input++) {
        const struct channel_parameters *channel = &parameters->channel[input];
        settings.inputs[input] = (struct input_settings){
            .records = channel->nof_records < 0 ? ENDLESS : (uint64_t)channel->nof_records,
            .record_len = channel->record_length,
            .has_headers = channel->metadata_enabled,
        };
    }
    acquisition_start(card, route, &settings);
}

int await_transfer(struct card *card, long long epoch, long long deadline)
{
    if (now_ns() >= deadline)
        return ADQ3_TIMEOUT;
    long long wake = smaller(deadline, now_ns() + SECOND);
    /* On the peer-to-peer route, the card's thread announces each buffer. */
    if (!card->writing)
        wake = smaller(wake, buffer_rings_next_due(card));
    await_change(wake);
    if (knobs.vanish)
        return ADQ3_IO_ERROR;
    if (!card->streaming || current_epoch(card) != epoch)
        return ADQ3_INTERRUPTED;
    return ADQ3_OK;
}

/* Checks that the parameter sets agree with each other about an active channel. */
static int check_active_channel(const struct channel_parameters *channel, int input)
{
    REFUSE_IF(channel->trigger_source == TRIGGER_INVALID, ADQ3_INVALID, "channel %d has no trigger source", input);
    REFUSE_IF(channel->nof_buffers == 0, ADQ3_INVALID, "channel %d is active, but has no transfer buffers", input);
    bool has_fixed_length = !channel->infinite_record_length_enabled && !channel->dynamic_record_length_enabled &&
                            !channel->acquires_dynamic_length && !channel->incomplete_records_enabled;
    REFUSE_IF(!has_fixed_length, ADQ3_UNSUPPORTED, "the double has only whole records of a fixed length");
    long long bytes = channel->record_length * channel->nof_bytes_per_sample;
    REQUIRE(channel->record_size == bytes, ADQ3_INVALID, "channel %d: record_size is %lld, but a record has %lld bytes",
            input, channel->record_size, bytes);
    return ADQ3_OK;
}

EXPORT int ADQ_StartDataAcquisition(void *unit, int adq_num)
{
    ENTER_ADQ3(unit, adq_num);
    /* This ends any lingering. It lets go of the lock, so the checks come after it. */
    if (!card->streaming)
        card_stop(card, 0);
    REQUIRE(!card->streaming, ADQ3_INVALID, "the acquisition is running already");

    const struct parameters *parameters = parameters_of(card);
    REFUSE_IF(first_active_input(parameters) < 0, ADQ3_INVALID, "no channel is active");
    REFUSE_IF(parameters->packed_buffers_enabled, ADQ3_UNSUPPORTED, "the double has no packed buffers");
    REFUSE_IF(parameters->marker_mode == MARKER_USER_ADDRESS, ADQ3_UNSUPPORTED, "the double writes no markers");
    for (int input = 0; input < MAX_INPUTS; input++) {
        if (parameters->channel[input].nof_records == 0)
            continue;
        int status = check_active_channel(&parameters->channel[input], input);
        if (status != ADQ3_OK)
            return status;
    }
    return uses_own_buffers(parameters) ? peer_start(card) : readout_start(card);
}

EXPORT int ADQ_StopDataAcquisition(void *unit, int adq_num)
{
    ENTER_ADQ3(unit, adq_num);
    if (!card->streaming)
        return ADQ3_OK;
    bool lingers = card->writing && acquisition_is_free_running(card);
    card_stop(card, lingers ? knobs.linger_us * US : 0);
    return knobs.stop_status;
}

static int give_status(void *to, const void *status, size_t size)
{
    memcpy(to, status, size);
    return size;
}

EXPORT int ADQ_GetStatus(void *unit, int adq_num, int id, void *status)
{
    ENTER_ADQ3(unit, adq_num);
    REQUIRE(status, ADQ3_INVALID, "the status is NULL");
    acquisition_catch_up(card);
    const struct acquisition *acquisition = &card->acquisition;

    if (id == STATUS_OVERFLOW) {
        int32_t overflow[2] = {card_read_overflow_flag(card), 0};
        return give_status(status, overflow, sizeof overflow);
    }
    if (id == STATUS_DRAM) {
        uint64_t fill_and_peak[2] = {acquisition_memory_fill(card), acquisition->memory_peak};
        return give_status(status, fill_and_peak, sizeof fill_and_peak);
    }
    REFUSE_IF(id != STATUS_ACQUISITION, ADQ3_INVALID, "unknown status id %d", id);
    int64_t records[MAX_INPUTS];
    for (int input = 0; input < MAX_INPUTS; input++)
        records[input] = smaller(acquisition->triggers, acquisition->settings.inputs[input].records);
    return give_status(status, records, sizeof records);
}

EXPORT const char *ADQAPI_GetRevisionString(void)
{
    ENTER(return NULL);
    static _Thread_local char revision[48];
    snprintf(revision, sizeof revision, "double-api-%lld", (long long)knobs.api);
    return revision;
}
