// Each kernel is launched as one block of 64 threads, on three buffers of 4096 bytes. Nothing has written out or
// fresh. known holds 0, 1, 2 and so on, as ints.
//
// A line marked USE is where the kernel's one report must point, and the rest of the comment is part of its message.
// The report must name the line marked LOAD as the load, or else the same line. Any other kernel is correct.
#include <cstdio>
#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>

#define KERNEL(name) extern "C" __global__ void name(int *out, int *fresh, int *known)
#define T ((int)threadIdx.x)
#define FULL 0xffffffffu

struct Padded { char tag; double value; short count; };
struct Fields { unsigned low : 3, middle : 9, flag : 1, rest : 11, top : 8; };
struct Pair { int set, unset; };

// Uses.

KERNEL(branch) {
    int x = fresh[T];  // LOAD
    if (x > 3) out[T] = 1;  // USE a branch depends on an uninitialized value from fresh
}

KERNEL(equality) {
    if (fresh[T] == 12345) out[T] = 1;  // USE a branch
}

KERNEL(float_branch) {
    if (((float *)fresh)[T] > 1e20f) out[T] = 1;  // USE a branch
}

KERNEL(wild_index) {
    int i = fresh[T];  // LOAD
    out[T] = known[i];  // USE an address
}

KERNEL(masked_index) {
    out[fresh[T] & 63] = 1;  // USE an address
}

KERNEL(wild_pointer) {
    int *p = ((int **)fresh)[T];  // LOAD
    *p = 1;  // USE an address
}

KERNEL(accumulate) {
    ((float *)out)[T] += known[T];  // USE a result stored to global memory depends on an uninitialized value from out
}

KERNEL(scaled_by_zero) {
    float beta = known[0];
    ((float *)out)[T] = 1 + beta * ((float *)fresh)[T];  // USE a result stored
}

KERNEL(quadrupled) {
    out[T] = fresh[T] * 4;  // USE a result stored
}

KERNEL(converted) {
    ((float *)out)[T] = fresh[T];  // USE a result stored
}

KERNEL(chosen_by_it) {
    int x = fresh[T];  // LOAD
    out[T] = max(x, 0);  // USE a result stored
}

KERNEL(left_alone_by_it) {
    int y = T, x = fresh[T];  // LOAD
    if (x > 0) y = y * y / 7;
    out[T] = y;  // USE a result stored
}

KERNEL(loop_bound) {
    int n = fresh[T] & 7, y = 1;  // LOAD
    for (int i = 0; i < n; i++) y = y * y + T, out[i] = y;  // USE a branch
}

KERNEL(one_byte_missing) {
    char *bytes = (char *)&fresh[T];
    for (int i = 0; i < known[3]; i++) bytes[i] = 1;
    out[T] = fresh[T] / 3;  // USE a result stored
}

KERNEL(counter) {
    out[atomicAdd(fresh, 1)] = T;  // USE an atomic updates
}

KERNEL(half_cleared_counter) {
    if (T == 0) fresh[0] = 0;
    __syncthreads();
    atomicAdd((unsigned long long *)fresh, 1ull);  // USE an atomic updates
}

KERNEL(lock) {
    if (T == 0) out[0] = atomicCAS(fresh, 0, 1);  // USE an atomic updates
}

KERNEL(half_cleared_lock) {
    if (T == 0) *(short *)fresh = 0;
    __syncthreads();
    if (T == 0) out[0] = atomicCAS(fresh, 0, 1);  // USE an atomic updates
}

KERNEL(half_cleared_bitmap) {
    if (T == 0) *(short *)fresh = 0;
    __syncthreads();
    atomicOr(fresh, 1 << T % 32);  // USE an atomic updates
}

KERNEL(beside_a_bitmap) {
    if (T == 0) *(short *)fresh = 0;
    __syncthreads();
    atomicOr(fresh, 1 << T % 16), atomicXor(fresh, 2), atomicAnd(fresh, ~4);
    __syncthreads();
    out[T] = ((short *)fresh)[known[1]] + 1;  // USE a result stored
}

KERNEL(unset_bit_merged) {
    int bit = fresh[T] & 1;  // LOAD
    atomicOr(&known[T], bit << 20);
    __syncthreads();
    if (known[63 - T] > 4096) out[T] = 1;  // USE a branch
}

KERNEL(unset_half_added_to) {
    if (T == 0) *(__half *)fresh = 0;
    __syncthreads();
    atomicAdd((__half2 *)fresh, __floats2half2_rn(0, 1));  // USE an atomic updates
}

