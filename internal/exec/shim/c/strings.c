/* libc's string functions load whole vectors, from before an operand's start to past its end, so a load of theirs says little of
 * which bytes the program asked for. Once pages are protected, their callers are led through wrappers. A function that has
 * faulted is let through, and the bytes that it had to read are checked when it returns. */
#define _GNU_SOURCE
#include "core.h"
#include "watch.h"

#include <wchar.h>

/* Which of its first two arguments a function reads, and where it stops. */
enum {
    FIRST = 1, SECOND = 2, BOTH = FIRST | SECOND,
    TO_NULL = 1 << 2,
    TO_DIFFERENCE = 1 << 3,
    TO_RESULT = 1 << 4,   /* a pointer into the first, or null */
    FROM_RESULT = 1 << 5, /* the same, for one that reads backwards */
    TO_INDEX = 1 << 6,    /* which it returns */
    TO_COUNT2 = 1 << 7, TO_COUNT3 = 1 << 8, /* of elements, in its second or third argument */
    WIDE = 1 << 9,
    COMPARES = BOTH | TO_NULL | TO_DIFFERENCE, SEARCHES = FIRST | TO_NULL | TO_RESULT,
};

#define FUNCTIONS(X) \
    X(strlen, FIRST | TO_NULL) X(strnlen, FIRST | TO_NULL | TO_COUNT2) X(strrchr, FIRST | TO_NULL) \
    X(strchr, SEARCHES) X(strchrnul, SEARCHES) X(strpbrk, SEARCHES | SECOND) X(strstr, SEARCHES | SECOND) \
    X(strspn, BOTH | TO_NULL | TO_INDEX) X(strcspn, BOTH | TO_NULL | TO_INDEX) \
    X(strcmp, COMPARES) X(strncmp, COMPARES | TO_COUNT3) X(strcasecmp, COMPARES) X(strncasecmp, COMPARES | TO_COUNT3) \
    X(strcasecmp_l, COMPARES) X(strncasecmp_l, COMPARES | TO_COUNT3) \
    X(strcpy, SECOND | TO_NULL) X(strncpy, SECOND | TO_NULL | TO_COUNT3) X(stpcpy, SECOND | TO_NULL) X(stpncpy, SECOND | TO_NULL | TO_COUNT3) \
    X(strcat, BOTH | TO_NULL) X(strncat, BOTH | TO_NULL | TO_COUNT3) \
    X(memchr, FIRST | TO_RESULT | TO_COUNT3) X(memrchr, FIRST | FROM_RESULT | TO_COUNT3) X(rawmemchr, FIRST | TO_RESULT) \
    X(memcmp, BOTH | TO_COUNT3) X(bcmp, BOTH | TO_COUNT3) X(__memcmpeq, BOTH | TO_COUNT3) \
    X(wcslen, WIDE | FIRST | TO_NULL) X(wcsnlen, WIDE | FIRST | TO_NULL | TO_COUNT2) X(wcsrchr, WIDE | FIRST | TO_NULL) \
    X(wcschr, WIDE | SEARCHES) X(wcscmp, WIDE | COMPARES) X(wcsncmp, WIDE | COMPARES | TO_COUNT3) \
    X(wcscpy, WIDE | SECOND | TO_NULL) X(wcsncpy, WIDE | SECOND | TO_NULL | TO_COUNT3) \
    X(wcpcpy, WIDE | SECOND | TO_NULL) X(wcpncpy, WIDE | SECOND | TO_NULL | TO_COUNT3) \
    X(wcscat, WIDE | BOTH | TO_NULL) X(wcsncat, WIDE | BOTH | TO_NULL | TO_COUNT3) \
    X(wmemchr, WIDE | FIRST | TO_RESULT | TO_COUNT3) X(wmemcmp, WIDE | BOTH | TO_COUNT3)

typedef word (*string_function)(word, word, word, word);

/* The wrapped call that the thread is in. */
struct scan { int over_reads, faulted; };
static __thread struct scan *scan __attribute__((tls_model("initial-exec")));

int ptxemu_read_in_string_function(void) {
    if (!scan) return 0;
    scan->faulted = 1;
    return scan->over_reads;
}

static word element(word start, word index, int reads) { return reads & WIDE ? ((wchar_t *)start)[index] : ((unsigned char *)start)[index]; }

/* Returns how many elements of an operand a call has read. Letters that differ only in case count as the same. */
static word elements_read(int reads, int operand, const word *args, word result) {
    enum { CASE_BIT = 0x20 };
    word most = reads & TO_COUNT2 ? args[1] : reads & TO_COUNT3 ? args[2] : ~0ull;
    if (operand == 0 && reads & TO_INDEX) return result + 1;
    if (operand == 0 && reads & TO_RESULT && result) return (result - args[0]) / (reads & WIDE ? sizeof(wchar_t) : 1) + 1;
    for (word i = 0; i < most && reads & TO_NULL; i++) {
        word own = element(args[operand], i, reads), other = reads & TO_DIFFERENCE ? element(args[!operand], i, reads) : own;
        if (!own || !other || (own ^ other) & ~CASE_BIT) return i + 1;
    }
    return most;
}

static word call_and_check(string_function real, int reads, word a, word b, word c, word d) {
    /* One that reads all of a given size starts no load outside that, so a race in a large buffer is caught at its first fault. */
    struct scan own = {reads & (TO_NULL | TO_RESULT | FROM_RESULT)}, *outer = scan;
    scan = &own;
    word result = real(a, b, c, d), args[] = {a, b, c}, sizes[2] = {0};
    for (int i = 0; i < 2 && own.faulted; i++) {
        if (reads & FIRST << i) sizes[i] = elements_read(reads, i, args, result) * (reads & WIDE ? sizeof(wchar_t) : 1);
    }
    scan = outer;
    if (!own.faulted) return result;
    word skipped = reads & FROM_RESULT && result ? result - a : 0;
    ptxemu_check_buffer((char *)a + skipped, sizes[0] - skipped, 0);
    ptxemu_check_buffer((char *)b, sizes[1], 0);
    return result;
}

#define INDEX(name, reads) index_of_##name,
enum { FUNCTIONS(INDEX) };

#define WRAP(name, reads)                                                                            \
    static word wrap_##name(word a, word b, word c, word d) {                                        \
        return call_and_check(ptxemu_string_functions[index_of_##name].real, reads, a, b, c, d);     \
    }
FUNCTIONS(WRAP)

#define LIST(name, reads) {#name, wrap_##name},
struct ptxemu_wrapped ptxemu_string_functions[] = {FUNCTIONS(LIST) {0}};
