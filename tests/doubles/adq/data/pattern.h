/* The test patterns, and the damage that an overflow does. */
#ifndef PATTERN_H
#define PATTERN_H

#include <stdint.h>

/* These are the ADQ7's numbers. */
enum { PATTERN_OFF = 0, PATTERN_UP = 2, PATTERN_DOWN = 3, PATTERN_UP_AND_DOWN = 4 };

/* A garbled sample has these bits inverted. */
#define GARBLE 0x5555

static inline int16_t pattern_value(int pattern, uint64_t counter)
{
    switch (pattern) {
    case PATTERN_UP:
        return counter;
    case PATTERN_DOWN:
        return -counter;
    default:
        return (counter & 0x10000 ? ~counter : counter) - 32768;
    }
}

#endif
