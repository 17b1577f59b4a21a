// Order through memory: atomics, volatile, fences and their scopes. kernels_test.go explains the comments.
#include "kernel.h"

#define RELAXED(scope, p) ({ int x_; asm volatile("ld.relaxed." scope ".b32 %0, [%1];" : "=r"(x_) : "l"(p) : "memory"); x_; })
#define ACQUIRE(scope, p) ({ int x_; asm volatile("ld.acquire." scope ".b32 %0, [%1];" : "=r"(x_) : "l"(p) : "memory"); x_; })
#define STORE(how, p, x) asm volatile("st." how ".b32 [%0], %1;" ::"l"(p), "r"(x) : "memory")
#define VOLATILE(p) (*(volatile int *)(p))

// 4x32 race: use an atomic
KERNEL(sum_without_atomics) {
    if (T == 0) *b += blockIdx.x + 1;  // RACE
}

// 4x32 race: blocks run in no order
KERNEL(stencil_in_place) {
    int x = a[G] + a[G + 32];  // RACE
    __syncthreads();
    a[G] = x;  // RACE
}

// 4x32 clean
KERNEL(atomics_alone) {
    atomicMax(&b[atomicAdd(flag, 1) % 4], G);
}

// 2x32 race: scope
KERNEL(block_atomics_across_blocks) {
    atomicAdd_block(b, 1);  // RACE
}

// 2x32 race: scope
KERNEL(one_atomic_too_narrow) {
    if (G == 0) atomicAdd_block(b, 1);  // RACE
    CLOBBER;
    if (T == 0) atomicAdd(b, 2);  // RACE
}

// 2x64 clean
KERNEL(block_atomics_within_blocks) {
    atomicAdd_block(&b[blockIdx.x], 1);
}

// 2x64 lenient
KERNEL(maximum_by_swaps) {
    int old = *b, assumed;
    do {
        assumed = old;
        old = atomicCAS(b, assumed, max(assumed, a[G]));
    } while (old != assumed);
}

// 2x64 lenient
KERNEL(hash_table_probed_in_pairs) {
    for (int at = G * 7 % 64 * 2;; at = (at + 2) % 256) {
        int2 slots = *(int2 *)&b[at];
        if ((slots.x == 0 || slots.y == 0) && atomicCAS(&b[at + (slots.x != 0)], 0, G + 1) == 0) return;
    }
}

// 1x64 race: another warp
KERNEL(slot_read_before_all_have_swapped) {
    atomicCAS(&b[a[T]], 0, T + 1);  // RACE
    if (b[63 - T] == 0) *flag = 1;  // RACE
}

// 1x64 race: another warp
KERNEL(slot_copied_beside_a_swap) {
    flag[T] = b[63 - T];  // RACE
    atomicCAS(&b[a[T]], 0, T + 1);  // RACE
}

// 1x64 race: another
KERNEL(slot_peeked_at_and_stored_to) {
    if (b[T / 2 + 1] == 0) b[(T + 2) / 2] = T + atomicCAS(flag, 0, 1);  // RACE
}

// 1x64 race: another warp
KERNEL(sum_read_early_on_the_way_to_a_swap) {
    atomicAdd(b, T);  // RACE
    if (T == 0 && *b > 0) atomicCAS(flag, 0, 1);  // RACE
}

// 1x64 race: another warp
KERNEL(shared_slot_read_early_on_the_way_to_a_swap) {
    __shared__ int s;
    if (T == 0) s = 0;
    __syncthreads();
    atomicCAS(&s, 0, T);  // RACE
    if (T == 0 && s > 0) atomicCAS(flag, 0, 1);  // RACE
}

// 2x64 tight
KERNEL(spin_lock) {
    while (atomicCAS(flag, 0, 1) != 0) {}
    __threadfence();
    *b += G;
    __threadfence();
    atomicExch(flag, 0);
}

// 3x64 tight
KERNEL(lock_for_each_block) {
    if (T == 0) {
        while (atomicCAS(flag, 0, 1) != 0) {}
        __threadfence();
    }
    __syncthreads();
    b[T] += G;
    __syncthreads();
    if (T == 0) {
        __threadfence();
        atomicExch(flag, 0);
    }
}

