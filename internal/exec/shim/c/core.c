/* What all the stand-in libraries share: it sends their calls to ptxemu, and carries out the orders that come
 * back, such as to run a callback, make a system call or return a result.
 * The protocol is described in package wire. Nothing happens here until the process first uses CUDA, so the
 * library costs a shell or a compiler nothing, and a process may fork freely until then. */
#define _GNU_SOURCE
#include "core.h"
#include "watch.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum { MAX_PYTHON_FRAMES = 128, MAX_ARGS = 1280, MAX_ASYNC_PARAMS = 32, MAX_PAYLOAD = 4096 };
enum { REPEATABLE = 16 }; /* launch templates for each thread */
enum { RETURN, INVOKE, SYSCALL, ALLOCATE, PRINT, LOOKUP, STOP, MARK_DEFINED, UPDATE_WATCH };
enum { LAST_ERROR = 2, DEVICE, DROP_TEMPLATES, INITIALISED }; /* the words of a RETURN, after the result */

struct request {
    unsigned entry;
    unsigned short size, one_way;
    word after;
    const struct ptxemu_stack *stack;
    word body[MAX_ARGS / 8 + MAX_FRAMES + MAX_PYTHON_FRAMES]; /* the arguments, then the frames */
};

struct order {
    word op, w[7];
    char payload[MAX_PAYLOAD + 1];
};

struct launch_template {
    word token[2];
    unsigned short args_word, size;
    unsigned count;
    struct { unsigned short offset, size; } params[MAX_ASYNC_PARAMS];
};

/* A launch that may be repeated without waiting for an answer, until the epoch changes. */
struct repeatable {
    word epoch, entry, args[12];
    struct launch_template template;
};

struct deferred {
    struct deferred *next;
    unsigned entry, size;
    word args[];
};

struct connection {
    struct connection *next;
    int fd, busy;
    unsigned launches;
    struct repeatable repeatable[REPEATABLE];
};

__thread struct ptxemu_thread ptxemu_thread;
static __thread struct connection *thread_connection;
static __thread int runs_callbacks, calls_in_progress;

static _Atomic word async_launches;    /* how many asynchronous launches have been sent */
static _Atomic word epoch = 1; /* advances to drop every template */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the rest */
static struct deferred *deferred_calls, **deferred_end = &deferred_calls, **unsent = &deferred_calls;
static struct connection *connections;
static pthread_key_t thread_exit;
static int control, async_socket, shared_file;
static word token, forked_after_use;
static _Atomic int initialised;
static word device_start, device_end;

/* The first page of the shared file, which ptxemu can read even after the process has gone. */
static volatile struct { char leaving, forked; } *status;
static pid_t status_owner; /* a child of vfork shares this memory, but is another process */
static int watch_socket = -1; /* see ptxemu_ask_watch */

word ptxemu_epoch(void) { return epoch; }

int ptxemu_is_connected(void) { return token != 0; }

/* The socket lies beside the library, so it is found whatever becomes of the environment. */
const char *ptxemu_folder(void) {
    static char path[4096];
    Dl_info self;
    if (!path[0] && dladdr((void *)ptxemu_folder, &self)) {
        snprintf(path, sizeof path, "%.*s", (int)(strrchr(self.dli_fname, '/') - self.dli_fname), self.dli_fname);
    }
    return path;
}

__attribute__((noreturn)) static void exit_now(int code) {
    for (;;) syscall(SYS_exit_group, code);
}

/* Stops the process. The reason is left as a symbolic link in the run's folder, which takes no descriptor. */
__attribute__((noreturn)) static void die(const char *why) {
    char path[4096 + 32], reason[512];
    snprintf(path, sizeof path, "%s/stopped.%d", ptxemu_folder(), getpid());
    snprintf(reason, sizeof reason, "%s: %s", program_invocation_short_name, why);
    symlink(reason, path);
    dprintf(2, "ptxemu: stopping %s\n", reason);
    exit_now(2);
}

