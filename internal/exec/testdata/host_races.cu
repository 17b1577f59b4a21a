// The host's own accesses beside device work. `host_races NAME` runs a correct program, and `host_races NAME wrong` the same
// with one mistake. A line that a report must name is marked with the scenario's name.
#include <aio.h>
#include <cuda.h>
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda/atomic>
#include <cwchar>
#include <fstream>
#include <future>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#define REQUIRE(condition) ((condition) ? (void)0 : (printf("line %d failed\n", __LINE__), exit(3)))

static bool wrong;
static cudaStream_t stream, other;
static int *device;
static volatile int sink;
constexpr int N = 256, BYTES = N * sizeof(int), LARGE = 1 << 18;

static std::vector<int> registeredFirst(LARGE);

static std::map<std::string, void (*)()> scenarios;
#define SCENARIO(name)                                                \
    static void name();                                               \
    static bool has_##name = scenarios.emplace(#name, name).second;   \
    static void name()
#define AMD64_SCENARIO SCENARIO  // which needs syscall user dispatch

template <class T = int> T *pinned(size_t n = N) { T *p; cudaMallocHost(&p, n * sizeof(T)); return p; }
template <class T = int> T *managed(size_t n = N) { T *p; cudaMallocManaged(&p, n * sizeof(T)); return p; }
static int *cleared(int *p, size_t n = N) { return (int *)memset(p, 0, n * sizeof(int)); }
static void download(void *to, size_t size = BYTES, cudaStream_t in = stream) { cudaMemcpyAsync(to, device, size, cudaMemcpyDeviceToHost, in); }
static void upload(const void *from, size_t size = BYTES) { cudaMemcpyAsync(device, from, size, cudaMemcpyHostToDevice, stream); }
static void wait() { cudaStreamSynchronize(stream); }
static void waitIfRight() { if (!wrong) wait(); }

__global__ void fill(int *x, int value, int stride = 1) { x[(blockIdx.x * blockDim.x + threadIdx.x) * stride] = value; }
__global__ void twice(const int *x, int *y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }
__global__ void count(int *total) { atomicAdd(total, 1); }
__global__ void delay() { for (long long start = clock64(); clock64() - start < 200000000;) {} }

// Waits.

SCENARIO(early_read) {
    int *h = pinned();
    download(h);
    waitIfRight();
    REQUIRE(h[5] == 7);  // early_read
}

SCENARIO(after_a_sleep) {
    int *h = pinned();
    delay<<<1, 1, 0, stream>>>();
    download(h);
    usleep(20000);
    waitIfRight();
    sink = h[N - 1];  // after_a_sleep
}

SCENARIO(wrong_stream) {
    int *h = pinned();
    download(h);
    download(pinned(), BYTES, other);
    cudaStreamSynchronize(wrong ? other : stream);
    sink = h[0];  // wrong_stream
}

SCENARIO(early_event) {
    int *h = pinned();
    cudaEvent_t event;
    cudaEventCreate(&event);
    if (wrong) cudaEventRecord(event, stream);
    download(h);
    if (!wrong) cudaEventRecord(event, stream);
    while (cudaEventQuery(event) == cudaErrorNotReady) {}
    sink = h[0];  // early_event
}

SCENARIO(ignored_query) {
    int *h = pinned();
    bool ready = true;
    for (int round = 0; ready && round < 10000; round++) {  // on a busy machine, a query may come late
        download(h);
        ready = cudaStreamQuery(stream) == cudaSuccess;
        while (!wrong && cudaStreamQuery(stream) == cudaErrorNotReady) {}
        sink = h[0];  // ignored_query
    }
}

SCENARIO(late_query) {
    int *h = pinned();
    download(h);
    usleep(20000);
    if (wrong) download(h); else REQUIRE(cudaStreamQuery(stream) == cudaSuccess);
    sink = h[0];  // late_query
}

SCENARIO(elapsed_time) {
    int *h = pinned();
    cudaEvent_t start, stop;
    cudaEventCreate(&start), cudaEventCreate(&stop);
    float time;
    bool ready = true;
    for (int round = 0; ready && round < 100; round++) {
        cudaEventRecord(start, stream);
        download(h);
        cudaEventRecord(stop, stream);
        waitIfRight();
        ready = cudaEventElapsedTime(&time, start, stop) == cudaSuccess;
        sink = h[0];  // elapsed_time
    }
    REQUIRE(ready || wrong);
}

SCENARIO(argument_by_address) {
    int *h = pinned(), stride = 1;
    download(h);
    waitIfRight();
    void *arguments[] = {&device, h, &stride};
    cudaLaunchKernel((void *)fill, 1, 1, arguments, 0, stream);  // argument_by_address
}

SCENARIO(refill) {
    int *h = pinned(LARGE);
    for (int round = 0; round < 4; round++) {
        memset(h, round, LARGE * sizeof(int));  // refill
        upload(h, LARGE * sizeof(int));
        sink = h[round];
        waitIfRight();
    }
}

SCENARIO(graph) {
    int *h = cleared(pinned());
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    upload(h);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&exec, graph);
    for (int round = 0; round < 3; round++) {
        h[0] = round;  // graph
        cudaGraphLaunch(exec, stream);
        waitIfRight();
    }
}

SCENARIO(managed_total) {
    int *total = cleared(managed());
    count<<<4, 64, 0, stream>>>(total);
    waitIfRight();
    REQUIRE(*total == 256);  // managed_total
}

