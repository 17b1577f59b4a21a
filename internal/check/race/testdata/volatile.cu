// Volatile words that are tested, as flags and as data. kernels_test.go explains the comments.
#include "kernel.h"

#define VOLATILE(p) (*(volatile int *)(p))
#define NO_FENCE CLOBBER

struct Pair { int first, second; };
__device__ int sum(const Pair &p) { return p.first + p.second; }
__device__ void fetch(int *p, int &value) { value = VOLATILE(p); }
__device__ bool isSet(const int &value) { return value != 0; }

#define CHECKED(fence) \
    if (G == 0) { VOLATILE(b) = 42; fence; VOLATILE(flag) = 1; } \
    else { while (!VOLATILE(flag)) {} if (VOLATILE(b) != 42) *a = -1; }

// 2x1 race: no fence publishes
KERNEL(checked_without_fence) { CHECKED(NO_FENCE) }  // RACE

// 2x1 lenient
KERNEL(checked_behind_fence) { CHECKED(__threadfence()) }

#define COUNTED(fence) \
    VOLATILE(b + G) = a[G]; fence; \
    if (atomicAdd(flag, 1) != gridDim.x - 1) return; \
    int odd = 0; \
    _Pragma("unroll 1") for (int i = 0; i < gridDim.x; i++) if (VOLATILE(b + i) % 2 == 1) odd++; \
    a[100] = odd;

// 3x1 race: too narrow
KERNEL(last_block_counts_behind_block_fence) { COUNTED(__threadfence_block()) }  // RACE

// 3x1 lenient
KERNEL(last_block_counts_behind_fence) { COUNTED(__threadfence()) }

#define OWNED(fence) \
    while (atomicCAS(flag, 0, 1) != 0) {} \
    if (VOLATILE(b) == 0) VOLATILE(b) = G + 1; \
    fence; atomicExch(flag, 0);

// 2x1 race: no fence publishes
KERNEL(owner_chosen_under_a_lock_without_fence) { OWNED(NO_FENCE) }  // RACE

// 2x1 lenient
KERNEL(owner_chosen_under_a_lock) { OWNED(__threadfence()) }

#define GREATER(barrier) \
    __shared__ volatile float s[64]; \
    float mine = a[T]; s[T] = mine; barrier; \
    if (T < 32) { float theirs = s[T + 32]; b[T] = theirs > mine ? theirs : mine; }

// 1x64 race: __syncthreads() is missing
KERNEL(greater_without_barrier) { GREATER(CLOBBER) }  // RACE

// 1x64 clean
KERNEL(greater_after_barrier) { GREATER(__syncthreads()) }

// 2x1 race: another block
KERNEL(lesser_of_two_blocks) {
    float theirs = *(volatile float *)(b + 1 - G), mine = a[G + 1];  // RACE
    *(volatile float *)(b + G) = mine;  // RACE
    flag[G] = theirs < mine ? theirs : mine;
}

// 2x1 race: another block
KERNEL(data_kept_in_locals) {
    int window[4];
    Pair p = {1, 2};
    if (G == 0) VOLATILE(b) = 1;  // RACE
    for (int i = 0; i < 4; i++) fetch(b + i, window[i]);  // RACE
    p.second = window[a[G]];
    flag[G] = sum(p);
}

// 2x1 lenient
KERNEL(flag_kept_in_locals) {
    if (G == 1) VOLATILE(flag) = 1;
    int value;
    bool done = false;
    while (!done) {
        fetch(flag, value);
        if (isSet(value)) done = true;
    }
}

// 3x1 lenient
KERNEL(older_flag_awaited_after_a_newer) {
    int value;
    VOLATILE(flag + G) = 1;
    VOLATILE(flag + 8 + G) = 1;
    while (!VOLATILE(flag + 8 + (G + 1) % 3)) {}
    do fetch(flag + (G + 1) % 3, value);
    while (!isSet(value));
}

// 4x1 lenient
KERNEL(search_fed_by_a_queue) {
    for (int i, n = 0; n < 3 && (i = atomicAdd(flag + 1, 1)) < 40; n++) {
        if (!VOLATILE(flag) && a[i] == 3) VOLATILE(flag) = 1;
    }
}

// 4x1 lenient
KERNEL(counting_until_full) {
#pragma unroll 1
    for (int i = 0; i < 4; i++) {
        if (!VOLATILE(flag)) b[G] += 1;
        if (atomicAdd(flag + 1, 1) >= 2) VOLATILE(flag) = 1;
    }
}

// 4x1 lenient
KERNEL(table_that_overflows) {
    for (int at = 0; atomicCAS(b + at, 0, G + 2) != 0; at++) VOLATILE(flag) = 1;
    if (VOLATILE(flag)) a[G] = 0;
}

// 4x1 lenient
KERNEL(lock_tested_before_it_is_tried) {
    atomicAdd(flag + 1, 1);
    while (VOLATILE(flag + 1) < 4) {}
    if (VOLATILE(flag) == 0 && atomicCAS(flag, 0, 1) == 0) {
        __threadfence();
        *b += 1;
        __threadfence();
        VOLATILE(flag) = 0;
    }
    atomicAdd(flag + 1, 1);
}

// 2x1 lenient
KERNEL(count_of_what_is_published) {
    int count = VOLATILE(flag);
    if (G == 0) {
        *b = 5;
        __threadfence();
        VOLATILE(flag) = 1;
    } else if (count > a[0]) {
        a[1] = *b + count;
    }
}