static int dial(void) {
    int dir = open(ptxemu_folder(), O_PATH | O_CLOEXEC), fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), failed;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    /* The folder's own name may be too long for a socket address. /proc/self is empty once the main thread has ended. */
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/thread-self/fd/%d/socket", dir);
    while ((failed = connect(fd, (struct sockaddr *)&address, sizeof address)) && errno == EINTR) {}
    if (failed) die("it cannot reach ptxemu");
    close(dir);
    return fd;
}

static void transmit(int fd, struct request *request, int frames, const int files[3]) {
    union { char bytes[CMSG_SPACE(3 * sizeof(int))]; struct cmsghdr header; } rights = {0};
    struct iovec data = {request, offsetof(struct request, body) + request->size + frames * sizeof(word)};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    request->after = async_launches;
    if (files) {
        rights.header = (struct cmsghdr){CMSG_LEN(3 * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(&rights.header), files, 3 * sizeof(int));
        message.msg_control = &rights;
        message.msg_controllen = sizeof rights;
    }
    ptxemu_mark_defined(data.iov_base, data.iov_len); /* arguments are padded to whole words */
    for (long sent; (sent = ptxemu_syscall(SYS_sendmsg, fd, (word)&message, MSG_NOSIGNAL, 0, 0, 0)) < 0;) { /* not through syscalls.c */
        if (sent != -EINTR) die("ptxemu has gone");
    }
}

static word carry_out(const struct order *order, size_t payload) {
    const word *w = order->w;
    switch (order->op) {
    case INVOKE: {
        double floats[2];
        memcpy(floats, w + 5, sizeof floats);
        if (runs_callbacks) ptxemu_watch_new_thread();
        return ((word (*)(word, word, word, word, word, word, double, double))w[0])(w[1], w[2], w[3], w[4], w[5], w[6], floats[0], floats[1]);
    }
    case SYSCALL: {
        long value = syscall(w[0], w[1], w[2], w[3], w[4], w[5], w[6]);
        return value == -1 ? -errno : value;
    }
    case ALLOCATE:
        return (word)malloc(w[0]);
    case PRINT: {
        FILE *stream = w[0] == 2 ? stderr : stdout;
        fwrite(order->payload, 1, payload, stream);
        return fflush(stream); /* a Go or Python program may never flush C's buffers */
    }
    case MARK_DEFINED:
        ptxemu_mark_defined((void *)w[0], w[1]);
        return 0;
    case UPDATE_WATCH:
        ptxemu_update_watch(w[0]);
        return 0;
    case STOP:
        fflush(stdout);
        exit_now(2);
    case LOOKUP: {
        char path[4096 + 16];
        snprintf(path, sizeof path, "%s/%s", ptxemu_folder(), order->payload);
        return (word)dlsym(dlopen(path, RTLD_LAZY), strchr(order->payload, 0) + 1);
    }
    }
    die("ptxemu gave an unknown order");
}

/* Carries out orders, and leaves the one to return in *order. Returns the size of its payload. */
static size_t await_return(int fd, struct order *order) {
    for (;;) {
        ssize_t size = ptxemu_syscall(SYS_recvfrom, fd, (word)order, sizeof *order - 1, 0, 0, 0);
        if (size == -EINTR) continue;
        if (size < (ssize_t)offsetof(struct order, payload)) die("ptxemu has gone");
        size -= offsetof(struct order, payload);
        if (order->op == RETURN) return size;
        order->payload[size] = 0;
        struct request answer = {ANSWER, sizeof(word), .body = {carry_out(order, size)}};
        transmit(fd, &answer, 0, NULL);
    }
}

/* The thread that runs callbacks. It is always reading its socket, so it also stops the process when ptxemu dies. */
static void *callback_thread(void *unused) {
    struct order order;
    runs_callbacks = 1;
    await_return(control, &order);
    return unused;
}

static int dial_thread(void) {
    int fd = dial();
    transmit(fd, &(struct request){NEW_THREAD, 2 * sizeof(word), 1, .body = {token, runs_callbacks}}, 0, NULL);
    return fd;
}

size_t ptxemu_ask_watch(const word *args, unsigned size, void *const *frames, int count, const void **payload) {
    static struct request request = {WATCH}; /* a signal's stack may be small */
    static struct order order;
    if (watch_socket < 0) watch_socket = dial_thread();
    request.size = size;
    memcpy(request.body, args, size);
    if (count) memcpy(request.body + size / sizeof(word), frames, count * sizeof(word));
    transmit(watch_socket, &request, count, NULL);
    *payload = order.payload;
    return await_return(watch_socket, &order);
}

void ptxemu_report_fault(word address) {
    /* The first frames are this function, the handler and the kernel's trampoline. The next is the instruction
     * itself, where every other frame is the address after a call. */
    enum { OURS = 3 };
    if (!token || address < device_start || address >= device_end) return;
    void *frames[MAX_FRAMES];
    int count = backtrace(frames, MAX_FRAMES) - OURS, fd = dial_thread();
    struct request request = {FAULT, 2 * sizeof(word), .body = {address, count > 0 && ptxemu_in_free(frames[OURS])}};
    for (int i = 0; i < count; i++) request.body[2 + i] = (word)frames[OURS + i] + (i == 0);
    transmit(fd, &request, count > 0 ? count : 0, NULL);
    while (recv(fd, &request, 1, 0) < 0 && errno == EINTR) {}
    close(fd);
}

/* When the library is not preloaded, libc's comes first. */
void *ptxemu_replaced(const char *name) {
    void *next = dlsym(RTLD_NEXT, name);
    return next ? next : dlsym(RTLD_DEFAULT, name);
}

/* Ways to end that skip the exit handlers. Each says first that the process chose to go, so that ptxemu checks it for
 * leaks and finishes its work; a process that disconnects without saying so is taken to have been killed. */

static void set_leaving(int leaving) {
    if (status && !ptxemu_in_fault_handler() && getpid() == status_owner) status->leaving = leaving;
}

#define REPLACE_EXIT(name)               \
    FIND_REAL(name, void, (int))         \
    void name(int code) {                \
        set_leaving(1);                  \
        REAL(name)(code);                \
        exit_now(code);                  \
    }

REPLACE_EXIT(_exit)
REPLACE_EXIT(_Exit)
REPLACE_EXIT(quick_exit)

#define RESTORE_ENVIRONMENT(envp)               \
    size_t words = ptxemu_restored_words(envp); \
    char *room[words + 1];                      \
    envp = ptxemu_restore(envp, room, words)

#define REPLACE_EXEC(name, parameters, arguments) \
    FIND_REAL(name, int, parameters)              \
    int name parameters {                         \
        RESTORE_ENVIRONMENT(envp);                \
        set_leaving(1);                           \
        int failed = REAL(name) arguments;        \
        set_leaving(0);                           \
        return failed;                            \
    }

REPLACE_EXEC(execve, (const char *path, char *const argv[], char *const envp[]), (path, argv, envp))
REPLACE_EXEC(execvpe, (const char *file, char *const argv[], char *const envp[]), (file, argv, envp))
REPLACE_EXEC(fexecve, (int fd, char *const argv[], char *const envp[]), (fd, argv, envp))

int execv(const char *path, char *const argv[]) { return execve(path, argv, environ); }
int execvp(const char *file, char *const argv[]) { return execvpe(file, argv, environ); }

#define SPAWN_PARAMETERS \
    (pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *options, char *const argv[], char *const envp[])

#define REPLACE_SPAWN(name)                                          \
    FIND_REAL(name, int, SPAWN_PARAMETERS)                           \
    int name SPAWN_PARAMETERS {                                      \
        RESTORE_ENVIRONMENT(envp);                                   \
        int hold = ptxemu_hold_edges();                              \
        int failed = REAL(name)(pid, file, actions, options, argv, envp); \
        ptxemu_release(hold);                                        \
        return failed;                                               \
    }

REPLACE_SPAWN(posix_spawn)
REPLACE_SPAWN(posix_spawnp)

/* These take their arguments as a list, up to a null. After that, execle has the environment. */
#define REPLACE_EXECL(name, call)                                                 \
    int name(const char *file, const char *first, ...) {                          \
        va_list list;                                                             \
        int count = 0;                                                            \
        va_start(list, first);                                                    \
        for (const char *arg = first; arg; arg = va_arg(list, char *)) count++;   \
        va_end(list);                                                             \
        char *argv[count + 1];                                                    \
        argv[0] = (char *)first;                                                  \
        va_start(list, first);                                                    \
        for (int i = 1; i <= count; i++) argv[i] = va_arg(list, char *);          \
        int failed = call;                                                        \
        va_end(list);                                                             \
        return failed;                                                            \
    }

REPLACE_EXECL(execl, execv(file, argv))
REPLACE_EXECL(execlp, execvp(file, argv))
REPLACE_EXECL(execle, execve(file, argv, va_arg(list, char **)))

/* Processes and threads. */

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }

