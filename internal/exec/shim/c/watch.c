/* Catches the host's own accesses to memory that unwaited work uses. ptxemu says which pages to protect. A fault on one is
 * judged there, and the instruction is then run alone with the page open. The protocol is in wire/watch.go.
 *
 * One lock covers each request with the changes that it brings, and each single step. Its holder has signals blocked. */
#define _GNU_SOURCE
#include "core.h"
#include "watch.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { UPDATE, FAULTED, BUFFER, STACK, SIGNALLED };
enum { /* of a request */
    WRITES = 1, IN_LIBC = 2, CANNOT_STEP = 4, THREADED = 8, FORKED = 16, ASYNC_IO = 32, NOT_PRELOADED = 64, CHECKED_LATER = 128, NEEDS_STACK = 256
};
enum { GUARDED = 1, WANTS_STACK = 2, SIGNALS = 4, HAS_MORE = 8 }; /* of a reply */
enum { REGISTERED_BOUNDS, ALLOCATED_BOUNDS, BOUNDS };
enum { OPEN = PROT_READ | PROT_WRITE, MAX_HOLDS = 64, MAX_PYTHON_FRAMES = 128 };
enum { EVICT = 1 << 8 };     /* in place of a protection */
enum { ON_STACK = 1 << 9 };  /* with one */
enum { MAX_OPENED = 32 };    /* pages that one instruction can touch */
enum { WIDEST_ACCESS = 64 }; /* in bytes */
enum { LONGEST_MEMCPY = 2048 }; /* no less than the code of any of libc's memcpy or memset */
enum { KERNEL_SIGSET = 8 };

struct range { word from, to; };
struct protection { struct range pages; word allows; };
struct question { word event, flags, address, size, pc, steps; struct range signal_stack, holds[MAX_HOLDS + 1]; };
struct reply { word flags, protection; struct range clear; word steps; struct range bounds[BOUNDS]; };

static const struct range EDGES = {0, 1}, EVERYTHING = {0, ~0ull};

/* These are read without the lock. */
static _Atomic int begun, asking, program_flags, unlisted_holds;
static struct { _Atomic word from, to; } holds[MAX_HOLDS], bounds[BOUNDS];
static _Atomic word changes; /* how many changes of protection have been made */
static _Atomic pthread_t owner; /* of the lock */
_Atomic word ptxemu_step_edges;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the rest */
static word page_size;
static struct range libc_code, own_code;
static word memcpy_code, memset_code;

/* Accesses that ptxemu need not be asked about, until its next reply: the bytes of two pages, for a loop that copies. */
static struct clearance { struct range bytes; word protection, kind; } cleared[2];
static word steps_left, steps_taken, last_stepped;

/* The step that the owner is taking. */
static struct {
    int pages, signals;
    struct { word page, protection; } opened[MAX_OPENED];
    sigset_t mask; /* the thread's own */
} step;

int ptxemu_may_watch(void) {
    static _Atomic int known = -1;
    if (known < 0) {
        char path[4096 + 16];
        snprintf(path, sizeof path, "%s/watch", ptxemu_folder());
        known = ptxemu_syscall(SYS_faccessat, -1, (word)path, F_OK, 0, 0, 0) == 0; /* the path is absolute */
    }
    return known;
}

int ptxemu_may_be_watched = 1;

__attribute__((constructor)) static void find_whether_to_watch(void) { ptxemu_may_be_watched = ptxemu_may_watch(); }

static int within(word address, struct range r) { return r.from <= address && address < r.to; }

static int may_be_protected(struct range r) {
    if (r.to == EDGES.to) return bounds[REGISTERED_BOUNDS].to != 0;
    for (int i = 0; i < BOUNDS; i++) {
        if (r.from < bounds[i].to && bounds[i].from < r.to) return 1;
    }
    return 0;
}

static void protect(word from, word size, word allows) { ptxemu_syscall(SYS_mprotect, from, size, allows, 0, 0, 0); }