__device__ __forceinline__ void update_byte(int *word, int byte, bool add);

KERNEL(unset_byte_added_to) {
    if (T == 0) *(char *)fresh = 0;
    __syncthreads();
    update_byte(fresh, T % 2, true);
}

// Adds to a byte, or sets it, as the libraries do.
__device__ __forceinline__ void update_byte(int *word, int byte, bool add) {
    unsigned old = *(volatile unsigned *)word, assumed, shift = 8 * byte;
    do {
        assumed = old;
        unsigned char value = add ? (assumed >> shift) + 1 : 7;
        old = atomicCAS((unsigned *)word, assumed, assumed & ~(0xffu << shift) | value << shift);  // USE an atomic updates
    } while (old != assumed);
}

KERNEL(beside_bytes_set_by_cas) {
    update_byte(fresh, T % 3, false);
    __syncthreads();
    out[T] = ((char *)fresh)[known[3]] + 1;  // USE a result stored
}

KERNEL(atomic_operand) {
    int x = fresh[T];  // LOAD
    atomicMax(known, x);  // USE an atomic's operand
}

KERNEL(printed) {
    int x = fresh[T];  // LOAD
    if (T == 0) printf("%d\n", x);  // USE printf is given
}

KERNEL(unterminated) {
    *(char *)fresh = 'a';
    ((char *)fresh)[2] = 0;
    if (T == 0) printf("%s\n", (char *)fresh);  // USE printf is given
}

KERNEL(halo) {
    __shared__ int tile[66];
    tile[T + 1] = known[T];
    __syncthreads();
    out[T] = tile[T] + 1, out[T + 64] = tile[T + 2] + 1;  // USE from tile
}

KERNEL(ragged_reduction) {
    __shared__ int partial[64];
    if (T < known[50]) partial[T] = known[T];
    for (int step = 32; step > 0; step /= 2) {
        __syncthreads();
        if (T < step) partial[T] += partial[T + step];  // LOAD
    }
    if (T == 0) *out = partial[0];  // USE a result stored
}

KERNEL(through_shared) {
    __shared__ int tile[64];
    tile[T] = fresh[T];  // LOAD
    __syncthreads();
    out[T] = tile[63 - T] + 1;  // USE from fresh
}

KERNEL(through_global) {
    out[T] = fresh[T];  // LOAD
    __syncthreads();
    if (out[63 - T]) known[T] = 0;  // USE from fresh
}

KERNEL(through_async_copy) {
    __shared__ int tile[64];
    __pipeline_memcpy_async(&tile[T], &fresh[T], 4);  // LOAD
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[T] = tile[T] + 1;  // USE from fresh
}

KERNEL(through_shuffle) {
    int x = T == 37 ? fresh[0] : T;  // LOAD
    x = __shfl_sync(FULL, x, 5);
    if (T == 32) *out = x + 1;  // USE a result stored
}

KERNEL(through_ballot) {
    unsigned ayes = __ballot_sync(FULL, fresh[T] > 0);  // LOAD
    out[T] = __popc(ayes);  // USE a result stored
}

KERNEL(through_redux) {
    int x = T == 9 ? fresh[0] : T;  // LOAD
    out[T] = __reduce_add_sync(FULL, x);  // USE a result stored
}

__device__ __noinline__ int twice_unless(int x, int keep) { return keep ? x : 2 * x; }

KERNEL(through_call) {
    int x = fresh[T];  // LOAD
    out[T] = twice_unless(x, known[0]);  // USE a result stored
}

__device__ __noinline__ int table_entry(int filled, int i) {
    int table[8];
    for (int j = 0; j < filled; j++) table[j] = j;
    return table[i % 8];  // LOAD
}

KERNEL(stale_frame) {
    out[T] = table_entry(known[8], T) + 1;
    out[T + 64] = table_entry(known[4], T) + 1;  // USE the local frame
}

KERNEL(kernel_heap) {
    int *p = (int *)malloc(8);
    p[known[0]] = 1;
    out[T] = p[known[1]] + 1;  // USE a result stored
    free(p);
}

KERNEL(unset_field) {
    Fields *f = (Fields *)fresh + T;
    f->low = 1;  // LOAD
    __syncthreads();
    if (f->middle & 1) out[T] = 1;  // USE a branch
}

