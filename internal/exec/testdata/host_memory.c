/* Copies whose host side is wrong, and right ones that look as if they were. The argument names the function to run.
 * It is C and C++, and declares what it needs of CUDA, so that any compiler builds it. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <alloca.h>
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#ifdef __cplusplus
#include <array>
#include <vector>
#define API extern "C" __attribute__((weak)) int
#else
#define API __attribute__((weak)) int
#endif
#define APART static __attribute__((noinline))

API cudaMalloc(void **, size_t);
API cudaMemcpy(void *, const void *, size_t, int);
API cudaMemcpyAsync(void *, const void *, size_t, int, void *);
API cudaMemcpy2D(void *, size_t, const void *, size_t, size_t, size_t, int);
API cuMemcpyDtoH_v2(void *, void *, size_t);
API cudaHostRegister(void *, size_t, unsigned);
API cudaHostUnregister(void *);
API cudaStreamCreate(void **);
API cudaStreamSynchronize(void *);
API cudaStreamBeginCapture(void *, int);
API cudaStreamEndCapture(void *, void **);
API cudaGraphCreate(void **, unsigned);
API cudaGraphAddMemcpyNode1D(void **, void *, void *, size_t, void *, const void *, size_t, int);
API cudaGraphInstantiateWithFlags(void **, void *, unsigned long long);
API cudaGraphLaunch(void *, void *);
API cublasCreate_v2(void **);
API cublasSetVector(int, int, const void *, int, void *, int);
API cublasDscal_v2(void *, int, const void *, void *, int);

enum { UP = 1, DOWN = 2, PAGE = 4096, DEVICE_BYTES = 80 << 20 };
static void *device, *stream, *graph, *runnable;
static const size_t sizes[] = {1, 24, 100, 232, 233, 256, 5000, 16376, 16384, 200000, 1 << 20, 3 << 20, 70 << 20};
#define EACH_SIZE for (size_t i = 0, size; i < sizeof sizes / sizeof *sizes && (size = sizes[i]); i++)

static void must(int status) {
    if (status) exit(printf("status %d\n", status));
}

APART void upload(const void *host, size_t size) { must(cudaMemcpy(device, host, size, UP)); }
static void begin(void) { must(cudaStreamBeginCapture(stream, 0)); }
static void end(void) { must(cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiateWithFlags(&runnable, graph, 0)); }
APART void launch(void) { must(cudaGraphLaunch(runnable, stream) || cudaStreamSynchronize(stream)); }
static char *map(size_t size) { return (char *)mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

static void in_thread(void *(*function)(void *)) {
    pthread_t thread;
    must(pthread_create(&thread, NULL, function, NULL) || pthread_join(thread, NULL));
}

#ifdef OWN_ALLOCATOR /* which goes past the stand-in for some blocks */
extern "C" void *__libc_malloc(size_t);
extern "C" void *malloc(size_t size) { return __libc_malloc(size); }
#endif

/* Wrong. */

APART void past_each_size(void) { EACH_SIZE upload((char *)malloc(size) + size - 1, 2); }
APART void past_calloc(void) { upload(calloc(10, 100), 1001); }
APART void past_realloc(void) { upload(realloc(malloc(4000), 1000), 1001); }
APART void past_aligned(void) { upload(aligned_alloc(256, 1024), 1025); }
APART void before_block(void) { upload((char *)malloc(1000) - 2, 8); }
APART void past_rows(void) { cudaMemcpy2D(device, 16, malloc(16 * 4), 32, 16, 4, UP); }
APART void past_vector_of_cublas(void) { cublasSetVector(10, 4, malloc(40), 2, device, 1); }

APART void write_past_block(void) {
    char *block = (char *)malloc(100), *after = (char *)calloc(1, 100);
    must(cuMemcpyDtoH_v2(block, device, 200));
    must(!block[99] || after[0]); /* only the block is written */
    free(after);
}

APART void narrow_scalar(void) {
    void *handle;
    cublasCreate_v2(&handle);
    cublasDscal_v2(handle, 1, calloc(1, sizeof(float)), device, 1);
}

APART void freed_each_size(void) {
    EACH_SIZE {
        char *volatile block = (char *)malloc(size);
        free(block);
        cudaMemcpy(device, block + size - 1, 1, UP);
    }
}

APART void freed_and_replaced(void) {
    for (size_t size = 16; size < 100000; size *= 8) {
        void *volatile block = malloc(size);
        free(block);
        upload(calloc(1, size), size);
        void *volatile next = malloc(size);
        cudaMemcpy(device, block, size, UP);
    }
}

