// Asynchronous copies, mbarriers and clusters. kernels_test.go explains the comments.
#include "kernel.h"

#define ASM(...) asm volatile(__VA_ARGS__ : "memory")
#define SHARED(p) "r"((unsigned)__cvta_generic_to_shared(p))
#define COPY(to, from) ASM("cp.async.ca.shared.global [%0], [%1], 4;" :: SHARED(to), "l"(from))
#define COMMIT() ASM("cp.async.commit_group;" ::)
#define WAIT(n) ASM("cp.async.wait_group " #n ";" ::)
#define INIT(m, n) ASM("mbarrier.init.shared.b64 [%0], " #n ";" :: SHARED(m))
#define ARRIVE(m) ASM("mbarrier.arrive.shared.b64 _, [%0];" :: SHARED(m))
#define PASS(m, parity) \
    ASM("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }" :: SHARED(m), "r"(parity))
#define FETCH(to, from, m) \
    ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%2], 256;" \
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 256, [%2];" :: SHARED(to), "l"(from), SHARED(m))
#define SEND(to, from) ASM("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256; cp.async.bulk.commit_group;" :: "l"(to), SHARED(from))
#define PROXY_FENCE(space) ASM("fence.proxy.async" space ";" ::)
#define CLUSTER_ARRIVE(order) ASM("barrier.cluster.arrive" order ";" ::)
#define CLUSTER_WAIT() ASM("barrier.cluster.wait;" ::)
#define PEER(p) ((int *)__cluster_map_shared_rank(p, blockIdx.x % 2 ^ 1))

// 2x64 tight
KERNEL(double_buffer) {
    __shared__ int s[2][64];
    COPY(&s[0][T], &a[T]);
    COMMIT();
#pragma unroll 1
    for (int k = 0; k < 4; k++) {
        COPY(&s[(k + 1) % 2][T], &a[64 * k + 64 + T]);
        COMMIT();
        WAIT(1);
        __syncthreads();
        b[G] += s[k % 2][63 - T];
        __syncthreads();
    }
}

// 1x32 race: nothing waits
KERNEL(own_copy_not_waited_for) {
    __shared__ int s[32];
    COPY(&s[T], &a[T]);  // RACE
    COMMIT();
    b[T] = s[T];  // RACE
}

// 1x32 race: nothing waits
KERNEL(latest_group_left_pending) {
    __shared__ int s[2][32];
    COPY(&s[0][T], &a[T]);
    COMMIT();
    COPY(&s[1][T], &a[T]);  // RACE
    COMMIT();
    WAIT(1);
    b[T] = s[0][T] + s[1][T];  // RACE
}

// 1x32 race: nothing waits
KERNEL(copy_not_committed) {
    __shared__ int s[32];
    COPY(&s[T], &a[T]);  // RACE
    WAIT(0);
    b[T] = s[T];  // RACE
}

// 1x32 race: nothing waits
KERNEL(source_changed_in_flight) {
    __shared__ int s[32];
    COPY(&s[T], &a[T]);  // RACE
    COMMIT();
    a[T] = 0;  // RACE
    WAIT(0);
    b[T] = s[T];
}

// 1x64 lenient
KERNEL(warps_copy_the_same) {
    __shared__ int s[32];
    if (T < 32) COPY(&s[T], &a[T]);
    CLOBBER;
    if (T >= 32) COPY(&s[T - 32], &a[T - 32]);
    COMMIT();
    WAIT(0);
    __syncthreads();
    b[T] = s[T / 2];
}

// 1x64 race: asynchronous write
KERNEL(warps_copy_over_each_other) {
    __shared__ int s[32];
    COPY(&s[T % 32], &a[T]);  // RACE
    COMMIT();
    WAIT(0);
    __syncthreads();
    b[T] = s[T / 2];
}

// 1x1 lenient
KERNEL(prefetches_to_a_spare_tile) {
    __shared__ alignas(16) int s[64];
    __shared__ long m;
    INIT(&m, 2);
    FETCH(s, a, &m);
    FETCH(s, a + 64, &m);
    PASS(&m, 0);
}

