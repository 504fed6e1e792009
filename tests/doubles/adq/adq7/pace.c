#include "pace.h"

#include "control.h"

#define DEFAULT_PERIOD (5 * MS)
#define CATCH_UP 1.25
#define SPIN_RATE 1000000000

static double later(double a, double b) { return a > b ? a : b; }

void pace_restart(struct pace *pace) { pace->due = pace->allowed = now_ns(); }

long long pace_next(struct pace *pace, size_t buffer_bytes, long long rate)
{
    double period = rate < 0 ? DEFAULT_PERIOD : (double)buffer_bytes * SECOND / rate;
    double piece = period / PIECES;
    pace->spins = rate >= SPIN_RATE;
    pace->due += piece;
    /* Lateness of up to one piece is made good at once, or every oversleep would add up. */
    pace->allowed = later(pace->due, later(pace->allowed + piece / CATCH_UP, now_ns() - piece));
    return pace->allowed;
}
