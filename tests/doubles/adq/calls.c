/* The calls on one card that every version of the SDK has. */
#include "adq.h"

EXPORT int ADQ_StartStreaming(void *unit, int adq_num)
{
    ENTER_CARD(unit, adq_num, 0);
    REQUIRE(!card->streaming, 0, "the card is streaming already");
    REQUIRE(card->plan_is_fresh, 0, "no fresh SetupDMAP2p2D before the start");
    card->plan_is_fresh = false;
    return card_start(card);
}

EXPORT int ADQ_StopStreaming(void *unit, int adq_num)
{
    ENTER_CARD(unit, adq_num, 0);
    if (card->streaming)
        card_stop(card, knobs.rate == 0 ? 0 : knobs.linger_us * US);
    return 1;
}

EXPORT int ADQ_GetStreamOverflow(void *unit, int adq_num)
{
    ENTER_CARD(unit, adq_num, -1);
    bool flag = card->overflow_flag;
    if (knobs.overflow_clears)
        card->overflow_flag = false;
    return flag;
}

EXPORT int ADQ_SetStreamConfig(void *unit, int adq_num, unsigned option, unsigned value)
{
    ENTER_CARD(unit, adq_num, 0);
    REQUIRE(!card->streaming, 0, "option %u set to %u while streaming", option, value);
    return 1;
}

static bool is_trigger(long long mode)
{
    return (mode >= TRIGGER_SOFTWARE && mode <= TRIGGER_INTERNAL) || mode == TRIGGER_SYNC;
}

EXPORT int ADQ_SetTriggerMode(void *unit, int adq_num, int mode)
{
    ENTER_CARD(unit, adq_num, 0);
    REQUIRE(is_trigger(mode), 0, "unknown trigger mode %d", mode);
    counters.trigger = card->trigger = mode;
    announce();
    return 1;
}

EXPORT int ADQ_SetTriggerEdge(void *unit, int adq_num, unsigned trigger, unsigned edge)
{
    ENTER_CARD(unit, adq_num, 0);
    REQUIRE(is_trigger(trigger), 0, "unknown trigger %u", trigger);
    REQUIRE(edge <= 1, 0, "unknown edge %u", edge);
    counters.edge = edge;
    return 1;
}

EXPORT int ADQ_SetTriggerThresholdVoltage(void *unit, int adq_num, unsigned trigger, double volts)
{
    ENTER_CARD(unit, adq_num, 0);
    REQUIRE(is_trigger(trigger), 0, "unknown trigger %u", trigger);
    REQUIRE(volts > -1000 && volts < 1000, 0, "%g is no voltage", volts);
    counters.level = (long long)(volts * 1000 + (volts < 0 ? -0.5 : 0.5));
    return 1;
}

EXPORT unsigned ADQ_SetInternalTriggerPeriod(void *unit, int adq_num, unsigned samples)
{
    ENTER_CARD(unit, adq_num, 0);
    REQUIRE(samples > 0, 0, "a period of 0");
    counters.period = card->period = samples;
    return 1;
}

EXPORT unsigned ADQ_SetTestPatternMode(void *unit, int adq_num, int mode)
{
    ENTER_CARD(unit, adq_num, 0);
    REQUIRE(mode == PATTERN_OFF || (mode >= PATTERN_UP && mode <= PATTERN_UP_AND_DOWN), 0,
            "unknown test pattern %d", mode);
    counters.pattern = card->pattern = mode;
    return 1;
}

EXPORT unsigned ADQ_SetSampleSkip(void *unit, int adq_num, unsigned factor)
{
    ENTER_CARD(unit, adq_num, 0);
    REQUIRE(factor > 0, 0, "a factor of 0");
    counters.skip = factor;
    return 1;
}

EXPORT unsigned ADQ_GetProductID(void *unit, int adq_num)
{
    ENTER_CARD(unit, adq_num, 0);
    return knobs.product;
}

EXPORT char *ADQ_GetBoardSerialNumber(void *unit, int adq_num)
{
    ENTER(return NULL);
    HOLD(&lock);
    struct card *card = claim_card(__func__, unit, adq_num);
    unclaim_card(&card);
    return card ? card->serial : NULL;
}

EXPORT unsigned ADQ_GetPCIeLinkWidth(void *unit, int adq_num)
{
    ENTER_CARD(unit, adq_num, 0);
    return knobs.link_width;
}

EXPORT unsigned ADQ_GetPCIeLinkRate(void *unit, int adq_num)
{
    ENTER_CARD(unit, adq_num, 0);
    return knobs.link_rate;
}
