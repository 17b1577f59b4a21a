/* Records the bounds and lifetime of glibc's heap blocks, for ptxemu to read when a copy uses host memory.
 * Package hostmem declares the same layouts, and docs/internals/host-memory.md has the design.
 *
 * Every allocation of every process passes through here, so this file alone is compiled with optimisation.
 * With any other allocator behind us, calls are passed on and nothing is recorded. */
#define _GNU_SOURCE
#include "core.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int ptxemu_is_connected(void);
int ptxemu_may_watch(void);

#define INLINE static inline __attribute__((always_inline))
#define SLOW_PATH static __attribute__((noinline, cold))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define CALLER ((word)__builtin_return_address(0))

/* A block is listed by the granule that it starts in. Its chunk's size picks a table whose granule is no larger, so two
 * live blocks never share an entry. */
enum { TINY_SHIFT = 5, SMALL_SHIFT = 8, MEDIUM_SHIFT = 14, LARGE_SHIFT = 20, HUGE_SHIFT = 26, LEAF_SHIFT = 28, ADDRESS_BITS = 48 };
enum { MAX_HUGE = 1024, MAX_MAPPINGS = 256 };
enum { UNUSED, LIVE, WATCHED, FREED }; /* ptxemu makes a block WATCHED to hear of its release */

struct record {
    word base, size, allocated_at;
    word state; /* for a freed block, the address that free returned to */
};

/* A tiny block's entry has its state, the bit of its address that the granule leaves out, and its size. */
typedef unsigned short tiny_record;
enum { STATE_MASK = 3, ODD_HALF = 16, SIZE_SHIFT = 8 };

struct leaf {
    tiny_record tiny[1 << (LEAF_SHIFT - TINY_SHIFT)];
    struct record small[1 << (LEAF_SHIFT - SMALL_SHIFT)];
    struct record medium[1 << (LEAF_SHIFT - MEDIUM_SHIFT)];
    struct record large[1 << (LEAF_SHIFT - LARGE_SHIFT)];
};

struct ptxemu_heap {
    word recording; /* every block that glibc has handed out is listed */
    word shadow_offset; /* AddressSanitizer's, if the process has that */
    word mappings_watched;
    struct { word start, end; } mappings[MAX_MAPPINGS]; /* ptxemu lists those whose release it wants to hear of */
    word huge_used;
    struct record huge[MAX_HUGE];
    struct leaf *leaves[1 << (ADDRESS_BITS - LEAF_SHIFT)];
} ptxemu_heap;

#define heap ptxemu_heap
#define LEAF_OF(address) heap.leaves[(address) >> LEAF_SHIFT & ((1 << (ADDRESS_BITS - LEAF_SHIFT)) - 1)]
#define ENTRY(table, shift, address) (&(table)[((address) & ((1 << LEAF_SHIFT) - 1)) >> (shift)])

/* glibc keeps a chunk's size, and three flags, in the word before the block. The fourth flag is ours. */
enum { CHUNK_ALIGN = 16, IS_MMAPPED = 2, IS_ISOLATED = 8 };
INLINE word chunk_size(word block) { return ((word *)block)[-1] & -CHUNK_ALIGN; }

/* The allocator behind us. */

#define ALLOCATOR(X) X(malloc) X(free) X(calloc) X(realloc) X(memalign) X(aligned_alloc) X(posix_memalign) X(valloc) X(pvalloc) X(malloc_usable_size)
#define POINTER(name) __typeof__(name) *name;
static struct { ALLOCATOR(POINTER) } next;
static enum { NOT_STARTED, STARTING, STARTED } progress;

static void *base_of_object(void *address) {
    Dl_info object;
    return dladdr(address, &object) ? object.dli_fbase : NULL;
}

/* The first allocation comes before any second thread. Those that dlsym makes meanwhile fail, which it allows for. */
SLOW_PATH int start(void) {
    if (progress != NOT_STARTED) return progress == STARTED;
    progress = STARTING;
    void *libc = base_of_object(dlsym(RTLD_NEXT, "gnu_get_libc_version"));
    int all_glibc = libc != NULL;
#define FIND(name) next.name = dlsym(RTLD_NEXT, #name);
    ALLOCATOR(FIND)
    all_glibc = all_glibc && base_of_object(next.malloc) == libc && base_of_object(next.free) == libc;
    if (all_glibc) syscall(SYS_madvise, (word)heap.leaves & -(word)getpagesize(), sizeof heap.leaves, MADV_NOHUGEPAGE);
    heap.recording = all_glibc;
    progress = STARTED;
    return 1;
}

