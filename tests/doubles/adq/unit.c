/* The control unit: finding, opening and numbering the cards. */
#include "adq.h"

#include <stdio.h>
#include <string.h>

#define HIGHEST_TRACE_LEVEL 3

struct ADQInfoListEntry {
    uint32_t interface_type, product, vendor, address1, address2;
    char device_file[64];
    uint32_t opened, set_up;
};

_Static_assert(sizeof(struct ADQInfoListEntry) == 92, "the SDK's layout");

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
struct card cards[MAX_CARDS];

static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static uintptr_t live_unit, next_unit = 0xAD000;
static struct ADQInfoListEntry list[MAX_CARDS];
static int listed;
static struct card *opened[MAX_CARDS]; /* by adq_num, less one */
static int nof_opened;

void announce(void) { pthread_cond_broadcast(&changed); }

bool await_change(long long deadline)
{
    if (now_ns() >= deadline)
        return false;
    wait_on_condition(&changed, &lock, deadline);
    return true;
}

static bool is_live(const char *function, void *unit)
{
    if (unit && (uintptr_t)unit == live_unit)
        return true;
    violation(function, "%p is not the control unit", unit);
    return false;
}

struct card *opened_card(int adq_num)
{
    return adq_num >= 1 && adq_num <= nof_opened ? opened[adq_num - 1] : NULL;
}

struct card *claim_card(const char *function, enum family family, void *unit, int adq_num)
{
    if (!is_live(function, unit) || knobs.vanish)
        return NULL;
    struct card *card = opened_card(adq_num);
    if (!card || !card->ready) {
        violation(function, "card %d has not been opened and set up", adq_num);
        return NULL;
    }
    if (family != ANY_FAMILY && family != installed_family()) {
        violation(function, "product %#llx does not have this call", (long long)knobs.product);
        return NULL;
    }
    /* Only the ADQ3's calls are thread-safe. */
    if (card->calls_in_progress > 0 && installed_family() != ADQ3_FAMILY) {
        violation(function, "concurrent with %s on card %d", card->latest_call, adq_num);
        return NULL;
    }
    card->calls_in_progress++;
    card->latest_call = function;
    if (card->has_trace_file)
        trace_select_card(card->serial);
    return card;
}

void unclaim_card(struct card **card)
{
    if (*card)
        (*card)->calls_in_progress--;
    trace_select_card(NULL);
}

#define ENTER_UNIT(unit)                                                                           \
    ENTER(return code);                                                                            \
    HOLD(&lock);                                                                                   \
    if (!is_live(__func__, unit) || knobs.vanish)                                                  \
    return 0

static bool is_open(int index)
{
    for (int i = 0; i < nof_opened; i++)
        if (opened[i] == &cards[index])
            return true;
    return false;
}

static void open_card(int index)
{
    if (!is_open(index))
        opened[nof_opened++] = &cards[index];
}

static void set_up_card(int index)
{
    struct card *card = &cards[index];
    snprintf(card->serial, sizeof card->serial, "SPD-%05u", 1 + (unsigned char)index);
    card->ready = true;
    card->has_adq3_parameters = false;
    card->trigger = TRIGGER_TRIG;
    card->has_trace_file = trace_add_card(card->serial);
    memset(card->patterns, 0, sizeof card->patterns);
    card->period = 0;
    card->skip = 1;
    card->calibration = factory_calibration;
    card_set_stream_config(card, (struct stream_config){.mask = ADQ7_ALL_INPUTS});
    card->planned = card->plan_is_fresh = card->has_marked = false;
    card_clear_overflow(card);
    card->acquisition.has_numbered = false;
    host_route_initialize(card);
}

EXPORT void *CreateADQControlUnit(void)
{
    ENTER(return NULL);
    HOLD(&lock);
    REQUIRE(!live_unit, NULL, "a second control unit");
    if (knobs.vanish)
        return NULL;
    live_unit = next_unit++;
    counters.units = 1;
    return (void *)live_unit;
}

EXPORT void DeleteADQControlUnit(void *unit)
{
    ENTER(return);
    HOLD(&lock);
    if (!is_live(__func__, unit))
        return;
    EACH_CARD(card)
        REQUIRE(card->calls_in_progress == 0, , "concurrent with %s", card->latest_call);
    listed = nof_opened = 0;
    EACH_CARD(card) {
        if (card->ready && !calibration_is_factory(&card->calibration))
            violation(__func__, "%s is left without its factory calibration", card->serial);
        card->ready = false;
        card_stop(card, 0);
        link_close(&card->link);
    }
    live_unit = 0;
    counters.units = 0;
    trace_disable();
}

/* The double traces only errors, so every level from 1 has the same effect. */
EXPORT unsigned ADQControlUnit_EnableErrorTrace(void *unit, unsigned level, const char *folder)
{
    ENTER_UNIT(unit);
    REQUIRE(level <= HIGHEST_TRACE_LEVEL, 0, "unknown trace level %u", level);
    REQUIRE(folder, 0, "the folder is NULL");
    if (level == 0) {
        trace_disable();
        return 1;
    }
    return trace_enable(folder);
}

EXPORT int ADQControlUnit_FindDevices(void *unit)
{
    ENTER_UNIT(unit);
    EACH_CARD(card)
        REQUIRE(!card->streaming, 0, "starts every card anew, but %s is streaming", card->serial);
    for (int index = 0; index < knobs.cards; index++) {
        open_card(index);
        set_up_card(index);
    }
    return nof_opened;
}

EXPORT int ADQControlUnit_NofADQ(void *unit)
{
    ENTER_UNIT(unit);
    return nof_opened;
}

EXPORT unsigned ADQControlUnit_ListDevices(void *unit, struct ADQInfoListEntry **entries, unsigned *count)
{
    ENTER_UNIT(unit);
    REQUIRE(entries && count, 0, "an output pointer is NULL");
    listed = knobs.cards;
    for (int index = 0; index < listed; index++) {
        list[index] = (struct ADQInfoListEntry){
            .product = knobs.product,
            .address1 = index,
            .opened = is_open(index),
            .set_up = cards[index].ready,
        };
        snprintf(list[index].device_file, sizeof list[index].device_file, "adq_double_%d", index);
    }
    *entries = list;
    *count = listed;
    return 1;
}

EXPORT unsigned ADQControlUnit_OpenDeviceInterface(void *unit, int index)
{
    ENTER_UNIT(unit);
    REQUIRE(index >= 0 && index < listed, 0, "index %d, but ListDevices gave %d", index, listed);
    open_card(index);
    return 1;
}

EXPORT unsigned ADQControlUnit_SetupDevice(void *unit, int index)
{
    ENTER_UNIT(unit);
    /* On an ADQ3, OpenDeviceInterface may be left out. */
    if (installed_family() == ADQ3_FAMILY && index >= 0 && index < listed)
        open_card(index);
    REQUIRE(index >= 0 && index < MAX_CARDS && is_open(index), 0, "index %d is not open", index);
    REQUIRE(!cards[index].streaming, 0, "index %d is streaming", index);
    set_up_card(index);
    return 1;
}
