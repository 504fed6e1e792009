#include "adq.h"

#define DEFAULT_TRIGGERS_PER_SECOND 20000
#define RECORDS_BEFORE_RETRIGGER_OVERFLOW 1000

static bool is_acquiring(const struct card *card)
{
    const struct acquisition *acquisition = &card->acquisition;
    bool is_running = card->streaming && acquisition->route && card->overflow != HALTS;
    return is_running && acquisition->triggers < acquisition->trigger_limit;
}

static bool goes_by_period(const struct card *card)
{
    return knobs.rate < 0 && card->trigger == TRIGGER_INTERNAL && card->period > 0;
}

static double triggers_per_second(const struct card *card)
{
    long long rate = knobs.rate;
    if (card->trigger == TRIGGER_SOFTWARE)
        return 0;
    if (goes_by_period(card))
        return card->acquisition.settings.sample_rate / card->period;
    if (rate < 0)
        return DEFAULT_TRIGGERS_PER_SECOND;
    return (double)rate / card->acquisition.bytes_per_trigger;
}

/* Whether a knob that means "each Nth record" hits this record. */
static bool is_nth(long long every, uint64_t record) { return every > 0 && (record + 1) % every == 0; }

/* How many records, from this one on, such a knob treats as it treats this one. */
static uint64_t records_treated_alike(long long every, uint64_t record)
{
    if (every <= 0)
        return ENDLESS;
    if (is_nth(every, record))
        return 1;
    return every - 1 - record % every;
}

/* The record that overflows even if the memory has room, or ENDLESS. */
static uint64_t planned_overflow(const struct card *card)
{
    long long every = knobs.overflow_every_records;
    uint64_t record = ENDLESS;
    if (card->overflow != SOUND)
        return ENDLESS;
    if (every > 0)
        record = every - 1;
    if (goes_by_period(card) && card->period <= card->acquisition.longest_record)
        record = smaller(record, RECORDS_BEFORE_RETRIGGER_OVERFLOW);
    return record;
}

static void overflow(struct card *card) { card_overflow(card, knobs.overflow_goes_on ? GARBLES : HALTS); }

/* Finds by bisection how many of `count` triggers the memory has room for. */
static uint64_t triggers_that_fit(struct card *card, uint64_t count)
{
    const struct route *route = card->acquisition.route;
    long long memory = knobs.dram_bytes;
    if (route->memory_fill(card, count) <= memory)
        return count;
    uint64_t fitting = 0;
    uint64_t too_many = count;
    while (too_many - fitting > 1) {
        uint64_t middle = fitting + (too_many - fitting) / 2;
        if (route->memory_fill(card, middle) <= memory)
            fitting = middle;
        else
            too_many = middle;
    }
    return fitting;
}

/* Adds the next `count` records to an input's backlog. The fault knobs must treat them alike. */
static void store_records(struct card *card, int input, uint64_t count)
{
    struct acquisition *acquisition = &card->acquisition;
    const struct input_settings *settings = &acquisition->settings.inputs[input];
    uint64_t first = acquisition->triggers;
    if (first >= settings->records)
        return;

    bool has_faults = settings->has_headers && (knobs.fault_channels >> input & 1);
    if (has_faults && is_nth(knobs.missing_record_every, first)) {
        acquisition->has_lost_records[input] = true;
        return;
    }
    struct record_run run = {
        .first = first,
        .count = smaller(count, settings->records - first),
        .first_number = acquisition->next_number,
        .length = settings->record_len,
        .feed = feed_current(),
        .feed_position = card->position.fed,
        .pattern = card->patterns[input],
        .garbled = card->overflow != SOUND,
        .damaged = has_faults && is_nth(knobs.damaged_record_every, first),
        .follows_loss = acquisition->has_lost_records[input],
    };
    if (run.damaged && acquisition->settings.cuts_damaged_records)
        run.length /= 2;
    backlog_add(&acquisition->backlogs[input], &run);
    acquisition->has_lost_records[input] = false;
}

/* Counts triggers, whether their records were stored or lost. */
static void count_triggers(struct card *card, uint64_t count)
{
    struct acquisition *acquisition = &card->acquisition;
    acquisition->triggers += count;
    acquisition->next_number += count;
    card->position.fed += count * acquisition->backlogs[0].origin.feed_per_record;
}

/* Deals with one or more of `wanted` triggers, and returns how many. Returns 0 after an overflow
 * that came before any of them. */
