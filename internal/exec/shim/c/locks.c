/* A thread that waits for a mutex gives its word to the kernel, which fails if the page is protected. So an atomic instruction in
 * libc opens its page for good. Taking and releasing an ordinary mutex are wrapped to avoid that: they try, and sleep between tries. */
#define _GNU_SOURCE
#include "core.h"
#include "watch.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>

enum { MAX_TRIES = 2000, PAUSE = 100 * 1000 }; /* nanoseconds */
enum { SPECIAL_KINDS = 0xf0 }; /* robust, with a priority, or shared between processes, whose release needs the page too */

static int lock(pthread_mutex_t *mutex), try_lock(pthread_mutex_t *mutex), unlock(pthread_mutex_t *mutex);

enum { LOCK, TRY_LOCK, UNLOCK };

struct ptxemu_wrapped ptxemu_lock_functions[] = {
    [LOCK] = {"pthread_mutex_lock", lock}, [TRY_LOCK] = {"pthread_mutex_trylock", try_lock}, [UNLOCK] = {"pthread_mutex_unlock", unlock}, {0},
};

static __thread int never_waits __attribute__((tls_model("initial-exec")));

int ptxemu_in_lock_function(void) { return never_waits; }

static int call(int function, pthread_mutex_t *mutex) { return ((int (*)(pthread_mutex_t *))ptxemu_lock_functions[function].real)(mutex); }

static int is_ordinary(const pthread_mutex_t *mutex) { return !(mutex->__data.__kind & SPECIAL_KINDS); }

static int call_without_waiting(int function, pthread_mutex_t *mutex) {
    int outer = never_waits;
    never_waits = is_ordinary(mutex);
    int result = call(function, mutex);
    never_waits = outer;
    return result;
}

static int try_lock(pthread_mutex_t *mutex) { return call_without_waiting(TRY_LOCK, mutex); }
static int unlock(pthread_mutex_t *mutex) { return call_without_waiting(UNLOCK, mutex); }

static int lock(pthread_mutex_t *mutex) {
    for (int tries = 0; tries < MAX_TRIES && ptxemu_lock_functions[TRY_LOCK].real && is_ordinary(mutex); tries++) {
        word before = ptxemu_step_edges;
        int result = try_lock(mutex);
        if (result != EBUSY) return result;
        if (before == ptxemu_step_edges && before % 2 == 0) break; /* no thread was stepping, so the page is open */
        ptxemu_syscall(SYS_nanosleep, (word)&(struct timespec){0, PAUSE}, 0, 0, 0, 0, 0); /* libc's could cancel the thread */
    }
    return call(LOCK, mutex);
}
