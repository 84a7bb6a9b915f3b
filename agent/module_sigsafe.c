#include "agent/module.h"

#include "agent/search.h"
#include "agent/session.h"

union rule {
    uint64_t word;
    struct wire_unwind_row row;
};

/* A JVM has some twenty modules. Which list is in use is not known until its own line arrives. */
void module_prefetch(void)
{
    for (size_t at = 0; at < 24 * sizeof(struct wire_module); at += 64) {
        __builtin_prefetch((const char *)&session.shared->lists[0] + at);
        __builtin_prefetch((const char *)&session.shared->lists[1] + at);
    }
}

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

static uintptr_t row_at(const struct wire_module *module, uintptr_t number)
{
    return (uintptr_t)session.shared + wire_rows_offset(session.ring_bytes) +
           (module->first_row + number) * sizeof(struct wire_unwind_row);
}

static uintptr_t bucket_of(const struct wire_module *module, uint32_t address)
{
    return row_at(module, module->row_count) + (address >> WIRE_BUCKET_SHIFT) * sizeof(uint32_t);
}

/* Reads are guarded, so the numbers in `module` need not be true. */
static struct wire_unwind_row search(const struct wire_module *module, uint32_t address)
{
    union rule rule = {0};
    if ((address >> WIRE_BUCKET_SHIFT) + 1 < module->bucket_count) {
        uintptr_t bucket = bucket_of(module, address), low = peek32(bucket);
        uintptr_t count = (peek32(bucket + sizeof(uint32_t)) - low) % (2 << WIRE_BUCKET_SHIFT);
        low += search_below(row_at(module, low), sizeof rule.row, count, (int32_t)(address + 1));
        rule.word = low ? peek(row_at(module, low - 1)) : 0;
    }
    return rule.row;
}

static struct cache rule_cache(void)
{
    return (struct cache){session.caches->rules, RULE_CACHE_BITS, UINT64_MAX};
}

static uint64_t rule_key(const struct wire_module *module, uintptr_t pc)
{
    return (uint64_t)module->file << 32 | (uint32_t)(pc - module->bias);
}

void module_scout(const struct wire_module *module, struct frame frame)
{
    enum {
        MAX_FRAMES = 32,
        MAX_STEP_BYTES = 64 << 10
    };
    __builtin_prefetch((const void *)bucket_of(module, (uint32_t)rule_key(module, frame.pc)));
    for (unsigned i = 0; i < MAX_FRAMES && frame.fp - frame.sp < MAX_STEP_BYTES; i++) {
        frame = arch_caller_by_fp(frame.fp);
        if (frame.pc < module->start || frame.pc >= module->end)
            break;
        __builtin_prefetch(cache_ways(rule_cache(), rule_key(module, frame.pc - 1)));
    }
}

struct wire_unwind_row module_rule(const struct wire_module *module, uintptr_t pc, bool is_return)
{
    uint64_t key = rule_key(module, pc);
    union rule rule = {is_return ? cache_get(rule_cache(), key).value : 0};
    if (!rule.word) {
        rule.row = search(module, (uint32_t)key);
        if (is_return)
            cache_put(rule_cache(), key, rule.word);
    }
    return rule.row;
}
