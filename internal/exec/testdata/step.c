/* Runs loads and stores of many kinds on two protected pages, with a mock of ptxemu that lets each through.
 * It is compiled with the stand-in's watch.c and the files that it needs. */
#define _GNU_SOURCE
#include "../shim/c/core.h"
#include "../shim/c/watch.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FAULTED = 1, WRITES = 1, CANNOT_STEP = 4, GUARDED = 1, OPEN = PROT_READ | PROT_WRITE, FIXED_WORDS = 8 };

static char *pages;
static word size;
static int faults[2]; /* reads and writes */

const char *ptxemu_folder(void) { return "/"; }
int ptxemu_python_frames(word *frames, int most) { return 0; }
word ptxemu_stack_end(void) { return 0; }
void ptxemu_report_fault(word address) {}
void *ptxemu_replaced(const char *name) { return dlsym(RTLD_NEXT, name); }

size_t ptxemu_ask_watch(const word *args, unsigned bytes, void *const *frames, int count, const void **payload) {
    static word reply[12];
    word from = (word)pages, to = from + size;
    word allows = bytes > FIXED_WORDS * sizeof(word) || args[1] & CANNOT_STEP ? OPEN : PROT_NONE;
    if (args[0] == FAULTED) faults[args[1] & WRITES]++;
    memcpy(reply, (word[]){GUARDED, allows, 0, 0, 0, 0, 0, from, to, from, to, allows}, sizeof reply);
    *payload = reply;
    return sizeof reply;
}

int main(void) {
    size = 2 * getpagesize();
    pages = mmap(NULL, size, OPEN, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ptxemu_catch(SIGSEGV);
    ptxemu_update_watch(0);

    volatile int *words = (int *)pages, sum = 0;
    for (int i = 0; i < 10; i++) words[i] = i;
    for (int i = 0; i < 5; i++) sum += words[i];
    printf("%d after %d reads and %d writes\n", sum, faults[0], faults[1]);

    volatile long *straddling = (long *)(pages + size / 2 - 3);
    *straddling = 0x123456789abcdef;
    printf("%lx\n", *straddling);

    static char text[200] = "copied through both pages", back[200];
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    copy(pages + size / 2 - 10, text, sizeof text);
    puts(copy(back, pages + size / 2 - 10, sizeof back));

    __atomic_fetch_add(words + 9, 1, __ATOMIC_SEQ_CST);
    printf("%d\n", words[9]);
}
