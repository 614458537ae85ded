#include "base/log.h"
#include "cli/arguments.h"
#include "cli/help.h"
#include "config/spelling.h"
#include "config/text.h"

#include "config.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT_USAGE = 2,
    HELD_LINES = 32,
};

/* clang-format off */
static const cli_command *const commands[] = {
    &generate_command,
    &serve_command,
    &probe_command,
    &config_command,
    &bench_throughput_command,
    &bench_latency_command,
    &bench_serve_command,
    &bench_kernels_command,
    &conform_command,
    &calibrate_command,
    &perplexity_command,
    &quantize_command,
    &pull_command,
    NULL,
};
/* clang-format on */

/* Notices about settings wait until log_level has been read. */
typedef struct held_log {
    size_t count;
    struct {
        tenon_log_level level;
        char text[1024];
    } lines[HELD_LINES];
} held_log;

static void hold_line(void *context, tenon_log_level level, const char *line)
{
    held_log *held = context;
    if (held->count == HELD_LINES)
        return;
    held->lines[held->count].level = level;
    snprintf(held->lines[held->count].text, sizeof held->lines[0].text, "%s", line);
    held->count++;
}

static tenon_status read_and_run(const cli_command *command, char *const *words,
                                 tenon_settings *settings, void *flags, tenon_error *error)
{
    static held_log held;
    log_set_sink(hold_line, &held);
    const tenon_status status = arguments_read(command, words, settings, flags, error);
    log_set_sink(NULL, NULL);
    log_set_level(settings->log_level);
    for (size_t i = 0; i < held.count; i++)
        log_write(held.lines[i].level, "%s", held.lines[i].text);
    return status == TENON_OK ? command->run(settings, flags, error) : status;
}

static bool is_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static bool asks_for_help(char *const *words)
{
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (is_help(*words))
            return true;
    return false;
}

static tenon_status run_command(const cli_command *command, char *const *words, tenon_error *error)
{
    void *flags = calloc(1, command->flags_size ? command->flags_size : 1);
    if (!flags)
        return FAIL_NO_MEMORY(error, "flags");
    tenon_settings *settings = NULL;
    tenon_status status = settings_create(&settings, error);
    if (status == TENON_OK)
        status = read_and_run(command, words, settings, flags, error);
    settings_destroy(settings);
    table_free_lists(command->flags, flags);
    free(flags);
    return status;
}

/* Moves *words past the name of the command. */
static const cli_command *find_command(char *const **words)
{
    const char *first = (*words)[0];
    const char *second = (*words)[1];
    for (const cli_command *const *command = commands; *command; command++) {
        const char *space = strchr((*command)->name, ' ');
        if (command_is_in_group(*command, first) &&
            (!space || (second && strcmp(space + 1, second) == 0))) {
            *words += space ? 2 : 1;
            return *command;
        }
    }
    return NULL;
}

static bool is_group(const char *word)
{
    for (const cli_command *const *command = commands; *command; command++)
        if (command_is_in_group(*command, word))
            return true;
    return false;
}

static tenon_status refuse_command(char *const *words, tenon_error *error)
{
    const char *group = is_group(words[0]) ? words[0] : NULL;
    const bool has_second_word = group && words[1] && words[1][0] != '-';
    if (group && !has_second_word) {
        help_print_commands(stderr, commands, group);
        return TENON_FAIL(error, TENON_ERROR_SETTING, "tenon %s needs a second word", group);
    }

    char typed[2 * FLAG_SIZE] = "";
    text_append(typed, sizeof typed, "%s%s%s", words[0], group ? " " : "", group ? words[1] : "");
    spelling search = {.typed = typed};
    for (const cli_command *const *command = commands; *command; command++)
        spelling_offer(&search, (*command)->name);
    tenon_error_format(error, "there is no command \"%s\"", typed);
    if (!spelling_suggest(&search, error))
        text_append(error->message, sizeof error->message, "; see `tenon --help`");
    return TENON_ERROR_SETTING;
}

static tenon_status dispatch(char *const *words, tenon_error *error)
{
    if (!words[0]) {
        help_print_commands(stderr, commands, NULL);
        return TENON_FAIL(error, TENON_ERROR_SETTING, "name one of the commands above");
    }
    if (strcmp(words[0], "--version") == 0) {
        printf("tenon %s (plugin ABI 1.%d)\n", PACKAGE_VERSION, TENON_BACKEND_MINOR);
        return TENON_OK;
    }

    const bool is_help_command = strcmp(words[0], "help") == 0 || is_help(words[0]);
    words += is_help_command;
    const bool wants_help = is_help_command || asks_for_help(words);
    const cli_command *command = words[0] ? find_command(&words) : NULL;
    if (command && !wants_help)
        return run_command(command, words, error);

    if (command)
        help_print_command(command);
    else if (wants_help && (!words[0] || is_group(words[0])))
        help_print_commands(stdout, commands, words[0]);
    else
        return refuse_command(words, error);
    return TENON_OK;
}

/* A reader that has seen enough, such as `head`, needs no message. */
static bool flush_results(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return true;
    struct pollfd output = {.fd = STDOUT_FILENO};
    const int cause = errno;
    const bool has_no_reader = poll(&output, 1, 0) == 1 && (output.revents & (POLLERR | POLLHUP));
    if (!has_no_reader)
        log_write(TENON_LOG_ERROR, "cannot write to standard output: %s", strerror(cause));
    return false;
}

int main(int argc, char **argv)
{
    /* A closed pipe and a limit on file sizes are failed writes, which get a message. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    tenon_error error = {{0}};
    const tenon_status status = dispatch(argc > 0 ? argv + 1 : argv, &error);
    const bool is_written = flush_results();
    if (status != TENON_OK)
        log_write(TENON_LOG_ERROR, "%s", error.message);

    if (status == TENON_ERROR_SETTING)
        return EXIT_USAGE;
    return status == TENON_OK && is_written ? EXIT_SUCCESS : EXIT_FAILURE;
}
