/* The ADQ7's route to host memory. The records of all inputs follow each other in one stream, each
 * behind the space for its header, and that stream is cut into transfer buffers.
 * All of these functions need the cards' lock. */
#ifndef HOST_ROUTE_H
#define HOST_ROUTE_H

#include "model/acquisition.h"

#define ADQ7_INPUTS 2
#define MAX_TRANSFER_BUFFERS 1024
#define HEADER_SPACE 40 /* the bytes that a record takes in the stream, besides its samples */

/* The part of one epoch's stream that the caller has not read. */
struct record_stream {
    struct backlog *backlogs; /* by input */
    size_t header_space;      /* HEADER_SPACE, or 0 if the records have no headers */

    /* The record that the latest transfer buffer ended in. It has left its backlog. */
    struct record_run record;
    int record_input;
    size_t record_bytes_left;

    /* The sizes of the filled transfer buffers, as a ring. */
    unsigned buffer_sizes[MAX_TRANSFER_BUFFERS];
    unsigned oldest_buffer;
    unsigned filled_buffers;
    long long filled_bytes;
};

struct host_route {
    bool is_selected; /* TriggeredStreamingSetup came after the latest SetupDMAP2p2D. */
    bool is_enabled;  /* by that set-up, or by SetStreamStatus */
    uint64_t records;
    size_t record_len;
    unsigned buffer_count;
    unsigned buffer_bytes;
    const int16_t *page; /* what CollectDataNextPage has collected */
    bool latest_read_failed;
    bool is_copying; /* GetDataStreaming is at work without the lock. */

    struct record_stream current;
    struct record_stream old; /* what the knob keeps_old_buffers has kept */
    struct backlog old_backlogs[ADQ7_INPUTS];
};

/* The arguments of GetDataStreaming. Each is an array by input. */
struct read_targets {
    void **samples;
    void **headers;
    unsigned *samples_added;
    unsigned *headers_added;
    unsigned *header_status;
};

/* Gives the route the settings that it has after SetupDevice. */
void host_route_initialize(struct card *card);

void host_route_start(struct card *card);
void host_route_drop_old_buffers(struct card *card);
unsigned host_route_filled_buffers(struct card *card);
void host_route_flush(struct card *card);

/* Frees the oldest filled buffer, which must exist, and returns the stream whose records it had. */
struct record_stream *host_route_take_buffer(struct card *card);

/* Reads the oldest filled buffer, which must exist. It lets go of the lock while it copies. */
void host_route_read(struct card *card, const struct read_targets *targets);

/* Copies the stream's next `bytes` to the targets. It lets go of the lock while it copies. */
void unpack_transfer_buffer(struct card *card, struct record_stream *stream, size_t bytes,
                            const struct read_targets *targets);

#endif