static void set_mask(const sigset_t *mask, sigset_t *old) {
    ptxemu_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (word)mask, (word)old, KERNEL_SIGSET, 0, 0);
}

/* Returns the mask that lets through only what an instruction itself raises. */
static sigset_t only_faults(void) {
    static const int faults[] = {SIGSEGV, SIGTRAP, SIGBUS, SIGILL, SIGFPE};
    sigset_t mask;
    sigfillset(&mask);
    for (unsigned i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&mask, faults[i]);
    return mask;
}

static int is_owner(void) { return pthread_equal(owner, pthread_self()); }

static void take_lock(sigset_t *old_mask) {
    sigset_t mask = only_faults();
    set_mask(&mask, old_mask);
    pthread_mutex_lock(&lock);
    owner = pthread_self();
}

static void drop_lock(const sigset_t *old_mask) {
    owner = 0;
    pthread_mutex_unlock(&lock);
    if (old_mask) set_mask(old_mask, NULL);
}

static void apply(const struct protection *change) {
    if (change->allows == EVICT) {
        ptxemu_syscall(SYS_madvise, change->pages.from, change->pages.to - change->pages.from, MADV_DONTNEED, 0, 0, 0);
        return;
    }
    word allows = change->allows & OPEN;
    ptxemu_unlist_stack_pages(change->pages.from, change->pages.to);
    if (change->allows & ON_STACK && !ptxemu_list_stack_pages(change->pages.from, change->pages.to, allows)) program_flags |= NEEDS_STACK;
    protect(change->pages.from, change->pages.to - change->pages.from, change->allows & ON_STACK ? OPEN : allows);
    changes++;
    for (int i = 0; i < step.pages; i++) {
        if (within(step.opened[i].page, change->pages)) step.opened[i].protection = allows;
    }
}

static struct range signal_stack(void) {
    stack_t stack;
    if (sigaltstack(NULL, &stack) || stack.ss_flags & SS_DISABLE) return (struct range){0};
    return (struct range){(word)stack.ss_sp, (word)stack.ss_sp + stack.ss_size};
}

/* Makes one request, and the changes that come with the reply. */
static struct reply exchange(word event, word flags, struct range bytes, word pc, void *const *frames, int count) {
    static struct question q;
    struct range *next = q.holds;
    asking = 1; /* first, so that a thread whose hold is not listed below waits for the lock */
    q = (struct question){event, flags | program_flags, bytes.from, bytes.to - bytes.from, pc, steps_taken};
    for (int i = 0; i < MAX_HOLDS; i++) {
        struct range held = {.to = holds[i].to};
        held.from = holds[i].from;
        if (held.from < held.to) *next++ = held;
    }
    q.signal_stack = signal_stack();
    if (unlisted_holds) *next++ = EVERYTHING;

    const void *payload;
    size_t size = ptxemu_ask_watch(&q.event, (char *)next - (char *)&q, frames, count, &payload);
    struct reply reply = *(const struct reply *)payload;
    for (int i = 0; i < BOUNDS; i++) {
        bounds[i].from = reply.bounds[i].from;
        bounds[i].to = reply.bounds[i].to;
    }
    for (size_t at = sizeof reply; at < size; at += sizeof(struct protection)) apply((const void *)((const char *)payload + at));
    if (event != FAULTED || size > sizeof reply) memset(cleared, 0, sizeof cleared);
    steps_taken = 0;
    steps_left = reply.steps;
    asking = reply.flags & HAS_MORE;
    return reply;
}

static struct reply exchange_all(word event, word flags, struct range bytes, word pc, void *const *frames, int count) {
    struct reply reply = exchange(event, flags, bytes, pc, frames, count);
    for (word more = reply.flags; more & HAS_MORE;) more = exchange(UPDATE, 0, bytes, 0, NULL, 0).flags;
    return reply;
}