__managed__ int variable[N];

SCENARIO(managed_variable) {
    twice<<<1, N, 0, stream>>>(variable, device);
    sink = variable[3];
    waitIfRight();
    variable[3] = 1;  // managed_variable
}

SCENARIO(async_memset) {
    int *m = managed();
    if (wrong) cudaMemsetAsync(m, 0, BYTES); else cudaMemset(m, 0, BYTES);
    m[1] = 1;  // async_memset
}

SCENARIO(host_to_host) {
    int *a = cleared(pinned()), *b = pinned();
    if (wrong) download(b); else cudaMemcpyAsync(b, a, BYTES, cudaMemcpyHostToHost, stream);
    sink = b[0];  // host_to_host
}

// Other bytes of a page.

SCENARIO(interleaved) {
    int *m = cleared(managed(2 * N), 2 * N);
    fill<<<1, N, 0, stream>>>(m, 1, 2);
    for (int i = 0; i < N; i++) m[2 * i + !(wrong && i == 200)] = 2;  // interleaved
    wait();
    for (int i = 0; i < 2 * N && !wrong; i++) REQUIRE(m[i] == 1 + i % 2);
}

SCENARIO(pitched) {
    int *h = cleared(pinned());
    cudaMemcpy2DAsync(h, 64, device, 32, 32, 16, cudaMemcpyDeviceToHost, stream);
    for (int row = 0; row < 16; row++) sink = h[16 * row + (wrong ? 7 : 8)];  // pitched
}

SCENARIO(wide_load) {
    struct Pair { int first, second; } *h = pinned<Pair>(2);
    h[0] = h[1] = {};
    download(&h[1].second, sizeof(int));
    sink = *(volatile long *)&h[wrong];  // wide_load
}

SCENARIO(copy_beside) {
    const size_t half = 3 * 4096 + 100;
    char *h = pinned<char>(2 * half);
    std::vector<char> from(half + 1, 5), to(half + 1);
    download(h + half, half);
    memcpy(h, from.data(), half);
    memcpy(to.data(), h, half + wrong);  // copy_beside
    REQUIRE(!memcmp(to.data(), from.data(), half));
    strcpy(h + half - 4, "abc");
    REQUIRE(strlen(h + half - 4) == 3);
}

SCENARIO(across_pages) {
    char *h = (char *)cleared(pinned(2048), 2048);
    download(h + 4088, 4);
    download(h + 4100, 4);
    *(volatile long *)(h + 4092 + 5 * wrong) = -1;  // across_pages
    wait();
    REQUIRE(wrong || *(long *)(h + 4092) == -1 && *(int *)(h + 4100) == 7);
}

// String functions, which load more than they need.

// Returns a string that has unwaited bytes on both sides.
static char *hemmedIn(size_t offset, size_t length, size_t end = 1) {
    char *h = (char *)cleared(pinned(4096), 4096) + offset;
    memset(h, 'x', length);
    download(h - 200, 200);
    download(h + length + end, 200);
    return h;
}

SCENARIO(string_beside) {
    static char same[400], copy[1000], *volatile found;
    for (size_t offset : {1004, 4080}) {
        for (size_t length : {4, 300}) {
            char *h = hemmedIn(offset, length, sizeof(wchar_t));
            memset(memset(same, 0, sizeof same), 'x', length);
            REQUIRE(strlen(h) == length && strnlen(h, 999) == length && strspn(h, "xy") == length && strcspn(h, "ab") == length);
            REQUIRE(!strcmp(h, same) && !strncmp(same, h, 999) && !strcasecmp(h, same) && !memcmp(h, same, length));
            REQUIRE(!strchr(h, 'y') && strrchr(h, 'x') == h + length - 1 && !strstr(h, "xy") && !strpbrk(h, "ab"));
            REQUIRE(memchr(h, 0, 999) == h + length && memrchr(h - 100, 'x', 102) == h + 1 && wcslen((wchar_t *)h) == length / 4);
            found = strcpy(copy, h), found = strncat(copy, h, 500), found = stpcpy(copy, h), found = stpncpy(copy, h, 500);
            REQUIRE(sscanf(h, "%s", copy) == 1);
            REQUIRE(snprintf(copy, sizeof copy, "%s.", h) == length + 1);
        }
    }
    sink = strlen(hemmedIn(1000, 5, !wrong));  // string_beside
}

// In glibc, the code of these lies just after that of memcpy or memset.
SCENARIO(string_in_the_same_vector) {
    static char copy[100], *volatile found;
    char *h = hemmedIn(1024, 3);
    found = stpcpy(copy, h), found = stpncpy(copy, h, 50), found = (char *)memrchr(h - 40, 'x', 43);
    REQUIRE(sscanf(h, "%s", copy) == 1);
    found = stpcpy(copy, hemmedIn(1024, 3, !wrong));  // string_in_the_same_vector
}

SCENARIO(string_printed) {
    char text[400];
    snprintf(text, sizeof text, "%s.", hemmedIn(1000, 5, !wrong));  // string_printed
}

SCENARIO(end_of_a_comparison) {
    volatile size_t size = 20 + wrong;
    sink = memcmp(hemmedIn(1000, 20, 0), std::string(21, 'x').data(), size);  // end_of_a_comparison
}

// System calls.

