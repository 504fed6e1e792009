/* The card's clock. */
#ifndef PACE_H
#define PACE_H

#include <stdbool.h>
#include <stddef.h>

#define PIECES 8 /* a buffer is written in so many, spread over its period */

struct pace {
    double due;     /* when the piece should be written, in ns */
    double allowed; /* when it may be, which is later while catching up */
    bool spins;
};

void pace_restart(struct pace *pace);

/* Moves on to the next piece, and returns when to write it. `rate` is the knob, and not 0. */
long long pace_next(struct pace *pace, size_t buffer_bytes, long long rate);

#endif
