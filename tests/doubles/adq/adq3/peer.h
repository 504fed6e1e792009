/* The ADQ3's peer-to-peer route, as its calls and the card's thread share it. */
#ifndef PEER_H
#define PEER_H

#include "buffer_ring.h"

struct peer_input {
    uint64_t sample_addresses[MAX_BUFFERS];
    uint64_t header_addresses[MAX_BUFFERS];

    int listed[MAX_BUFFERS]; /* the buffers that the next wait reports, oldest first */
    int listed_count;
    unsigned held; /* a bit for each locked buffer that a wait has reported */
};

struct peer {
    struct peer_input inputs[MAX_INPUTS];
    bool has_writes_in_flight;
    bool is_broken; /* A write has failed, so nothing more is written. */
};

/* All of these need the cards' lock. */
struct peer *peer_of(const struct card *card);

/* Adds a buffer that the card has written to the next report. */
void peer_list_buffer(struct card *card, int input, int buffer);

/* Opens the link to the GPU that owns `address`, for the buffer rings as they are sized now. */
bool peer_thread_open_link(struct card *card, enum destination destination, uint64_t address);
void peer_thread_start(struct card *card);

#endif
