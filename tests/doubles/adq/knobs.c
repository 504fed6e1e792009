/* What a test can set, ask and do. */
#include "adq.h"
#include "steps.h"

struct knobs knobs;
struct counters counters;

static void catch_up_all_cards(void)
{
    EACH_CARD(card)
        acquisition_catch_up(card);
}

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
    catch_up_all_cards();
    announce();
}

static void set_overflow(long long kind)
{
    if (kind < SOUND || kind > HALTS)
        die("out of range:", "overflow");
    HOLD(&lock);
    catch_up_all_cards();
    EACH_CARD(card) {
        if (kind == SOUND) {
            card_clear_overflow(card);
        } else if (card->ready) {
            card_overflow(card, kind);
        }
    }
}

#define SUM_OVER_CARDS(name, expression)                                                           \
    static long long name(void)                                                                    \
    {                                                                                              \
        HOLD(&lock);                                                                               \
        catch_up_all_cards();                                                                      \
        long long sum = 0;                                                                         \
        EACH_CARD(card)                                                                            \
            sum += expression;                                                                     \
        return sum;                                                                                \
    }

SUM_OVER_CARDS(buffers, card->position.buffer)
SUM_OVER_CARDS(streaming, card->streaming)
SUM_OVER_CARDS(writing, card->writing)
SUM_OVER_CARDS(behind_us, card->behind_ns / US)
SUM_OVER_CARDS(records, card->acquisition.triggers)
SUM_OVER_CARDS(dram_fill, acquisition_memory_fill(card))
SUM_OVER_CARDS(held_buffers, card->acquisition.route ? card->acquisition.route->held(card) : 0)

/* Reads a counter that the passing of time can change. */
static long long read_after_catching_up(atomic_llong *counter)
{
    HOLD(&lock);
    catch_up_all_cards();
    return *counter;
}

static long long overflows(void) { return read_after_catching_up(&counters.overflows); }

static long long dram_peak(void) { return read_after_catching_up(&counters.dram_peak); }

static long long get_overflow(void)
{
    HOLD(&lock);
    catch_up_all_cards();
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
    catch_up_all_cards();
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
        while (card->host.is_copying)
            await_change(now_ns() + SECOND);
        host_route_drop_old_buffers(card);
        card->acquisition.triggers = 0;
        card->acquisition.has_numbered = false;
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
    {"step_records", .set = step_records},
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

    KNOB(dram_bytes, 4096 * MIB),
    KNOB(overflow_goes_on, 0),
    KNOB(overflow_every_records, 0),
    KNOB(missing_record_every, 0),
    KNOB(damaged_record_every, 0),
    KNOB(fault_channels, 0xFF),
    KNOB(first_record_number, 0),
    KNOB(record_numbers_continue, 0),
    KNOB(number_jump, 0),
    KNOB(max_transfer_bytes, 4 * MIB - 1),

    KNOB(headers_rewritten, 0),
    KNOB(flush_gives_empty_buffer, 0),
    KNOB(no_endless_records, 0),
    KNOB(keeps_old_buffers, 0),
    KNOB(short_pages, 0),
    KNOB(raw_is_endless, 0),

    KNOB(api, 10),
    KNOB(chunk, 64),
    KNOB(firmware_atd, 0),
    KNOB(hex_strings, 0),
    KNOB(plain_numbers, 0),
    KNOB(short_channel_arrays, 0),
    KNOB(no_json_addresses, 0),
    KNOB(ignores_json_addresses, 0),
    KNOB(truncates_addresses, 0),
    KNOB(address_slots, 16),
    KNOB(rounds_record_length, 0),
    KNOB(continue_on_overflow_default, 0),
    KNOB(stop_status, 0),
    KNOB(channel_skew, 0),
    KNOB(listed_until_unlocked, 0),
    KNOB(odd_p2p_status, 0),
    KNOB(first_buffer_index, 0),
    KNOB(locks_survive_start, 0),
    KNOB(report_first, 0),
    KNOB(follow_constant, -1),
    KNOB(array_count_first, 0),
    KNOB(scattered_records, 0),
    KNOB(starving_flags, 0),
    KNOB(discard, 0),

    {"buffers", .get = buffers},
    {"streaming", .get = streaming},
    {"writing", .get = writing},
    {"behind_us", .get = behind_us},
    {"records", .get = records},
    {"dram_fill", .get = dram_fill},
    {"dram_peak", &counters.dram_peak, .get = dram_peak},
    {"held", .get = held_buffers},
    {"overflows", &counters.overflows, .get = overflows},
    {"calibrated", .get = calibrated},
    COUNTER(epochs),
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
    COUNTER(pretrigger),
    COUNTER(flushes),
    COUNTER(transfer_bytes),
    COUNTER(transfer_buffers),
    {0},
};
