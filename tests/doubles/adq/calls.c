/* The calls on one card that every product has. */
#include "adq.h"

EXPORT unsigned ADQ_GetProductID(void *unit, int adq_num)
{
    ENTER_CARD(ANY_FAMILY, unit, adq_num, 0);
    return knobs.product;
}

EXPORT char *ADQ_GetBoardSerialNumber(void *unit, int adq_num)
{
    ENTER(return NULL);
    CLAIM_CARD(ANY_FAMILY, unit, adq_num, NULL);
    return card->serial;
}

EXPORT unsigned ADQ_GetPCIeLinkWidth(void *unit, int adq_num)
{
    ENTER_CARD(ANY_FAMILY, unit, adq_num, 0);
    return knobs.link_width;
}

EXPORT unsigned ADQ_GetPCIeLinkRate(void *unit, int adq_num)
{
    ENTER_CARD(ANY_FAMILY, unit, adq_num, 0);
    return knobs.link_rate;
}

/* Each family reports success in its own way. */
EXPORT int ADQ_SWTrig(void *unit, int adq_num)
{
    bool is_adq3 = installed_family() == ADQ3_FAMILY;
    ENTER_CARD(ANY_FAMILY, unit, adq_num, is_adq3 ? adq3_claim_error() : 0);
    counters.software_triggers++;
    if (card->streaming && card->trigger == TRIGGER_SOFTWARE) {
        bool begins_stream = !is_adq3 && knobs.raw_is_endless && !has_record_headers(card);
        if (card->acquisition.route)
            acquisition_trigger(card, begins_stream ? 100 : 1);
        else
            card->unwritten_triggers++;
        announce();
    }
    return is_adq3 ? ADQ3_OK : 1;
}
