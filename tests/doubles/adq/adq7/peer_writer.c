/* The ADQ7's peer-to-peer route: one thread an epoch, which fills the two slots in turn. */
#include "adq.h"
#include "pace.h"

#include <stdlib.h>

#define SPIN_BELOW MS
#define STEPPED_MARKER_LEAD (20 * MS)
#define BUFFERS_BEFORE_RETRIGGER_OVERFLOW 3

/* The head of the link's memory: the small things that the card sends. The samples follow. */
struct words {
    uint32_t marker, zero;
    uint32_t one; /* its first byte is 1 too */
    uint32_t padding[13];
    int16_t store[]; /* 64 bytes in */
};

struct epoch {
    struct card *card;
    struct plan plan;
    struct words *words;
    struct pace pace;
    uint32_t marker;        /* of the buffer in progress */
    long long buffers;      /* finished so far */
    enum overflow overflow; /* outlasts a set-up that comes while the card lingers */
    bool headers;           /* the stream configuration left the record headers on */
    bool broken;            /* a write failed, so nothing more is written */
};

static const struct slot *slot_of(const struct epoch *epoch)
{
    return &epoch->plan.slots[(epoch->marker + 1) % 2];
}

static void send(struct epoch *epoch, uint64_t address, const void *from, size_t size)
{
    if (!epoch->broken && !link_write(&epoch->card->link, address, from, size))
        epoch->broken = true;
}

static void flush(struct epoch *epoch)
{
    if (!link_flush(&epoch->card->link))
        epoch->broken = true;
}

static void send_flag(struct epoch *epoch, size_t line, bool valid)
{
    size_t width = knobs.flags_bytewide ? 1 : 4;
    if (valid == (knobs.flags_mark_valid != 0))
        send(epoch, slot_of(epoch)->valid + line * width, valid ? &epoch->words->one : &epoch->words->zero,
             width);
}

static size_t piece_start(const struct geometry *geometry, int piece)
{
    size_t samples = buffer_samples(geometry);
    return piece == PIECES ? samples : samples * piece / PIECES / 32 * 32;
}

/* Sends a piece, less its short lines, and the flag of each line that ends in it. */
static void send_piece(struct epoch *epoch, const struct content *content, int piece)
{
    const struct geometry *geometry = &content->geometry;
    size_t from = piece_start(geometry, piece), to = piece_start(geometry, piece + 1);
    const int16_t *samples = samples_prepare(epoch->words->store, content, from, to);
    long long short_every = knobs.short_line_every;
    bool by_line = epoch->plan.flags && (short_every > 0 || knobs.flags_mark_valid);

    while (from < to) {
        size_t line = from / line_samples(geometry), line_end = (line + 1) * line_samples(geometry);
        size_t end = by_line && line_end < to ? line_end : to;
        uint64_t ordinal = content->position.buffer * geometry->lines + line + 1;
        bool valid = !by_line || short_every <= 0 || ordinal % short_every != 0;
        if (valid)
            send(epoch, slot_of(epoch)->data + from * sizeof *samples, samples + from,
                 (end - from) * sizeof *samples);
        if (by_line && end == line_end)
            send_flag(epoch, line, valid);
        from = end;
    }
}

static void send_marker(struct epoch *epoch)
{
    epoch->words->marker = epoch->marker;
    if (!knobs.no_marker_words)
        send(epoch, slot_of(epoch)->marker, &epoch->words->marker, sizeof epoch->words->marker);
}

/* From here on the lock is held, but for the stretches marked UNLOCKED. */

static void notify(struct card *card, uint32_t marker)
{
    if (card->notices_made - card->notices_taken == MAX_NOTICES)
        card->notices_taken++;
    card->notices[card->notices_made++ % MAX_NOTICES] =
        (struct notice){marker, now_ns() + knobs.notice_lag_us * US};
    card->last_marker = marker;
    card->has_marked = true;
    announce();
}

static bool can_write(struct epoch *epoch)
{
    if (epoch->card->overflow > epoch->overflow)
        epoch->overflow = epoch->card->overflow;
    return !epoch->broken && epoch->overflow != HALTS;
}

static bool is_over(const struct card *card) { return !card->streaming && now_ns() >= card->stop_at; }

/* Waits for the next piece's turn. False if the epoch ends first. */
static bool await_turn(struct epoch *epoch, long long rate)
{
    struct card *card = epoch->card;
    long long turn = pace_next(&epoch->pace, buffer_samples(&epoch->plan.geometry) * sizeof(int16_t), rate);
    long long wake = epoch->pace.spins ? turn - SPIN_BELOW : turn;
    while (!is_over(card) && now_ns() < wake)
        await_change(card->streaming || wake < card->stop_at ? wake : card->stop_at);
    if (is_over(card))
        return false;
    UNLOCKED {
        while (now_ns() < turn) {
        }
    }
    card->behind_ns = now_ns() - (long long)epoch->pace.due;
    return !is_over(card);
}