SCENARIO(system_calls) {
    char *h = (char *)cleared(pinned(4096), 4096);
    int ends[2];
    REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    download(h + 100, 100);
    iovec parts[] = {{h, 50}, {h + 200, 50}};
    REQUIRE(writev(ends[0], parts, 2) == 100 && recv(ends[1], h, 4096, 0) == 100);
    REQUIRE(syscall(SYS_write, ends[0], h, 100) == 100 && readv(ends[1], parts, 2) == 100);
    REQUIRE(write(ends[0], h, 100 + wrong) == 100 + wrong);  // system_calls
}

SCENARIO(stdio) {
    const size_t half = 5 * 4096 + 8;
    char *h = (char *)memset(pinned<char>(2 * half), 1, 2 * half);
    FILE *file = tmpfile();
    download(h, half);
    REQUIRE(fwrite(h + half, 1, half, file) == half);
    rewind(file);
    REQUIRE(fread(h + half, 1, half, file) == half);
    REQUIRE(std::ifstream("/dev/zero").read(h + half, half).good() && h[half] == 0);
    waitIfRight();
    rewind(file);
    REQUIRE(fread(h, 1, half, file) == half);  // stdio
}

SCENARIO(blocked_reader) {
    char *h = (char *)cleared(pinned());
    int ends[2];
    REQUIRE(!pipe(ends));
    std::thread reader([&] { REQUIRE(read(ends[0], h, 8) == 8); });
    usleep(20000);
    download(h + 8, 8);
    REQUIRE(write(ends[1], "12345678", 8) == 8);
    reader.join();
    sink = h[7 + wrong];  // blocked_reader
}

SCENARIO(asynchronous_input) {
    char *h = (char *)cleared(pinned());
    int *whole = pinned();
    upload(h + 8, 8);
    download(whole);
    aiocb request = {};
    request.aio_fildes = open("/dev/zero", O_RDONLY), request.aio_buf = h, request.aio_nbytes = 8;
    REQUIRE(!aio_read(&request));
    while (aio_error(&request) == EINPROGRESS) {}
    REQUIRE(aio_return(&request) == 8);
    waitIfRight();
    sink = whole[0];  // asynchronous_input
}

static const bool dispatched = prctl(59 /* PR_SET_SYSCALL_USER_DISPATCH */, 0, 0, 0, 0) == 0;

// A system call by the program's own instruction, where Linux can tell of those.
__attribute__((always_inline)) inline long direct(long number, long a, const void *b = nullptr, long c = 0) {
#ifdef __x86_64__
    if (dispatched) {
        asm volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
        return number;
    }
#endif
    return syscall(number, a, b, c);
}

SCENARIO(direct_system_calls) {
    char *h = (char *)cleared(pinned());
    int zeros = open("/dev/zero", O_RDWR);
    std::promise<void> submitted;
    std::thread early([&] { submitted.get_future().wait(), REQUIRE(direct(SYS_read, zeros, h, 100) == 100); });
    download(h + 100, 100);
    submitted.set_value();
    early.join();
    REQUIRE(direct(SYS_fstat, zeros, h + 256) == 0 && direct(SYS_close, -1) < 0);
    REQUIRE(direct(SYS_write, zeros, h, 100 + wrong) == 100 + wrong);  // direct_system_calls
    stack_t current;
    REQUIRE(direct(SYS_sigaltstack, 0, &current) == 0);
}

// Registered memory.

SCENARIO(registered_vector) {
    FILE *file = tmpfile();
    fputs("buffered", file);
    std::vector<int> h(N), beside(N);
    std::string path = "/dev/../dev/../dev/zero";
    cudaHostRegister(h.data(), BYTES, 0);
    download(h.data());
    for (int &x : beside) x = 1;
    REQUIRE(!fflush(file) && fopen(path.c_str(), "r"));
    cudaMemcpy(device + N, beside.data(), BYTES, cudaMemcpyHostToDevice);
    cudaMemcpy(beside.data(), device + 2 * N, BYTES, cudaMemcpyDeviceToHost);
    REQUIRE(beside[0] == 7);
    waitIfRight();
    REQUIRE(h[0] == 7);  // registered_vector
    cudaHostUnregister(h.data());
}

static int global[N];

SCENARIO(registered_static) {
    cudaHostRegister(global, BYTES, cudaHostRegisterMapped);
    fill<<<1, N / 2, 0, stream>>>(global, 3);
    fill<<<1, N / 2, 0, stream>>>(global + N / 2, 4);
    waitIfRight();
    REQUIRE(global[N - 1] == 4);  // registered_static
    cudaHostUnregister(global);
}

SCENARIO(registered_beside_a_signal_stack) {
    struct Block { char stack[1 << 16]; int h[N]; } *block = (Block *)new char[sizeof(Block)];
    int *h = pinned();
    stack_t stack = {block->stack, 0, sizeof block->stack};
    sigaltstack(&stack, nullptr);
    cudaHostRegister(block->h, BYTES / 2, 0);
    upload(cleared(block->h), BYTES / 2);
    download(h);
    sink = block->h[N / 2];
    waitIfRight();
    sink = h[0];  // registered_beside_a_signal_stack
    cudaHostUnregister(block->h);
}

SCENARIO(registered_pages) {
    int *h = (int *)malloc(LARGE * sizeof(int));
    cudaHostRegister(h, LARGE * sizeof(int), 0);
    download(h, LARGE * sizeof(int));
    std::thread([] {}).join();
    waitIfRight();
    sink = h[0];  // registered_pages
    cudaHostUnregister(h);
}

