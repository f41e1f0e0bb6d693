#include "freezer.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "family.h"
#include "weir/sys.h"

enum { PID_LIMIT = 1 << 22, SETTLE_MAX_MS = 10000, SETTLE_POLL_US = 200 };

struct freezer {
    pthread_t thread;
    sem_t frozen, released;
    struct pids signalled; /* stopped with SIGSTOP, parents first */
    size_t escaped;
    int64_t since;
    uint8_t seen[PID_LIMIT / 8];
};

static bool first_sight(struct freezer *freezer, pid_t thread)
{
    uint8_t *byte = &freezer->seen[thread % PID_LIMIT / 8];
    uint8_t bit = (uint8_t)(1U << (thread % 8));
    bool first = !(*byte & bit);
    *byte |= bit;
    return first;
}

static void hold(struct freezer *freezer, pid_t thread, struct pids *stopping)
{
    /* With these options, the child of a fork that is under way starts out held. */
    unsigned long options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
    ptrace(PTRACE_SEIZE, thread, 0UL, options);
    if (ptrace(PTRACE_INTERRUPT, thread, 0UL, 0UL) < 0) {
        char state = family_state(thread);
        if (state == 'X' || state == 'Z' || state == 'T' || state == 't')
            return;
        if (kill(thread, SIGSTOP) < 0) {
            freezer->escaped += errno == EPERM;
            return;
        }
        *ARRAY_PUSH(freezer->signalled.items, freezer->signalled.count) = thread;
    }
    *ARRAY_PUSH(stopping->items, stopping->count) = thread;
}

/* Returns how many threads were new. One that sleeps in the kernel stops before it runs its own code. */
static size_t hold_new_threads(struct freezer *freezer, int64_t deadline)
{
    AUTO_PIDS struct pids processes = {0}, threads = {0}, stopping = {0};
    family_descendants(getpid(), &processes);
    size_t fresh = 0;
    for (size_t i = 0, next = 0; i < processes.count; i++) {
        family_threads(processes.items[i], &threads);
        for (; next < threads.count; next++) {
            if (first_sight(freezer, threads.items[next])) {
                hold(freezer, threads.items[next], &stopping);
                fresh++;
            }
        }
    }
    for (size_t i = 0; i < stopping.count; i++)
        while (family_state(stopping.items[i]) == 'R' && clock_steady_ms() < deadline)
            usleep(SETTLE_POLL_US);
    return fresh;
}

static void *hold_all(void *argument)
{
    struct freezer *freezer = argument;
    int64_t deadline = clock_steady_ms() + SETTLE_MAX_MS;
    size_t fresh;
    do
        fresh = hold_new_threads(freezer, deadline);
    while (fresh > 0 && clock_steady_ms() < deadline);
    freezer->escaped += fresh;

    sem_post(&freezer->frozen);
    while (sem_wait(&freezer->released) < 0)
        continue;
    /* Children first, so that no parent finds one stopped. */
    for (size_t i = freezer->signalled.count; i > 0; i--)
        kill(freezer->signalled.items[i - 1], SIGCONT);
    return NULL;
}

struct freezer *freezer_start(size_t *escaped, struct error *err)
{
    if (!path_exists(AT_FDCWD, "/proc/thread-self/children")) {
        error_format_set(err, "cannot find the session's processes: the kernel needs CONFIG_PROC_CHILDREN");
        return NULL;
    }
    struct freezer *freezer = NEW(struct freezer);
    sem_init(&freezer->frozen, 0, 0);
    sem_init(&freezer->released, 0, 0);
    errno = pthread_create(&freezer->thread, NULL, hold_all, freezer);
    if (errno != 0) {
        error_format_errno(err, "stopping the session's processes");
        free(freezer);
        return NULL;
    }
    while (sem_wait(&freezer->frozen) < 0)
        continue;
    freezer->since = clock_steady_ms();
    *escaped = freezer->escaped;
    return freezer;
}

int64_t freezer_since(const struct freezer *freezer)
{
    return freezer->since;
}

void freezer_end(struct freezer *freezer)
{
    if (!freezer)
        return;
    sem_post(&freezer->released);
    pthread_join(freezer->thread, NULL);
    pids_release(&freezer->signalled);
    free(freezer);
}

void freezer_kill_all(struct freezer *freezer)
{
    family_signal(SIGKILL);
    freezer_end(freezer);
    family_end();
}