/* Sends the thread's stack: from the instruction at pc, or if that is zero from the call into this library. */
static struct reply send_stack(struct range bytes, word pc) {
    static void *frames[MAX_FRAMES + MAX_PYTHON_FRAMES];
    int count = backtrace(frames, MAX_FRAMES), first = 0;
    while (first < count && (pc ? (word)frames[first] != pc : within((word)frames[first], own_code))) first++;
    if (pc) { /* every other frame is the address after a call */
        if (first == count) first = 0, count = 1;
        frames[first] = (void *)(pc + 1);
    }
    count += ptxemu_python_frames((word *)frames + count, MAX_PYTHON_FRAMES);
    return exchange_all(STACK, 0, bytes, 0, frames + first, count - first);
}

static struct reply ask(word event, word flags, struct range bytes, word pc) {
    struct reply reply = exchange_all(event, flags, bytes, pc, NULL, 0);
    if (reply.flags & WANTS_STACK) reply.protection = send_stack(bytes, pc).protection;
    return reply;
}

/* ask for a thread that does not have the lock. */
static void tell(word event, word flags, struct range bytes, word pc) {
    int saved = errno;
    sigset_t mask;
    ptxemu_enter_library();
    take_lock(&mask);
    ask(event, flags, bytes, pc);
    drop_lock(&mask);
    ptxemu_leave_library();
    errno = saved;
}

static void update(void) { tell(UPDATE, 0, (struct range){0}, 0); }

static struct range segment_at(const struct dl_phdr_info *object, word address) {
    for (const ElfW(Phdr) *p = object->dlpi_phdr; p < object->dlpi_phdr + object->dlpi_phnum; p++) {
        struct range segment = {object->dlpi_addr + p->p_vaddr, object->dlpi_addr + p->p_vaddr + p->p_memsz};
        if (p->p_type == PT_LOAD && within(address, segment)) return segment;
    }
    return (struct range){0};
}

static int find_code(struct dl_phdr_info *object, size_t size, void *in_libc) {
    struct range libc = segment_at(object, (word)in_libc), own = segment_at(object, (word)find_code);
    if (own.to) own_code = own;
    if (libc.to) {
        libc_code = libc;
        ptxemu_wrap_stdio(object);
    }
    return 0;
}

static void begin(void) {
    void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), *its_read = libc ? dlsym(libc, "read") : NULL;
    if (!its_read || dlsym(RTLD_DEFAULT, "read") == its_read) program_flags |= NOT_PRELOADED;
    page_size = getpagesize();
    memcpy_code = (word)dlsym(libc, "memmove");
    memset_code = (word)dlsym(libc, "memset");
    dl_iterate_phdr(find_code, its_read);
    ptxemu_find_wrapped_functions(libc);
    ptxemu_catch(SIGTRAP);
    begun = 1;
}

/* If a function returns while its registered array is in use, the stack grows into protected pages, and the fault needs another. */
static void provide_signal_stack(void) {
    word here = (word)__builtin_frame_address(0);
    if (within(bounds[REGISTERED_BOUNDS].to - 1, (struct range){here, ptxemu_stack_end()})) ptxemu_provide_signal_stack();
}

void ptxemu_update_watch(int whole_pages_only) {
    static pthread_once_t once = PTHREAD_ONCE_INIT, dispatch_once = PTHREAD_ONCE_INIT;
    static __thread int dispatches;
    pthread_once(&once, begin);
    if (whole_pages_only || program_flags & NOT_PRELOADED) {
        program_flags |= NEEDS_STACK;
    } else if (!dispatches) {
        pthread_once(&dispatch_once, ptxemu_begin_dispatch);
        if (!ptxemu_dispatch_syscalls()) program_flags |= NEEDS_STACK;
        dispatches = 1;
    }
    if (!whole_pages_only) ptxemu_wrap_functions();
    update();
    provide_signal_stack();
}

/* System calls. The kernel fails one that meets a protected page, and raises no signal. */