SCENARIO(registered_vector_with_threads) {
    std::vector<int> h(N), beside(N);
    std::thread([] { for (;;) poll(nullptr, 0, -1); }).detach();
    cudaHostRegister(h.data(), BYTES, 0);
    download(h.data());
    std::thread([&] { std::fill(beside.begin(), beside.end(), 1); }).join();
    waitIfRight();
    REQUIRE(h[0] == 7);  // registered_vector_with_threads
    cudaHostUnregister(h.data());
}

SCENARIO(registered_vector_between_locks) {
    struct Neighbour { std::mutex lock; std::condition_variable woken; timespec pause = {0, 1000}; bool done = false; };
    Neighbour *before = new Neighbour;
    std::vector<int> h(5 * N + 1);
    Neighbour *after = new Neighbour;
    cudaHostRegister(h.data(), h.size() * sizeof(int), 0);
    download(h.data(), h.size() * sizeof(int));
    for (Neighbour *n : {before, after}) {
        std::unique_lock<std::mutex> held(n->lock);
        std::thread waker([n] {
            std::lock_guard<std::mutex> taken(n->lock);
            n->done = true;
            n->woken.notify_one();
        });
        n->woken.wait(held, [n] { return n->done; });
        waker.join();
        REQUIRE(!nanosleep(&n->pause, nullptr));
    }
    waitIfRight();
    REQUIRE(h.back() == 7);  // registered_vector_between_locks
    cudaHostUnregister(h.data());
}

SCENARIO(registered_shared_mapping) {
    int *h = (int *)mmap(nullptr, 4 * BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    cudaHostRegister(h, 4 * BYTES, 0);
    download(h);
    fill<<<1, N, 0, stream>>>(h + N, 3);
    twice<<<1, N, 0, stream>>>(h + N, h + 2 * N);
    waitIfRight();
    REQUIRE(h[0] == 7 && h[2 * N] == 6);  // registered_shared_mapping
    cudaHostUnregister(h);
}

SCENARIO(registered_read_only) {
    const size_t size = 8 << 20;
    void *constant = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *d;
    int *h = pinned();
    cudaMalloc(&d, size);
    REQUIRE(!cudaHostRegister(constant, size, cudaHostRegisterReadOnly));
    cudaMemcpyAsync(d, constant, size, cudaMemcpyHostToDevice, stream);
    download(h);
    waitIfRight();
    sink = h[0];  // registered_read_only
}

SCENARIO(registered_stack) {
    alignas(1 << 16) int onStack[1 << 14];
    cudaHostRegister(onStack, sizeof onStack, 0);
    download(onStack, sizeof onStack);
    waitIfRight();
    REQUIRE(onStack[9] == 7);  // registered_stack
    cudaHostUnregister(onStack);
}

__attribute__((noinline)) static void uploadFromTheStack() {
    int onStack[1 << 16] = {};
    cudaHostRegister(onStack, sizeof onStack, 0);
    upload(onStack, sizeof onStack);
    if (!wrong) cudaHostUnregister(onStack);
}

__attribute__((noinline)) static void useTheStack() {
    volatile int onStack[1 << 16];
    for (int i = 1 << 16; i-- > 0;) onStack[i] = i;  // stack_used_again
}

SCENARIO(stack_used_again) {
    uploadFromTheStack();
    useTheStack();
    exit(0);
}

// Its page stays open, so the report names the call after the write.
SCENARIO(registered_stack_refilled) {
    int onStack[N] = {};
    std::thread([] {}).join();
    cudaHostRegister(onStack, BYTES, 0);
    upload(onStack);
    waitIfRight();
    onStack[9] = 1;
    cudaHostUnregister(onStack);  // registered_stack_refilled
}

SCENARIO(registered_stack_flag) {
    int flag = 0, *h = pinned(), *late = pinned();
    cudaHostRegister(&flag, sizeof flag, 0);
    download(h);
    cuStreamWriteValue32(stream, (CUdeviceptr)&flag, 1, 0);
    download(late);
    while (!*(volatile int *)&flag) {}
    sink = (wrong ? late : h)[0];  // registered_stack_flag
    cudaHostUnregister(&flag);
}

// The page has frames on it too, and the buffers of system calls that are not wrapped.
AMD64_SCENARIO(small_array_on_the_stack) {
    int onStack[N];
    cudaHostRegister(onStack, BYTES, 0);
    download(onStack);
    utsname names;
    timespec pause = {0, 1000};
    REQUIRE(!uname(&names) && !nanosleep(&pause, &pause) && fprintf(tmpfile(), "%s %f", names.sysname, 0.5) > 0);
    try { throw 1; } catch (int) {}
    if (fork() == 0) _exit(0);
    int status;
    REQUIRE(wait(&status) > 0 && status == 0);
    waitIfRight();
    REQUIRE(onStack[N - 1] == 7);  // small_array_on_the_stack
    cudaHostUnregister(onStack);
}

// The pageable memory of a graph's copies.

template <class Work> static cudaGraphExec_t captured(Work work) {
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    work();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&exec, graph);
    return exec;
}

