/* The changes of a card's state that every product and every route share. */
#include "adq.h"

void card_set_stream_config(struct card *card, struct stream_config config)
{
    card->stream_config = config;
    counters.raw = config.raw;
    counters.headerless = config.headerless;
    counters.mask = config.mask;
}

void card_overflow(struct card *card, enum overflow kind)
{
    if (card->overflow == SOUND)
        counters.overflows++;
    card->overflow = kind;
    card->overflow_flag = true;
    announce();
}

void card_clear_overflow(struct card *card)
{
    card->overflow = SOUND;
    card->overflow_flag = false;
}

bool card_read_overflow_flag(struct card *card)
{
    acquisition_catch_up(card);
    bool flag = card->overflow_flag;
    if (knobs.overflow_clears)
        card->overflow_flag = false;
    return flag;
}

void card_begin_epoch(struct card *card)
{
    long long kind = knobs.overflow_always;
    if (kind > 0)
        card_overflow(card, kind < HALTS ? kind : HALTS);
    card->streaming = true;
    counters.epochs++;
    announce();
}

void card_stop(struct card *card, long long linger_ns)
{
    acquisition_stop(card);
    card->streaming = false;
    card->stop_at = now_ns() + linger_ns;
    announce();
    while (linger_ns == 0 && card->writing && !card->streaming)
        await_change(now_ns() + SECOND);
}