// 2x1 lenient
KERNEL(first_holder_does_not_acquire) {
    while (atomicCAS(flag, 0, 1) != 0) {}
    if (G == 0) __threadfence_block();
    else __threadfence();
    *b = G + 1;
    __threadfence();
    atomicExch(flag, 0);
}

// 2x64 clean
KERNEL(every_holder_acquires) {
    while (atomicCAS(flag, 0, 1) != 0) {}
    __threadfence();
    *b += G + 1;
    __threadfence();
    atomicExch(flag, 0);
}

// 2x1 race: too narrow
KERNEL(lock_with_block_fences) {
    while (atomicCAS(flag, 0, 1) != 0) {}
    __threadfence_block();
    *b += G + 1;  // RACE
    __threadfence_block();
    atomicExch(flag, 0);
}

// 2x64 race: no fence publishes
KERNEL(lock_without_fences) {
    while (atomicCAS(flag, 0, 1) != 0) {}
    CLOBBER;
    *b += G + 1;  // RACE
    CLOBBER;
    atomicExch(flag, 0);
}

// 2x1 race: another block
KERNEL(different_locks) {
    while (atomicCAS(flag + G, 0, 1) != 0) {}
    __threadfence();
    *b += G + 1;  // RACE
    __threadfence();
    atomicExch(flag + G, 0);
}

// 5x64 tight
KERNEL(last_block) {
    __shared__ bool last;
    b[G] = a[G];
    __threadfence();
    __syncthreads();
    if (T == 0) last = atomicAdd(flag, 1) == gridDim.x - 1;
    __syncthreads();
    if (!last) return;
    a[1000 + T] = b[T] + b[64 + T] + b[128 + T] + b[192 + T] + b[256 + T];
    if (T == 0) *flag = 0;
}

// 3x1 lenient
KERNEL(reader_without_fence) {
    b[G] = G;
    __threadfence();
    if (atomicAdd(flag, 1) == 2) *a = b[0] + b[1] + b[2];
}

// 2x1 race: no fence publishes
KERNEL(fence_after_flag) {
    if (G == 0) {
        *b = 1;  // RACE
        atomicExch(flag, 1);
        CLOBBER;
    } else {
        while (!atomicAdd(flag, 0)) {}
        __threadfence();
        *a = *b;  // RACE
    }
}

// 2x1 race: another block
KERNEL(write_after_fence) {
    if (G == 0) {
        __threadfence();
        *b = 1;  // RACE
        atomicExch(flag, 1);
    } else {
        while (!atomicAdd(flag, 0)) {}
        __threadfence();
        *a = *b;  // RACE
    }
}

// 3x1 race: no fence publishes
KERNEL(atomic_sum_without_fence) {
    atomicAdd(b, G);  // RACE
    if (atomicAdd(flag, 1) == 2) *a = *b;  // RACE
}

// 2x1 lenient
KERNEL(volatile_flag) {
    if (G == 1) {
        *b = 1;
        __threadfence();
        VOLATILE(flag) = 1;
    } else {
        while (!VOLATILE(flag)) {}
        __threadfence();
        *a = *b;
    }
}

// 1x64 lenient
KERNEL(volatile_flag_between_warps) {
    __shared__ int ready, value;
    if (T == 0) ready = 0;
    __syncthreads();
    if (T == 32) {
        value = a[3];
        __threadfence_block();
        VOLATILE(&ready) = 1;
    } else if (T < 32) {
        while (!VOLATILE(&ready)) {}
        __threadfence_block();
        b[T] = value;
    }
}

// 2x1 race: another block
KERNEL(plain_flag) {
    if (G == 0) *flag = 1;  // RACE
    else *a = VOLATILE(flag);  // RACE
}

#define HAND_OVER(store, load) \
    if (blockIdx.x == 1) { *b = 1; STORE(store, flag, 1); } else { while (!load) {} *a = *b; }

// 2x1 clean
KERNEL(release_acquire) { HAND_OVER("release.gpu", ACQUIRE("gpu", flag)) }

