/* Takes the place of link.c in a build without a peer-to-peer route. It reaches no memory. */
#include "link.h"

const bool bus_exists = false;

bool bus_reaches(enum destination destination, uint64_t address, size_t size)
{
    (void)destination;
    (void)address;
    (void)size;
    return false;
}

void bus_settle(void) {}

bool link_open(struct link *link, enum destination destination, uint64_t address, size_t size)
{
    (void)link;
    return bus_reaches(destination, address, size);
}

void link_close(struct link *link) { (void)link; }

void link_attach(struct link *link) { (void)link; }

void link_detach(struct link *link) { (void)link; }

bool link_write(struct link *link, uint64_t address, const void *from, size_t size)
{
    (void)from;
    return bus_reaches(link->destination, address, size);
}

bool link_flush(struct link *link)
{
    (void)link;
    return false;
}