KERNEL(unset_half) {
    ((__half *)fresh)[2 * T] = 1;
    __syncthreads();
    __half2 pair = ((__half2 *)fresh)[T];  // LOAD
    ((__half *)out)[T] = __high2half(__hadd2(pair, pair));  // USE a result stored
}

KERNEL(masked_lookup) {
    int x = known[fresh[T] & 63];  // LOAD
    out[T] = x;  // USE a result stored
}

KERNEL(cursor_in_range) {
    int at = T, key = fresh[T];  // LOAD
    if (key > 3) key = known[++at];
    if (at < known[T + 1]) out[T] = key;  // USE a branch
}

KERNEL(sine) {
    float x = ((float *)fresh)[T];  // LOAD
    ((float *)out)[T] = sinf(x);  // USE a result stored
}

KERNEL(loop_over_memory) {
    int n = fresh[T] & 7, y = 1;  // LOAD
    _Pragma("unroll 1") for (int i = 0; i < n; i++) y += known[i];  // USE a branch
    out[T] = y;
}

__device__ __noinline__ void keep_larger(int &best, int x) { if (x > best) best = x; }

KERNEL(written_through_a_pointer) {
    int best = 0, x = fresh[T];  // LOAD
    keep_larger(best, x);
    out[T] = best;  // USE a result stored
}

// Registers that nothing wrote.

KERNEL(register_sums) {
    float sums[4];
    for (int i = 0; i < known[5]; i++) _Pragma("unroll") for (int c = 0; c < 4; c++) sums[c] += known[4 * i + c];  // LOAD
    _Pragma("unroll") for (int c = 0; c < 4; c++) ((float *)out)[4 * T + c] = sums[c];  // USE a result stored
}

KERNEL(register_set_on_one_path) {
    int x;
    if (T < known[50]) x = atomicAdd(&known[100], 1);
    __syncthreads();
    out[T] = x * x;  // USE a result stored to global memory depends on an uninitialized variable
}

// Lanes that are not there.

KERNEL(absent_summed) {
    if (T >= 20) return;
    int x = known[T];
    for (int step = 16; step > 0; step /= 2) x += __shfl_down_sync(0xfffff, x, step);  // LOAD
    if (T == 0) *out = x;  // USE absent lane
}

KERNEL(absent_stored) {
    if (T < 16) out[T] = __shfl_down_sync(0xffff, T, 1);  // USE absent lane
}

KERNEL(absent_through_shared) {
    __shared__ int tile[16];
    if (T < 16) tile[T] = __shfl_xor_sync(0xffff, T, 16);  // LOAD
    __syncthreads();
    if (tile[T % 16] > 2) out[T] = 1;  // USE absent lane
}

KERNEL(absent_selected_away) {
    if (T >= 20) return;
    int x = known[T];
    for (int step = 16; step > 0; step /= 2) {
        int other = __shfl_down_sync(0xfffff, x, step);
        if (T + step < 20) x += other;
    }
    out[T] = x;
}

KERNEL(absent_in_unused_lanes) {
    if (T >= 16) return;
    int x = known[T];
    for (int step = 8; step > 0; step /= 2) x += __shfl_down_sync(0xffff, x, step);
    if (T == 0) *out = x;
}

KERNEL(absent_compared_in_unused_lanes) {
    if (T >= 16) return;
    int best = known[T * 7 % 16], where = T;
    for (int step = 8; step > 0; step /= 2) {
        int other = __shfl_down_sync(0xffff, best, step), there = __shfl_down_sync(0xffff, where, step);
        if (other > best || (other == best && there < where)) best = other, where = there;
    }
    if (T == 0) *out = where;
}

KERNEL(absent_overwritten) {
    __shared__ int tile[16];
    if (T < 16) tile[T] = __shfl_down_sync(0xffff, T, 1);
    __syncthreads();
    if (T == 63) tile[15] = 0;
    __syncthreads();
    out[T] = tile[T % 16];
}

// Correct.

KERNEL(plain_copy) {
    ((int4 *)out)[T] = ((int4 *)fresh)[T];
    ((char *)out)[2048 + T] = ((signed char *)fresh)[T];
}

__device__ __noinline__ Padded counted(Padded p) {
    p.count += p.tag;
    return p;
}

KERNEL(padding) {
    __shared__ Padded tile[64];
    tile[T].tag = T, tile[T].value = T, tile[T].count = 1;
    __syncthreads();
    ((Padded *)fresh)[T] = counted(tile[63 - T]);
    __syncthreads();
    Padded p = ((Padded *)fresh)[T ^ 1];
    if (p.tag > 3) out[T] = p.value * p.count;
}

