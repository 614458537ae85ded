#include "backend/rehearsal.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* A process that is stuck inside a driver outlasts even SIGKILL. */
#define REAP_SECONDS 1.0

typedef enum ending {
    ENDING_RETURNED,
    ENDING_DIED,
    ENDING_HUNG,
} ending;

/* ---- The child ---- */

static void exit_at_once(int status, void *unused)
{
    (void)unused;
    _exit(status);
}

/* The signal handlers, exit handlers and buffered output that it inherits are the parent's. */
static void disown_parent(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    on_exit(exit_at_once, NULL);
    for (int number = 1; number < SIGRTMIN; number++)
        (void)signal(number, SIG_DFL);
    const int nowhere = open("/dev/null", O_WRONLY);
    if (nowhere >= 0) {
        dup2(nowhere, STDOUT_FILENO);
        dup2(nowhere, STDERR_FILENO);
    }
}

/* ---- The parent ---- */

/* The child writes one byte once the act has returned. */
static ending await_ending(int reader, uint32_t timeout_seconds)
{
    const double deadline = clock_seconds() + timeout_seconds;
    struct pollfd news = {.fd = reader, .events = POLLIN};
    for (;;) {
        const double left = deadline - clock_seconds();
        if (left <= 0)
            return ENDING_HUNG;
        if (poll(&news, 1, (int)(1000 * left) + 1) > 0)
            return news.revents & POLLIN ? ENDING_RETURNED : ENDING_DIED;
    }
}

/* False if there is no status to be had: the child is stuck, or the program reaps it elsewhere. */
static bool reap(pid_t child, int *status)
{
    const double deadline = clock_seconds() + REAP_SECONDS;
    pid_t reaped = 0;
    while ((reaped = waitpid(child, status, WNOHANG)) == 0 && clock_seconds() < deadline)
        usleep(200);
    return reaped == child;
}

static tenon_status judge(pid_t child, int reader, uint32_t timeout_seconds, tenon_error *error)
{
    const ending end = await_ending(reader, timeout_seconds);
    if (end == ENDING_HUNG)
        kill(child, SIGKILL);
    int status = 0;
    const bool has_status = reap(child, &status);

    if (end == ENDING_RETURNED)
        return TENON_OK;
    if (end == ENDING_HUNG)
        return TENON_FAIL(error, TENON_ERROR_TIMEOUT, "hung for %u s", timeout_seconds);
    if (has_status && WIFSIGNALED(status))
        return TENON_FAIL(error, TENON_ERROR_INVALID, "crashed (%s)", strsignal(WTERMSIG(status)));
    if (has_status)
        return TENON_FAIL(error, TENON_ERROR_INVALID, "exited with status %d", WEXITSTATUS(status));
    return TENON_FAIL(error, TENON_ERROR_INVALID, "crashed");
}

tenon_status rehearse(void (*act)(void *context), void *context, uint32_t timeout_seconds,
                      tenon_error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return TENON_FAIL(error, TENON_ERROR_UNAVAILABLE, "pipe: %s", strerror(errno));
    const pid_t child = fork();
    if (child == 0) {
        disown_parent();
        act(context);
        _exit(write(ends[1], "", 1) != 1);
    }

    const int fork_errno = errno;
    close(ends[1]);
    tenon_status status = TENON_ERROR_UNAVAILABLE;
    if (child < 0)
        tenon_error_format(error, "fork: %s", strerror(fork_errno));
    else
        status = judge(child, ends[0], timeout_seconds, error);
    close(ends[0]);
    return status;
}