// 2x1 clean
KERNEL(release_acquire_system) { HAND_OVER("release.sys", ACQUIRE("gpu", flag)) }

// 2x1 race: no fence publishes
KERNEL(relaxed_store) { HAND_OVER("relaxed.gpu", ACQUIRE("gpu", flag)) }  // RACE

// 2x1 race: has not acquired
KERNEL(relaxed_load) { HAND_OVER("release.gpu", RELAXED("gpu", flag)) }  // RACE

// 2x1 race: scope
KERNEL(release_to_block) { HAND_OVER("release.cta", ACQUIRE("gpu", flag)) }  // RACE

// 2x1 race: scope
KERNEL(acquire_from_block) { HAND_OVER("release.gpu", ACQUIRE("cta", flag)) }  // RACE

// 2x1 race: scope
KERNEL(release_to_other_cluster) { HAND_OVER("release.cluster", ACQUIRE("cluster", flag)) }  // RACE

// 2x1 clean
CLUSTER_KERNEL(release_to_own_cluster, 2) { HAND_OVER("release.cluster", ACQUIRE("cluster", flag)) }

// 2x1 race: has not acquired
KERNEL(acquire_fence_too_narrow) {
    if (G == 1) {
        *b = 1;  // RACE
        STORE("release.gpu", flag, 1);
    } else {
        while (!RELAXED("gpu", flag)) {}
        __threadfence_block();
        *a = *b;  // RACE
    }
}

// 40x32 tight
KERNEL(chained_scan) {
    if (T == 0 && blockIdx.x > 0) {
        while (!RELAXED("gpu", flag + blockIdx.x - 1)) {}
        __threadfence();
    }
    __syncwarp();
    b[G] = a[G] + (blockIdx.x > 0 ? b[G - 32] + b[T] : 0);
    __syncwarp();
    if (T == 0) {
        __threadfence();
        STORE("relaxed.gpu", flag + blockIdx.x, 1);
    }
}

// 6x32 lenient
KERNEL(compact_in_place) {
    int x = a[G];
    __syncthreads();
    if (T == 0) {
        if (blockIdx.x > 0) while (!RELAXED("gpu", flag + blockIdx.x - 1)) {}
        STORE("relaxed.gpu", flag + blockIdx.x, 1);
    }
    __syncthreads();
    if (x % 2 == 0) a[G / 2] = x;
}

// 2x1 race: blocks run in no order
KERNEL(read_after_hand_over) {
    if (G == 0) {
        STORE("relaxed.gpu", flag, 1);
        *b = *a;  // RACE
    } else {
        while (!RELAXED("gpu", flag)) {}
        *a = 5;  // RACE
    }
}

// A grid barrier, which ends once so many blocks have arrived in all.
__device__ __forceinline__ void meet(int *count, int arrivals) {
    __syncthreads();
    if (T == 0) {
        __threadfence();
        atomicAdd(count, 1);
        while (VOLATILE(count) < arrivals) {}
        __threadfence();
    }
    __syncthreads();
}

// 3x64 tight
KERNEL(grid_barrier) {
#pragma unroll 1
    for (int round = 1; round <= 4; round++) {
        int *from = round % 2 ? a : b, *to = round % 2 ? b : a;
        to[G] = from[(G + 65) % 192] + 1;
        meet(flag, 3 * round);
    }
}

// 3x64 race: a grid barrier or a flag is missing
KERNEL(one_grid_barrier_a_round) {
#pragma unroll 1
    for (int round = 1; round <= 2; round++) {
        a[G] = round;  // RACE
        meet(flag, 3 * round);
        b[G] += a[(G + 64) % 192];  // RACE
    }
}

// 4x1 lenient
KERNEL(backing_off_after_a_grid_barrier) {
    __threadfence();
    atomicAdd(flag, 1);
    while (VOLATILE(flag) < 4) {}
    for (int round = 0; round < 5; round++) {
        while (atomicAdd(flag + 1, 1) > 0) atomicSub(flag + 1, 1);
        __threadfence();
        *b += 1;
        __threadfence();
        atomicSub(flag + 1, 1);
    }
}

