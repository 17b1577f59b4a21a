/* System calls that the executable makes with its own instructions would fail on a protected page. Linux's syscall user
 * dispatch turns each into a SIGSYS, whose handler makes it through syscalls.c. */
#define _GNU_SOURCE
#include "core.h"
#include "watch.h"

#if defined __x86_64__

#include <linux/audit.h>
#include <sys/syscall.h>

/* Older headers lack these. */
enum { SET_DISPATCH = 59, DISPATCH_OFF = 0, DISPATCH_ON = 1, FILTER_ALLOW = 0, FILTER_BLOCK = 1, SIGNAL_OF_DISPATCH = 2, CLONE3 = 435 };

enum { SYSCALL_LENGTH = 2 }; /* of the instruction */
enum { RESTORER_LENGTH = 16 }; /* of the code through which a handler returns, at most */

static volatile char selector; /* the kernel reads it at each call of a thread that has asked for dispatch */

/* The executable is the first object. It ends below the libraries, or else nothing is dispatched. */
static int find_end(struct dl_phdr_info *executable, size_t size, void *result) {
    word *end = result;
    for (const ElfW(Phdr) *p = executable->dlpi_phdr; p < executable->dlpi_phdr + executable->dlpi_phnum; p++) {
        if (p->p_type == PT_LOAD && p->p_flags & PF_X) *end = executable->dlpi_addr + p->p_vaddr + p->p_memsz;
    }
    if (*end > (word)find_end || *end > (word)pthread_self) *end = 0;
    return 1;
}

static word executable_end;

__attribute__((constructor)) static void find_executable(void) { dl_iterate_phdr(find_end, &executable_end); }

/* It fails before Linux 5.11. */
static int dispatch_except(word start, word size, volatile char *when) {
    return !ptxemu_syscall(SYS_prctl, SET_DISPATCH, DISPATCH_ON, start, size, (word)when, 0);
}

int ptxemu_dispatch_syscalls(void) {
    sigset_t mask;
    if (!executable_end || pthread_sigmask(SIG_BLOCK, NULL, &mask) || sigismember(&mask, SIGSYS)) return 0;
    return dispatch_except(executable_end, ~0ull - executable_end, &selector);
}

static int dispatches_all;
static volatile char selector_of_all;

void ptxemu_allow_syscalls(int allow) { selector_of_all = allow ? FILTER_ALLOW : FILTER_BLOCK; }

void ptxemu_dispatch_all(int all) {
    if (all == dispatches_all) return;
    dispatches_all = all;
    if (all) {
        dispatch_except(ptxemu_catch_on_signal_stack(), RESTORER_LENGTH, &selector_of_all);
    } else {
        dispatch_except(executable_end, ~0ull - executable_end, &selector);
    }
}

void ptxemu_begin_dispatch(void) {
    ptxemu_catch(SIGSYS);
    selector = FILTER_BLOCK;
}

/* Says whether a call means something else in a signal handler, or could leave the thread with SIGSYS blocked. */
static int needs_own_context(long number) {
    switch (number) {
    case SYS_rt_sigaction: case SYS_rt_sigprocmask: case SYS_rt_sigreturn: case SYS_rt_sigsuspend: case SYS_sigaltstack:
    case SYS_clone: case CLONE3: case SYS_fork: case SYS_vfork: case SYS_arch_prctl:
        return 1;
    }
    return 0;
}

int ptxemu_watch_syscall(const siginfo_t *info, ucontext_t *context) {
    greg_t *r = context->uc_mcontext.gregs;
    if (info->si_code != SIGNAL_OF_DISPATCH || selector != FILTER_BLOCK) return 0;
    if (info->si_arch == AUDIT_ARCH_X86_64 && !needs_own_context(info->si_syscall)) {
        r[REG_RAX] = ptxemu_watched_syscall(info->si_syscall, r[REG_RDI], r[REG_RSI], r[REG_RDX], r[REG_R10], r[REG_R8], r[REG_R9]);
        return 1;
    }
    int maybe_libc = dispatches_all;
    ptxemu_watch_needs_stack(); /* which goes back to the executable's calls */
    if (!maybe_libc) ptxemu_syscall(SYS_prctl, SET_DISPATCH, DISPATCH_OFF, 0, 0, 0, 0); /* the thread makes this call, and all later ones, itself */
    r[REG_RIP] -= SYSCALL_LENGTH;
    return 1;
}

#else

int ptxemu_dispatch_syscalls(void) { return 0; }
void ptxemu_dispatch_all(int all) {}
void ptxemu_allow_syscalls(int allow) {}
void ptxemu_begin_dispatch(void) {}
int ptxemu_watch_syscall(const siginfo_t *info, ucontext_t *context) { return 0; }

#endif
