/* The ADQ7's settings for its clock, its inputs and its test pattern. */
#include "adq.h"

#define INPUT_RANGE_MILLIVOLTS 1000

enum { CLOCK_INTERNAL = 0, CLOCK_REFERENCE = 1, CLOCK_EXTERNAL = 2, CLOCK_CLEANED_REFERENCE = 7 };
enum { RATE_BEFORE_SKIP = 0, RATE_AFTER_SKIP = 1 };

static bool is_channel(unsigned channel) { return channel >= 1 && channel <= ADQ7_INPUTS; }

EXPORT int ADQ_SetClockSource(void *unit, int adq_num, int source)
{
    ENTER_ADQ7(unit, adq_num, 0);
    bool known = source == CLOCK_INTERNAL || source == CLOCK_REFERENCE || source == CLOCK_EXTERNAL ||
                 source == CLOCK_CLEANED_REFERENCE;
    REQUIRE(known, 0, "unknown clock source %d", source);
    counters.clock = source;
    return 1;
}

EXPORT unsigned ADQ_SetSampleSkip(void *unit, int adq_num, unsigned factor)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(factor > 0, 0, "a factor of 0");
    card->skip = factor;
    counters.skip = factor;
    return 1;
}

EXPORT int ADQ_GetSampleRate(void *unit, int adq_num, int mode, double *hertz)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(hertz, 0, "the output pointer is NULL");
    REQUIRE(mode == RATE_BEFORE_SKIP || mode == RATE_AFTER_SKIP, 0, "unknown mode %d", mode);
    *hertz = ADQ7_SAMPLE_RATE;
    if (mode == RATE_AFTER_SKIP)
        *hertz /= card->skip;
    return 1;
}

EXPORT unsigned ADQ_SetAdjustableBias(void *unit, int adq_num, unsigned channel, int codes)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(is_channel(channel), 0, "no channel %u; they count from 1", channel);
    REQUIRE(codes >= INT16_MIN && codes <= INT16_MAX, 0, "a bias of %d does not fit in a sample", codes);
    if (channel == 1)
        counters.bias_a = codes;
    else
        counters.bias_b = codes;
    return 1;
}

EXPORT unsigned ADQ_GetInputRange(void *unit, int adq_num, unsigned channel, float *millivolts)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(is_channel(channel), 0, "no channel %u; they count from 1", channel);
    REQUIRE(millivolts, 0, "the output pointer is NULL");
    *millivolts = INPUT_RANGE_MILLIVOLTS;
    return 1;
}

EXPORT unsigned ADQ_SetTestPatternMode(void *unit, int adq_num, int mode)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(mode == PATTERN_OFF || (mode >= PATTERN_UP && mode <= PATTERN_UP_AND_DOWN), 0,
            "unknown test pattern %d", mode);
    for (int input = 0; input < ADQ7_INPUTS; input++)
        card->patterns[input] = mode;
    counters.pattern = mode;
    return 1;
}
