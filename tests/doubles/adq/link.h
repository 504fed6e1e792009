/* The card's way into GPU memory, by bus address. */
#ifndef LINK_H
#define LINK_H

#include "driver.h"

enum destination { NVIDIA, AMD };

struct link {
    enum destination destination;
    void *memory; /* what the card sends from; pinned for NVIDIA */
    size_t size;
    uint64_t buffer_id;
    CUcontext context;
    CUstream stream;
};

/* False in a build that has no peer-to-peer route. */
extern const bool bus_exists;

bool bus_reaches(enum destination destination, uint64_t address, size_t size);
uint64_t amd_marker_of(uint64_t address);

/* Returns once the GPU's runtime knows of the markers written so far. */
void bus_settle(void);

/* Readies `size` bytes of link->memory to be sent to the GPU that owns `address`.
 * A link that fits already is kept, so that a restart allocates nothing. */
bool link_open(struct link *link, enum destination destination, uint64_t address, size_t size);
void link_close(struct link *link);

/* The rest is for the card's thread, between link_attach and link_detach. */
void link_attach(struct link *link);
void link_detach(struct link *link);

/* Writes land in order. `from` lies in link->memory, and must stay as it is until link_flush. */
bool link_write(struct link *link, uint64_t address, const void *from, size_t size);
bool link_flush(struct link *link);

#endif