static void before_fork(void) {
    take_lock();
    if (status) status->forked = 1;
    ptxemu_watch_before_fork();
}

static void after_fork_in_parent(void) {
    ptxemu_watch_after_fork(0);
    drop_lock();
}

/* A child must not hold its parent's sockets open, or ptxemu would not see the parent end. */
static void after_fork(void) {
    for (struct connection *c = connections; c; c = c->next) {
        close(c->fd);
        *c = (struct connection){c->next, -1};
    }
    ptxemu_watch_after_fork(1);
    ptxemu_note_main_thread();
    if (watch_socket >= 0) close(watch_socket);
    watch_socket = -1;
    if (token) close(control), close(async_socket), close(shared_file);
    if (status) munmap((void *)status, sizeof *status);
    status = NULL;
    pthread_setspecific(thread_exit, NULL);
    thread_connection = NULL;
    async_launches = token = 0;
    epoch++;
    forked_after_use = initialised;
    unsent = &deferred_calls;
    drop_lock();
}

static void close_connection(void *connection) {
    struct connection *c = connection;
    take_lock();
    close(c->fd);
    *c = (struct connection){c->next, -1};
    thread_connection = NULL;
    drop_lock();
}

/* A callback cannot wait for the work that is waiting for it, nor a signal handler for the call that it interrupted. */
__attribute__((destructor)) static void at_exit(void) {
    if (token && !runs_callbacks && !calls_in_progress) ptxemu_call(EXIT, NULL, 0);
    set_leaving(1);
}