KERNEL(bit_fields) {
    Fields *f = (Fields *)fresh + T;
    f->low = T, f->flag = 0, f->top = 7;
    __syncthreads();
    f->low++;
    __syncthreads();
    f->flag ^= 1;
    __syncthreads();
    f->top += 3;
    __syncthreads();
    Fields copy = ((Fields *)fresh)[63 - T];
    if (copy.flag && copy.low > 2) out[T] = copy.top * copy.low;
}

KERNEL(bitmap) {
    for (int i = 0; i < known[20]; i++) {
        volatile int *word = &fresh[T];
        *word = i % 3 ? *word | 1 << i : *word & ~(1 << i);
    }
    if (fresh[T] >> known[T % 20] & 1) out[T] = 1;
}

KERNEL(unset_member) {
    Pair *pairs = (Pair *)fresh;
    pairs[T].set = T;
    __syncthreads();
    Pair a = pairs[T], b = pairs[63 - T];
    ((Pair *)out)[T] = a.set < b.set ? a : b;
}

KERNEL(three_of_four) {
    float *v = (float *)fresh + 4 * T;
    v[0] = v[1] = v[2] = T;
    __syncthreads();
    float4 p = ((float4 *)fresh)[63 - T];
    p.x *= p.y + p.z;
    ((float4 *)out)[T] = p;
}

KERNEL(three_of_four_bytes) {
    unsigned char *v = (unsigned char *)fresh + 4 * T;
    v[0] = v[1] = v[2] = T;
    __syncthreads();
    uchar4 p = ((uchar4 *)fresh)[63 - T];
    ((uchar4 *)out)[T] = make_uchar4(p.w, p.z + 1, p.y / 2, p.x);
    out[64 + T] = __dp4a((unsigned)fresh[T], 0x00010101u, 0u);
}

KERNEL(one_half) {
    ((__half *)fresh)[2 * T] = 1;
    __syncthreads();
    __half2 pair = ((__half2 *)fresh)[T];
    pair = __hfma2(pair, pair, __float22half2_rn(__half22float2(pair)));
    ((__half *)out)[T] = __low2half(pair);
}

KERNEL(unused_tail) {
    __shared__ float tile[64];
    int n = known[50];
    if (T < n) tile[T] = T;
    __syncthreads();
    float x = tile[T] * 3 + 1;
    __syncthreads();
    tile[63 - T] = x;
    __syncthreads();
    if (T < n) ((float *)out)[T] = tile[63 - T];
}

KERNEL(branching_arithmetic_on_a_tail) {
    __shared__ long long tile[64];
    int n = known[50];
    if (T < n) tile[T] = T;
    __syncthreads();
    tile[T] = tile[T] / known[3] + (tile[T] > 5 ? 1 : 2);
    __syncthreads();
    if (T < n) out[T] = tile[n - 1 - T];
}

KERNEL(maths_on_a_tail) {
    __shared__ float tile[64];
    __shared__ double wide[64];
    int n = known[50];
    if (T < n) tile[T] = wide[T] = T;
    __syncthreads();
    tile[T] = sinf(tile[T]) + fmodf(tile[T], 3) + tanf(tile[T]) + powf(tile[T], 1.5f) + remainderf(tile[T], 7) + lgammaf(tile[T]);
    wide[T] = cos(wide[T]) + fmod(wide[T], 3.0) + pow(wide[T], 0.3) + j0(wide[T]);
    __syncthreads();
    if (T < n) out[T] = tile[n - 1 - T] + wide[n - 1 - T];
}

KERNEL(loop_and_pointer_on_a_tail) {
    __shared__ unsigned tile[64];
    int n = known[50], best = 0;
    if (T < n) tile[T] = T;
    __syncthreads();
    unsigned a = tile[T], b = 360;
    while (b != 0) { unsigned r = a % b; a = b, b = r; }
    keep_larger(best, a);
    tile[T] = best;
    __syncthreads();
    if (T < n) out[T] = tile[n - 1 - T];
}

KERNEL(merge_past_the_end) {
    __shared__ int keys[80];
    keys[T] = known[T] / 2;
    __syncthreads();
    int a = T / 2, b = 32 + T / 2, aEnd = known[32], bEnd = known[64], aKey = keys[a], bKey = keys[b], equal = 0;
    _Pragma("unroll") for (int i = 0; i < 8; i++) {
        bool less = aKey < bKey, greater = bKey < aKey;
        if (a < aEnd && b < bEnd && less == greater) equal |= 1 << i;
        if (!greater) aKey = keys[++a];
        if (!less) bKey = keys[++b];
    }
    if (equal) out[T] = equal;
}

