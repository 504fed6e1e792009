/* What the doubles export for each other, so that the card's DMA reaches the product's memory. */
#ifndef BUS_H
#define BUS_H

#include "double.h"

#include <stdbool.h>
#include <stddef.h>

/* While on, this thread's calls stand for hardware: they are not counted, failed or hung. It nests. */
EXPORT void double_as_hardware(bool on);

/* libgdrapi.so: the device pointer behind a range, or 0 unless it is pinned and still allocated. */
EXPORT uint64_t double_bus_resolve(uint64_t address, size_t size);

/* libOpenCL_amd.so: the marker address of the resident buffer that holds a range, or 0. */
EXPORT uint64_t double_bus_marker(uint64_t address, size_t size);
/* Writes to a resident buffer or to its marker. False if the range is neither. */
EXPORT bool double_bus_write(uint64_t address, const void *from, size_t size);
/* Returns once the markers written so far have been signalled. */
EXPORT void double_bus_settle(void);

#endif
