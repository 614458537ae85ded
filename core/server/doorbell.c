#include "server/doorbell.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void on_readable(evutil_socket_t descriptor, short events, void *context)
{
    (void)events;
    const doorbell *self = context;
    eventfd_t rings = 0;
    if (eventfd_read(descriptor, &rings) == 0)
        self->on_ring(self->context);
}

tenon_status doorbell_open(doorbell *self, struct event_base *loop, void (*on_ring)(void *context),
                           void *context, tenon_error *error)
{
    const int descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (descriptor < 0)
        return TENON_FAIL(error, TENON_ERROR_IO, "cannot create an eventfd: %s", strerror(errno));
    *self = (doorbell){.descriptor = descriptor, .on_ring = on_ring, .context = context};
    self->event = event_new(loop, descriptor, EV_READ | EV_PERSIST, on_readable, self);
    if (!self->event)
        close(descriptor);
    if (!self->event || event_add(self->event, NULL) != 0)
        return FAIL_NO_MEMORY(error, "the server");
    return TENON_OK;
}

void doorbell_close(doorbell *self)
{
    if (!self->event)
        return;
    event_free(self->event);
    close(self->descriptor);
}

void doorbell_ring(const doorbell *self)
{
    eventfd_write(self->descriptor, 1);
}
