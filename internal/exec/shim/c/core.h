/* What the files of the core library share. Include it after defining _GNU_SOURCE. */
#ifndef PTXEMU_CORE_H
#define PTXEMU_CORE_H

#include <link.h>

#include "shim.h"

#pragma GCC visibility push(hidden)

/* Returns the function that one of ours replaces. */
void *ptxemu_replaced(const char *name);

/* REAL(name) is that function. It is found at the start, since dlsym is not safe after vfork or in a signal handler. */
#define FIND_REAL(name, type, parameters) \
    static type (*real_##name) parameters; \
    __attribute__((constructor)) static void find_##name(void) { real_##name = ptxemu_replaced(#name); }
#define REAL(name) (real_##name ? real_##name : (find_##name(), real_##name))

/* Makes a system call without libc, and returns minus errno if it fails. */
static inline long ptxemu_syscall(long number, word a, word b, word c, word d, word e, word f) {
#if defined __x86_64__
    register word r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
    return number;
#else
    register word x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register word x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
#endif
}

/* Returns the run's folder, which the library was loaded from. */
const char *ptxemu_folder(void);

enum { NEW_PROCESS, NEW_THREAD, ANSWER, FAULT, EXIT, RELEASE, WATCH }; /* requests that are not entry points */

enum { MAX_FRAMES = 64 };

/* Native frames, innermost first. Package hostmem reads this during a call. */
struct ptxemu_stack {
    word count;
    word low, high; /* the bounds of the thread's stack */
    const struct ptxemu_heap *heap;
    word returns[MAX_FRAMES];  /* where each function will go on */
    word pointers[MAX_FRAMES]; /* its stack pointer at the call, so its frame ends where the next one's starts */
    word frame_pointers[MAX_FRAMES], functions[MAX_FRAMES];
};

extern struct ptxemu_heap ptxemu_heap;

/* Reports whether an instruction is one with which free reads a block's header, and so faults on a device pointer. */
int ptxemu_in_free(void *instruction);

/* Has the next blocks that this thread frees kept from reuse. */
void ptxemu_resume_quarantine(void);

/* Reads the calling thread's stack, less its skip innermost frames, for a call of an entry point. */
void ptxemu_read_stack(struct ptxemu_stack *stack, int skip, unsigned entry);

/* Returns where the calling thread's stack ends, or zero if that has never been read. */
word ptxemu_stack_end(void);

/* Marks a frame of a request as Python's: see wire.PythonFrame. */
#define PYTHON_FRAME (1ull << 63)

/* Stores the calling thread's Python frames, innermost first, and returns how many there are. */
int ptxemu_python_frames(word *frames, int most);

/* Wraps the entry points of an object that has just been loaded, if it is NVRTC or nvJitLink. */
void ptxemu_wrap_compiler(const struct dl_phdr_info *object);

/* Makes every reference to a function that the object exports, bound already or not, lead to replacement. The function
 * is any whose name matches the shell pattern. Returns the last such, or null if there is none. */
void *ptxemu_interpose(const struct dl_phdr_info *object, const char *pattern, void *replacement);

/* Changes the addresses through which every other object calls functions, libc's of its own among them. The rebinder is given
 * each address, and the function's name if that has yet to be looked up. It returns the new address, or null. */
typedef void *(*ptxemu_rebinder)(const char *unbound, void *bound);
void ptxemu_rebind_imports(ptxemu_rebinder choose);

/* Makes later look-ups of functions of one object, under any of their names, find others. */
struct ptxemu_move { void *from, *to; };
void ptxemu_move_symbols(const struct ptxemu_move *moves, int count);

/* Returns how many words ptxemu_restore needs for a child's environment, or 0 if that still leads to the stand-ins. */
size_t ptxemu_restored_words(char *const *environment);

/* Returns an environment that leads to the stand-ins: the one given if words is 0, or else a copy that is made in room. */
char *const *ptxemu_restore(char *const *environment, char **room, size_t words);

/* Starts a detached thread that does not count as the program's, and takes none of its signals. Returns an error number. */
int ptxemu_start_own_thread(void *(*function)(void *));

/* These let the process end although the thread for callbacks does not. The first is for a new process's only thread. */
void ptxemu_note_main_thread(void);
void ptxemu_note_callback_thread(void);

/* Tells Valgrind, if the process runs under it, that some bytes have a value. */
void ptxemu_mark_defined(const void *start, size_t size);

#pragma GCC visibility pop

#endif
