/* The ADQ7's calls that serve both the peer-to-peer route and the route to host memory. */
#include "adq.h"

enum { OPTION_RAW = 2, OPTION_MASK = 3, OPTION_HEADERLESS = 5 };

EXPORT int ADQ_StartStreaming(void *unit, int adq_num)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(!card->streaming, 0, "the card is streaming already");
    if (card->host.is_selected) {
        REQUIRE(card->host.is_enabled, 0, "SetStreamStatus has turned streaming off");
        card_stop(card, 0);
        host_route_start(card);
        return 1;
    }

    REQUIRE(card->plan_is_fresh, 0, "no TriggeredStreamingSetup or fresh SetupDMAP2p2D before the start");
    unsigned mask = card->stream_config.mask;
    size_t channels = card->plan.geometry.channels;
    REQUIRE((size_t)__builtin_popcount(mask) == channels, 0,
            "the channel mask is %u, but stream_channels is %zu", mask, channels);
    card->plan_is_fresh = false;
    return peer_writer_start(card);
}

EXPORT int ADQ_StopStreaming(void *unit, int adq_num)
{
    ENTER_ADQ7(unit, adq_num, 0);
    if (card->streaming)
        card_stop(card, knobs.rate == 0 ? 0 : knobs.linger_us * US);
    return 1;
}

EXPORT int ADQ_GetStreamOverflow(void *unit, int adq_num)
{
    ENTER_ADQ7(unit, adq_num, -1);
    return card_read_overflow_flag(card);
}

/* Options that the double does not know are accepted, and have no effect. */
EXPORT int ADQ_SetStreamConfig(void *unit, int adq_num, unsigned option, unsigned value)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(!card->streaming, 0, "option %u set to %u while streaming", option, value);
    struct stream_config config = card->stream_config;
    switch (option) {
    case OPTION_RAW:
        REQUIRE(value <= 1, 0, "option %u takes 0 or 1, not %u", option, value);
        config.raw = value;
        break;
    case OPTION_HEADERLESS:
        REQUIRE(value <= 1, 0, "option %u takes 0 or 1, not %u", option, value);
        config.headerless = value;
        break;
    case OPTION_MASK:
        REQUIRE(value >= 1 && value <= ADQ7_ALL_INPUTS, 0, "%u is no channel mask of an ADQ7", value);
        config.mask = value;
        break;
    }
    card_set_stream_config(card, config);
    return 1;
}

EXPORT int ADQ_GetStreamConfig(void *unit, int adq_num, unsigned option, unsigned *value)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(value, 0, "the output pointer is NULL");
    switch (option) {
    case OPTION_RAW:
        *value = card->stream_config.raw;
        return 1;
    case OPTION_HEADERLESS:
        *value = card->stream_config.headerless;
        return 1;
    case OPTION_MASK:
        *value = card->stream_config.mask;
        return 1;
    default:
        refusal(__func__, "unknown option %u", option);
        return 0;
    }
}
