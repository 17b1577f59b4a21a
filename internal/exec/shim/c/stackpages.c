/* The pages that a watched variable shares with the frames of a stack. They are closed only while the program's own code runs:
 * this library opens them on its way in, and so does each system call, which dispatch.c turns into a signal meanwhile.
 *
 * ptxemu lists such pages only while the process has one thread, so nothing here needs a lock. */
#define _GNU_SOURCE
#include "core.h"
#include "watch.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_PAGES = 64, SIGNAL_STACK = 1 << 17 };

static struct { word address, allows; } pages[MAX_PAGES];
static int count, closed, asks_to_close;
static word page_size;
static __thread int depth __attribute__((tls_model("initial-exec"))); /* in this library */

void ptxemu_provide_signal_stack(void) {
    stack_t now;
    if (!sigaltstack(NULL, &now) && !(now.ss_flags & SS_DISABLE)) return;
    void *stack = mmap(NULL, SIGNAL_STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack != MAP_FAILED) sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SIGNAL_STACK}, NULL);
}

int ptxemu_list_stack_pages(word from, word to, word allows) {
    page_size = getpagesize();
    for (; from < to && count < MAX_PAGES; from += page_size) {
        pages[count].address = from;
        pages[count++].allows = allows;
    }
    return from == to;
}

void ptxemu_unlist_stack_pages(word from, word to) {
    for (int i = count; i-- > 0;) {
        if (from <= pages[i].address && pages[i].address < to) pages[i] = pages[--count];
    }
    if (!count) ptxemu_dispatch_all(0);
}

int ptxemu_is_stack_page(word page) {
    for (int i = 0; i < count; i++) {
        if (pages[i].address == page) return 1;
    }
    return 0;
}

/* It may fault before it has opened them. The handler then opens them itself. */
void ptxemu_enter_library(void) {
    depth++;
    if (!closed) return;
    ptxemu_allow_syscalls(1);
    for (int i = 0; i < count; i++) ptxemu_syscall(SYS_mprotect, pages[i].address, page_size, PROT_READ | PROT_WRITE, 0, 0, 0);
    closed = 0;
}

void ptxemu_leave_handler(void) {
    if (--depth || !count) return;
    closed = 1;
    ptxemu_dispatch_all(1);
    for (int i = 0; i < count; i++) ptxemu_syscall(SYS_mprotect, pages[i].address, page_size, pages[i].allows, 0, 0, 0);
    ptxemu_allow_syscalls(0);
}

/* A function cannot close the page that it runs on, so it has the handler of SIGTRAP do that. */
void ptxemu_leave_library(void) {
    if (--depth || !count) return;
    ptxemu_provide_signal_stack();
    asks_to_close = 1;
    ptxemu_trap();
}

int ptxemu_raised_own_trap(void) {
    int asked = asks_to_close;
    asks_to_close = 0;
    return asked;
}
