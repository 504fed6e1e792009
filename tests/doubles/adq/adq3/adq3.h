/* What the files of the ADQ3 share. All of these functions need the cards' lock. */
#ifndef ADQ3_H
#define ADQ3_H

#include "parameters/parameters.h"

#define ANY_CHANNEL (-1)

/* The card's current parameters. They are the defaults after each SetupDevice. */
struct parameters *parameters_of(struct card *card);

/* Each route checks what only it requires, and starts the card. They return an ADQ3 status. */
int readout_start(struct card *card);
int peer_start(struct card *card);

/* Starts the card with its current parameters, once the route is ready. */
void start_on_route(struct card *card, const struct route *route);

/* Waits until the card's state changes, a transfer buffer is due, or the deadline comes.
 * `epoch` is what current_epoch gave when the call began. Returns ADQ3_OK if the caller should look
 * again, and otherwise the status that its call returns. */
int await_transfer(struct card *card, long long epoch, long long deadline);

static inline long long current_epoch(const struct card *card) { return card->acquisition.backlogs[0].origin.epoch; }

#endif