INLINE int started(void) { return LIKELY(progress == STARTED) || start(); }

/* Under the race check, a block that may become a buffer gets pages of its own, so that protecting them troubles no lock or system call.
 * It is carved from a larger one, since glibc's memalign fragments the heap. The two words before it are that block and a chunk's header. */

static word isolation_page; /* zero unless blocks are isolated */

INLINE int isolates(size_t size) { return isolation_page && size >= isolation_page / 2 && size <= PTRDIFF_MAX / 2; }
INLINE word whole_pages(word size) { return (size + isolation_page - 1) & -isolation_page; }
INLINE size_t carrier_size(size_t size) { return whole_pages(size) + isolation_page + 2 * CHUNK_ALIGN; }
INLINE int is_isolated(void *block) { return isolation_page && block && whole_pages((word)block) == (word)block && ((word *)block)[-1] & IS_ISOLATED; }
INLINE void *carrier_of(void *block) { return is_isolated(block) ? ((void **)block)[-2] : block; }

static void *isolate(void *carrier, size_t size) {
    if (!carrier) return NULL;
    word *block = (word *)whole_pages((word)carrier + 3 * CHUNK_ALIGN); /* glibc overwrites the start of a block that it frees */
    block[-2] = (word)carrier;
    block[-1] = whole_pages(size) | IS_ISOLATED | ((word *)carrier)[-1] & IS_MMAPPED;
    return block;
}

/* The tables. */

