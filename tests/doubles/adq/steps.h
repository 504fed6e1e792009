/* The knobs by which a test drives the cards in manual mode. Call them without the lock. */
#ifndef STEPS_H
#define STEPS_H

/* Has each card on the ADQ7's peer-to-peer route write so many buffers. */
void step(long long buffers);

/* Has each card on any other route acquire so many records, and transfer as many as fit. */
void step_records(long long records);

#endif