static void connect_process(void) {
    static int handler_installed;
    if (!handler_installed) {
        pthread_key_create(&thread_exit, close_connection);
        pthread_atfork(before_fork, after_fork_in_parent, after_fork);
        backtrace(&(void *){0}, 1); /* the first call loads a library, which a signal handler must not */
        ptxemu_catch(SIGSEGV);
        handler_installed = 1;
    }
    control = dial();
    shared_file = memfd_create("ptxemu", MFD_CLOEXEC);
    int pair[2], failed = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair);
    int files[3] = {open("/proc/thread-self/mem", O_RDWR | O_CLOEXEC), shared_file, pair[1]};
    failed = failed || files[0] < 0 || ftruncate(shared_file, getpagesize());
    void *page = mmap(NULL, sizeof *status, PROT_READ | PROT_WRITE, MAP_SHARED, shared_file, 0);
    if (failed || page == MAP_FAILED) die("it cannot share its memory with ptxemu");
    status_owner = getpid();
    status = page;
    transmit(control, &(struct request){NEW_PROCESS, 2 * sizeof(word), .body = {forked_after_use, shared_file}}, 0, files);
    close(files[0]);
    close(files[2]);
    async_socket = pair[0];
    struct order order;
    await_return(control, &order);
    token = order.w[0], device_start = order.w[1], device_end = order.w[2];
    if (ptxemu_start_own_thread(callback_thread)) die("it cannot start a thread");
    ptxemu_note_callback_thread();
}

static void connect_thread(void) {
    for (thread_connection = connections; thread_connection && thread_connection->busy; thread_connection = thread_connection->next) {}
    if (!thread_connection) {
        thread_connection = calloc(1, sizeof *thread_connection);
        if (!thread_connection) die("out of memory");
        thread_connection->next = connections;
        connections = thread_connection;
    }
    thread_connection->fd = dial_thread();
    thread_connection->busy = 1;
    pthread_setspecific(thread_exit, thread_connection);
}