// 2x64 lenient
KERNEL(atomic_on_a_half) {
    for (int old = RELAXED("gpu", b), seen; (seen = atomicCAS(b, old, old & ~0xffff | (old + 1) & 0xffff)) != old;) old = seen;
    if (G == 70) ((short *)b)[1] = 5;
}

// 2x1 race: another block
KERNEL(atomic_on_a_word_and_a_half_read) {
    if (G == 0) atomicAdd(b, 1);  // RACE
    else *a = *(short *)b;  // RACE
}

#define FREE_AFTER(barrier) \
    __shared__ int *scratch; \
    if (T == 0) scratch = (int *)malloc(256); \
    __syncthreads(); \
    scratch[T] = T; \
    barrier; \
    if (T == 0) free(scratch);

// 1x64 clean
KERNEL(free_after_barrier) { FREE_AFTER(__syncthreads()) }

// 1x64 race: __syncthreads() is missing
KERNEL(free_too_soon) { FREE_AFTER(CLOBBER) }  // RACE

// 4x1 lenient
KERNEL(last_reader_frees) {
    if (G == 0) {
        int *shared = (int *)malloc(8);
        shared[0] = 4, shared[1] = 7;
        __threadfence();
        *(int *volatile *)flag = shared;
    }
    int *shared;
    while (!(shared = *(int *volatile *)flag)) {}
    b[G] = shared[1];
    if (atomicSub(shared, 1) == 1) free(shared);
}

// 2x1 lenient
KERNEL(volatile_data_behind_fence) {
    if (G == 0) {
        VOLATILE(b) = 1;
        __threadfence();
        atomicExch(flag, 1);
    } else {
        while (!atomicAdd(flag, 0)) {}
        *a = VOLATILE(b);
    }
}

// 2x1 race: too narrow
KERNEL(volatile_data_behind_block_fence) {
    if (G == 0) {
        VOLATILE(b) = 1;  // RACE
        __threadfence_block();
        atomicExch(flag, 1);
    } else {
        while (!atomicAdd(flag, 0)) {}
        __threadfence();
        *a = VOLATILE(b);  // RACE
    }
}

// 2x1 race: no fence publishes
KERNEL(volatile_stores_under_a_lock_without_fences) {
    while (atomicCAS(flag, 0, 1) != 0) {}
    VOLATILE(b) = G + 1;  // RACE
    atomicExch(flag, 0);
}

// 2x1 race: use an atomic
KERNEL(volatile_sum) {
    VOLATILE(b) = VOLATILE(b) + 1;  // RACE
}

// 2x1 race: use an atomic
KERNEL(volatile_sum_up_to_a_limit) {
    int sum = VOLATILE(b);  // RACE
    if (sum < 9) VOLATILE(b) = sum + 1;  // RACE
}

// 2x1 race: volatile neither
KERNEL(volatile_maximum) {
    int x = a[G + 1];
    if (VOLATILE(b) < x) VOLATILE(b) = x;  // RACE
}

// 2x1 race: another block
KERNEL(counter_reset_by_a_volatile_store) {
    if (G == 0) VOLATILE(b) = 0;  // RACE
    atomicAdd(b, 1);  // RACE
}

// 4x1 lenient
KERNEL(turns_by_a_volatile_counter) {
    int turn;
    while ((turn = VOLATILE(flag)) != 3 - G) {}
    __threadfence();
    *b += G;
    __threadfence();
    VOLATILE(flag) = turn + 1;
}

// 4x1 lenient
KERNEL(lock_released_by_a_volatile_store) {
    while (atomicCAS(flag, 0, 1) != 0) {}
    __threadfence();
    *b += G;
    __threadfence();
    VOLATILE(flag) = 0;
}

// 4x64 lenient
KERNEL(search_stopped_by_a_volatile_flag) {
    __shared__ int stop;
    if (T == 0) stop = VOLATILE(flag);
    __syncthreads();
    if (!stop && T == 5) VOLATILE(flag) = G;
}

__device__ __noinline__ int peek(int *p) { return VOLATILE(p); }
__device__ __noinline__ int twice(int x) { return 2 * x; }