APART void freed_after_many_copies(void) {
    void *volatile block = malloc(1000);
    for (int i = 0; i < 100; i++) upload(block, 1000);
    free(block);
    upload(block, 1000);
}

APART void shrunk_after_many_copies(void) {
    void *block = malloc(1000);
    for (int i = 0; i < 100; i++) upload(block, 1000);
    upload(realloc(block, 500), 1000);
}

static void *write_freed(void *unused) {
    upload("", 1);
    void *volatile block = malloc(1000);
    free(block);
    must(cudaMemcpy(block, device, 1000, DOWN));
    return unused;
}
APART void freed_in_thread(void) { in_thread(write_freed); }

static float table[10] = {1};
APART void past_global(void) { upload(table, sizeof table + 4); }

APART void past_local(void) {
    float total;
    must(cudaMemcpy(&total, device, sizeof(double), DOWN));
}

APART void past_callers_local(void) {
    int shape[3] = {1, 2, 3};
    upload(shape, 48);
}

APART void past_local_on_the_way_up(void) {
    float scale = 1;
    must(cudaMemcpy(device, &scale, sizeof(double), UP));
}

APART void past_local_in_a_shared_slot(void) {
    {
        int all[64];
        must(cudaMemcpy(all, device, sizeof all, DOWN));
    }
    int few[4];
    must(cudaMemcpy(few, device, 64, DOWN));
}

/* These are seen only with AddressSanitizer. */

static void *write_too_much(void *to) { return must(cudaMemcpy(to, device, 5, DOWN)), to; }

APART void past_another_threads_local(void) {
    int result;
    pthread_t thread;
    must(pthread_create(&thread, NULL, write_too_much, &result) || pthread_join(thread, NULL));
}

APART void past_literal(void) { upload("literal", 9); }

APART void past_varying(void) {
    char varying[10 + !device];
    upload(varying, 11);
}

APART void ended_block(void) {
    int *volatile kept;
    { int inner[4] = {0}; kept = inner; }
    upload(kept, 16);
}

APART void register_local(void) {
    int staging[16];
    must(cudaHostRegister(staging, sizeof staging, 0));
}

APART void registered_local(void) {
    register_local();
    must(cudaStreamSynchronize(stream));
}

APART void past_frame(void) { upload(alloca(16), 512); }

APART void keep_local(int **kept) {
    int local[100] = {0};
    *kept = local;
    upload(*kept, 4);
}
APART void returned_local(void) {
    int *dangling;
    keep_local(&dangling);
    must(cudaMemcpy(device, dangling, 4, UP));
}

APART void capture_local(void) {
    int result[3];
    must(cudaMemcpyAsync(result, device, sizeof result, DOWN, stream));
}
APART void graph_of_dead_frame(void) {
    begin();
    capture_local();
    end();
    launch();
}

APART void graph_of_ended_block(void) {
    begin();
    {
        int step = 1;
        must(cudaMemcpyAsync(device, &step, sizeof step, UP, stream));
    }
    end();
    launch();
}

