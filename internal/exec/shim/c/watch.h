/* What the files that watch the host's own accesses share. Include it after core.h. */
#ifndef PTXEMU_WATCH_H
#define PTXEMU_WATCH_H

#include <pthread.h>
#include <signal.h>
#include <ucontext.h>

#pragma GCC visibility push(hidden)

/* watch.c */

/* Says whether the run has the race check on. If not, nothing here is used. */
int ptxemu_may_watch(void);

/* The same, but 1 until the library's constructors have run. It is safe anywhere. */
extern int ptxemu_may_be_watched;

/* Makes the changes of protection that are due. whole_pages_only is as in wire.UpdateWatch. */
void ptxemu_update_watch(int whole_pages_only);

/* These deal with a SIGSEGV and a SIGTRAP, and return 0 if it is the program's own. */
int ptxemu_watch_fault(const siginfo_t *info, ucontext_t *context);
int ptxemu_watch_trap(ucontext_t *context);

/* Counts the starts and the ends of single steps, so it is odd during one. */
extern _Atomic word ptxemu_step_edges;

enum { NO_HOLD = -1 };

/* Keeps the pages of a buffer unprotected, until what it returns is given to ptxemu_release. */
int ptxemu_hold(const void *start, size_t size);
void ptxemu_release(int hold);

/* ptxemu_hold for all the pages that registered memory shares with other objects. */
int ptxemu_hold_edges(void);

/* ptxemu_hold for every page. It holds nothing if none is protected. */
int ptxemu_hold_all(void);

/* Has an access to a buffer checked. */
void ptxemu_check_buffer(const void *start, size_t size, int writes);

void ptxemu_watch_async_io(void);
void ptxemu_watch_new_thread(void);

/* Says that the kernel may use the stack in ways that are not seen, as for the frame of a signal, so that its pages must stay open. */
void ptxemu_watch_needs_stack(void);

void ptxemu_watch_before_fork(void);
void ptxemu_watch_after_fork(int in_child);

/* step.c: all that depends on the processor. */

word ptxemu_pc(const ucontext_t *context);
int ptxemu_fault_is_write(const ucontext_t *context);
int ptxemu_can_step(const ucontext_t *context);

/* Makes the thread raise SIGTRAP after one instruction. ptxemu_end_step undoes that, whether or not the instruction has run. */
void ptxemu_begin_step(ucontext_t *context);
void ptxemu_end_step(ucontext_t *context);

/* Raises SIGTRAP. */
void ptxemu_trap(void);

/* A string instruction's operands. One that fills has no source. */
struct string_operands { const void *source; void *destination; size_t size; };

/* Says whether the thread is at a string instruction, which would take a step for each element. */
int ptxemu_at_string(const ucontext_t *context, struct string_operands *operands);
void ptxemu_run_string(ucontext_t *context);

/* signals.c */

/* Puts our handler of SIGSEGV, SIGTRAP or SIGSYS before the program's. */
void ptxemu_catch(int number);

/* Has our handler of SIGSYS run on the signal stack, as the others do. Returns the code through which handlers return. */
word ptxemu_catch_on_signal_stack(void);

/* Says whether this thread is in the program's own handler. */
int ptxemu_in_fault_handler(void);

/* syscalls.c */

/* Wraps the functions through which libc's own streams read and write. */
void ptxemu_wrap_stdio(const struct dl_phdr_info *libc);

/* ptxemu_syscall for a call of the program's, whose buffers are held and checked. */
long ptxemu_watched_syscall(long number, word a, word b, word c, word d, word e, word f);

/* wrappers.c */

/* A function of libc's. real stays null if it is not to be wrapped. A table of them ends with a null name. */
struct ptxemu_wrapped { const char *name; void *wrapper, *real; };

/* The first is called once. The second wraps the calls of the objects that have been loaded so far. */
void ptxemu_find_wrapped_functions(void *libc);
void ptxemu_wrap_functions(void);

/* locks.c */

extern struct ptxemu_wrapped ptxemu_lock_functions[];

/* Says whether the thread is in a call on a mutex that will not give the kernel its word. */
int ptxemu_in_lock_function(void);

/* strings.c */

extern struct ptxemu_wrapped ptxemu_string_functions[];

/* Notes that a read has faulted. Returns whether it is a wrapped function's, and may lie outside its operands. */
int ptxemu_read_in_string_function(void);

/* stackpages.c */

/* These bracket the library's own code: the second in a call, and the third in a signal's handler. They nest. */
void ptxemu_enter_library(void);
void ptxemu_leave_library(void);
void ptxemu_leave_handler(void);

/* Has some pages protected whenever the thread is outside the library. Returns 0 if there is no room for them all. */
int ptxemu_list_stack_pages(word from, word to, word allows);
void ptxemu_unlist_stack_pages(word from, word to);
int ptxemu_is_stack_page(word page);

/* Says whether a SIGTRAP comes from ptxemu_leave_library. */
int ptxemu_raised_own_trap(void);

/* Gives the thread a signal stack, unless it has one. */
void ptxemu_provide_signal_stack(void);

/* dispatch.c */

/* Has the executable's own system calls in this thread raise SIGSYS, once ptxemu_begin_dispatch has been called in any.
 * Returns 0 if that cannot be done. */
int ptxemu_dispatch_syscalls(void);
void ptxemu_begin_dispatch(void);

/* Has every object's calls raise it, except while they are allowed, or goes back to the executable's. */
void ptxemu_dispatch_all(int all);
void ptxemu_allow_syscalls(int allow);

/* Deals with a SIGSYS, and returns 0 if it is the program's own. */
int ptxemu_watch_syscall(const siginfo_t *info, ucontext_t *context);

/* core.c */

/* Sends a Watch request, and returns the size of the reply's payload. Calls must not overlap. */
size_t ptxemu_ask_watch(const word *args, unsigned size, void *const *frames, int count, const void **payload);

/* Tells ptxemu of a fault, if it is among the device's addresses. Only the signal's handler may call it. */
void ptxemu_report_fault(word address);

#pragma GCC visibility pop

#endif
