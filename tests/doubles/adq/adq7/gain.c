/* The ADQ7's calls for the gain and offset of each ADC core. */
#include "adq.h"

/* With this bit in the core's number, values are absolute. Without it, they are relative to the
 * factory calibration. */
#define ABSOLUTE_VALUES 128

static int core_index(unsigned char core) { return (core & ~ABSOLUTE_VALUES) - 1; }

static bool is_core(unsigned char core) { return core_index(core) >= 0 && core_index(core) < ADC_CORES; }

static int divide_to_nearest(long long dividend, int divisor) { return (dividend + divisor / 2) / divisor; }

EXPORT int ADQ_GetNofAdcCores(void *unit, int adq_num, unsigned *count)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(count, 0, "the output pointer is NULL");
    *count = ADC_CORES;
    return 1;
}

EXPORT unsigned ADQ_SetGainAndOffset(void *unit, int adq_num, unsigned char core, int gain, int offset)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(is_core(core), 0, "no core %d; they count from 1", core_index(core) + 1);
    if (!(core & ABSOLUTE_VALUES)) {
        const struct core_setting *factory = &factory_calibration.cores[core_index(core)];
        gain = divide_to_nearest((long long)gain * factory->gain, UNITY_GAIN);
        offset += factory->offset;
    }
    card->calibration.cores[core_index(core)] = (struct core_setting){gain, offset};
    return 1;
}

EXPORT unsigned ADQ_GetGainAndOffset(void *unit, int adq_num, unsigned char core, int *gain, int *offset)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(is_core(core), 0, "no core %d; they count from 1", core_index(core) + 1);
    REQUIRE(gain && offset, 0, "an output pointer is NULL");
    struct core_setting setting = card->calibration.cores[core_index(core)];
    if (!(core & ABSOLUTE_VALUES)) {
        const struct core_setting *factory = &factory_calibration.cores[core_index(core)];
        setting.gain = divide_to_nearest((long long)setting.gain * UNITY_GAIN, factory->gain);
        setting.offset -= factory->offset;
    }
    *gain = setting.gain;
    *offset = setting.offset;
    return 1;
}
