#include "feed.h"

#include "control.h"

#include <stdlib.h>
#include <string.h>

static struct feed *current;
static struct feed *replaced;

const struct feed *feed_current(void) { return current; }

void feed_replace(const int16_t *samples, long long count)
{
    if (current) {
        current->older = replaced;
        replaced = current;
        current = NULL;
    }
    if (!samples)
        return;
    if (count < 0)
        count = 0;
    current = allocate(sizeof *current + count * sizeof *samples);
    current->count = count;
    memcpy(current->samples, samples, count * sizeof *samples);
}

void feed_free_replaced(void)
{
    while (replaced) {
        struct feed *older = replaced->older;
        free(replaced);
        replaced = older;
    }
}