static int hold(struct range r) {
    if (!ptxemu_may_be_watched || r.from >= r.to || is_owner()) return NO_HOLD;
    int slot = 0;
    while (slot < MAX_HOLDS && !atomic_compare_exchange_strong(&holds[slot].to, &(word){0}, r.to)) slot++;
    if (slot < MAX_HOLDS) {
        holds[slot].from = r.from;
    } else {
        unlisted_holds++;
    }
    if (asking || may_be_protected(r)) update();
    return slot;
}

static struct range range_of(const void *start, size_t size) {
    word from = (word)start;
    return (struct range){from, from + size < from ? EVERYTHING.to : from + size};
}

int ptxemu_hold(const void *start, size_t size) { return start ? hold(range_of(start, size)) : NO_HOLD; }
int ptxemu_hold_edges(void) { return hold(EDGES); }
int ptxemu_hold_all(void) { return may_be_protected(EVERYTHING) ? hold(EVERYTHING) : NO_HOLD; }

void ptxemu_release(int slot) {
    struct range held = EVERYTHING;
    if (slot == NO_HOLD) return;
    if (slot < MAX_HOLDS) {
        held = (struct range){holds[slot].from, holds[slot].to};
        holds[slot].from = EVERYTHING.to; /* so that the slot's next holder has an empty range until it has set both ends */
        holds[slot].to = 0;
    } else {
        unlisted_holds--;
    }
    if (asking || may_be_protected(held)) update();
}

static void check(struct range bytes, int writes, word pc) {
    if (bytes.from && bytes.from < bytes.to && may_be_protected(bytes) && !is_owner()) tell(BUFFER, writes ? WRITES : 0, bytes, pc);
}

void ptxemu_check_buffer(const void *start, size_t size, int writes) { check(range_of(start, size), writes, 0); }

/* Threads and processes. */

static void set_program_flag(int flag) {
    int before = atomic_fetch_or(&program_flags, flag);
    if (!(before & flag) && !is_owner() && (asking || may_be_protected(EVERYTHING))) update();
}

void ptxemu_watch_new_thread(void) { set_program_flag(THREADED); }
void ptxemu_watch_needs_stack(void) { set_program_flag(NEEDS_STACK); }
void ptxemu_watch_async_io(void) { set_program_flag(ASYNC_IO); }

/* A child has no one to ask, so it must start with every page open. The caller lets one thread fork at a time. */
static int fork_hold;

void ptxemu_watch_before_fork(void) {
    program_flags |= FORKED;
    fork_hold = hold(EVERYTHING);
}