APART void graph_of_freed_block(void) {
    void *node, *block = malloc(64);
    must(cudaGraphCreate(&graph, 0) || cudaGraphAddMemcpyNode1D(&node, graph, NULL, 0, device, block, 64, UP));
    must(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
    launch();
    free(block);
    void *next;
    for (int i = 0; i < 1000 && (next = malloc(64)) != block; i++) free(next), cudaStreamSynchronize(stream); /* until it leaves the quarantine */
    upload(block, 64);
    launch();
}

APART void registered_freed(void) {
    void *block = malloc(1 << 20);
    must(cudaHostRegister(block, 1 << 20, 0));
    free(block);
}

APART void registered_moved(void) {
    void *block = malloc(100);
    must(cudaHostRegister(block, 100, 0));
    upload(realloc(block, 1 << 20), 1);
}

APART void registered_unmapped(void) {
    char *pages = map(16 * PAGE);
    must(cudaHostRegister(pages, 16 * PAGE, 0));
    munmap(pages, 16 * PAGE);
}

#ifdef __cplusplus
APART void past_vector(void) { upload(std::vector<float>(64).data(), 65 * sizeof(float)); }

APART void past_size(void) {
    std::vector<int> reserved;
    reserved.reserve(64);
    reserved.push_back(1);
    upload(reserved.data(), 64 * sizeof(int));
}

APART void right_vectors(void) {
    for (int i = 0; i < 200; i++) {
        int *raw = new int[4]; /* which comes to be where an earlier vector was */
        upload(raw, 4 * sizeof(int));
        delete[] raw;
        std::vector<int> grown;
        grown.reserve(4);
        grown.push_back(i);
        upload(grown.data(), sizeof(int));
    }
    struct { char *begin, *next, *end; } arena;
    arena.begin = arena.next = (char *)malloc(100), arena.end = arena.begin + 100;
    upload(arena.next, 100);

    std::vector<int> batch; /* which is filled only once its graphs are made */
    batch.reserve(16);
    void *node;
    must(cudaGraphCreate(&graph, 0) || cudaGraphAddMemcpyNode1D(&node, graph, NULL, 0, device, batch.data(), 64, UP));
    begin();
    must(cudaMemcpyAsync(device, batch.data(), 64, UP, stream));
    end();
    batch.resize(16);
    launch();
}

APART void past_local_in_lambda(void) {
    [] {
        std::array<short, 3> corner;
        must(cudaMemcpy(corner.data(), device, 8, DOWN));
    }();
}

APART void right_temporaries(void) {
    int result;
    upload(std::array<int, 64>{}.data(), 256);
    must(cudaMemcpy(device, std::array<int, 32>{}.data(), 128, UP));
    must(cudaMemcpy(&result, device, sizeof result, DOWN));
}
#endif

/* Right. */

static void *churn(void *unused) {
    EACH_SIZE {
        char *block = (char *)malloc(size);
        upload(block, size < PAGE ? size : PAGE);
        upload(block + size - 1, 1);
        free(block);
        if (size < PAGE) continue;
        char *pages = map(size); /* likely to be where the block was */
        upload(pages + PAGE, 16);
        munmap(pages, size);
    }
    return unused;
}

static void right_heap(void) {
    churn(NULL);
    in_thread(churn);
    char *block = (char *)malloc(25);
    upload(block, malloc_usable_size(block));
    free(block);
    void *(*own_malloc)(size_t) = (void *(*)(size_t))dlsym(dlopen("libc.so.6", RTLD_NOW), "malloc"); /* as ctypes finds it */
    upload(own_malloc(40), 40);
    for (int i = 0; i < 300; i++) { /* which come out of the quarantine again */
        char *cycled = (char *)malloc(i % 3 ? 48 : 100000);
        upload(cycled, 48);
        free(cycled);
    }
    free(calloc(1, 48));
    upload(malloc(56), 56);
}

/* Every way to allocate gives a block that is aligned, holds what it should through each resizing, and can be freed. */
static void right_resizings(void) {
    EACH_SIZE {
        if (size > 3 << 20) continue;
        void *aligned;
#ifndef __SANITIZE_ADDRESS__ /* which stops at a bad alignment */
        must(!posix_memalign(&aligned, 24, size));
#endif
        must(posix_memalign(&aligned, 64, size));
        char *blocks[] = {(char *)calloc(size, 1), (char *)malloc(size), (char *)aligned, (char *)memalign(4 * PAGE, size)};
        must(blocks[0][0] || blocks[0][size - 1] || (size_t)blocks[2] % 64 || (size_t)blocks[3] % (4 * PAGE));
        for (int j = 0; j < 4; j++) {
            size_t resized[] = {size + 1, size / 4 + 1, 3 * size + PAGE, 2 * size}, kept = size / (j == 1 ? 4 : 1);
            memset(blocks[j], j + 1, malloc_usable_size(blocks[j]));
            char *block = (char *)realloc(blocks[j], resized[j]);
            must(kept && (block[0] != j + 1 || block[kept - 1] != j + 1));
            upload(block, resized[j]);
            free(block);
        }
    }
}

APART void right_stack(int count) {
    struct { int head; float rows[4][4]; } whole = {0};
    float varying[count];
    __attribute__((aligned(128))) char aligned[100];
    upload(&whole.head, sizeof whole);
    upload(varying, sizeof varying);
    upload(aligned, sizeof aligned);
    upload(alloca(count), count);
    { char small[40]; upload(small, sizeof small); }
    { char large[400]; upload(large, sizeof large); }
    upload(table, sizeof table);
    upload("a literal", sizeof "a literal");
}

/* An optimiser gives both one slot and one call. */
APART void right_branches(int large) {
    if (large) {
        char many[400];
        must(cudaMemcpy(many, device, sizeof many, DOWN));
    } else {
        char few[40];
        must(cudaMemcpy(few, device, sizeof few, DOWN));
    }
}

APART void capture_many(int *from) { begin(), must(cudaMemcpyAsync(device, from, 256, UP, stream)), end(); }
APART void capture_few(int *from) { begin(), must(cudaMemcpyAsync(device, from, 32, UP, stream)), end(); }

/* An optimiser merges the equal ends of two blocks, and puts the result in the scope of one. */
#define RUN (cudaGraphLaunch(runnable, stream), cudaStreamSynchronize(stream))
APART void right_merged_launches(void) {
    for (volatile int i = 0; i < 2; i++) {
        if (i) {
            int many[64] = {0};
            capture_many(many), RUN, RUN, RUN;
        } else {
            int few[8] = {0};
            capture_few(few), RUN, RUN, RUN;
        }
    }
}

static ucontext_t outside, inside;
static int *outer_local;

static void coroutine(void) {
    int local[4] = {0};
    upload(outer_local, 16);
    begin();
    must(cudaMemcpyAsync(device, local, sizeof local, UP, stream));
    end();
    swapcontext(&inside, &outside);
}

APART void run_coroutine(char *stack, size_t size) {
    int local[4] = {0};
    outer_local = local;
    getcontext(&inside);
    inside.uc_stack.ss_sp = stack;
    inside.uc_stack.ss_size = size;
    makecontext(&inside, coroutine, 0);
    swapcontext(&outside, &inside);
    launch(); /* the coroutine is suspended, and its frame alive */
}

APART void step(int first) {
    int value = first;
    if (first) {
        begin();
        must(cudaMemcpyAsync(device, &value, sizeof value, UP, stream));
        end();
    }
    launch();
}

static void *launch_from_thread(void *unused) { return launch(), unused; }

APART void right_graphs(void) {
    char stack[1 << 17];
    run_coroutine(stack, sizeof stack);
    run_coroutine((char *)malloc(sizeof stack), sizeof stack);
    for (volatile int i = 0; i < 2; i++) step(i == 0);
    void *block = malloc(64);
    begin();
    must(cudaMemcpyAsync(device, stack, 16, UP, stream) || cudaMemcpyAsync(block, device, 64, DOWN, stream));
    end();
    launch();
    in_thread(launch_from_thread);
    free(block); /* after the last launch */
}

static void *kept_to_the_end;
static void free_at_exit(void) { free(kept_to_the_end); }

static void right_registrations(void) {
    char *neighbour = (char *)malloc(16), *block = (char *)malloc(10 * PAGE), *first_page = (char *)((size_t)block & -PAGE);
    must(cudaHostRegister(first_page, 10 * PAGE, 0));
    free(neighbour);
    must(cudaHostUnregister(first_page));
    free(block);
    char *pages = map(32 * PAGE);
    must(cudaHostRegister(pages, 16 * PAGE, 0));
    munmap(pages + 16 * PAGE, 16 * PAGE);
    must(cudaHostUnregister(pages));
    munmap(pages, 16 * PAGE);
    must(cudaHostRegister(kept_to_the_end = malloc(100), 100, 0) || atexit(free_at_exit));
}

APART void right(void) {
    right_heap();
    right_resizings();
    right_stack(100 + !device);
    right_branches(!device), right_branches(!!device);
    right_graphs();
    right_registrations();
#ifdef __cplusplus
    right_temporaries();
    right_vectors();
#endif
}

int main(int argc, char **argv) {
    must(cudaMalloc(&device, DEVICE_BYTES) || cudaStreamCreate(&stream));
#define CASE(name) if (!strcmp(argv[1], #name)) name();
    CASE(past_each_size) CASE(past_calloc) CASE(past_realloc) CASE(past_aligned) CASE(before_block) CASE(past_rows)
    CASE(past_vector_of_cublas) CASE(write_past_block) CASE(narrow_scalar) CASE(freed_each_size) CASE(freed_in_thread)
    CASE(freed_and_replaced) CASE(freed_after_many_copies) CASE(shrunk_after_many_copies)
    CASE(past_global) CASE(past_local) CASE(past_callers_local) CASE(past_frame) CASE(returned_local)
    CASE(graph_of_dead_frame) CASE(graph_of_ended_block) CASE(graph_of_freed_block)
    CASE(past_local_on_the_way_up) CASE(past_local_in_a_shared_slot) CASE(registered_local)
    CASE(past_another_threads_local) CASE(past_literal) CASE(past_varying) CASE(ended_block)
    CASE(registered_freed) CASE(registered_moved) CASE(registered_unmapped) CASE(right)
    CASE(right_merged_launches)
#ifdef __cplusplus
    CASE(past_vector) CASE(past_size) CASE(past_local_in_lambda)
#endif
    return puts("done") < 0;
}
