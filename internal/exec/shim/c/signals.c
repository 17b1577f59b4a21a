/* Our handlers of SIGSEGV, SIGTRAP and SIGSYS. Each deals with what is ptxemu's, and passes the rest to the program's own.
 * The functions that install a handler are replaced so that ours stay first, whenever the program calls them. */
#define _GNU_SOURCE
#include "core.h"
#include "watch.h"

#include <errno.h>

static struct caught {
    int installed;
    struct sigaction action; /* the program's */
} segv, trap, sys;

static __thread int in_fault_handler;

int ptxemu_in_fault_handler(void) { return in_fault_handler; }

static struct caught *caught(int number) { return number == SIGSEGV ? &segv : number == SIGTRAP ? &trap : number == SIGSYS ? &sys : NULL; }
static int is_caught(int number) { return caught(number) && caught(number)->installed; }

FIND_REAL(sigaction, int, (int, const struct sigaction *, struct sigaction *))

static void pass_on(int number, siginfo_t *info, void *context) {
    struct sigaction action = caught(number)->action;
    int sent = info->si_code <= 0;
    if (action.sa_handler == SIG_IGN && sent) return;
    in_fault_handler++;
    if (action.sa_flags & SA_RESETHAND) caught(number)->action = (struct sigaction){.sa_handler = SIG_DFL};
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        REAL(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (sent || number != SIGSEGV) raise(number); /* a real fault is raised again when we return */
    } else if (action.sa_flags & SA_SIGINFO) {
        action.sa_sigaction(number, info, context);
    } else {
        action.sa_handler(number);
    }
    in_fault_handler--;
}

static int deal_with(int number, siginfo_t *info, void *context) {
    if (number == SIGSEGV) return ptxemu_watch_fault(info, context);
    return number == SIGTRAP ? ptxemu_raised_own_trap() || ptxemu_watch_trap(context) : ptxemu_watch_syscall(info, context);
}

static void on_signal(int number, siginfo_t *info, void *context) {
    ptxemu_enter_library();
    int saved = errno, ours = info->si_code > 0 && deal_with(number, info, context);
    if (!ours && number == SIGSEGV && info->si_code > 0) ptxemu_report_fault((word)info->si_addr);
    if (!ours) ptxemu_watch_needs_stack();
    ptxemu_leave_handler();
    errno = saved;
    if (!ours) pass_on(number, info, context);
}

static int sigsys_flags;

static int install(int number) {
    struct sigaction ours = caught(number)->action;
    ours.sa_sigaction = on_signal;
    ours.sa_flags = (ours.sa_flags | SA_SIGINFO | SA_ONSTACK) & ~SA_RESETHAND;
    if (number == SIGSYS) { /* its handler stands in for a system call, which any signal may interrupt */
        ours.sa_flags = SA_SIGINFO | SA_NODEFER | sigsys_flags | (caught(number)->action.sa_flags & SA_ONSTACK);
        sigemptyset(&ours.sa_mask);
    }
    return REAL(sigaction)(number, &ours, NULL);
}

void ptxemu_catch(int number) {
    REAL(sigaction)(number, NULL, &caught(number)->action);
    caught(number)->installed = 1;
    install(number);
}

word ptxemu_catch_on_signal_stack(void) {
    struct sigaction installed;
    sigsys_flags = SA_ONSTACK;
    install(SIGSYS);
    REAL(sigaction)(SIGSYS, NULL, &installed);
    return (word)installed.sa_restorer;
}

/* The kernel puts the frame of a handler on the thread's stack, unless it is told not to. */
static void note_handler(sighandler_t handler, int flags) {
    if (handler != SIG_DFL && handler != SIG_IGN && !(flags & SA_ONSTACK)) ptxemu_watch_needs_stack();
}

/* A thread that faults with the signal blocked is killed. So while the host's accesses may be watched, none can block ours. */
static const sigset_t *without_ours(const sigset_t *mask, sigset_t *room) {
    if (!mask || !ptxemu_may_watch()) return mask;
    *room = *mask;
    sigdelset(room, SIGSEGV);
    sigdelset(room, SIGTRAP);
    sigdelset(room, SIGSYS);
    return room;
}

#define REPLACE_MASK(name)                                                          \
    FIND_REAL(name, int, (int, const sigset_t *, sigset_t *))                       \
    int name(int how, const sigset_t *mask, sigset_t *old) {                        \
        sigset_t room;                                                              \
        return REAL(name)(how, how == SIG_UNBLOCK ? mask : without_ours(mask, &room), old); \
    }

REPLACE_MASK(sigprocmask)
REPLACE_MASK(pthread_sigmask)

int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    if (!is_caught(number)) {
        struct sigaction allowed;
        if (action) {
            note_handler(action->sa_handler, action->sa_flags);
            allowed = *action;
            without_ours(&action->sa_mask, &allowed.sa_mask);
        }
        return REAL(sigaction)(number, action ? &allowed : NULL, old);
    }
    struct sigaction previous = caught(number)->action;
    if (action) caught(number)->action = *action;
    if (old) *old = previous;
    return install(number);
}

#define REPLACE_SIGNAL(name, flags)                                                              \
    FIND_REAL(name, sighandler_t, (int, sighandler_t))                                           \
    sighandler_t name(int number, sighandler_t handler) {                                        \
        struct sigaction old;                                                                    \
        if (!is_caught(number)) return note_handler(handler, flags), REAL(name)(number, handler); \
        sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, &old);  \
        return old.sa_handler;                                                                   \
    }

REPLACE_SIGNAL(signal, SA_RESTART)
REPLACE_SIGNAL(__sysv_signal, SA_RESETHAND | SA_NODEFER) /* which is what strict ISO C gets */