// A launch is done with pageable memory when it returns, but does not wait for the nodes after a copy.
SCENARIO(graph_of_pageable_memory) {
    int *last = pinned();
    for (size_t count : {N, LARGE}) {
        std::vector<int> in(count), out(count);
        size_t size = count * sizeof(int);
        cudaGraphExec_t up = captured([&] { fill<<<1, N, 0, stream>>>(device, 0), upload(in.data(), size); });
        cudaGraphExec_t down = captured([&] { download(out.data(), size), upload(out.data() + 1, 4), download(last, 4); });
        for (int round = 1; round < 3; round++) {
            in[1] = in.back() = round;
            cudaGraphLaunch(up, stream);
            in[1] = in.back() = -1;
            cudaGraphLaunch(down, stream);
            REQUIRE(out[1] == round && out.back() == round);
            out[1] = -1;
            waitIfRight();
            sink = *last;  // graph_of_pageable_memory
            wait();
            REQUIRE(*last == round);
        }
    }
}

__global__ void spinUntil(volatile int *flag) { while (!*flag) {} }

// A small upload is set aside at the launch, which so returns while an earlier node still waits for the host.
SCENARIO(graph_uploads_behind_a_poll) {
    int *flag = cleared(pinned()), *result = pinned(), value = 5;
    cudaGraphLaunch(captured([&] { spinUntil<<<1, 1, 0, stream>>>(flag), upload(&value, 4), download(result, 4); }), stream);
    value = 6;
    *(volatile int *)flag = 1;
    wait();
    REQUIRE(*result == 5);
    download(result, 4);
    waitIfRight();
    sink = *result;  // graph_uploads_behind_a_poll
}

// Flags.

enum Style { Volatile, Unfenced, Late, Release, Exchange, Plain };

template <Style style> __global__ void publish(int *data, int *flag) {
    if (style != Late) data[threadIdx.x] = 42;
    if (style == Unfenced) __threadfence(); else if (style != Release) __threadfence_system();
    __syncthreads();
    if (threadIdx.x == 0) {
        if (style == Release) cuda::atomic_ref<int, cuda::thread_scope_system>(*flag).store(1, cuda::memory_order_release);
        else if (style == Exchange) atomicExch(flag, 1);
        else if (style == Plain) *flag = 1;
        else *(volatile int *)flag = 1;
    }
    __syncthreads();
    if (style == Late) data[threadIdx.x] = 42;
}

static int *published(void (*kernel)(int *, int *), bool polls = true) {
    int *data = cleared(pinned(N + 1), N + 1);
    kernel<<<1, N, 0, stream>>>(data, data + N);
    while (polls && !*(volatile int *)(data + N)) {}
    return data;
}

SCENARIO(flag_not_polled) { REQUIRE(published(publish<Volatile>, !wrong)[0] == 42); }  // flag_not_polled
SCENARIO(flag_not_fenced) { sink = published(wrong ? publish<Unfenced> : publish<Release>)[0]; }  // flag_not_fenced
SCENARIO(flag_too_soon) { sink = published(wrong ? publish<Late> : publish<Exchange>)[0]; }  // flag_too_soon
SCENARIO(plain_flag) { sink = published(publish<Plain>, !wrong)[0]; }  // plain_flag

SCENARIO(flag_after_a_copy) {
    int *h = pinned(), *late = pinned();
    download(h);
    published(publish<Volatile>);
    download(late);
    sink = (wrong ? late : h)[0];  // flag_after_a_copy
}

SCENARIO(flag_polled_by_a_thread) {
    int *data = cleared(pinned()), *flag = cleared(pinned()), *late = pinned();
    std::thread poller([&] { while (!*(volatile int *)flag) {} });
    publish<Volatile><<<1, N, 0, stream>>>(data, flag);
    download(late);
    poller.join();
    sink = (wrong ? late : data)[0];  // flag_polled_by_a_thread
}

// A copy is a flag if the host spins on it, and not if a loop merely reads it.
static int *fetched() {
    int *h = cleared(pinned());
    download(h + 1, sizeof(int));
    return h;
}

SCENARIO(spin_on_a_copy) {
    volatile int *h = fetched();
    if (!wrong) while (h[1] == 0) {}
    for (int i = 0; i < h[1]; i++) sink += i;  // spin_on_a_copy
    if (!wrong) fill<<<1, N, 0, other>>>(device, 1);
}

SCENARIO(sleep_on_a_copy) {
    int *h = fetched();
    long trips = 0;
    while (!wrong && !__atomic_load_n(h + 1, __ATOMIC_ACQUIRE)) usleep(10), REQUIRE(++trips < 100000);
    for (int i = 1; i < N && h[i] == 7; i++) sink = i;  // sleep_on_a_copy
}

SCENARIO(loop_until_converged) {
    volatile int *changed = fetched() + 1;
    wait();
    do {
        cudaMemsetAsync((void *)changed, 0, sizeof(int), stream);
        waitIfRight();
    } while (*changed);  // loop_until_converged
}

SCENARIO(spin_on_a_counter) {
    volatile int *done = cleared(managed());
    count<<<4, 1, 0, stream>>>((int *)done);
    if (!wrong) while (*done < 4) std::this_thread::yield();
    REQUIRE(*done == 4);  // spin_on_a_counter
}

__global__ void serve(volatile int *box, const int *in, int *out, int rounds) {
    for (int round = 1; round <= rounds; round++) {
        while (box[0] != round) {}
        *out = 2 * *in;
        __threadfence_system();
        box[1] = round;
    }
}

