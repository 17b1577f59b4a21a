/* What the generated entry points need from the core library. */
#ifndef PTXEMU_SHIM_H
#define PTXEMU_SHIM_H

typedef unsigned long long word;

/* Wide enough for any entry point's result; a narrower one is its first bytes. */
typedef struct { word low, high; } result;

/* Sends a call to ptxemu and waits for its result. */
result ptxemu_call(unsigned entry, const void *args, unsigned size);

/* Keeps a call until the process first uses CUDA, and returns its first argument. */
result ptxemu_defer(unsigned entry, const void *args, unsigned size);

/* What a thread can answer by itself. */
struct ptxemu_thread {
    int last_error;
    int device; /* plus one, or zero when unknown */
};
extern __thread struct ptxemu_thread ptxemu_thread;

#endif
