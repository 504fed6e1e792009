/* The ADQ7's classic calls, which stream records to host memory. */
#include "adq.h"

#define CHUNK_BYTES 1024
#define SHORTEST_RECORD_BYTES 128
#define ENDLESS_RECORDS 0xFFFFFFFFu

EXPORT int ADQ_SetTransferBuffers(void *unit, int adq_num, unsigned count, unsigned bytes)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(!card->streaming, 0, "the card is streaming");
    REQUIRE(count > 0 && bytes > 0, 0, "%u buffers of %u bytes", count, bytes);
    REQUIRE(bytes % CHUNK_BYTES == 0, 0, "%u bytes is not a multiple of %d", bytes, CHUNK_BYTES);
    REFUSE_IF(count > MAX_TRANSFER_BUFFERS, 0, "too many transfer buffers");
    REFUSE_IF(bytes > knobs.max_transfer_bytes, 0, "cannot allocate a transfer buffer of %u bytes", bytes);
    host_route_drop_old_buffers(card);
    card->host.buffer_count = count;
    card->host.buffer_bytes = bytes;
    counters.transfer_bytes = bytes;
    counters.transfer_buffers = count;
    return 1;
}

EXPORT unsigned ADQ_TriggeredStreamingSetup(void *unit, int adq_num, unsigned records, unsigned samples,
                                            unsigned pretrigger, unsigned delay, unsigned char mask)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(!card->streaming, 0, "set-up while streaming");
    REQUIRE(records > 0, 0, "no records");
    REQUIRE(samples * sizeof(int16_t) >= SHORTEST_RECORD_BYTES, 0, "a record of %u samples is under %d bytes",
            samples, SHORTEST_RECORD_BYTES);
    REQUIRE(mask >= 1 && mask <= ADQ7_ALL_INPUTS, 0, "%u is no channel mask of an ADQ7", mask);
    long long multiple = knobs.record_multiple;
    REFUSE_IF(multiple > 0 && samples % multiple != 0, 0, "the record length is not a multiple of %lld", multiple);
    REFUSE_IF(records == ENDLESS_RECORDS && knobs.no_endless_records, 0, "too many records");

    card->host.is_selected = true;
    card->host.is_enabled = true;
    card->host.records = records == ENDLESS_RECORDS ? ENDLESS : records;
    card->host.record_len = samples;
    struct stream_config config = card->stream_config;
    config.mask = mask;
    card_set_stream_config(card, config);
    counters.pretrigger = pretrigger;
    counters.delay = delay;
    return 1;
}

EXPORT int ADQ_SetStreamStatus(void *unit, int adq_num, int status)
{
    ENTER_ADQ7(unit, adq_num, 0);
    card->host.is_enabled = status != 0;
    return 1;
}

EXPORT unsigned ADQ_GetTransferBufferStatus(void *unit, int adq_num, unsigned *filled)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(filled, 0, "the output pointer is NULL");
    *filled = host_route_filled_buffers(card);
    return 1;
}

EXPORT unsigned ADQ_FlushDMA(void *unit, int adq_num)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(!card->host.latest_read_failed, 0, "a flush after a failed GetDataStreaming crashes the SDK");
    REQUIRE(has_record_headers(card), 0, "without headers, nothing would tell how much a flushed buffer has");
    counters.flushes++;
    host_route_flush(card);
    return 1;
}

/* Remembers that double_fail has made GetDataStreaming fail. */
static int fail_read(int adq_num, int code)
{
    HOLD(&lock);
    struct card *card = opened_card(adq_num);
    if (card)
        card->host.latest_read_failed = true;
    return code;
}

EXPORT int ADQ_GetDataStreaming(void *unit, int adq_num, void **samples, void **headers, unsigned char mask,
                                unsigned *samples_added, unsigned *headers_added, unsigned *header_status)
{
    ENTER(return fail_read(adq_num, code));
    CLAIM_CARD(ADQ7_FAMILY, unit, adq_num, 0);
    card->host.latest_read_failed = true;
    REQUIRE(samples && headers && samples_added && headers_added && header_status, 0, "an array is NULL");
    REQUIRE(host_route_filled_buffers(card) > 0, 0, "no transfer buffer is filled");
    REQUIRE(has_record_headers(card), 0, "the stream configuration has turned the headers off");
    for (int input = 0; input < ADQ7_INPUTS; input++) {
        if (!(card->stream_config.mask >> input & 1))
            continue;
        REQUIRE(mask >> input & 1, 0, "the mask %u leaves out input %d, which is streaming", mask, input);
        REQUIRE(samples[input] && headers[input], 0, "a target of input %d is NULL", input);
    }
    card->host.latest_read_failed = false;

    struct read_targets targets = {samples, headers, samples_added, headers_added, header_status};
    host_route_read(card, &targets);
    return 1;
}
