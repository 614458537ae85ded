/* The bound on requests that have been accepted but have not begun to be answered. */
#ifndef TENON_SERVER_WAITING_ROOM_H
#define TENON_SERVER_WAITING_ROOM_H

#include "server/api_error.h"

typedef struct waiting_room {
    uint32_t count, max_count;
    uint64_t bytes, max_bytes;
} waiting_room;

/* One request's share. Starts as {0}. */
typedef struct seat {
    bool is_taken;
    uint64_t bytes;
} seat;

/* Takes a seat, or changes its size. Fails with 429; but an empty room takes any one request. */
bool waiting_room_take(waiting_room *self, seat *place, uint64_t bytes, api_error *error);
/* Does nothing for a seat that is not taken. */
void waiting_room_leave(waiting_room *self, seat *place);

#endif
