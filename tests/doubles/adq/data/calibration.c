#include "calibration.h"

#include <string.h>

const struct calibration factory_calibration = {{
    {.gain = 1037, .offset = -24},
    {.gain = 1015, .offset = 16},
    {.gain = 1045, .offset = 40},
    {.gain = 1007, .offset = -8},
}};

bool calibration_is_factory(const struct calibration *calibration)
{
    return memcmp(calibration, &factory_calibration, sizeof *calibration) == 0;
}

bool calibration_is_unity(const struct calibration *calibration)
{
    for (int core = 0; core < ADC_CORES; core++) {
        const struct core_setting *setting = &calibration->cores[core];
        if (setting->gain != UNITY_GAIN || setting->offset != 0)
            return false;
    }
    return true;
}

int16_t calibration_apply(const struct calibration *calibration, size_t sample, int16_t value)
{
    const struct core_setting *setting = &calibration->cores[sample % ADC_CORES];
    long long result = (long long)value * setting->gain / UNITY_GAIN + setting->offset;
    if (result > INT16_MAX)
        return INT16_MAX;
    if (result < INT16_MIN)
        return INT16_MIN;
    return result;
}
