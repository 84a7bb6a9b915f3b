#include "sidecar/native/leaves.h"

#include <sys/param.h>

#include "sidecar/native/processor.h"

#define CANDIDATES_MAX 256 /* libjvm has a few dozen functions without unwind data */

/* Puts a leaf's rule over [start, end), inside the stretch without one that rows[at] begins. */
static void insert_leaf(struct wire_unwind_row **rows, size_t *count, size_t at, uint32_t start,
                        uint32_t end)
{
    struct wire_unwind_row *items = reallocarray(*rows, *count + 2, sizeof *items);
    if (!items)
        return;
    *rows = items;
    size_t from = at + (items[at].address < start), added = end < items[at + 1].address ? 2 : 1;
    memmove(items + from + added, items + at + 1, (*count - at - 1) * sizeof *items);
    items[from] = processor_leaf_row(start);
    if (added == 2)
        items[from + 1] = (struct wire_unwind_row){end, WIRE_CFA_NONE};
    *count += from + added - at - 1;
}

void leaves_add(struct symbols *symbols, struct wire_unwind_row **rows, size_t *count)
{
    const struct ranges *named = symbols_index(symbols);
    size_t at = 0, candidates = 0;
    for (size_t i = 0; i + 1 < named->count && candidates < CANDIDATES_MAX; i++) {
        const struct range *symbol = &named->items[i];
        while (at + 1 < *count && (*rows)[at + 1].address <= symbol->start)
            at++;
        if (at + 1 >= *count || (*rows)[at].address > symbol->start ||
            (*rows)[at].cfa != WIRE_CFA_NONE || symbol[1].start == symbol->start)
            continue;
        candidates++;
        char name[SYMBOL_NAME_BYTES];
        uint32_t end = symbol->size ? symbol->start + symbol->size : symbol[1].start;
        if (symbols_read_name(symbols, symbol, name) && processor_is_jvm_leaf(name))
            insert_leaf(rows, count, at, symbol->start, MIN(end, (*rows)[at + 1].address));
    }
}