SLOW_PATH struct leaf *add_leaf(word address) {
    int saved = errno;
    struct leaf *none = NULL;
    void *leaf = (void *)syscall(SYS_mmap, NULL, sizeof *none, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1L, 0L);
    if (leaf == MAP_FAILED) {
        heap.recording = 0;
    } else if (__atomic_compare_exchange_n(&LEAF_OF(address), &none, leaf, 0, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
        syscall(SYS_madvise, leaf, sizeof *none, MADV_NOHUGEPAGE);
    } else {
        syscall(SYS_munmap, leaf, sizeof *none);
    }
    errno = saved;
    return LEAF_OF(address);
}

/* Returns the entry of a live huge block. If there is none, it takes a free entry or returns null. */
SLOW_PATH struct record *huge_record(word block, int take) {
    for (struct record *r = heap.huge; r < heap.huge + heap.huge_used; r++) {
        if (r->base == block && (r->state == LIVE || r->state == WATCHED)) return r;
    }
    for (word i = 0; take && i < MAX_HUGE; i++) {
        word state = heap.huge[i].state;
        if (state == LIVE || state == WATCHED || !__sync_bool_compare_and_swap(&heap.huge[i].state, state, LIVE)) continue;
        if (state == UNUSED) __sync_fetch_and_add(&heap.huge_used, 1);
        return &heap.huge[i];
    }
    return NULL;
}

INLINE struct record *record_of(struct leaf *leaf, word block, word chunk, int take) {
    if (chunk < 1 << MEDIUM_SHIFT) return ENTRY(leaf->small, SMALL_SHIFT, block);
    if (chunk < 1 << LARGE_SHIFT) return ENTRY(leaf->medium, MEDIUM_SHIFT, block);
    if (chunk < 1 << HUGE_SHIFT) return ENTRY(leaf->large, LARGE_SHIFT, block);
    return huge_record(block, take);
}

INLINE void enter(struct leaf *leaf, word block, word chunk, word size, word caller, word state) {
    if (LIKELY(chunk < 1 << SMALL_SHIFT)) {
        *ENTRY(leaf->tiny, TINY_SHIFT, block) = size << SIZE_SHIFT | block & ODD_HALF | state;
        return;
    }
    struct record *r = record_of(leaf, block, chunk, 1);
    if (r) *r = (struct record){block, size, caller, state};
}

INLINE void *list(void *pointer, word size, word caller, word state) {
    word block = (word)pointer;
    if (!LIKELY(pointer && heap.recording)) return pointer;
    struct leaf *leaf = LEAF_OF(block);
    if (!LIKELY(leaf) && !(leaf = add_leaf(block))) return pointer;
    enter(leaf, block, chunk_size(block), size, caller, state);
    return pointer;
}

/* Marks a block as freed, and returns its entry as it was. That is UNUSED for a block that is not listed. */
INLINE struct record unlist(void *pointer, word caller) {
    word block = (word)pointer;
    struct leaf *leaf = LEAF_OF(block);
    if (!LIKELY(leaf && pointer)) return (struct record){0};
    word chunk = chunk_size(block);
    if (LIKELY(chunk < 1 << SMALL_SHIFT)) {
        tiny_record *entry = ENTRY(leaf->tiny, TINY_SHIFT, block), was = *entry;
        *entry = was | FREED;
        return (struct record){block, was >> SIZE_SHIFT, 0, was & STATE_MASK};
    }
    struct record *r = record_of(leaf, block, chunk, 0);
    if (!r || r->base != block) return (struct record){0};
    struct record was = *r;
    r->state = caller;
    return was;
}

/* Inlined, so that the stack that ptxemu gets starts at the program's call. */
INLINE void tell_release(word start, word size, word how) {
    word args[] = {start, size, how};
    if (ptxemu_is_connected()) ptxemu_call(RELEASE, args, sizeof args);
}

enum { BY_FREE, BY_REALLOC, BY_MUNMAP, BY_MREMAP, BY_SHRINKING };

/* Each thread keeps the small blocks that it frees, and hands them out again. That is quicker than glibc, and so pays for
 * the tables. */

enum { MAX_CACHED_CHUNK = 1024, CACHE_BYTES = 1 << 20, MIN_CHUNK = 32 };

/* The first blocks that it frees after each call of CUDA's are kept from reuse for a while, so that a copy through a stale pointer
 * does not find a new block there. The cost is so tied to that of the calls. */
enum { QUARANTINE_BLOCKS = 64, QUARANTINE_BYTES = 4 << 20 };

static __thread __attribute__((tls_model("initial-exec"))) struct {
    word room; /* in bytes; zero until the thread first frees, and once it is ending */
    word closed;
    word recent_frees; /* since its last call, up to QUARANTINE_BLOCKS */
    struct { word oldest, count, bytes; void *blocks[QUARANTINE_BLOCKS]; } quarantine;
    void *first[MAX_CACHED_CHUNK / CHUNK_ALIGN + 1]; /* by chunk size; a block's first word leads to the next */
} cache;

static pthread_key_t cache_key;
static int caching;

void ptxemu_resume_quarantine(void) { cache.recent_frees = 0; }

static void free_oldest(void) {
    void *block = cache.quarantine.blocks[cache.quarantine.oldest++ % QUARANTINE_BLOCKS];
    cache.quarantine.count--;
    cache.quarantine.bytes -= chunk_size((word)block);
    next.free(carrier_of(block));
}

/* Says whether it has taken the block. One with a mapping of its own is better unmapped, which shows that it is free. */
static int quarantine(void *block) {
    word chunk = chunk_size((word)block);
    if (!caching || cache.closed || chunk > QUARANTINE_BYTES || ((word *)block)[-1] & IS_MMAPPED) return 0;
    while (cache.quarantine.count == QUARANTINE_BLOCKS || cache.quarantine.bytes + chunk > QUARANTINE_BYTES) free_oldest();
    cache.quarantine.blocks[(cache.quarantine.oldest + cache.quarantine.count++) % QUARANTINE_BLOCKS] = block;
    cache.quarantine.bytes += chunk;
    return 1;
}

SLOW_PATH void empty_cache(void) {
    while (cache.quarantine.count) free_oldest();
    for (int i = 0; i <= MAX_CACHED_CHUNK / CHUNK_ALIGN; i++) {
        for (void *block; (block = cache.first[i]);) {
            cache.first[i] = *(void **)block;
            next.free(block);
        }
    }
    if (!caching || cache.closed) return;
    cache.room = CACHE_BYTES;
    pthread_setspecific(cache_key, &cache);
}

static void close_cache(void *unused) {
    cache.closed = 1;
    empty_cache();
    cache.room = 0;
}

/* The replacements. */

static __attribute__((noinline)) void *allocate(size_t size, word caller) {
    if (!started()) return NULL;
    return list(isolates(size) ? isolate(next.malloc(carrier_size(size)), size) : next.malloc(size), size, caller, LIVE);
}

void *malloc(size_t size) {
    if (!LIKELY(size <= MAX_CACHED_CHUNK - sizeof(word))) return allocate(size, CALLER);
    word chunk = (size + sizeof(word) + CHUNK_ALIGN - 1) & -CHUNK_ALIGN;
    if (chunk < MIN_CHUNK) chunk = MIN_CHUNK;
    void **block = cache.first[chunk / CHUNK_ALIGN];
    if (!block) return allocate(size, CALLER);
    cache.first[chunk / CHUNK_ALIGN] = *block;
    cache.room += chunk;
    enter(LEAF_OF((word)block), (word)block, chunk, size, CALLER, LIVE);
    return block;
}

void *calloc(size_t count, size_t size) {
    size_t bytes;
    if (!started()) return NULL;
    int isolated = !__builtin_mul_overflow(count, size, &bytes) && isolates(bytes);
    return list(isolated ? isolate(next.calloc(1, carrier_size(bytes)), bytes) : next.calloc(count, size), bytes, CALLER, LIVE);
}

/* An isolated block has any valid alignment up to a page's. */
INLINE int isolates_aligned(size_t align, size_t size) { return isolates(size) && align >= sizeof(void *) && isolation_page % align == 0; }

void *memalign(size_t align, size_t size) {
    if (isolates_aligned(align, size)) return allocate(size, CALLER);
    return started() ? list(next.memalign(align, size), size, CALLER, LIVE) : NULL;
}

void *aligned_alloc(size_t align, size_t size) {
    if (isolates_aligned(align, size)) return allocate(size, CALLER);
    return started() ? list(next.aligned_alloc(align, size), size, CALLER, LIVE) : NULL;
}

void *valloc(size_t size) { return started() ? list(next.valloc(size), size, CALLER, LIVE) : NULL; }

void *pvalloc(size_t size) {
    size_t page = getpagesize();
    return started() ? list(next.pvalloc(size), (size + page - 1) & -page, CALLER, LIVE) : NULL;
}

int posix_memalign(void **block, size_t align, size_t size) {
    void *isolated = isolates_aligned(align, size) ? allocate(size, CALLER) : NULL;
    if (isolated) {
        *block = isolated;
        return 0;
    }
    int failed = started() ? next.posix_memalign(block, align, size) : ENOMEM;
    if (!failed) list(*block, size, CALLER, LIVE);
    return failed;
}

/* Marks a block as freed if it is live, is not watched, and fits in the cache. Returns its chunk's size if so, or else 0. */
INLINE word unlist_for_cache(word block, word caller) {
    struct leaf *leaf = LEAF_OF(block);
    if (!LIKELY(leaf)) return 0;
    word chunk = chunk_size(block);
    if (!LIKELY(chunk <= cache.room)) return 0;
    if (LIKELY(chunk < 1 << SMALL_SHIFT)) {
        tiny_record *entry = ENTRY(leaf->tiny, TINY_SHIFT, block);
        if (!LIKELY((*entry & (STATE_MASK | ODD_HALF)) == (block & ODD_HALF | LIVE))) return 0;
        *entry |= FREED;
        return chunk;
    }
    struct record *r = ENTRY(leaf->small, SMALL_SHIFT, block);
    if (chunk > MAX_CACHED_CHUNK || r->base != block || r->state != LIVE) return 0;
    r->state = caller;
    return chunk;
}

/* free jumps to this, which so takes its place on the stack. */
static __attribute__((noinline)) void release(void *block, word caller) {
    if (!started()) return;
    struct record was = unlist(block, caller);
    if (!LIKELY(was.state != WATCHED)) tell_release(was.base, was.size, BY_FREE);
    /* A block that is freed twice must reach glibc twice, to be caught there. */
    if (was.state >= FREED || was.state == LIVE && cache.room < MAX_CACHED_CHUNK && !cache.closed) empty_cache();
    if (cache.recent_frees < QUARANTINE_BLOCKS) {
        cache.recent_frees++;
        if ((was.state == LIVE || was.state == WATCHED) && quarantine(block)) return;
    }
    next.free(carrier_of(block));
}

void free(void *block) {
    if (!block) return;
    word chunk = LIKELY(cache.recent_frees == QUARANTINE_BLOCKS) ? unlist_for_cache((word)block, CALLER) : 0;
    if (!LIKELY(chunk)) return release(block, CALLER);
    *(void **)block = cache.first[chunk / CHUNK_ALIGN];
    cache.first[chunk / CHUNK_ALIGN] = block;
    cache.room -= chunk;
}

/* realloc for an isolated block. One that outgrows its pages becomes an ordinary one, which glibc can go on growing in place. */
static void *resize_isolated(void *block, size_t size) {
    word room = chunk_size((word)block);
    if (size <= room && size >= room / 2) return block;
    void *resized = size ? next.malloc(size) : NULL;
    if (resized) memcpy(resized, block, size < room ? size : room);
    if (resized || !size) next.free(carrier_of(block));
    return resized;
}

void *realloc(void *block, size_t size) {
    if (!started()) return NULL;
    struct record was = unlist(block, CALLER); /* first, since another thread may be given the address at once */
    void *resized = is_isolated(block) ? resize_isolated(block, size) : next.realloc(block, size);
    if (!resized && size) {
        if (was.state != UNUSED) list(block, was.size, was.allocated_at, was.state);
        return NULL;
    }
    int watched = was.state == WATCHED;
    if (watched && resized != block) tell_release(was.base, was.size, BY_REALLOC);
    if (watched && resized == block && size < was.size) tell_release(was.base, was.size, BY_SHRINKING);
    return list(resized, size, CALLER, watched && resized == block ? WATCHED : LIVE);
}

/* A program that asks may use all that it is told of. */
size_t malloc_usable_size(void *block) {
    size_t usable = !started() ? 0 : is_isolated(block) ? chunk_size((word)block) : next.malloc_usable_size(block);
    if (!usable) return 0;
    struct record was = unlist(block, FREED);
    if (was.state != UNUSED) list(block, usable, was.allocated_at, was.state);
    return usable;
}

int ptxemu_in_free(void *instruction) {
    enum { PROLOGUE = 256 }; /* bytes of code within which free reads the chunk's header */
    return started() && (word)instruction - (word)next.free < PROLOGUE;
}

/* Mappings. */

static int (*next_munmap)(void *, size_t);
static void *(*next_mremap)(void *, size_t, size_t, int, ...);

static int is_watched(word start, word size) {
    for (word i = 0; i < heap.mappings_watched; i++) {
        if (start < heap.mappings[i].end && heap.mappings[i].start < start + size) return 1;
    }
    return 0;
}

int munmap(void *start, size_t size) {
    if (is_watched((word)start, size)) tell_release((word)start, size, BY_MUNMAP);
    return next_munmap ? next_munmap(start, size) : syscall(SYS_munmap, start, size);
}

void *mremap(void *start, size_t size, size_t new_size, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & ~MREMAP_MAYMOVE ? va_arg(rest, void *) : NULL;
    va_end(rest);
    void *moved = next_mremap ? next_mremap(start, size, new_size, flags, wanted) : (void *)syscall(SYS_mremap, start, size, new_size, flags, wanted);
    word kept = moved == start ? (new_size + getpagesize() - 1) & -(word)getpagesize() : 0;
    if (moved != MAP_FAILED && kept < size && is_watched((word)start + kept, size - kept)) tell_release((word)start + kept, size - kept, BY_MREMAP);
    return moved;
}

/* Start-up. */

/* Reports whether the program's calls reach us. They do not if its executable has an allocator of its own. */
static int sees_calls(void) {
    void *(*programs_malloc)(size_t) = dlsym(RTLD_DEFAULT, "malloc");
    void (*programs_free)(void *) = dlsym(RTLD_DEFAULT, "free");
    word block = (word)programs_malloc(1);
    volatile tiny_record *entry = LEAF_OF(block) ? ENTRY(LEAF_OF(block)->tiny, TINY_SHIFT, block) : NULL;
    int listed = entry && (*entry & STATE_MASK) == LIVE;
    programs_free((void *)block);
    return listed && (*entry & STATE_MASK) == FREED;
}

#define OWN(name) static __typeof__(name) own_##name __attribute__((alias(#name)));
ALLOCATOR(OWN)

__attribute__((weak)) void __asan_get_shadow_mapping(size_t *scale, size_t *offset);

__attribute__((constructor)) static void find_shadow(void) {
    enum { USUAL_SCALE = 3 };
    size_t scale = 0, offset = 0;
    if (__asan_get_shadow_mapping) __asan_get_shadow_mapping(&scale, &offset);
    if (scale == USUAL_SCALE) heap.shadow_offset = offset;
}

/* A library opened with RTLD_DEEPBIND, and ctypes, look in libc itself. A block that they took unseen would seem still to be
 * free, so libc's own symbols are made to lead here. */
__attribute__((constructor)) static void take_over_libc(void) {
    next_munmap = dlsym(RTLD_NEXT, "munmap");
    next_mremap = dlsym(RTLD_NEXT, "mremap");
    if (!started() || !heap.recording) return;
#define MOVE(name) {next.name, own_##name},
    struct ptxemu_move moves[] = {ALLOCATOR(MOVE)};
    if (sees_calls()) {
        ptxemu_move_symbols(moves, sizeof moves / sizeof *moves);
        caching = !pthread_key_create(&cache_key, close_cache);
        if (ptxemu_may_watch()) isolation_page = getpagesize();
    } else {
        heap.recording = 0;
    }
}
