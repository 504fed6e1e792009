/* The state of the double of the ADQ SDK, shared by its files. */
#ifndef ADQ_H
#define ADQ_H

#include "adq7/host_route.h"
#include "adq7/peer_samples.h"
#include "control.h"
#include "link.h"
#include "model/acquisition.h"
#include "trace.h"

#define MAX_CARDS 8
#define MAX_NOTICES 4096

#define ADQ7_ALL_INPUTS 3u
#define ADQ7_SAMPLE_RATE 5e9

enum {
    PRODUCT_ADQ7 = 0x23,
    PRODUCT_ADQ32 = 0x31,
    PRODUCT_ADQ33 = 0x32,
    PRODUCT_ADQ36 = 0x33,
    PRODUCT_ADQ30 = 0x34,
    PRODUCT_ADQ35 = 0x35,
};

/* Every product that is not of the ADQ3 series takes the ADQ7's calls. */
enum family { ANY_FAMILY, ADQ7_FAMILY, ADQ3_FAMILY };

/* What the ADQ3's calls return. The ADQ7's return 1 for success and 0 for failure. */
enum {
    ADQ3_OK = 0,
    ADQ3_INVALID = -1,
    ADQ3_TIMEOUT = -2,
    ADQ3_NOT_READY = -4,
    ADQ3_INTERRUPTED = -5,
    ADQ3_IO_ERROR = -6,
    ADQ3_UNSUPPORTED = -8,
};

enum { TRIGGER_SOFTWARE = 1, TRIGGER_TRIG = 2, TRIGGER_LEVEL = 3, TRIGGER_INTERNAL = 4, TRIGGER_SYNC = 9 };

enum overflow { SOUND, GARBLES, SWALLOWS_MARKERS, HALTS };

/* What SetupDMAP2p2D was given. */
struct plan {
    struct geometry geometry;
    enum destination destination;
    struct slot {
        uint64_t data, marker, valid;
    } slots[2];
    bool flags;
    uint32_t first_marker;
};

/* What SetStreamConfig sets. */
struct stream_config {
    bool raw;
    bool headerless;
    unsigned mask;
};

struct notice {
    uint32_t marker;
    long long due;
};

struct card {
    char serial[16];
    bool ready; /* set up by the control unit */
    bool has_trace_file;
    bool has_adq3_parameters; /* They are made by the first call that needs them. */
    int calls_in_progress;
    const char *latest_call;

    int trigger;
    int patterns[MAX_INPUTS];
    double period; /* of the internal trigger, in samples */
    unsigned skip;
    struct calibration calibration;
    struct stream_config stream_config;

    struct acquisition acquisition;
    struct host_route host;

    struct plan plan;
    bool planned, plan_is_fresh;

    bool streaming; /* between StartStreaming and StopStreaming */
    bool writing;   /* its thread lives, which may be for longer */
    bool step_wanted;
    size_t unwritten_triggers; /* software triggers that have not made up a buffer yet */
    long long stop_at, behind_ns;
    struct link link; /* belongs to the thread while it lives */

    enum overflow overflow;
    bool overflow_flag;
    long long periodic_overflows;

    struct position position;
    bool has_marked;
    uint32_t last_marker;

    struct notice notices[MAX_NOTICES];
    unsigned long long notices_made, notices_taken;
    bool stale_notice_waits;
    uint32_t stale_marker;
};