SCENARIO(mailbox) {
    int *h = cleared(pinned());
    volatile int *box = h;
    serve<<<1, 1, 0, stream>>>(box, h + 2, h + 3, 20);
    for (int round = 1; round <= 20; round++) {
        box[2] = round;
        box[0] = round;
        while (box[1] != round) {}
        REQUIRE(box[3] == 2 * round);
    }
    download(h + 4, 4);
    waitIfRight();
    sink = h[4];  // mailbox
}

__global__ void gate(volatile int *go) { while (!*go) {} }

SCENARIO(go_flag) {
    int *go = cleared(pinned()), *h = cleared(pinned());
    gate<<<1, 1, 0, stream>>>(go);
    upload(h);
    REQUIRE(cudaStreamQuery(stream) == cudaErrorNotReady);
    if (wrong) *(volatile int *)go = 1;
    h[0] = 1;  // go_flag
    *(volatile int *)go = 1;
}

SCENARIO(stream_values) {
    int *flags = cleared(pinned()), *h = cleared(pinned());
    cuStreamWaitValue32(stream, (CUdeviceptr)flags, 1, CU_STREAM_WAIT_VALUE_EQ);
    if (!wrong) download(h);
    cuStreamWriteValue32(stream, (CUdeviceptr)(flags + 1), 1, 0);
    if (wrong) download(h);
    *(volatile int *)flags = 1;
    while (!((volatile int *)flags)[1]) {}
    sink = h[0];  // stream_values
}

__global__ void until(volatile int *stop, cudaGraphConditionalHandle loop) { cudaGraphSetConditional(loop, !*stop); }

SCENARIO(graph_loop) {
    int *h = cleared(pinned());
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t exec;
    cudaGraphCreate(&graph, 0);
    cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
    cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault);
    loop.conditional.type = cudaGraphCondTypeWhile, loop.conditional.size = 1;
    cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop);
    cudaStreamBeginCaptureToGraph(stream, loop.conditional.phGraph_out[0], nullptr, nullptr, 0, cudaStreamCaptureModeGlobal);
    fill<<<1, 1, 0, stream>>>(h + 1, 1);
    until<<<1, 1, 0, stream>>>(h, loop.conditional.handle);
    cudaStreamEndCapture(stream, nullptr);
    cudaGraphInstantiate(&exec, graph);
    cudaGraphLaunch(exec, stream);
    *(volatile int *)h = 1;
    waitIfRight();
    sink = h[1];  // graph_loop
}

// Callbacks, threads, signals and processes.

static int *shared;

SCENARIO(callback) {
    shared = pinned();
    download(shared, BYTES, wrong ? other : stream);
    cudaLaunchHostFunc(stream, [](void *) {
        shared[0]++;  // callback
    }, nullptr);
    if (!wrong) download(shared);
}

// On a busy machine the host may seem to be waiting for a callback, so these try several times.
constexpr int TRIES = 3;

SCENARIO(callback_before_the_copy) {
    cudaEvent_t filled;
    cudaEventCreate(&filled);
    for (int i = 0; i < TRIES; i++) {
        shared = cleared(pinned());
        cudaLaunchHostFunc(stream, [](void *) {
            shared[0] = 1;  // callback_before_the_copy
        }, nullptr);
        cudaEventRecord(filled, stream);
        if (!wrong) cudaStreamWaitEvent(other, filled);
        cudaMemcpyAsync(device, shared, BYTES, cudaMemcpyHostToDevice, other);
        cudaStreamSynchronize(other), wait();
    }
}

SCENARIO(callback_not_heard) {
    for (int i = 0; i < TRIES; i++) {
        int *h = pinned();
        std::promise<void> done;
        download(h);
        cudaLaunchHostFunc(stream, [](void *done) { ((std::promise<void> *)done)->set_value(); }, &done);
        if (wrong) usleep(500); else done.get_future().wait();
        sink = h[0];  // callback_not_heard
        if (!wrong) download(h, BYTES, other);
        wait();
    }
}

SCENARIO(host_node) {
    shared = cleared(pinned());
    cudaGraph_t graph;
    cudaGraphNode_t first, second;
    cudaGraphExec_t exec;
    cudaHostNodeParams fills = {[](void *) {
        shared[0] = 1;  // host_node
    }};
    cudaGraphCreate(&graph, 0);
    cudaGraphAddHostNode(&first, graph, nullptr, 0, &fills);
    cudaGraphAddMemcpyNode1D(&second, graph, &first, !wrong, device, shared, BYTES, cudaMemcpyHostToDevice);
    cudaGraphInstantiate(&exec, graph);
    cudaGraphLaunch(exec, stream);
}

SCENARIO(slow_callback) {
    int *h = cleared(pinned());
    cudaLaunchHostFunc(stream, [](void *) { usleep(100000); }, nullptr);
    upload(h);
    waitIfRight();
    h[0] = 1;  // slow_callback
}

SCENARIO(callback_as_gate) {
    static std::atomic<bool> open;
    int *h = pinned();
    cudaLaunchHostFunc(stream, [](void *) { while (!open) usleep(100); }, nullptr);
    upload(h);
    cleared(h);
    open = true;
    wait();
    upload(h);
    waitIfRight();
    h[0] = 1;  // callback_as_gate
}

SCENARIO(other_thread_waits) {
    int *h = pinned();
    download(h);
    std::thread(waitIfRight).join();
    std::thread([&] {
        sink = h[0];  // other_thread_waits
    }).join();
}