void ptxemu_watch_after_fork(int in_child) {
    if (!in_child) return ptxemu_release(fork_hold);
    memset(holds, 0, sizeof holds);
    memset(bounds, 0, sizeof bounds);
    memset(cleared, 0, sizeof cleared);
    ptxemu_step_edges = asking = unlisted_holds = step.pages = 0;
    owner = 0;
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

/* Faults. */

static const struct clearance *clearance_for(word address, word kind) {
    for (struct clearance *c = cleared; c < cleared + sizeof cleared / sizeof *cleared; c++) {
        int fits = c->bytes.to % page_size == 0 || address + WIDEST_ACCESS <= c->bytes.to; /* the next page has its own fault */
        if (within(address, c->bytes) && fits && c->kind == kind) return c;
    }
    return NULL;
}

/* Judges a fault, here if that can be done. */
static struct reply judge(word address, const ucontext_t *context) {
    word pc = ptxemu_pc(context), flags = ptxemu_fault_is_write(context) ? WRITES : 0;
    if (within(pc, libc_code) && pc - memcpy_code > LONGEST_MEMCPY && pc - memset_code > LONGEST_MEMCPY) flags |= IN_LIBC;
    if (ptxemu_in_lock_function()) flags &= ~IN_LIBC;
    if (!(flags & WRITES) && ptxemu_read_in_string_function() && (within(pc, libc_code) || within(pc, own_code))) flags = CHECKED_LATER;
    if (!ptxemu_can_step(context)) flags |= CANNOT_STEP;
    word kind = flags & (WRITES | CHECKED_LATER);
    const struct clearance *known = clearance_for(address, kind);
    if (known && steps_taken < steps_left && flags == kind) {
        steps_taken += flags & WRITES || address != last_stepped; /* a poll may take any number */
        last_stepped = address;
        return (struct reply){GUARDED, known->protection};
    }
    struct reply reply = ask(FAULTED, flags, (struct range){address, address + 1}, pc);
    if (reply.flags == GUARDED && reply.protection != OPEN && !known) {
        cleared[1] = cleared[0];
        cleared[0] = (struct clearance){reply.clear, reply.protection, kind};
    }
    return reply;
}

static void open_pages(int open) {
    for (int i = 0; i < step.pages; i++) {
        if (!ptxemu_is_stack_page(step.opened[i].page)) protect(step.opened[i].page, page_size, open ? OPEN : step.opened[i].protection);
    }
}

/* Closes what a step has opened, and gives up the lock. */
static void finish_step(ucontext_t *context) {
    open_pages(0);
    step.pages = 0;
    ptxemu_step_edges++;
    if (step.signals) ask(SIGNALLED, 0, (struct range){0}, 0);
    memcpy(&context->uc_sigmask, &step.mask, KERNEL_SIGSET);
    drop_lock(NULL);
    ptxemu_leave_handler();
}

static void run_string(ucontext_t *context, const struct string_operands *s) {
    struct range source = range_of(s->source, s->source ? s->size : 0), destination = range_of(s->destination, s->size);
    int held[] = {hold(source), hold(destination)};
    check(source, 0, ptxemu_pc(context));
    check(destination, 1, ptxemu_pc(context));
    ptxemu_run_string(context);
    ptxemu_release(held[0]);
    ptxemu_release(held[1]);
}

int ptxemu_watch_fault(const siginfo_t *info, ucontext_t *context) {
    static __thread word retried_at __attribute__((tls_model("initial-exec"))); /* other models may allocate */
    word address = (word)info->si_addr;
    int stepping = begun && is_owner();
    if (stepping && !step.pages) return 0; /* our own code has crashed */
    int possible = begun && info->si_code == SEGV_ACCERR && address != ptxemu_pc(context);
    if (!stepping && !(possible && (changes != retried_at || may_be_protected((struct range){address, address + 1})))) return 0;

    sigset_t handler_mask;
    if (stepping) { /* the instruction needs another page */
        ptxemu_end_step(context);
    } else {
        ptxemu_enter_library(); /* until the step has ended */
        take_lock(&handler_mask);
        ptxemu_step_edges++;
        memcpy(&step.mask, &context->uc_sigmask, KERNEL_SIGSET);
        step.signals = 0;
    }
    struct reply reply = possible ? judge(address, context) : (struct reply){0};
    struct string_operands string;
    int closed = reply.flags & GUARDED && reply.protection != OPEN && step.pages < MAX_OPENED;
    if (closed && !ptxemu_at_string(context, &string)) {
        step.opened[step.pages].page = address & -page_size;
        step.opened[step.pages++].protection = reply.protection;
        step.signals |= reply.flags & SIGNALS;
        open_pages(1);
        sigset_t mask = only_faults();
        memcpy(&context->uc_sigmask, &mask, KERNEL_SIGSET);
        ptxemu_begin_step(context);
        return 1;
    }

    /* Another thread may have opened the page since the fault, so it is the program's own only if it comes again. */
    int ours = reply.flags & GUARDED || possible && changes != retried_at;
    retried_at = changes;
    finish_step(context);
    if (closed) run_string(context, &string);
    if (!ours && !stepping) set_mask(&handler_mask, NULL);
    return ours;
}

int ptxemu_watch_trap(ucontext_t *context) {
    if (!is_owner() || !step.pages) return 0;
    ptxemu_end_step(context);
    finish_step(context);
    return 1;
}
