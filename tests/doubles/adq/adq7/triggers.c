/* The ADQ7's trigger settings. */
#include "adq.h"

static bool is_trigger(long long mode)
{
    return (mode >= TRIGGER_SOFTWARE && mode <= TRIGGER_INTERNAL) || mode == TRIGGER_SYNC;
}

EXPORT int ADQ_SetTriggerMode(void *unit, int adq_num, int mode)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(is_trigger(mode), 0, "unknown trigger mode %d", mode);
    card->trigger = mode;
    counters.trigger = mode;
    announce();
    return 1;
}

EXPORT int ADQ_SetTriggerEdge(void *unit, int adq_num, unsigned trigger, unsigned edge)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(is_trigger(trigger), 0, "unknown trigger %u", trigger);
    REQUIRE(edge <= 1, 0, "unknown edge %u", edge);
    counters.edge = edge;
    return 1;
}

EXPORT int ADQ_SetTriggerThresholdVoltage(void *unit, int adq_num, unsigned trigger, double volts)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(is_trigger(trigger), 0, "unknown trigger %u", trigger);
    REQUIRE(volts > -1000 && volts < 1000, 0, "%g is no voltage", volts);
    REFUSE_IF(trigger == TRIGGER_LEVEL, 0, "the level trigger has no threshold voltage");
    counters.level = (long long)(volts * 1000 + (volts < 0 ? -0.5 : 0.5));
    return 1;
}

EXPORT unsigned ADQ_SetInternalTriggerPeriod(void *unit, int adq_num, unsigned samples)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(samples > 0, 0, "a period of 0");
    card->period = samples;
    counters.period = samples;
    return 1;
}

EXPORT int ADQ_SetLvlTrigLevel(void *unit, int adq_num, int codes)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(codes >= INT16_MIN && codes <= INT16_MAX, 0, "a level of %d does not fit in a sample", codes);
    counters.level_codes = codes;
    return 1;
}

EXPORT int ADQ_SetLvlTrigEdge(void *unit, int adq_num, int edge)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(edge == 0 || edge == 1, 0, "unknown edge %d", edge);
    counters.level_edge = edge;
    return 1;
}

EXPORT int ADQ_SetLvlTrigChannel(void *unit, int adq_num, int mask)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(mask == 1 || mask == 2, 0, "the mask %d does not name exactly one input", mask);
    counters.level_mask = mask;
    return 1;
}

EXPORT int ADQ_SetTriggerDelay(void *unit, int adq_num, unsigned samples)
{
    ENTER_ADQ7(unit, adq_num, 0);
    counters.delay = samples;
    return 1;
}
