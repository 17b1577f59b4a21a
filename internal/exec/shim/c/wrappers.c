/* Leads the program's calls of some of libc's functions through strings.c and locks.c. That begins only when pages are first
 * protected, since these are called too often to be replaced in every process. */
#define _GNU_SOURCE
#include "core.h"
#include "watch.h"

#include <dlfcn.h>
#include <string.h>

static struct ptxemu_wrapped *const tables[] = {ptxemu_string_functions, ptxemu_lock_functions, NULL};

#define EACH_FUNCTION(f) \
    for (struct ptxemu_wrapped *const *table = tables; *table; table++) for (struct ptxemu_wrapped *f = *table; f->name; f++)

void ptxemu_find_wrapped_functions(void *libc) {
    EACH_FUNCTION(f) {
        void *real = dlsym(libc, f->name);
        if (real == dlsym(RTLD_DEFAULT, f->name)) f->real = real; /* or else a sanitizer has its own, which calls libc's */
    }
}

static void *wrapper_for(const char *unbound, void *bound) {
    EACH_FUNCTION(f) {
        if (f->real && (unbound ? *unbound == *f->name && !strcmp(unbound, f->name) : bound == f->real)) return f->wrapper;
    }
    return NULL;
}

static int count_loads(struct dl_phdr_info *object, size_t size, void *loads) {
    *(word *)loads = object->dlpi_adds;
    return 1;
}

void ptxemu_wrap_functions(void) {
    static word wrapped_loads;
    word loads;
    dl_iterate_phdr(count_loads, &loads);
    if (__atomic_exchange_n(&wrapped_loads, loads, __ATOMIC_RELAXED) != loads) ptxemu_rebind_imports(wrapper_for);
}
