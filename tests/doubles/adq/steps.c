#include "steps.h"

#include "adq.h"

#define STEP_PATIENCE (10 * SECOND)

static bool any_card_streams(void)
{
    EACH_CARD(card)
        if (card->streaming)
            return true;
    return false;
}

/* Asks every streaming card for a buffer. False if none took the request up. */
static bool step_once(void)
{
    bool asked[MAX_CARDS], taken = false;
    EACH_CARD(card)
        card->step_wanted = asked[card - cards] = card->streaming;
    announce();
    EACH_CARD(card) {
        while (card->step_wanted && card->writing)
            await_change(now_ns() + SECOND);
        taken |= asked[card - cards] && !card->step_wanted;
        card->step_wanted = false;
    }
    return taken;
}

static void write_steps(long long buffers)
{
    HOLD(&lock);
    long long deadline = now_ns() + STEP_PATIENCE;
    while (buffers > 0) {
        EACH_CARD(card)
            REQUIRE(!card->streaming || !card->acquisition.route, , "this route takes the knob step_records");
        if (!any_card_streams()) {
            REQUIRE(await_change(deadline), , "no card began to stream within 10 s");
        } else if (step_once()) {
            buffers--;
            deadline = now_ns() + STEP_PATIENCE;
        }
    }
}

void step(long long buffers)
{
    write_steps(buffers);
    sleep_until(now_ns() + knobs.notice_lag_us * US);
    bus_settle();
}

static bool is_transferring(struct card *card)
{
    const struct route *route = card->acquisition.route;
    return card->streaming && route && route->is_transferring && route->is_transferring(card);
}

void step_records(long long records)
{
    HOLD(&lock);
    if (records <= 0)
        return;
    long long deadline = now_ns() + STEP_PATIENCE;
    while (!any_card_streams())
        REQUIRE(await_change(deadline), , "no card began to stream within 10 s");

    EACH_CARD(card) {
        if (!card->streaming || card->trigger == TRIGGER_SOFTWARE)
            continue;
        REQUIRE(card->acquisition.route, , "the ADQ7's peer-to-peer route takes the knob step");
        acquisition_trigger(card, records);
    }
    EACH_CARD(card) {
        while (is_transferring(card))
            await_change(now_ns() + SECOND);
    }
}