// 2x1 lenient
KERNEL(volatile_flag_read_in_a_call) {
    if (G == 1) VOLATILE(flag) = 1;
    else while (!twice(peek(flag))) {}
}

// 2x1 races: 1
KERNEL(volatile_data_read_in_a_call) {
    if (G == 1) VOLATILE(b) = 1;
    else *a = twice(peek(b));
}

// 1x64 race: ld.global.nc
KERNEL(results_read_through_the_read_only_cache) {
    b[T] = a[T];  // RACE
    __syncthreads();
    flag[T] = __ldg(&b[63 - T]);  // RACE
}

// 2x64 clean
KERNEL(read_only_cache_in_place) {
    a[G] = __ldg(&a[G]) + 1;
}

// Kernels for streams_test.go and early_test.go.

KERNEL(fill) { a[G] = G; }
KERNEL(use) { b[G] = a[G]; }
KERNEL(count) { atomicAdd(a, 1); }
KERNEL(raise_flag) { VOLATILE(flag) = 1; }
KERNEL(await_flag) { while (!VOLATILE(flag)) {} }

KERNEL(await_and_use) {
    while (!VOLATILE(flag)) {}
    __threadfence_system();
    b[G] = a[G];
}

KERNEL(fill_and_raise) {
    a[G] = G;
    __syncthreads();
    __threadfence();
    if (T == 0) VOLATILE(flag) = 1;
}

KERNEL(fill_and_raise_for_all) {
    a[G] = G;
    __syncthreads();
    __threadfence_system();
    if (T == 0) VOLATILE(flag) = 1;
}

KERNEL(raise_and_fill) {
    __threadfence();
    if (T == 0) VOLATILE(flag) = 1;
    CLOBBER;
    a[G] = G;
}

KERNEL(fill_and_count) {
    a[G] = G;
    __threadfence();
    __syncthreads();
    if (T == 0) atomicAdd(flag, 1);
}

KERNEL(fill_second_half_and_count) {
    a[64 + G] = G;
    __threadfence();
    __syncthreads();
    if (T == 0) atomicAdd(flag, 1);
}

KERNEL(first_block_raises) {
    a[G] = G;
    __syncthreads();
    __threadfence();
    if (G == 0) VOLATILE(flag) = 1;
}

KERNEL(await_two_and_use) {
    if (T == 0) while (atomicAdd(flag, 0) < 2) {}
    __syncthreads();
    b[G] = a[G];
}

KERNEL(one_awaits_alone) {
    if (G == 0) while (!VOLATILE(flag)) {}
    CLOBBER;
    b[G] = a[G];
}

KERNEL(use_and_raise) {
    b[G] = a[G];
    __syncthreads();
    if (T == 0) VOLATILE(flag) = 1;
}

KERNEL(relay) {
    while (!VOLATILE(flag + 1)) {}
    __threadfence();
    VOLATILE(flag) = 1;
}

KERNEL(fill_and_raise_for_relay) {
    a[G] = G;
    __syncthreads();
    __threadfence();
    if (T == 0) VOLATILE(flag + 1) = 1;
}

KERNEL(count_for_all) { atomicAdd_system(a, 1); }

#define WAIT() asm volatile("griddepcontrol.wait;" ::: "memory")
#define TRIGGER() asm volatile("griddepcontrol.launch_dependents;" ::: "memory")

KERNEL(wait_and_use) { WAIT(); b[G] = a[G]; }
KERNEL(wait_and_fill) { WAIT(); a[G] = G; }
KERNEL(load_and_wait) { int x = a[G]; WAIT(); b[G] = x; }
KERNEL(wait_and_trigger) { WAIT(); TRIGGER(); }
KERNEL(trigger_and_wait) { TRIGGER(); WAIT(); }
KERNEL(one_waits_for_all) { if (T == 0) WAIT(); __syncthreads(); b[G] = a[G]; }
KERNEL(one_waits_alone) { if (T == 0) WAIT(); b[G] = a[G]; }
KERNEL(first_block_waits) { if (blockIdx.x == 0) WAIT(); b[G] = a[G]; }