static uint64_t acquire_some(struct card *card, uint64_t wanted)
{
    struct acquisition *acquisition = &card->acquisition;
    uint64_t next = acquisition->triggers;
    uint64_t overflowing_record = planned_overflow(card);
    if (next >= overflowing_record) {
        overflow(card);
        return 0;
    }
    uint64_t count = smaller(wanted, acquisition->trigger_limit - next);
    count = smaller(count, overflowing_record - next);
    count = smaller(count, records_treated_alike(knobs.missing_record_every, next));
    count = smaller(count, records_treated_alike(knobs.damaged_record_every, next));
    acquisition->next_number += atomic_exchange(&knobs.number_jump, 0);

    uint64_t fitting = triggers_that_fit(card, count);
    if (fitting > 0) {
        for (int input = 0; input < MAX_INPUTS; input++)
            store_records(card, input, fitting);
        count_triggers(card, fitting);
        return fitting;
    }

    if (!acquisition->settings.loses_records_silently)
        overflow(card);
    if (card->overflow == HALTS)
        return 0;
    for (int input = 0; input < MAX_INPUTS; input++)
        acquisition->has_lost_records[input] = true;
    count_triggers(card, count);
    return count;
}

static void acquire(struct card *card, uint64_t count)
{
    while (count > 0 && is_acquiring(card))
        count -= acquire_some(card, count);

    long long fill = acquisition_memory_fill(card);
    if (fill > card->acquisition.memory_peak)
        card->acquisition.memory_peak = fill;
    if (fill > counters.dram_peak)
        counters.dram_peak = fill;
}

void acquisition_trigger(struct card *card, uint64_t count)
{
    acquisition_catch_up(card);
    acquire(card, count);
    announce();
}

void acquisition_catch_up(struct card *card)
{
    struct acquisition *acquisition = &card->acquisition;
    if (!card->streaming || !acquisition->route)
        return;
    long long now = now_ns();
    double due = acquisition->part_of_trigger + (now - acquisition->clock_ns) * acquisition->triggers_per_ns;
    uint64_t count = due;
    acquisition->part_of_trigger = due - count;
    acquisition->clock_ns = now;
    /* A new rate applies from now on, and not to the time that has just been accounted for. */
    acquisition->triggers_per_ns = triggers_per_second(card) / SECOND;
    if (count > 0)
        acquire(card, count);
}

bool acquisition_is_free_running(const struct card *card)
{
    return is_acquiring(card) && card->acquisition.triggers_per_ns > 0;
}

long long acquisition_time_of(const struct card *card, uint64_t more_triggers)
{
    const struct acquisition *acquisition = &card->acquisition;
    if (!acquisition_is_free_running(card))
        return NEVER;
    double wait_ns = (more_triggers - acquisition->part_of_trigger) / acquisition->triggers_per_ns;
    if (wait_ns > NEVER / 2)
        return NEVER;
    return acquisition->clock_ns + (long long)wait_ns + 1;
}

long long acquisition_memory_fill(struct card *card)
{
    const struct route *route = card->acquisition.route;
    return card->streaming && route ? route->memory_fill(card, 0) : 0;
}

unsigned acquisition_memory_eighths(struct card *card)
{
    long long memory = knobs.dram_bytes;
    return memory > 0 ? smaller(8 * acquisition_memory_fill(card) / memory, 7) : 0;
}

/* Works out what depends on all the active inputs together, and describes each input's records. */
static void describe_inputs(struct acquisition *acquisition)
{
    const struct acquisition_settings *settings = &acquisition->settings;
    size_t active_inputs = 0;
    for (int input = 0; input < MAX_INPUTS; input++) {
        const struct input_settings *own = &settings->inputs[input];
        acquisition->backlogs[input].origin = (struct origin){
            .input = input,
            .epoch = counters.epochs,
            .record_len = own->record_len,
            .sample_bytes = settings->sample_bytes,
            .feed_channel = active_inputs,
        };
        if (own->records == 0)
            continue;
        active_inputs++;
        acquisition->trigger_limit = larger(acquisition->trigger_limit, own->records);
        acquisition->longest_record = larger(acquisition->longest_record, own->record_len);
        acquisition->bytes_per_trigger += own->record_len * settings->sample_bytes;
    }
    for (int input = 0; input < MAX_INPUTS; input++) {
        struct origin *origin = &acquisition->backlogs[input].origin;
        origin->feed_channels = active_inputs;
        origin->feed_per_record = active_inputs * acquisition->longest_record;
    }
}

void acquisition_start(struct card *card, const struct route *route, const struct acquisition_settings *settings)
{
    struct acquisition *acquisition = &card->acquisition;
    uint32_t first_number = knobs.first_record_number;
    if (knobs.record_numbers_continue && acquisition->has_numbered)
        first_number = acquisition->next_number;

    *acquisition = (struct acquisition){
        .route = route,
        .settings = *settings,
        .next_number = first_number,
        .has_numbered = true,
        .clock_ns = now_ns(),
    };
    describe_inputs(acquisition);
    acquisition->triggers_per_ns = triggers_per_second(card) / SECOND;
    card_clear_overflow(card);
    card_begin_epoch(card);
}

void acquisition_stop(struct card *card)
{
    struct acquisition *acquisition = &card->acquisition;
    if (!card->streaming || !acquisition->route)
        return;
    acquisition_catch_up(card);
    acquisition->route->stop(card);
    for (int input = 0; input < MAX_INPUTS; input++)
        backlog_clear(&acquisition->backlogs[input]);
}
