/* The ADQ3's calls that get and set parameters as JSON. */
#include "adq3/adq3.h"
#include "schema.h"

#include <stdlib.h>
#include <string.h>

/* Returns the text's length with its NUL, or an error. */
static int write_set(const char *function, const struct parameters *parameters, int id, char *text, size_t room,
                     int format)
{
    const struct parameter_set *set = set_with_id(id);
    if (!text) {
        violation(function, "the string is NULL");
        return ADQ3_INVALID;
    }
    if (!set) {
        refusal(function, "unknown parameter id %d", id);
        return ADQ3_INVALID;
    }
    char *json = set_to_json(set, parameters, format != 0);
    size_t size = strlen(json) + 1;
    if (size <= room)
        memcpy(text, json, size);
    else
        refusal(function, "the string has room for %zu characters, but needs %zu", room, size);
    free(json);
    return size <= room ? (int)size : ADQ3_INVALID;
}

EXPORT int ADQ_InitializeParametersString(void *unit, int adq_num, int id, char *text, size_t room, int format)
{
    ENTER_ADQ3(unit, adq_num);
    struct parameters defaults;
    parameters_initialize(&defaults, card);
    return write_set(__func__, &defaults, id, text, room, format);
}

EXPORT int ADQ_GetParametersString(void *unit, int adq_num, int id, char *text, size_t room, int format)
{
    ENTER_ADQ3(unit, adq_num);
    return write_set(__func__, parameters_of(card), id, text, room, format);
}

static const struct parameter_set *set_named_by(const struct json *json)
{
    const struct json *id = json_member(json, "id");
    return id && id->kind == JSON_STRING ? set_with_name(id->text) : NULL;
}

/* The card's parameters as they would be after a set. */
struct change {
    struct parameters parameters;
    const struct parameter_set *set;
    struct reason reason;
};

static bool prepare_change(struct card *card, const char *text, size_t length, struct change *change)
{
    struct json *json = json_parse(text, length);
    if (!json)
        return refuse(&change->reason, "the string is not valid JSON");
    change->parameters = *parameters_of(card);
    change->set = set_named_by(json);
    bool is_read;
    if (change->set)
        is_read = set_from_json(change->set, json, &change->parameters, &change->reason);
    else
        is_read = refuse(&change->reason, "the key id is missing, or names no parameter set");
    json_free(json);
    if (!is_read)
        return false;

    parameters_refresh_constants(&change->parameters, card);
    parameters_adjust(&change->parameters);
    return parameters_check(&change->parameters, change->set->id, &change->reason);
}

static int internal_pattern(long long source)
{
    switch (source) {
    case SOURCE_COUNT_UP:
        return PATTERN_UP;
    case SOURCE_COUNT_DOWN:
        return PATTERN_DOWN;
    case SOURCE_TRIANGLE:
        return PATTERN_UP_AND_DOWN;
    default:
        return PATTERN_OFF;
    }
}

/* Hands the settings to the model of the card, and shows those of the first active input in the counters. */
static void apply_to_card(struct card *card, const struct parameters *parameters)
{
    int first = first_active_input(parameters);
    const struct channel_parameters *channel = &parameters->channel[first < 0 ? 0 : first];
    acquisition_catch_up(card);
    card->trigger = channel->trigger_source;
    card->period = parameters->period;
    if (parameters->period == 0)
        card->period = parameters->sampling_frequency / parameters->frequency;

    long long mask = 0;
    for (int input = 0; input < MAX_INPUTS; input++) {
        card->patterns[input] = internal_pattern(parameters->channel[input].pattern_source);
        if (parameters->channel[input].nof_records != 0)
            mask |= 1 << input;
    }
    counters.mask = mask;
    counters.trigger = channel->trigger_source;
    counters.edge = channel->trigger_edge;
    counters.period = parameters->period;
    counters.skip = channel->skip_factor;
    counters.pattern = channel->pattern_source;
    counters.level_codes = channel->level;
    counters.delay = channel->horizontal_offset;
    counters.transfer_bytes = channel->record_buffer_size;
    counters.transfer_buffers = channel->nof_buffers;
    announce();
}

static bool can_change_while_running(int id)
{
    return id != SET_ACQUISITION && id != SET_TRANSFER && id != SET_LEVEL && id != SET_SAMPLE_SKIP && id != SET_TOP;
}

EXPORT int ADQ_SetParametersString(void *unit, int adq_num, const char *text, size_t length)
{
    ENTER_ADQ3(unit, adq_num);
    REQUIRE(text, ADQ3_INVALID, "the string is NULL");
    struct change change;
    REFUSE_IF(!prepare_change(card, text, length, &change), ADQ3_INVALID, "%s", change.reason.text);
    REQUIRE(!card->streaming || can_change_while_running(change.set->id), ADQ3_INVALID,
            "%s cannot be set while the acquisition runs", change.set->name);
    *parameters_of(card) = change.parameters;
    apply_to_card(card, &change.parameters);
    return strnlen(text, length);
}

EXPORT int ADQ_ValidateParametersString(void *unit, int adq_num, const char *text, size_t length)
{
    ENTER_ADQ3(unit, adq_num);
    REQUIRE(text, ADQ3_INVALID, "the string is NULL");
    struct change change;
    REFUSE_IF(!prepare_change(card, text, length, &change), ADQ3_INVALID, "%s", change.reason.text);
    return strnlen(text, length);
}