static void overflow_if_due(struct epoch *epoch)
{
    struct card *card = epoch->card;
    if (epoch->overflow != SOUND || !card->streaming)
        return;
    bool retriggers = card->trigger == TRIGGER_INTERNAL && card->period != 0 &&
                      card->period <= epoch->plan.geometry.record_len;
    if (retriggers && epoch->buffers >= BUFFERS_BEFORE_RETRIGGER_OVERFLOW)
        card_overflow(card, GARBLES);
    else if (knobs.overflow_every > 0 && epoch->buffers + 1 >= knobs.overflow_every)
        card_overflow(card, GARBLES + card->periodic_overflows++ % 3);
}

/* At rate 0 the buffer is written at once, and a stop does not cut it short. */
static void write_buffer(struct epoch *epoch, long long rate)
{
    struct card *card = epoch->card;
    struct content content = {
        .geometry = epoch->plan.geometry,
        .position = card->position,
        .pattern = card->patterns[0],
        .calibration = card->calibration,
        .planar = knobs.planar,
        .headers = knobs.record_header || epoch->headers,
    };
    int marker_piece = knobs.marker_first ? PIECES / 2 - 1 : PIECES - 1;

    for (int piece = 0; piece < PIECES; piece++) {
        if (rate != 0 && !await_turn(epoch, rate))
            return;
        if (piece == PIECES / 2)
            overflow_if_due(epoch);
        if (!can_write(epoch))
            return;
        content.feed = feed_current();
        content.garbled = epoch->overflow != SOUND;
        bool marks = piece == marker_piece && epoch->overflow != SWALLOWS_MARKERS;
        bool last = piece == PIECES - 1;
        UNLOCKED {
            send_piece(epoch, &content, piece);
            if (marks)
                send_marker(epoch);
            if (marks || last)
                flush(epoch);
        }
        if (epoch->broken)
            return;
        if (piece == marker_piece)
            position_advance(&card->position, &content.geometry);
        if (marks)
            notify(card, epoch->marker);
        if (marks && !last && rate == 0)
            UNLOCKED sleep_until(now_ns() + STEPPED_MARKER_LEAD);
    }
    epoch->marker++;
    epoch->buffers++;
}

/* Uses up one buffer's worth of software triggers, if so many have come. */
static bool take_software_triggers(struct epoch *epoch)
{
    struct card *card = epoch->card;
    size_t records = epoch->plan.geometry.records * epoch->plan.geometry.lines;
    if (!card->streaming || card->unwritten_triggers < records)
        return false;
    card->unwritten_triggers -= records;
    return true;
}

static void *run_epoch(void *argument)
{
    struct epoch *epoch = argument;
    struct card *card = epoch->card;
    become_hardware_thread("adq-double");
    link_attach(&card->link);

    HOLD(&lock);
    pace_restart(&epoch->pace);
    while (!is_over(card)) {
        long long rate = knobs.rate;
        bool stepped = card->step_wanted && card->streaming;
        bool triggered = rate != 0 || stepped;
        if (card->trigger == TRIGGER_SOFTWARE) {
            triggered = take_software_triggers(epoch);
            rate = 0;
        }
        bool writes = can_write(epoch) && triggered;
        if (writes)
            write_buffer(epoch, rate);
        if (stepped) {
            card->step_wanted = false;
            announce();
        } else if (!writes) {
            if (!card->streaming)
                break;
            await_change(now_ns() + SECOND);
        }
        if (!writes || rate == 0)
            pace_restart(&epoch->pace);
    }
    UNLOCKED {
        flush(epoch);
        link_detach(&card->link);
    }
    free(epoch);
    card->writing = false;
    announce();
    return NULL;
}

bool peer_writer_start(struct card *card)
{
    card_stop(card, 0);
    const struct plan *plan = &card->plan;
    size_t size = sizeof(struct words) + store_samples(&plan->geometry) * sizeof(int16_t);
    if (!link_open(&card->link, plan->destination, plan->slots[0].data, size))
        return false;
    struct words *words = card->link.memory;
    words->zero = 0;
    words->one = 1;
    store_fill(words->store, &plan->geometry);

    struct epoch *epoch = allocate(sizeof *epoch);
    *epoch = (struct epoch){.card = card, .plan = *plan, .words = words, .marker = plan->first_marker};
    epoch->headers = has_record_headers(card);
    if (knobs.markers_continue && card->has_marked)
        epoch->marker = card->last_marker + 1;

    card->notices_taken = card->notices_made;
    card->stale_notice_waits = knobs.stale_notice && card->has_marked;
    card->stale_marker = card->last_marker;
    card->behind_ns = 0;
    card->unwritten_triggers = 0;
    card->acquisition.route = NULL;
    card->acquisition.triggers = 0;

    card->writing = true;
    card_begin_epoch(card);
    spawn(run_epoch, epoch);
    return true;
}