// 1x1 race: nothing waits
KERNEL(two_fetches_to_a_tile_that_is_read) {
    __shared__ alignas(16) int s[64];
    __shared__ long m;
    INIT(&m, 2);
    FETCH(s, a, &m);  // RACE
    FETCH(s, a + 64, &m);  // RACE
    PASS(&m, 0);
    *b = s[63];
}

// 1x1 race: nothing waits
KERNEL(tile_cleared_in_flight) {
    __shared__ alignas(16) int s[64];
    __shared__ long m;
    INIT(&m, 1);
    FETCH(s, a, &m);  // RACE
    s[63] = 0;  // RACE
    CLOBBER;
    s[63] = 1;
    PASS(&m, 0);
    *b = s[63];
}

// 1x64 tight
KERNEL(copies_on_mbarrier) {
    __shared__ int s[64];
    __shared__ long m;
    if (T == 0) INIT(&m, 64);
    __syncthreads();
    COPY(&s[T], &a[T]);
    ASM("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" :: SHARED(&m));
    PASS(&m, 0);
    b[T] = s[63 - T];
}

// 1x96 tight
KERNEL(producer_and_consumers) {
    __shared__ alignas(16) int s[64];
    __shared__ long full, empty;
    if (T == 0) {
        INIT(&full, 1);
        INIT(&empty, 2);
    }
    __syncthreads();
#pragma unroll 1
    for (int k = 0; k < 3; k++) {
        if (T == 64) {
            if (k > 0) PASS(&empty, k + 1 & 1);
            FETCH(s, a + 64 * k, &full);
        } else if (T < 64) {
            PASS(&full, k & 1);
            b[T] += s[63 - T];
            __syncwarp();
            if (T % 32 == 0) ARRIVE(&empty);
        }
    }
}

// 1x64 race: nothing waits
KERNEL(bulk_copy_and_barrier_alone) {
    __shared__ alignas(16) int s[64];
    __shared__ long m;
    if (T == 0) {
        INIT(&m, 1);
        FETCH(s, a, &m);  // RACE
    }
    __syncthreads();
    b[T] = s[T];  // RACE
    PASS(&m, 0);
}

// 1x64 race: another warp
KERNEL(write_after_mbarrier_arrive) {
    __shared__ int s[64];
    __shared__ long m;
    if (T == 0) INIT(&m, 64);
    __syncthreads();
    ARRIVE(&m);
    s[T] = T;  // RACE
    PASS(&m, 0);
    b[T] = s[63 - T];  // RACE
}

// 1x1 clean
KERNEL(source_reused_after_wait) {
    __shared__ alignas(16) int s[64];
    SEND(b, s);
    ASM("cp.async.bulk.wait_group.read 0;" ::);
    s[*a] = 1;
    CLOBBER;
}

// 1x1 race: nothing waits
KERNEL(result_read_after_read_wait) {
    __shared__ alignas(16) int s[64];
    SEND(b, s);  // RACE
    ASM("cp.async.bulk.wait_group.read 0;" ::);
    *a = b[63];  // RACE
}

// 2x32 lenient
KERNEL(lanes_send_the_same) {
    __shared__ alignas(16) int s[64];
    s[T] = s[T + 32] = a[T];
    PROXY_FENCE("");
    __syncwarp();
    SEND(b + 64 * blockIdx.x, s);
    if (T == 5) ASM("cp.async.bulk.wait_group 0;" ::);
    __syncwarp();
    flag[G] = b[64 * blockIdx.x + T];
}

// 1x2 race: asynchronous write
KERNEL(lanes_send_over_each_other) {
    __shared__ alignas(16) int s[2][64];
    for (int i = 0; i < 64; i++) s[T][i] = i == 63 ? T : 1;
    PROXY_FENCE("");
    SEND(b, s[T]);  // RACE
    ASM("cp.async.bulk.wait_group 0;" ::);
}

// 1x32 race: nothing waits
KERNEL(same_sent_and_not_waited_for) {
    __shared__ alignas(16) int s[64];
    s[T] = s[T + 32] = 1;
    PROXY_FENCE("");
    __syncwarp();
    SEND(b, s);  // RACE
    __syncthreads();
    a[T] = b[0];  // RACE
}

