/* Runs one instruction of a thread that is in a signal handler, on amd64 and arm64. */
#define _GNU_SOURCE
#include "core.h"
#include "watch.h"

#include <sys/mman.h>

#if defined __x86_64__

enum { TRAP_FLAG = 0x100, DIRECTION_FLAG = 0x400, FAULT_WRITES = 2 };
enum { REP = 0xf3, REX_W = 0x48, MOVSB = 0xa4, MOVS = 0xa5, STOSB = 0xaa, STOS = 0xab };

#define REGISTER(name) (context->uc_mcontext.gregs[REG_##name])

word ptxemu_pc(const ucontext_t *context) { return REGISTER(RIP); }
int ptxemu_fault_is_write(const ucontext_t *context) { return (REGISTER(ERR) & FAULT_WRITES) != 0; }
int ptxemu_can_step(const ucontext_t *context) { return 1; }
void ptxemu_trap(void) { __asm__ volatile("int3" ::: "memory"); }
void ptxemu_begin_step(ucontext_t *context) { REGISTER(EFL) |= TRAP_FLAG; }
void ptxemu_end_step(ucontext_t *context) { REGISTER(EFL) &= ~TRAP_FLAG; }

/* Returns the size of the elements that a forward rep movs or rep stos works on, or 0 for any other instruction. */
static unsigned string_element(const ucontext_t *context, int *copies) {
    const unsigned char *code = (const unsigned char *)REGISTER(RIP);
    if (code[0] != REP || REGISTER(EFL) & DIRECTION_FLAG) return 0;
    int wide = code[1] == REX_W, opcode = code[1 + wide];
    *copies = opcode == MOVSB || opcode == MOVS;
    if (opcode == MOVSB || opcode == STOSB) return 1;
    if (opcode == MOVS || opcode == STOS) return wide ? 8 : 4;
    return 0;
}

int ptxemu_at_string(const ucontext_t *context, struct string_operands *operands) {
    int copies = 0;
    unsigned element = string_element(context, &copies);
    *operands = (struct string_operands){copies ? (void *)REGISTER(RSI) : NULL, (void *)REGISTER(RDI), element * REGISTER(RCX)};
    return element != 0;
}

#define REPEAT(instruction) \
    __asm__ volatile("rep " instruction : "+S"(REGISTER(RSI)), "+D"(REGISTER(RDI)), "+c"(REGISTER(RCX)) : "a"(REGISTER(RAX)) : "memory")

/* The thread then repeats the instruction with a count of zero. */
void ptxemu_run_string(ucontext_t *context) {
    int copies = 0;
    switch (string_element(context, &copies)) {
    case 1:
        if (copies) REPEAT("movsb"); else REPEAT("stosb");
        break;
    case 4:
        if (copies) REPEAT("movsl"); else REPEAT("stosl");
        break;
    case 8:
        if (copies) REPEAT("movsq"); else REPEAT("stosq");
    }
}

#else

/* A thread cannot single-step itself here. So the instruction is copied to a page of ours, with a breakpoint after it.
 * No load or store that can reach these pages depends on its own address. */

enum { BRK = 0xd4200000, INSTRUCTION = 4 };
enum { ESR_RECORD = 0x45535201, ESR_WRITES = 1 << 6, LOADS = 1 << 22 };

static unsigned *copy;
static word original;

word ptxemu_pc(const ucontext_t *context) { return context->uc_mcontext.pc; }
void ptxemu_trap(void) { raise(SIGTRAP); }

int ptxemu_fault_is_write(const ucontext_t *context) {
    const struct record { unsigned kind, size; word syndrome; } *r = (const void *)context->uc_mcontext.__reserved;
    for (; r->kind; r = (const void *)((const char *)r + r->size)) {
        if (r->kind == ESR_RECORD) return (r->syndrome & ESR_WRITES) != 0;
    }
    return !(*(unsigned *)ptxemu_pc(context) & LOADS); /* qemu gives no syndrome */
}

/* A trap between the two halves of an exclusive access makes it fail for ever, and the three instructions of a copy or
 * a fill must be adjacent. */
int ptxemu_can_step(const ucontext_t *context) {
    unsigned instruction = *(unsigned *)ptxemu_pc(context);
    int exclusive = (instruction & 0x3f800000) == 0x08000000, copy_or_fill = (instruction & 0x3b200c00) == 0x19000400;
    if (!copy) {
        void *page = mmap(NULL, 2 * INSTRUCTION, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page != MAP_FAILED) copy = page;
    }
    return copy && !exclusive && !copy_or_fill;
}

void ptxemu_begin_step(ucontext_t *context) {
    original = ptxemu_pc(context);
    if (copy[0] != *(unsigned *)original) {
        mprotect(copy, 2 * INSTRUCTION, PROT_READ | PROT_WRITE);
        copy[0] = *(unsigned *)original;
        copy[1] = BRK;
        mprotect(copy, 2 * INSTRUCTION, PROT_READ | PROT_EXEC);
        __builtin___clear_cache((char *)copy, (char *)(copy + 2));
    }
    context->uc_mcontext.pc = (word)copy;
}

void ptxemu_end_step(ucontext_t *context) { context->uc_mcontext.pc = original + (ptxemu_pc(context) - (word)copy); }

int ptxemu_at_string(const ucontext_t *context, struct string_operands *operands) { return 0; }
void ptxemu_run_string(ucontext_t *context) {}

#endif