SCENARIO(threads_share_a_page) {
    int *h = cleared(pinned());
    std::vector<std::thread> threads;
    for (int t = 0; t < 4; t++) {
        threads.emplace_back([=] {
            sigset_t all;
            sigfillset(&all);
            pthread_sigmask(SIG_BLOCK, &all, nullptr);
            for (int round = 0; round < 20; round++) {
                for (int i = 0; i < 8; i++) h[8 * t + i]++;
                download(h + 64 + t, 4, cudaStreamPerThread);
            }
        });
    }
    for (auto &thread : threads) thread.join();
    for (int i = 0; i < 32; i++) REQUIRE(h[i] == 20);
    sink = h[63 + wrong];  // threads_share_a_page
}

SCENARIO(vector_of_a_thread) {
    std::thread([] {
        std::vector<int> h(2 * N);
        cudaHostRegister(h.data(), 2 * BYTES, 0);
        download(h.data());
        std::vector<char> other(1 << 14);  // which takes the arena's lock
        waitIfRight();
        sink = h[0];  // vector_of_a_thread
        cudaHostUnregister(h.data());
    }).join();
}

SCENARIO(registered_in_the_first_call) {
    download(registeredFirst.data());
    waitIfRight();
    sink = registeredFirst[0];  // registered_in_the_first_call
    cudaHostUnregister(registeredFirst.data());
}

SCENARIO(lock_on_the_page) {
    struct Box { std::mutex lock; int result = 0; } *box = new (managed<Box>(1)) Box;
    int *h = pinned();
    upload(&box->result, sizeof(int));
    box->lock.lock();
    std::thread waiter([&] { std::lock_guard<std::mutex> held(box->lock); });
    usleep(1000000);  // longer than it goes on trying
    box->lock.unlock();
    waiter.join();
    download(h);
    waitIfRight();
    sink = h[0];  // lock_on_the_page
}

SCENARIO(result_beside_a_mutex) {
    struct Box { std::mutex lock; int turns = 0, result = 0; } *box = new (managed<Box>(1)) Box;
    download(&box->result, sizeof(int));
    auto count = [&] {
        for (int i = 0; i < 20; i++) std::lock_guard<std::mutex>{box->lock}, usleep(200), box->turns++;
    };
    std::thread second(count);
    count();
    second.join();
    waitIfRight();
    REQUIRE(box->turns == 40 && box->result == 7);  // result_beside_a_mutex
}

SCENARIO(own_handlers) {
    static sigjmp_buf back;
    static int faults, traps;
    int *h = cleared(pinned());
    download(h + 1, 4);
    signal(SIGSEGV, [](int) { faults++, siglongjmp(back, 1); });
    signal(SIGTRAP, [](int) { traps++; });
    h[0] = 1;
    int *forbidden = (int *)mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!sigsetjmp(back, 1)) sink = *forbidden;
    raise(SIGTRAP);
    sink = h[wrong];  // own_handlers
    REQUIRE(faults == 1 && traps == 1);
}

SCENARIO(forked_child) {
    int *h = cleared(pinned()), status;
    download(h + 1, 4);
    if (fork() == 0) _exit(h[0] + h[2]);
    REQUIRE(wait(&status) > 0 && status == 0);
    sink = h[wrong];  // forked_child
}

// Correct programs whose accesses cannot all be watched. With the second argument, they wait in the call that copies.

#define UNWATCHED SCENARIO

static void fetch(void *to, size_t size) {
    if (wrong) cudaMemcpy(to, device, size, cudaMemcpyDeviceToHost); else download(to, size);
}

static void fetchToTheStack(void (*meanwhile)()) {
    int onStack[N];
    cudaHostRegister(onStack, BYTES, 0);
    fetch(onStack, BYTES);
    meanwhile();
    cudaHostUnregister(onStack);
}

UNWATCHED(stack_beside_a_thread) { fetchToTheStack([] { std::thread([] {}).join(); }); }
UNWATCHED(stack_beside_a_callback) { fetchToTheStack([] { cudaLaunchHostFunc(other, [](void *) {}, nullptr); }); }
UNWATCHED(stack_beside_a_handler) { fetchToTheStack([] { signal(SIGUSR1, [](int) {}), raise(SIGUSR1); }); }

UNWATCHED(stack_beside_a_signal_mask) {
    fetchToTheStack([] {
        sigset_t mask;
        sigemptyset(&mask), sigaddset(&mask, SIGUSR1);
        REQUIRE(!sigprocmask(SIG_BLOCK, &mask, nullptr) && !sigprocmask(SIG_BLOCK, nullptr, &mask) && sigismember(&mask, SIGUSR1));
    });
}

UNWATCHED(result_beside_a_lock) {
    struct Box { sem_t ready; int result = 0; } *box = new (managed<Box>(1)) Box;
    sem_init(&box->ready, 0, 0);
    fetch(&box->result, sizeof(int));
    std::thread poster([&] { usleep(10000), sem_post(&box->ready); });
    REQUIRE(!sem_wait(&box->ready));
    poster.join();
}

UNWATCHED(result_beside_asynchronous_input) {
    char *h = (char *)cleared(pinned());
    fetch(h + 8, 8);
    aiocb request = {};
    request.aio_fildes = open("/dev/zero", O_RDONLY), request.aio_buf = h, request.aio_nbytes = 8;
    REQUIRE(!aio_read(&request));
    while (aio_error(&request) == EINPROGRESS) {}
    REQUIRE(aio_return(&request) == 8);
}

// What a call waits for.