// 1x64 race: nothing waits
KERNEL(same_copied_and_not_waited_for) {
    __shared__ int s[32];
    COPY(&s[T % 32], &a[T % 32]);  // RACE
    COMMIT();
    __syncthreads();
    b[T] = s[T / 2];  // RACE
}

#define SEND_TILE(before, after) \
    __shared__ alignas(16) int s[64]; \
    s[T] = a[T]; \
    before; \
    __syncthreads(); \
    if (T == 0) { after; SEND(b, s); ASM("cp.async.bulk.wait_group 0;" ::); }

// 1x64 tight
KERNEL(tile_fenced_by_its_writers) { SEND_TILE(PROXY_FENCE(".shared::cta"), ) }

// 1x64 clean
KERNEL(tile_fenced_by_its_sender) { SEND_TILE(, PROXY_FENCE("")) }

// 1x64 race: fence.proxy.async
KERNEL(tile_sent_without_proxy_fence) { SEND_TILE(, ) }  // RACE

// 1x64 race: fence.proxy.async
KERNEL(tile_fenced_by_one_writer) { SEND_TILE(if (T == 0) PROXY_FENCE(""), ) }  // RACE

// 1x64 race: fence.proxy.async
KERNEL(tile_fenced_for_another_space) { SEND_TILE(PROXY_FENCE(".global"), ) }  // RACE

// 1x64 race: fence.proxy.async
KERNEL(tile_changed_after_proxy_fence) { SEND_TILE(PROXY_FENCE(""); s[T] = 1, ) }  // RACE

// 1x64 lenient
KERNEL(copied_tile_sent) {
    __shared__ alignas(16) int s[64];
    COPY(&s[T], &a[T]);
    COMMIT();
    WAIT(0);
    __syncthreads();
    if (T == 0) SEND(b, s);
}

#define FETCH_OWN_RESULTS(fence) \
    __shared__ alignas(16) int s[64]; \
    __shared__ long m; \
    b[T] = T; \
    fence; \
    __syncthreads(); \
    if (T == 0) { INIT(&m, 1); FETCH(s, b, &m); PASS(&m, 0); }

// 1x64 clean
KERNEL(results_fenced_and_fetched) { FETCH_OWN_RESULTS(PROXY_FENCE(".global")) }

// 1x64 race: fence.proxy.async
KERNEL(results_fetched_without_proxy_fence) { FETCH_OWN_RESULTS(PROXY_FENCE(".shared::cta")) }  // RACE

// 1x64 lenient
KERNEL(tile_reloaded) {
    __shared__ alignas(16) int s[64];
    __shared__ long m;
    if (T == 0) INIT(&m, 1);
    for (int k = 0; k < 2; k++) {
        __syncthreads();
        if (T == 0) FETCH(s, a + 64 * k, &m);
        PASS(&m, k);
        b[T] += s[T];
    }
}

// 4x64 clean
CLUSTER_KERNEL(exchange_in_cluster, 2) {
    __shared__ int s[64];
    s[T] = G;
    CLUSTER_ARRIVE("");
    CLUSTER_WAIT();
    b[G] = PEER(s)[63 - T];
    CLUSTER_ARRIVE("");
    CLUSTER_WAIT();
    s[T] = 0;
    CLOBBER;
}

// 2x64 race: cluster
CLUSTER_KERNEL(block_barrier_in_cluster, 2) {
    __shared__ int s[64];
    s[T] = G;  // RACE
    __syncthreads();
    b[G] = PEER(s)[T];  // RACE
    CLUSTER_ARRIVE("");
    CLUSTER_WAIT();
}

// 2x32 race: no fence publishes
CLUSTER_KERNEL(relaxed_cluster_arrive, 2) {
    b[G] = G;  // RACE
    CLUSTER_ARRIVE(".relaxed");
    CLUSTER_WAIT();
    a[G] = b[G ^ 32];  // RACE
}

// 2x32 tight
CLUSTER_KERNEL(fenced_cluster_arrive, 2) {
    b[G] = G;
    ASM("fence.acq_rel.cluster;" ::);
    CLUSTER_ARRIVE(".relaxed");
    CLUSTER_WAIT();
    a[G] = b[G ^ 32];
}

