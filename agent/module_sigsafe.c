#include "agent/module.h"

#include "agent/arch.h"
#include "agent/session.h"

bool module_find(uintptr_t pc, struct wire_module *ret_module)
{
    const struct wire_shared *shared = session.shared;
    const volatile struct wire_module_list *list =
        &shared->lists[__atomic_load_n(&shared->active_list, __ATOMIC_ACQUIRE) % 2];
    uint32_t low = 0, high = list->count % (WIRE_MAX_MODULES + 1);
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (pc < list->modules[middle].start) {
            high = middle;
        } else if (pc >= list->modules[middle].end) {
            low = middle + 1;
        } else {
            struct wire_module module = list->modules[middle];
            if (module.mark_address && peek(module.mark_address) != module.mark_value)
                return false;
            *ret_module = module;
            return true;
        }
    }
    return false;
}

static struct wire_unwind_row search(const struct wire_module *module, uint32_t address)
{
    const struct wire_unwind_row *rows =
        (const void *)((const char *)session.shared + wire_rows_offset(session.ring_bytes));
    if (module->first_row > WIRE_MAX_ROWS || module->row_count > WIRE_MAX_ROWS - module->first_row)
        return (struct wire_unwind_row){0};
    rows += module->first_row;
    uint32_t low = 0, high = module->row_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (rows[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? rows[low - 1] : (struct wire_unwind_row){0};
}

struct wire_unwind_row module_rule(const struct wire_module *module, uintptr_t pc)
{
    struct cache cache = {session.caches->rules, RULE_CACHE_BITS, UINT64_MAX};
    uint32_t address = (uint32_t)(pc - module->bias);
    uint64_t key = (uint64_t)module->file << 32 | address;
    union {
        uint64_t word;
        struct wire_unwind_row row;
    } rule = {cache_get(cache, key).value};
    if (!rule.word) {
        rule.row = search(module, address);
        cache_put(cache, key, rule.word);
    }
    return rule.row;
}
