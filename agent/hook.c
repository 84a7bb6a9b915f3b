#include "agent/hook.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/arch.h"
#include "agent/vm.h"

typedef int set_specific_fn(pthread_key_t key, const void *value);

static hook_listener *current_listener;
static set_specific_fn *displaced;
static uintptr_t got_slot;

static int set_specific(pthread_key_t key, const void *value)
{
    int result = displaced(key, value);
    hook_listener *listener = __atomic_load_n(&current_listener, __ATOMIC_ACQUIRE);
    if (listener)
        listener(key, value);
    return result;
}

/* glibc relocates the addresses in the dynamic section; musl leaves them. */
static uintptr_t dynamic_value(const struct dl_phdr_info *library, const Elf64_Dyn *entry, long tag)
{
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    uintptr_t value = entry->d_tag == tag ? entry->d_un.d_ptr : 0;
    bool is_size = tag == DT_RELASZ || tag == DT_PLTRELSZ;
    return value && !is_size && value < library->dlpi_addr ? value + library->dlpi_addr : value;
}

static void search_relocations(const struct dl_phdr_info *library, const Elf64_Dyn *dynamic,
                               long table_tag, long size_tag)
{
    const Elf64_Sym *symbols = (const void *)dynamic_value(library, dynamic, DT_SYMTAB);
    const char *names = (const char *)dynamic_value(library, dynamic, DT_STRTAB);
    const Elf64_Rela *table = (const void *)dynamic_value(library, dynamic, table_tag);
    if (!symbols || !names || !table)
        return;
    /* From the end: libjvm starts with megabytes of relative relocations, best left on disk. */
    for (size_t i = dynamic_value(library, dynamic, size_tag) / sizeof *table; i-- && !got_slot;) {
        uint64_t type = ELF64_R_TYPE(table[i].r_info), symbol = ELF64_R_SYM(table[i].r_info);
        if ((type == ARCH_GOT_CALL || type == ARCH_GOT_DATA) &&
            strcmp(names + symbols[symbol].st_name, "pthread_setspecific") == 0)
            got_slot = library->dlpi_addr + table[i].r_offset;
    }
}

static int search_if_libjvm(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    const Elf64_Dyn *dynamic = NULL;
    bool is_libjvm = false;
    for (const Elf64_Phdr *p = library->dlpi_phdr; p < library->dlpi_phdr + library->dlpi_phnum;
         p++) {
        uintptr_t start = library->dlpi_addr + p->p_vaddr;
        if (p->p_type == PT_DYNAMIC)
            dynamic = (const Elf64_Dyn *)start;
        is_libjvm |= p->p_type == PT_LOAD && vm.library_address - start < p->p_memsz;
    }
    if (is_libjvm && dynamic) {
        search_relocations(library, dynamic, DT_JMPREL, DT_PLTRELSZ);
        search_relocations(library, dynamic, DT_RELA, DT_RELASZ);
    }
    return is_libjvm;
}

/* Leaves the page as it found it: another tool may count on having made it writable. */
static void store(set_specific_fn *function)
{
    poke(got_slot, (uintptr_t)function);
    uintptr_t page_bytes = (uintptr_t)getpagesize();
    void *page = (void *)(got_slot & -page_bytes);
    if (peek(got_slot) != (uintptr_t)function &&
        mprotect(page, page_bytes, PROT_READ | PROT_WRITE) == 0) {
        poke(got_slot, (uintptr_t)function);
        mprotect(page, page_bytes, PROT_READ);
    }
}

void hook_thread_keys(hook_listener *listener)
{
    static bool searched;
    if (!searched)
        dl_iterate_phdr(search_if_libjvm, NULL);
    searched = true;
    __atomic_store_n(&current_listener, listener, __ATOMIC_RELEASE);
    if (!got_slot)
        return;

    /* A hook that came after ours may call ours, so it is never displaced in turn. */
    set_specific_fn *current = (set_specific_fn *)peek(got_slot);
    if (listener && current != set_specific &&
        (!displaced || current == displaced || current == pthread_setspecific)) {
        __atomic_store_n(&displaced, current, __ATOMIC_RELEASE);
        store(set_specific);
    } else if (!listener && current == set_specific) {
        store(displaced);
    }
}
