#include "server/waiting_room.h"

bool waiting_room_take(waiting_room *self, seat *place, uint64_t bytes, api_error *error)
{
    waiting_room_leave(self, place);
    const bool has_seat = self->count < self->max_count;
    if (!has_seat || (self->count > 0 && self->bytes + bytes > self->max_bytes)) {
        api_fail(error, STATUS_TOO_MANY, NULL, "the queue is full (%s): try again later",
                 has_seat ? "max_queued_bytes" : "max_queued_requests");
        return false;
    }
    *place = (seat){.is_taken = true, .bytes = bytes};
    self->count++;
    self->bytes += bytes;
    return true;
}

void waiting_room_leave(waiting_room *self, seat *place)
{
    self->count -= place->is_taken;
    self->bytes -= place->bytes;
    *place = (seat){0};
}