// 4x32 race: blocks run in no order
CLUSTER_KERNEL(cluster_barrier_for_grid, 2) {
    b[G] = G;  // RACE
    CLUSTER_ARRIVE("");
    CLUSTER_WAIT();
    a[G] = b[G ^ 64];  // RACE
}

#define ARRIVE_AT_PEER(before, after) \
    __shared__ long m; \
    before; \
    CLUSTER_ARRIVE(".relaxed"); \
    CLUSTER_WAIT(); \
    after; \
    if (blockIdx.x == 1) ASM("{ .reg .b32 r; mapa.shared::cluster.u32 r, %0, 0; mbarrier.arrive.release.cluster.shared::cluster.b64 _, [r]; }" :: SHARED(&m)); \
    CLUSTER_ARRIVE(""); \
    CLUSTER_WAIT();

// 2x1 lenient
CLUSTER_KERNEL(mbarrier_set_up_without_fence, 2) { ARRIVE_AT_PEER(INIT(&m, 1), ) }

// 2x1 races: 1
CLUSTER_KERNEL(mbarrier_set_up_too_late, 2) { ARRIVE_AT_PEER(INIT(&m, 1), INIT(&m, 2)) }

// Block 0 writes a tile of global memory, and block 1 fetches it.
#define FETCH_FROM_BLOCK(before, after) \
    __shared__ long m; __shared__ __align__(16) int s[64]; \
    if (blockIdx.x == 0) { b[0] = 1; before; __threadfence(); atomicExch(flag, 1); after; return; } \
    while (!atomicAdd(flag, 0)) {} \
    __threadfence(); INIT(&m, 1); FETCH(s, b, &m); PASS(&m, 0);

// 2x1 clean
KERNEL(proxy_fence_before_flag) { FETCH_FROM_BLOCK(PROXY_FENCE(""), PROXY_FENCE("")) }

// 2x1 race: fence.proxy.async
KERNEL(proxy_fence_after_flag) { FETCH_FROM_BLOCK(, PROXY_FENCE("")) }  // RACE

// Block 1 writes a tile, and arrives at block 0's mbarrier.
#define OFFER(written, read, fence, arrival, wait) \
    __shared__ long m; [[maybe_unused]] __shared__ int s[32]; \
    if (T == 0) INIT(&m, 32); \
    CLUSTER_ARRIVE(""); CLUSTER_WAIT(); \
    if (blockIdx.x == 1) { \
        (written)[T] = T; fence; \
        ASM("{ .reg .b32 r; mapa.shared::cluster.u32 r, %0, 0; mbarrier.arrive" arrival ".shared::cluster.b64 _, [r]; }" :: SHARED(&m)); \
    } else { \
        ASM("{ .reg .pred p; again: mbarrier.try_wait.parity" wait ".shared.b64 p, [%0], 0; @!p bra again; }" :: SHARED(&m)); \
        flag[T] = (read)[31 - T]; \
    } \
    CLUSTER_ARRIVE(""); CLUSTER_WAIT();

// 2x32 clean
CLUSTER_KERNEL(tile_pushed_with_cluster_scope, 2) { OFFER(PEER(s), s, , ".release.cluster", ".acquire.cluster") }

// 2x32 lenient
CLUSTER_KERNEL(tile_awaited_with_block_scope, 2) { OFFER(PEER(s), s, , ".release.cluster", "") }

// 2x32 lenient
CLUSTER_KERNEL(own_tile_offered_with_block_scope, 2) { OFFER(s, PEER(s), , "", "") }

// 2x32 lenient
CLUSTER_KERNEL(results_fenced_and_offered_with_block_scope, 2) { OFFER(b, b, __threadfence(), "", "") }

// 2x32 race: mbarrier.arrive.release.cluster
CLUSTER_KERNEL(tile_pushed_with_block_scope, 2) { OFFER(PEER(s), s, , "", ".acquire.cluster") }  // RACE

// 2x32 race: mbarrier.arrive.release.cluster
CLUSTER_KERNEL(results_offered_with_block_scope, 2) { OFFER(b, b, , ".release.cta", "") }  // RACE