/* Waiting for the last deferred call ensures that no other thread's call overtakes any of them. */
static void send_deferred(void) {
    struct deferred **link = unsent;
    struct order order;
    for (; *link; link = &(*link)->next) {
        struct request request = {(*link)->entry, (*link)->size, (*link)->next != NULL};
        memcpy(request.body, (*link)->args, request.size);
        transmit(thread_connection->fd, &request, 0, NULL);
    }
    if (link != unsent) await_return(thread_connection->fd, &order);
    unsent = link;
}

result ptxemu_defer(unsigned entry, const void *args, unsigned size) {
    struct deferred *call = malloc(sizeof *call + size);
    if (!call) die("out of memory");
    *call = (struct deferred){NULL, entry, size};
    memcpy(call->args, args, size);
    take_lock();
    *deferred_end = call;
    deferred_end = &call->next;
    epoch++; /* a kernel may have been registered or unregistered, so the launch templates are stale */
    drop_lock();
    return (result){call->args[0], 0};
}

/* If the request repeats a launch that has a template, appends the template's token and the kernel's parameters. */
static int fill_from_template(struct request *request) {
    for (struct repeatable *r = thread_connection->repeatable; r < thread_connection->repeatable + REPEATABLE; r++) {
        if (r->epoch != epoch || r->entry != request->entry) continue;
        void **args = (void **)request->body[r->template.args_word];
        r->args[r->template.args_word] = (word)args; /* the one argument that may differ */
        if (memcmp(r->args, request->body, request->size) || (!args && r->template.count)) continue;
        char *end = mempcpy((char *)request->body + request->size, r->template.token, sizeof r->template.token);
        for (unsigned i = 0; i < r->template.count; i++) memcpy(end + r->template.params[i].offset, args[i], r->template.params[i].size);
        request->size += sizeof r->template.token + r->template.size;
        return 1;
    }
    return 0;
}

static result round_trip(struct request *request, int frames) {
    struct order order;
    word started = epoch;
    transmit(thread_connection->fd, request, frames, NULL);
    if (await_return(thread_connection->fd, &order) && request->size <= sizeof thread_connection->repeatable->args) {
        struct repeatable *r = &thread_connection->repeatable[thread_connection->launches++ % REPEATABLE];
        *r = (struct repeatable){started, request->entry};
        memcpy(r->args, request->body, request->size);
        memcpy(&r->template, order.payload, sizeof r->template);
    }
    if (order.w[LAST_ERROR]) ptxemu_thread.last_error = order.w[LAST_ERROR];
    ptxemu_thread.device = order.w[DEVICE];
    if (order.w[DROP_TEMPLATES]) epoch++;
    if (order.w[INITIALISED]) initialised = 1;
    return (result){order.w[0], order.w[1]};
}

result ptxemu_call(unsigned entry, const void *args, unsigned size) {
    ptxemu_enter_library();
    int saved = errno;
    struct ptxemu_stack stack;
    ptxemu_read_stack(&stack, 2, entry); /* less this function and the entry point */

    calls_in_progress++;
    take_lock();
    if (!token) connect_process();
    if (!thread_connection) connect_thread();
    send_deferred();
    drop_lock();

    struct request request = {entry, size};
    result value = {0};
    if (size) memcpy(request.body, args, size);
    int repeat = fill_from_template(&request);
    word *frames = request.body + request.size / sizeof(word);
    memcpy(frames, stack.returns, stack.count * sizeof(word));
    int count = stack.count + ptxemu_python_frames(frames + stack.count, MAX_PYTHON_FRAMES);
    if (repeat) {
        async_launches++; /* first, so that the count covers every launch that is ahead of this one */
        transmit(async_socket, &request, count, NULL);
    } else {
        request.stack = &stack;
        value = round_trip(&request, count);
    }
    calls_in_progress--;
    if (entry != RELEASE) ptxemu_resume_quarantine();
    ptxemu_leave_library();
    errno = saved;
    return value;
}
