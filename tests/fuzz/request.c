/* Requests to the whole server, which runs on a thread of this program with a tiny random model.
 *
 * A part named after a POST route is the body of a well-formed request, whose reply is judged. The
 * part "raw" goes out as it is, and then the client hangs up. */
#include "folder.h"

#include "base/json.h"
#include "base/log.h"
#include "server/server.h"
#include "text/unicode.h"

#include <errno.h>
#include <netinet/in.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_REPLY_BYTES = 64 << 10, /* then the client hangs up */
};

static const char *const routes[] = {"/v1/completions", "/v1/chat/completions", "/tokenize",
                                     "/detokenize"};

static const char model_json[] =
    "{\"model_type\": \"llama\", \"num_hidden_layers\": 1, \"num_attention_heads\": 1, "
    "\"hidden_size\": 16, \"intermediate_size\": 16, \"vocab_size\": 700, \"eos_token_id\": 2, "
    "\"max_position_embeddings\": 512}";
static const char generation_json[] = "{\"max_new_tokens\": 3}";

static const char *const fixed_settings[][2] = {
    {"host", "127.0.0.1"},        {"port", "0"},
    {"load_format", "dummy"},     {"backend", "cpu"},
    {"probe_isolation", "never"}, {"served_model_name", "m"},
    {"api_key", "key"},           {"allowed_origins", "http://a.example"},
    {"max_num_seqs", "8"},        {"enable_auto_tool_choice", "true"},
    {"tokenizer_threads", "1"},   {"kv_cache_memory_bytes", "1M"},
    {"swap_space", "0"},
};

static struct {
    tenon_settings *settings;
    pthread_t thread;
    sem_t is_ready;
    uint16_t port;
} server;

/* ---- The server ---- */

static void watch_log(void *context, tenon_log_level level, const char *line)
{
    (void)context, (void)level;
    if (strstr(line, "listening on http://127.0.0.1:") == line)
        server.port = (uint16_t)strtoul(strrchr(line, ':') + 1, NULL, 10);
    if (strcmp(line, "serving m") == 0)
        sem_post(&server.is_ready);
}

static void *serve(void *unused)
{
    bool is_stuck = false;
    tenon_error error;
    if (server_run(server.settings, &is_stuck, &error) != TENON_OK)
        fuzz_broken(error.message, __FILE__, __LINE__);
    PROMISE(!is_stuck);
    return unused;
}

static void stop_server(void)
{
    pthread_kill(server.thread, SIGINT);
    pthread_join(server.thread, NULL);
    settings_destroy(server.settings);
}

static tenon_status choose_settings(tenon_error *error)
{
    fuzz_file("config.json", (fuzz_input){(const uint8_t *)model_json, strlen(model_json)});
    fuzz_file("generation_config.json",
              (fuzz_input){(const uint8_t *)generation_json, strlen(generation_json)});
    TENON_TRY(settings_create(&server.settings, error));
    tenon_settings *settings = server.settings;
    TENON_TRY(settings_read_environment(settings, environ, error));
    for (size_t i = 0; i < ARRAY_LENGTH(fixed_settings); i++)
        TENON_TRY(settings_set(settings, fixed_settings[i][0], fixed_settings[i][1], "", error));
    TENON_TRY(settings_set(settings, "model", fuzz_scratch(), "", error));
    TENON_TRY(settings_set(settings, "tokenizer", fuzz_source_path(FUZZ_TOKENIZER), "", error));
    TENON_TRY(settings_set(settings, "chat_template", fuzz_source_path("tests/server/tools.jinja"),
                           "", error));
    return settings_set_plugin_option(settings, "cpu.threads=1", "", error);
}

static void start_server(void)
{
    tenon_error error;
    if (choose_settings(&error) != TENON_OK)
        fuzz_broken(error.message, __FILE__, __LINE__);
    signal(SIGPIPE, SIG_IGN);
    log_set_sink(watch_log, NULL);
    PROMISE(sem_init(&server.is_ready, 0, 0) == 0);
    PROMISE(pthread_create(&server.thread, NULL, serve, NULL) == 0);
    PROMISE(TEMP_FAILURE_RETRY(sem_wait(&server.is_ready)) == 0);
    PROMISE(server.port && atexit(stop_server) == 0);
}

/* ---- The client ---- */

static int connect_to_server(void)
{
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons(server.port),
                                        .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    PROMISE(client >= 0);
    PROMISE(TEMP_FAILURE_RETRY(connect(client, (const void *)&address, sizeof address)) == 0 ||
            errno == EISCONN);
    return client;
}

/* The server may have closed the connection already, which the reply then explains. */
static void send_all(int client, fuzz_input data)
{
    for (ssize_t sent = 1; data.size > 0 && sent > 0;) {
        sent = TEMP_FAILURE_RETRY(write(client, data.bytes, data.size));
        if (sent > 0)
            data = (fuzz_input){data.bytes + sent, data.size - (size_t)sent};
    }
}

/* Closes the connection. The reply lasts until the next call. */
static text_span receive_all(int client)
{
    static char reply[MAX_REPLY_BYTES];
    size_t length = 0;
    for (ssize_t count = 1; count > 0 && length < sizeof reply;) {
        count = TEMP_FAILURE_RETRY(read(client, reply + length, sizeof reply - length));
        length += count > 0 ? (size_t)count : 0;
    }
    close(client);
    return (text_span){reply, length};
}

static void check_json(text_span text)
{
    json_object *root = NULL;
    tenon_error error;
    PROMISE(unicode_valid_length(text) == text.length);
    PROMISE(json_parse(text.bytes, text.length, &root, &error) == TENON_OK);
    json_object_put(root);
}

static void check_events(text_span events)
{
    const text_span start = span_of("data: "), last = span_of("data: [DONE]\n\n");
    while (!span_starts_with(events, last)) {
        const size_t end = span_find(events, 0, span_of("\n\n"));
        PROMISE(span_starts_with(events, start) && end < events.length);
        check_json(span_slice(events, start.length, end));
        events = span_slice(events, end + 2, events.length);
    }
    PROMISE(events.length == last.length);
}

/* HTTP/1.0, so that a stream comes without chunks. */
static bool post(const char *route, fuzz_input body)
{
    const int client = connect_to_server();
    dprintf(client, "POST %s HTTP/1.0\r\nAuthorization: Bearer key\r\nContent-Length: %zu\r\n\r\n",
            route, body.size);
    send_all(client, body);
    const text_span reply = receive_all(client);
    const bool is_accepted = span_starts_with(reply, span_of("HTTP/1.0 200"));
    PROMISE(is_accepted || span_starts_with(reply, span_of("HTTP/1.0 4")));
    if (reply.length == MAX_REPLY_BYTES)
        return is_accepted;

    const size_t head = span_find(reply, 0, span_of("\r\n\r\n"));
    PROMISE(head < reply.length);
    const bool is_stream = span_find(reply, 0, span_of("text/event-stream")) < head;
    (is_stream ? check_events : check_json)(span_slice(reply, head + 4, reply.length));
    return is_accepted;
}

bool fuzz_request(fuzz_input input)
{
    if (!server.settings)
        start_server();
    for (size_t i = 0; i < ARRAY_LENGTH(routes); i++)
        if (fuzz_part(input, routes[i]).bytes)
            return post(routes[i], fuzz_part(input, routes[i]));

    const fuzz_input raw = fuzz_part(input, "raw");
    if (!raw.bytes)
        return false;
    const int client = connect_to_server();
    send_all(client, raw);
    shutdown(client, SHUT_WR);
    return span_starts_with(receive_all(client), span_of("HTTP/1.1 20"));
}
