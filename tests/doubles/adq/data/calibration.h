/* The ADQ7's gain and offset block. The test pattern passes through it. */
#ifndef CALIBRATION_H
#define CALIBRATION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ADC_CORES 4
#define UNITY_GAIN 1024

struct core_setting {
    int gain;
    int offset;
};

struct calibration {
    struct core_setting cores[ADC_CORES];
};

extern const struct calibration factory_calibration;

bool calibration_is_factory(const struct calibration *calibration);
bool calibration_is_unity(const struct calibration *calibration);

/* What the block makes of a value at this sample of a record. The cores take samples in turn. */
int16_t calibration_apply(const struct calibration *calibration, size_t sample, int16_t value);

#endif
