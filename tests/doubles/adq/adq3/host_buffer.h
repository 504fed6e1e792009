/* One transfer buffer that the SDK owns, on the ADQ3's route to host memory. It is lent to the
 * caller in parts, and each part is one record or one array of records. */
#ifndef HOST_BUFFER_H
#define HOST_BUFFER_H

#include "buffer_ring.h"

struct host_buffer;

/* `records_per_array` is 0 if the parts are single records. */
struct host_buffer *host_buffer_create(const struct buffer_ring *ring, size_t records_per_array);
void host_buffer_destroy(struct host_buffer *buffer);

/* Fills the buffer with these records, and leaves the backlog empty. It needs the cards' lock. */
void host_buffer_fill(struct host_buffer *buffer, struct card *card, struct backlog *records);

bool host_buffer_has_parts_to_lend(const struct host_buffer *buffer);
size_t host_buffer_lent_parts(const struct host_buffer *buffer);

/* Lends the next part. Returns a single record's bytes, or an array's number of records. */
int64_t host_buffer_lend(struct host_buffer *buffer, void **part);

/* Takes a part back, and scribbles over it. Returns false unless this buffer has lent it. */
bool host_buffer_take_back(struct host_buffer *buffer, const void *part);

/* Takes every lent part back, and forgets those that have not been lent. */
void host_buffer_revoke(struct host_buffer *buffer);

#endif
