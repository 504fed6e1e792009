/* What a test can set, ask and do. */
#include "adq.h"

#define STEP_PATIENCE (10 * SECOND)

struct knobs knobs;
struct counters counters;

static void set_cards(long long count)
{
    if (count < 0 || count > MAX_CARDS)
        die("out of range:", "cards");
}

static void set_vanish(long long gone)
{
    HOLD(&lock);
    EACH_CARD(card)
        if (gone)
            card_stop(card, 0);
}

static void set_rate(long long rate)
{
    (void)rate;
    HOLD(&lock);
    announce();
}

static void set_overflow(long long kind)
{
    if (kind < SOUND || kind > HALTS)
        die("out of range:", "overflow");
    HOLD(&lock);
    EACH_CARD(card) {
        if (kind == SOUND) {
            card_clear_overflow(card);
        } else if (card->ready) {
            card_overflow(card, kind);
        }
    }
}

/* Asks every streaming card for a buffer. False if none took the request up. */
static bool step_once(void)
{
    bool asked[MAX_CARDS], taken = false;
    EACH_CARD(card)
        card->step_wanted = asked[card - cards] = card->streaming;
    announce();
    EACH_CARD(card) {
        while (card->step_wanted && card->writing)
            await_change(now_ns() + SECOND);
        taken |= asked[card - cards] && !card->step_wanted;
        card->step_wanted = false;
    }
    return taken;
}

static void write_steps(long long buffers)
{
    HOLD(&lock);
    long long deadline = now_ns() + STEP_PATIENCE;
    while (buffers > 0) {
        bool streaming = false;
        EACH_CARD(card)
            streaming |= card->streaming;
        if (!streaming) {
            REQUIRE(await_change(deadline), , "no card began to stream within 10 s");
        } else if (step_once()) {
            buffers--;
            deadline = now_ns() + STEP_PATIENCE;
        }
    }
}

static void step(long long buffers)
{
    write_steps(buffers);
    sleep_until(now_ns() + knobs.notice_lag_us * US);
    bus_settle();
}

#define SUM_OVER_CARDS(name, expression)                                                           \
    static long long name(void)                                                                    \
    {                                                                                              \
        HOLD(&lock);                                                                               \
        long long sum = 0;                                                                         \
        EACH_CARD(card)                                                                            \
            sum += expression;                                                                     \
        return sum;                                                                                \
    }

SUM_OVER_CARDS(buffers, card->position.buffer)
SUM_OVER_CARDS(streaming, card->streaming)
SUM_OVER_CARDS(writing, card->writing)
SUM_OVER_CARDS(behind_us, card->behind_ns / US)

static long long get_overflow(void)
{
    HOLD(&lock);
    enum overflow worst = SOUND;
    EACH_CARD(card)
        if (card->overflow > worst)
            worst = card->overflow;
    return worst;
}

static long long calibrated(void)
{
    HOLD(&lock);
    EACH_CARD(card) {
        bool was_ever_set_up = card->serial[0] != '\0';
        if (was_ever_set_up && !calibration_is_factory(&card->calibration))
            return 0;
    }
    return 1;
}

void double_feed(const int16_t *samples, long long count)
{
    HOLD(&lock);
    feed_replace(samples, count);
    EACH_CARD(card)
        card->position.fed = 0;
}

void reset_double(void)
{
    double_feed(NULL, 0);
    HOLD(&lock);
    EACH_CARD(card) {
        card_stop(card, 0);
        card->position = (struct position){0};
        card_clear_overflow(card);
        card->has_marked = false;
        card->calibration = factory_calibration;
        card->periodic_overflows = card->behind_ns = 0;
    }
    feed_free_replaced();
    for (const struct key *key = keys; key->name; key++) {
        bool is_counter = key->value && !key->settable;
        if (is_counter && key->value != &counters.units)
            *key->value = 0;
    }
}

const char environment_variable[] = "ADQ_DOUBLE";

const struct key keys[] = {
    {"cards", &knobs.cards, true, 1, .set = set_cards},
    KNOB(product, PRODUCT_ADQ7),
    KNOB(link_width, 8),
    KNOB(link_rate, 3),
    KNOB(no_p2p_firmware, 0),
    {"vanish", &knobs.vanish, true, 0, .set = set_vanish},
    {"rate", &knobs.rate, true, -1, .set = set_rate},
    {"step", .set = step},
    {"overflow", .set = set_overflow, .get = get_overflow},
    KNOB(overflow_every, 0),
    KNOB(overflow_always, 0),
    KNOB(short_line_every, 0),
    KNOB(notice_lag_us, 100),
    KNOB(stale_notice, 0),
    KNOB(linger_us, 2000),

    KNOB(flags_mark_valid, 0),
    KNOB(flags_bytewide, 0),
    KNOB(timeout_status, 0),
    KNOB(first_marker, 1),
    KNOB(markers_continue, 0),
    KNOB(no_marker_words, 0),
    KNOB(marker_first, 0),
    KNOB(record_header, 0),
    KNOB(overflow_clears, 0),
    KNOB(planar, 0),
    KNOB(record_multiple, 32),
    KNOB(markers_anywhere, 0),
    KNOB(zero_waits, 0),
    KNOB(max_line_samples, 0),
    KNOB(setup_sets_stream_config, 0),

    {"buffers", .get = buffers},
    {"streaming", .get = streaming},
    {"writing", .get = writing},
    {"behind_us", .get = behind_us},
    {"calibrated", .get = calibrated},
    COUNTER(epochs),
    COUNTER(overflows),
    COUNTER(units),
    COUNTER(trigger),
    COUNTER(edge),
    COUNTER(level),
    COUNTER(period),
    COUNTER(skip),
    COUNTER(pattern),
    COUNTER(raw),
    COUNTER(headerless),
    COUNTER(mask),
    COUNTER(level_codes),
    COUNTER(level_edge),
    COUNTER(level_mask),
    COUNTER(software_triggers),
    COUNTER(clock),
    COUNTER(bias_a),
    COUNTER(bias_b),
    COUNTER(delay),
    {0},
};