KERNEL(short_taken_back_out) {
    short own = ((short *)fresh)[T], total = own + known[T];
    __syncthreads();
    ((short *)out)[T] = total - own;
}

KERNEL(set_by_the_leader) {
    int base;
    if (T % 32 == 0) base = atomicAdd(known, 32);
    out[__shfl_sync(FULL, base, 0) + T % 32] = T;
}

KERNEL(set_and_used_in_range) {
    float x, previous, sum = 0;
    if (T < known[50]) x = known[T];
    for (int i = 0; i < known[9]; i++) {
        __syncthreads();
        if (i > 0) sum += previous * x;
        previous = known[i];
    }
    if (T < known[50]) out[T] = sum;
}

KERNEL(partly_set_vector) {
    __shared__ float4 tile[64];
    float4 v;
    v.x = v.y = T;
    if (T < known[50]) v.z = known[T];
    tile[T] = v;
    __syncthreads();
    ((float4 *)fresh)[T] = tile[63 - T];
    out[T] = tile[63 - T].x + tile[T % 50].z;
}

KERNEL(one_past_the_run) {
    __shared__ int keys[65];
    keys[T] = known[T];
    __syncthreads();
    int key = keys[T], next = keys[T + 1];
    bool last = T == known[63];
    if (last | (key < next)) out[T] = last ? key : next - key;
}

KERNEL(masked_away) {
    out[T] = (fresh[T] & known[0]) + fresh[T] * known[0];
}

KERNEL(settled_vote) {
    int x = T % 32 ? fresh[T] : 1;
    if (__any_sync(FULL, x > 0)) out[T] = __ballot_sync(FULL, x > 0) & 1;
}

KERNEL(exchange_initializes) {
    atomicExch(&fresh[T], 1);
    out[T] = atomicAdd(&fresh[T], 1);
}

KERNEL(byte_atomic) {
    if (T == 0) *(char *)fresh = 0;
    __syncthreads();
    unsigned old = *(volatile unsigned *)fresh, assumed;
    do {
        assumed = old;
        old = atomicCAS((unsigned *)fresh, assumed, assumed & ~0xffu | assumed + 1 & 0xff);
    } while (old != assumed);
}

KERNEL(bytes_set_by_cas) {
    update_byte(fresh, T % 3, false);
    __syncthreads();
    update_byte(fresh, T % 3, true);
    __syncthreads();
    out[T] = ((char *)fresh)[T % 3] + 1;
}

KERNEL(parts_of_words) {
    short *halves = (short *)fresh;
    if (T < 3) halves[2 * T] = 0;
    __syncthreads();
    int old = atomicOr(fresh, 1 << T % 16);
    atomicAdd((__half2 *)fresh + 1, __floats2half2_rn(1, 0));
    if (T < 4) atomicAnd(fresh + 2, ~(15 << 16 + 4 * T)), atomicOr(fresh + 2, 5 << 16 + 4 * T);
    __syncthreads();
    out[T] = (short)old + halves[0] + halves[2] + fresh[2];
}

KERNEL(nibbles_set_by_cas) {
    unsigned short *word = (unsigned short *)fresh + T / 4, old = *(volatile unsigned short *)word, assumed;
    do {
        assumed = old;
        old = atomicCAS(word, assumed, (unsigned short)(assumed & ~(15 << T % 4 * 4) | 5 << T % 4 * 4));
    } while (old != assumed);
    __syncthreads();
    out[T] = *word + 1;
}

KERNEL(sum_by_cas) {
    int old = *(volatile int *)fresh, assumed;  // LOAD
    do {
        assumed = old;
        old = atomicCAS(fresh, assumed, assumed + 1);  // USE an atomic's operand
    } while (old != assumed);
}

KERNEL(ring_index_by_cas) {
    unsigned old = *(volatile unsigned *)fresh, assumed;
    do {
        assumed = old;
        old = atomicCAS((unsigned *)fresh, assumed, (assumed + 1) % 1024);  // USE an atomic updates
    } while (old != assumed);
}

KERNEL(zero_filled_copy) {
    __shared__ int4 tile[64];
    fresh[4 * T] = 1;
    __threadfence();
    __pipeline_memcpy_async(&tile[T], &fresh[4 * T], 16, 12);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[T] = tile[T].x + tile[T].w;
}
