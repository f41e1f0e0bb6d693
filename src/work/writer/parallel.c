#include "parallel.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { MAX_THREADS = 8 };

struct run {
    const struct parallel_work *work;
    pthread_t caller;
    atomic_size_t next;
    atomic_bool failed;
    struct error *failure;
};

static void *take_steps(void *shared)
{
    struct run *run = shared;
    bool is_caller = pthread_equal(pthread_self(), run->caller);
    struct error err;
    for (size_t at; !run->failed && (at = run->next++) < run->work->count;)
        if (run->work->step(run->work->owner, at, is_caller, &err) < 0 &&
            !atomic_exchange(&run->failed, true))
            *run->failure = err;
    return NULL;
}

int parallel_run(const struct parallel_work *work, struct error *err)
{
    struct run run = {work, pthread_self(), .failure = err};
    pthread_t others[MAX_THREADS - 1];
    size_t count = 0;
    while (count < ARRAY_LENGTH(others) && count + 1 < work->worth_threads &&
           (long)count + 1 < sysconf(_SC_NPROCESSORS_ONLN) &&
           pthread_create(&others[count], NULL, take_steps, &run) == 0)
        count++;
    take_steps(&run);
    while (count)
        pthread_join(others[--count], NULL);
    return run.failed ? -1 : 0;
}
