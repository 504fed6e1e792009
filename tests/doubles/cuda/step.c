/* What the product's kernel `chain_step` does. */
#include "cuda.h"

#include <string.h>

/* The bytes behind a range of device memory, or NULL for an address of 0. Clears `valid` after a violation. */
static void *resolve(uint64_t address, size_t size, bool *valid)
{
    if (!address)
        return NULL;
    unsigned char *bytes = device_end("chain_step", address, size);
    if (!bytes)
        *valid = false;
    return bytes;
}

bool submit_step(struct lane lane, const struct step *step)
{
    size_t download_bytes = step->download_words * sizeof(uint32_t);
    REQUIRE(!download_bytes || find_range(HOST_MEMORY, step->download_to, download_bytes), false,
            "a kernel cannot reach pageable memory");
    bool valid = true;
    struct work work = {.action = STEP, .lane = lane, .step = *step};
    work.to = resolve(step->copy_to, step->copy_bytes, &valid);
    work.from = resolve(step->copy_from, step->copy_bytes, &valid);
    work.words[DOWNLOAD_TO] = (uint32_t *)step->download_to;
    work.words[DOWNLOAD_FROM] = resolve(step->download_from, download_bytes, &valid);
    work.words[KEEP_AT] = resolve(step->keep_at, download_bytes, &valid);
    work.words[CONDITION] = resolve(step->condition_word, sizeof(uint32_t), &valid);
    work.words[OVERRIDDEN] = resolve(step->override_word, sizeof(uint32_t), &valid);
    work.words[SAVED] = resolve(step->override_saved, sizeof(uint32_t), &valid);
    if (!valid)
        return false;
    counters.graph_downloads += download_bytes > 0;
    submit(work);
    return true;
}

static void override_word(const struct step *step, uint32_t *word, uint32_t *saved)
{
    bool is_overridden = *word == step->override_value;
    if (step->override_ends && is_overridden)
        *word = *saved;
    if (!step->override_ends && !is_overridden) {
        *saved = *word;
        *word = step->override_value;
    }
}

void run_step(const struct work *work)
{
    const struct step *step = &work->step;
    uint32_t *const *words = work->words;
    if (words[CONDITION] && *words[CONDITION] != step->condition_value)
        return;
    if (step->copy_bytes)
        memmove(work->to, work->from, step->copy_bytes);
    for (size_t i = 0; i < step->download_words; i++) {
        words[DOWNLOAD_TO][i] = words[DOWNLOAD_FROM][i];
        if (words[KEEP_AT])
            words[KEEP_AT][i] = words[DOWNLOAD_FROM][i];
        if (step->refills)
            words[DOWNLOAD_FROM][i] = step->refill_value;
    }
    if (words[OVERRIDDEN])
        override_word(step, words[OVERRIDDEN], words[SAVED]);
}