SCENARIO(pageable_upload) {
    std::vector<int> h(N, 1);
    cudaMemcpy(device, wrong ? h.data() : cleared(pinned()), BYTES, cudaMemcpyHostToDevice);  // pageable_upload
    twice<<<1, N, 0, stream>>>(device, device + N);
}

SCENARIO(upload_waits_for_its_stream) {
    std::vector<int> h(N, 1);
    int *m = managed();
    fill<<<1, N>>>(m, 1);
    if (wrong) cudaMemcpy(device + N, device, BYTES, cudaMemcpyDeviceToDevice); else cudaMemcpy(device, h.data(), BYTES, cudaMemcpyHostToDevice);
    sink = m[0];  // upload_waits_for_its_stream
}

SCENARIO(sync_memops) {
    std::vector<int> h(N, 1);
    unsigned always = !wrong;
    cuPointerSetAttribute(&always, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, (CUdeviceptr)device);
    cudaMemset(device, 0, BYTES);  // sync_memops
    twice<<<1, N, 0, stream>>>(device, device + N);
}

SCENARIO(free_of_pool_memory) {
    int *d;
    cudaMallocAsync(&d, BYTES, stream);
    cudaFree(d);
    cudaMallocAsync(&d, BYTES, stream);
    fill<<<1, N, 0, stream>>>(d, 1);
    waitIfRight();
    cudaFree(d);  // free_of_pool_memory
}

SCENARIO(free_as_a_wait) {
    int *h = pinned(), *d;
    if (wrong) cudaMallocAsync(&d, BYTES, other); else cudaMalloc(&d, BYTES);
    download(h);
    cudaFree(d);
    sink = h[0];  // free_as_a_wait
}

SCENARIO(peer_copy) {
    int *remote;
    fill<<<1, N, 0, stream>>>(device, 1);
    cudaSetDevice(1);
    cudaMalloc(&remote, BYTES);
    if (wrong) cudaMemcpyPeerAsync(remote, 1, device, 0, BYTES); else cudaMemcpyPeer(remote, 1, device, 0, BYTES);  // peer_copy
    cudaSetDevice(0);
    if (!wrong) fill<<<1, N, 0, stream>>>(device, 2);
}

// Memory that nothing wrote. The marked line allocates it.

SCENARIO(unset_managed) {
    int *m = managed();  // unset_managed
    for (int i = 0; i < N - wrong; i++) m[i] = 0;
    twice<<<1, N>>>(m, device);
}

SCENARIO(unset_upload) {
    int *h = pinned(LARGE);  // unset_upload
    REQUIRE(read(open("/dev/urandom", O_RDONLY), h, (LARGE - wrong) * sizeof(int)) > 0);
    upload(h, LARGE * sizeof(int));
    twice<<<1, N, 0, stream>>>(device + LARGE - N, device);
}

SCENARIO(unset_through_managed) {
    int *h = pinned();  // unset_through_managed
    int *m = managed(2 * N) + 3;
    cleared(h, N / 2);
    cudaMemcpy(m, h, BYTES, cudaMemcpyDefault);
    if (!wrong) memset(m + N / 2, 0xdb, BYTES / 2);
    twice<<<1, N>>>(m, device);
}

__global__ void reverse(const int *x, int *y) { y[threadIdx.x] = x[N - 1 - threadIdx.x]; }

SCENARIO(unset_through_a_kernel) {
    int *from = managed();  // unset_through_a_kernel
    int *to = managed();
    cleared(from, N / 2);
    reverse<<<1, N>>>(from, to);
    cudaDeviceSynchronize();
    if (!wrong) cleared(to, N / 2);
    twice<<<1, N>>>(to, device);
}

struct Record { int key; unsigned char tag; int extra; };

__global__ void weigh(const Record *r, int *y, bool all) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = r[i].key + r[i].tag + (all ? r[i].extra : 0);
}

SCENARIO(unset_field) {
    const int n = 64 * N;
    Record *r = managed<Record>(n);  // unset_field
    for (int i = 0; i < n; i++) r[i].key = i, r[i].tag = rand();
    weigh<<<n / N, N>>>(r, device, wrong);
}

__global__ void widen(const unsigned char *x, int *y) { y[threadIdx.x] = x[threadIdx.x] + 1; }

// Each length ends in every value of a byte.
SCENARIO(unset_bytes) {
    for (int n = 1; n <= 5; n += 4) {
        for (int value = 0xa0; value < 0xe0; value++) {
            unsigned char *m = managed<unsigned char>(16);  // unset_bytes
            memset(m, value, n);
            widen<<<1, wrong ? 16 : n>>>(m, device);
            cudaFree(m);
        }
    }
}

SCENARIO(set_by_the_device) {
    int *h = pinned(3 * N);  // set_by_the_device
    download(h);
    fill<<<1, N, 0, stream>>>(h + N, 1);
    cudaMemsetAsync(h + 2 * N, 0, BYTES - 4 * wrong, stream);
    for (int part = 0; part < 3; part++) twice<<<1, N, 0, stream>>>(h + part * N, device);
}

int main(int argc, char **argv) {
    wrong = argc > 2;
    if (strstr(argv[1], "first_call")) cudaHostRegister(registeredFirst.data(), BYTES, 0);
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
    cudaMalloc(&device, LARGE * sizeof(int));
    fill<<<LARGE / 1024, 1024>>>(device, 7);
    cudaDeviceSynchronize();
    scenarios.at(argv[1])();
    return cudaDeviceSynchronize();
}
