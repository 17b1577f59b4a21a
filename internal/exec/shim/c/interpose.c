/* Puts a wrapper in front of a shared library's function.
 *
 * Preloading a function of the same name would miss dlopen with dlsym, and would make the library seem present in every
 * process. Instead the library's dynamic symbol is changed in memory, which serves all later look-ups, and so are the
 * addresses that the loader has already stored in other objects. */
#define _GNU_SOURCE
#include "core.h"

#include <fnmatch.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* Returns the value of an entry of the object's dynamic section, or 0. */
static ElfW(Addr) dynamic_value(const struct dl_phdr_info *object, ElfW(Sxword) tag) {
    for (const ElfW(Phdr) *s = object->dlpi_phdr; s < object->dlpi_phdr + object->dlpi_phnum; s++) {
        if (s->p_type != PT_DYNAMIC) continue;
        for (const ElfW(Dyn) *entry = (void *)(object->dlpi_addr + s->p_vaddr); entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == tag) return entry->d_un.d_val;
        }
    }
    return 0;
}

static void *dynamic_table(const struct dl_phdr_info *object, ElfW(Sxword) tag) {
    ElfW(Addr) address = dynamic_value(object, tag);
    if (address && address < object->dlpi_addr) address += object->dlpi_addr; /* the loader does that only where it can write */
    return (void *)address;
}

/* Returns the number of dynamic symbols, which only a hash table records. */
static size_t count_symbols(const struct dl_phdr_info *object) {
    const uint32_t *classic = dynamic_table(object, DT_HASH);
    if (classic) return classic[1];
    const struct { uint32_t buckets, first_hashed, filter_words, shift; ElfW(Addr) filter[]; } *gnu = dynamic_table(object, DT_GNU_HASH);
    if (!gnu) return 0;
    const uint32_t *buckets = (const uint32_t *)(gnu->filter + gnu->filter_words), *chains = buckets + gnu->buckets;
    uint32_t last = 0;
    for (uint32_t i = 0; i < gnu->buckets; i++) {
        if (buckets[i] > last) last = buckets[i];
    }
    if (last < gnu->first_hashed) return gnu->first_hashed;
    while (!(chains[last - gnu->first_hashed] & 1)) last++; /* a set bit ends a chain */
    return last + 1;
}

/* Stores a word in an object, whose page may be read-only. It is never writable and executable at once. */
static void store(const struct dl_phdr_info *object, ElfW(Addr) *at, ElfW(Addr) value) {
    ElfW(Addr) page_size = getauxval(AT_PAGESZ), page = (ElfW(Addr))at & -page_size;
    int protection = PROT_READ;
    for (const ElfW(Phdr) *s = object->dlpi_phdr; s < object->dlpi_phdr + object->dlpi_phnum; s++) {
        ElfW(Addr) start = object->dlpi_addr + s->p_vaddr, end = start + s->p_memsz;
        if (s->p_type == PT_LOAD && (ElfW(Addr))at - start < s->p_memsz) {
            protection |= (s->p_flags & PF_W ? PROT_WRITE : 0) | (s->p_flags & PF_X ? PROT_EXEC : 0);
        } else if (s->p_type == PT_GNU_RELRO && page >= (start & -page_size) && page < (end & -page_size)) {
            protection = PROT_READ;
            break;
        }
    }
    if (mprotect((void *)page, page_size, PROT_READ | PROT_WRITE)) return;
    *at = value;
    mprotect((void *)page, page_size, protection);
}

static int contains(const struct dl_phdr_info *object, ElfW(Addr) address) {
    for (const ElfW(Phdr) *s = object->dlpi_phdr; s < object->dlpi_phdr + object->dlpi_phnum; s++) {
        if (s->p_type == PT_LOAD && address - (object->dlpi_addr + s->p_vaddr) < s->p_memsz) return 1;
    }
    return 0;
}

/* Either the imports whose names match a pattern go from one address to another, or a function chooses. */
struct rebinding {
    const char *pattern;
    ElfW(Addr) from, to;
    ptxemu_rebinder choose;
};

static void rebind_table(const struct dl_phdr_info *object, ElfW(Sxword) table, ElfW(Sxword) size, const struct rebinding *change) {
    const ElfW(Rela) *relocations = dynamic_table(object, table);
    size_t count = relocations ? dynamic_value(object, size) / sizeof *relocations : 0;
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    size_t unnamed = table == DT_RELA ? dynamic_value(object, DT_RELACOUNT) : 0; /* these come first, and are most */
    for (size_t i = unnamed; i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        ElfW(Addr) *slot = (ElfW(Addr) *)(object->dlpi_addr + relocations[i].r_offset);
        int imported = symbol != symbols && symbol->st_shndx == SHN_UNDEF;
        if (change->choose) {
            int unbound = imported && table == DT_JMPREL && contains(object, *slot);
            void *chosen = change->choose(unbound ? names + symbol->st_name : NULL, (void *)*slot);
            if (chosen) store(object, slot, (ElfW(Addr))chosen);
        } else if (imported && *slot == change->from && !fnmatch(change->pattern, names + symbol->st_name, 0)) {
            store(object, slot, change->to);
        }
    }
}

static int rebind(struct dl_phdr_info *object, size_t size, void *change) {
    rebind_table(object, DT_JMPREL, DT_PLTRELSZ, change);
    rebind_table(object, DT_RELA, DT_RELASZ, change);
    return 0;
}

static int rebind_others(struct dl_phdr_info *object, size_t size, void *change) {
    return contains(object, (ElfW(Addr))rebind) ? 0 : rebind(object, size, change);
}

void ptxemu_rebind_imports(ptxemu_rebinder choose) { dl_iterate_phdr(rebind_others, &(struct rebinding){.choose = choose}); }

void *ptxemu_interpose(const struct dl_phdr_info *object, const char *pattern, void *replacement) {
    ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    struct rebinding change = {pattern, 0, (ElfW(Addr))replacement};
    for (size_t i = 0, count = count_symbols(object); i < count; i++) {
        if (symbols[i].st_shndx == SHN_UNDEF || fnmatch(pattern, names + symbols[i].st_name, 0)) continue;
        change.from = object->dlpi_addr + symbols[i].st_value;
        store(object, &symbols[i].st_value, change.to - object->dlpi_addr);
        dl_iterate_phdr(rebind, &change);
    }
    return (void *)change.from;
}

struct moving {
    const struct ptxemu_move *moves, *end;
};

static int move_symbols(struct dl_phdr_info *object, size_t size, void *data) {
    const struct moving *moving = data;
    if (!contains(object, (ElfW(Addr))moving->moves->from)) return 0;
    ElfW(Addr) low = -1, high = 0;
    for (const struct ptxemu_move *m = moving->moves; m < moving->end; m++) {
        if ((ElfW(Addr))m->from < low) low = (ElfW(Addr))m->from;
        if ((ElfW(Addr))m->from > high) high = (ElfW(Addr))m->from;
    }
    ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB), *end = symbols + count_symbols(object);
    for (ElfW(Sym) *symbol = symbols; symbol < end; symbol++) {
        ElfW(Addr) address = object->dlpi_addr + symbol->st_value;
        if (address < low || address > high || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) continue;
        for (const struct ptxemu_move *m = moving->moves; m < moving->end; m++) {
            if (address == (ElfW(Addr))m->from) store(object, &symbol->st_value, (ElfW(Addr))m->to - object->dlpi_addr);
        }
    }
    return 1;
}

void ptxemu_move_symbols(const struct ptxemu_move *moves, int count) { dl_iterate_phdr(move_symbols, &(struct moving){moves, moves + count}); }
