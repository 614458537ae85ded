/* Over TLS, libevent says that the output has left only later, when more may have been added.
 * These tests queue such a late call on a plain socket, just before the reply ends. */
#include "server/exchange.h"

#include "../base/testing.h"

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <netinet/in.h>

typedef struct visit {
    struct event_base *loop;
    exchange_group group;
    bool is_streamed;
    char body[32]; /* empty unless the reply came whole */
} visit;

static void ignore(void *context)
{
    (void)context;
}

static void on_request(struct evhttp_request *request, void *context)
{
    visit *self = context;
    exchange *client = exchange_open(&self->group, request);
    exchange_hold(client, (exchange_holder){ignore, ignore, NULL});
    bufferevent_trigger(evhttp_connection_get_bufferevent(evhttp_request_get_connection(request)),
                        EV_WRITE, BEV_TRIG_DEFER_CALLBACKS);
    if (self->is_streamed) {
        exchange_stream_begin(client);
        assert_true(exchange_stream_write(client, span_of("the last words")));
        exchange_stream_end(client);
    } else {
        exchange_reply(client, STATUS_OK, "text/plain", span_of("the last words"));
    }
}

static void on_reply(struct evhttp_request *request, void *context)
{
    visit *self = context;
    if (request)
        evbuffer_remove(evhttp_request_get_input_buffer(request), self->body,
                        sizeof self->body - 1);
    event_base_loopexit(self->loop, NULL);
}

static void check_reply(bool is_streamed)
{
    visit self = {event_base_new(), {.timeout = {.tv_sec = 60}}, .is_streamed = is_streamed};
    struct evhttp *server = evhttp_new(self.loop);
    evhttp_set_gencb(server, on_request, &self);
    struct evhttp_bound_socket *bound = evhttp_bind_socket_with_handle(server, "127.0.0.1", 0);
    assert_non_null(bound);
    struct sockaddr_in address = {0};
    assert_int_equal(getsockname(evhttp_bound_socket_get_fd(bound), (struct sockaddr *)&address,
                                 &(socklen_t){sizeof address}),
                     0);

    struct evhttp_connection *connection =
        evhttp_connection_base_new(self.loop, NULL, "127.0.0.1", ntohs(address.sin_port));
    evhttp_connection_set_timeout(connection, 10);
    assert_int_equal(
        evhttp_make_request(connection, evhttp_request_new(on_reply, &self), EVHTTP_REQ_GET, "/"),
        0);
    event_base_dispatch(self.loop);
    assert_string_equal(self.body, "the last words");
    assert_int_equal(self.group.open_count, 0);

    evhttp_connection_free(connection);
    evhttp_free(server);
    event_base_free(self.loop);
}

static void a_stream_arrives_whole(void **state)
{
    (void)state;
    check_reply(true);
}

static void a_single_reply_arrives_whole(void **state)
{
    (void)state;
    check_reply(false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stream_arrives_whole),
        cmocka_unit_test(a_single_reply_arrives_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