extern struct knobs {
    atomic_llong cards, product, link_width, link_rate, no_p2p_firmware, vanish, rate;
    atomic_llong overflow_every, overflow_always, short_line_every;
    atomic_llong notice_lag_us, stale_notice, linger_us;
    atomic_llong flags_mark_valid, flags_bytewide, timeout_status, first_marker, markers_continue;
    atomic_llong no_marker_words, marker_first, record_header, overflow_clears, planar, record_multiple;
    atomic_llong markers_anywhere, zero_waits, max_line_samples, setup_sets_stream_config;

    /* The card's memory, and the faults of records. */
    atomic_llong dram_bytes, overflow_goes_on, overflow_every_records, max_transfer_bytes;
    atomic_llong missing_record_every, damaged_record_every, fault_channels;
    atomic_llong first_record_number, record_numbers_continue, number_jump;

    /* The ADQ7's route to host memory. */
    atomic_llong headers_rewritten, flush_gives_empty_buffer, no_endless_records, keeps_old_buffers, raw_is_endless, short_pages;

    /* The ADQ3. */
    atomic_llong api, chunk, firmware_atd, hex_strings, plain_numbers, short_channel_arrays;
    atomic_llong no_json_addresses, ignores_json_addresses, truncates_addresses, address_slots;
    atomic_llong rounds_record_length, continue_on_overflow_default, stop_status, channel_skew;
    atomic_llong listed_until_unlocked, odd_p2p_status, first_buffer_index, locks_survive_start, report_first;
    atomic_llong follow_constant, array_count_first, scattered_records, starving_flags, discard;
} knobs;

extern struct counters {
    atomic_llong epochs, overflows, units, trigger, edge, level, period, skip, pattern;
    atomic_llong raw, headerless, mask, level_codes, level_edge, level_mask, software_triggers;
    atomic_llong clock, bias_a, bias_b, delay, pretrigger;
    atomic_llong dram_peak, flushes, transfer_bytes, transfer_buffers;
} counters;

/* One lock guards every card, and one condition announces every change. */
extern pthread_mutex_t lock;
extern struct card cards[MAX_CARDS];

#define EACH_CARD(card) for (struct card *card = cards; card < cards + MAX_CARDS; card++)

/* All of these need the lock. */
void announce(void);
bool await_change(long long deadline); /* false once the deadline has passed */

/* Runs the statement after it without the lock. That statement must not jump out. */
#define UNLOCKED                                                                                   \
    for (bool once = (pthread_mutex_unlock(&lock), true); once; pthread_mutex_lock(&lock), once = false)

void card_set_stream_config(struct card *card, struct stream_config config);
void card_overflow(struct card *card, enum overflow kind);
void card_clear_overflow(struct card *card);
bool card_read_overflow_flag(struct card *card);
void card_begin_epoch(struct card *card);

/* These two let go of the lock while they wait for the card's thread to end. */
void card_stop(struct card *card, long long linger_ns);
bool peer_writer_start(struct card *card);

static inline bool has_record_headers(const struct card *card)
{
    return !card->stream_config.raw && !card->stream_config.headerless;
}

static inline enum family installed_family(void)
{
    long long product = knobs.product;
    return product >= PRODUCT_ADQ32 && product <= PRODUCT_ADQ35 ? ADQ3_FAMILY : ADQ7_FAMILY;
}

/* Returns NULL if no card has this number. */
struct card *opened_card(int adq_num);

/* Returns NULL if the card has vanished, or if the call is a violation. */
struct card *claim_card(const char *function, enum family family, void *unit, int adq_num);
void unclaim_card(struct card **card);

/* What a call of the ADQ3 returns when it could not claim its card. */
static inline int adq3_claim_error(void) { return knobs.vanish ? ADQ3_IO_ERROR : ADQ3_INVALID; }

/* Declares `card`, and holds the lock to the end of the call. */
#define CLAIM_CARD(family, unit, adq_num, failure)                                                 \
    HOLD(&lock);                                                                                   \
    struct card *card __attribute__((cleanup(unclaim_card))) =                                     \
        claim_card(__func__, family, unit, adq_num);                                               \
    if (!card)                                                                                     \
    return failure

/* Opens a call on one card. */
#define ENTER_CARD(family, unit, adq_num, failure)                                                 \
    ENTER(return code);                                                                            \
    CLAIM_CARD(family, unit, adq_num, failure)

#define ENTER_ADQ7(unit, adq_num, failure) ENTER_CARD(ADQ7_FAMILY, unit, adq_num, failure)
#define ENTER_ADQ3(unit, adq_num) ENTER_CARD(ADQ3_FAMILY, unit, adq_num, adq3_claim_error())

#endif
