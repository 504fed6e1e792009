#include "ramp.h"

#include "control.h"

#include <string.h>

#define RAMP_BOTTOM (-32760)
#define LARGE_STORE_BLOCKS 32

static int16_t one_repetition[RAMP_LENGTH];
static int16_t *large_store;
static size_t next_block;

static void fill_one_repetition(void)
{
    for (int i = 0; i < RAMP_LENGTH; i++)
        one_repetition[i] = RAMP_BOTTOM + i;
}

void ramp_write(int16_t *to, uint64_t position, size_t count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_one_repetition);

    size_t index = position % RAMP_LENGTH;
    while (count > 0) {
        size_t part = smaller(count, RAMP_LENGTH - index);
        memcpy(to, one_repetition + index, part * sizeof *to);
        to += part;
        count -= part;
        index = 0;
    }
}

size_t ramp_aligned_index(uint64_t position)
{
    size_t index = position % RAMP_LENGTH;
    while (index % RAMP_ALIGNMENT != 0)
        index += RAMP_LENGTH;
    return index;
}

void ramp_prepare_large_store(void)
{
    if (large_store)
        return;
    size_t samples = LARGE_STORE_BLOCKS * RAMP_BLOCK;
    int16_t *memory = allocate((samples + RAMP_ALIGNMENT) * sizeof *memory);
    size_t misalignment = (uintptr_t)memory / sizeof *memory % RAMP_ALIGNMENT;
    large_store = memory + RAMP_ALIGNMENT - misalignment;
    ramp_write(large_store, 0, samples);
}

const int16_t *ramp_in_large_store(uint64_t position, size_t count)
{
    size_t index = ramp_aligned_index(position);
    size_t blocks = (index + count) / RAMP_BLOCK + 1;
    if (blocks > LARGE_STORE_BLOCKS)
        return NULL;
    if (next_block + blocks > LARGE_STORE_BLOCKS)
        next_block = 0;
    const int16_t *samples = large_store + next_block * RAMP_BLOCK + index;
    next_block += blocks;
    return samples;
}
