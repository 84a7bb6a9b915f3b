#include "agent/method.h"

#include "agent/arch.h"
#include "agent/ring.h"
#include "agent/session.h"
#include "agent/vm.h"

static struct cache method_cache(void)
{
    return (struct cache){session.caches->methods, METHOD_CACHE_BITS, UINT64_MAX};
}

uint32_t method_read_number(uintptr_t *at)
{
    enum {
        MAX_BYTES = 5,
        LOW_CODES = 192,
        DIGIT_BITS = 6
    };
    uint32_t excluded = vm.jdk >= 20, sum = 0;
    for (unsigned i = 0; i < MAX_BYTES; i++) {
        uint32_t byte = peek8((*at)++);
        sum += (byte - excluded) << (DIGIT_BITS * i);
        if (byte < LOW_CODES)
            break;
    }
    return sum;
}

static uintptr_t pool_symbol(uintptr_t pool, uint16_t index)
{
    return peek(pool + vm.pool.size + index * WORD);
}

static uint16_t symbol_length(uintptr_t symbol)
{
    uint16_t length = symbol ? peek16(symbol + vm.symbol.length) : 0;
    return length < WIRE_MAX_NAME_BYTES ? length : WIRE_MAX_NAME_BYTES;
}

static uint64_t hash_symbol(uint64_t hash, uintptr_t symbol)
{
    uintptr_t length = symbol_length(symbol), body = symbol + vm.symbol.body;
    if (!length)
        return hash;
    /* The last word is read backwards from the end; a short name's takes in some of the header. */
    uintptr_t last = peek(body + length - WORD);
    hash = cache_mix(hash ^ (length < WORD ? last >> (8 * (WORD - length)) : last)) + length;
    for (uintptr_t at = 0; at + WORD < length; at += WORD)
        hash = cache_mix(hash ^ peek(body + at));
    return hash;
}

int32_t method_bci(uintptr_t const_method, uintptr_t bcp)
{
    uintptr_t code = const_method + vm.const_method.size;
    uint16_t size = peek16(const_method + vm.const_method.code_size);
    if (!size)
        return bcp == 0 || bcp == code ? (int32_t)WIRE_NO_BCI : -1;
    if (bcp - code < size)
        return (int32_t)(bcp - code);
    /* JDK 8 turns each bcp into a bci for the length of a full collection. */
    return vm.jdk == 8 && bcp < size ? (int32_t)bcp : -1;
}

static uint32_t read_signed(uintptr_t *at)
{
    uint32_t folded = method_read_number(at);
    return folded >> 1 ^ -(folded & 1);
}

static uintptr_t line_table(uintptr_t const_method)
{
    return const_method + vm.const_method.size + peek16(const_method + vm.const_method.code_size);
}

/* A line table has one byte of both steps, or 0xff and two numbers; 0 ends
 * it. Decodes at most `room` lines, into `out` unless that is NULL. */
static uint32_t read_lines(uintptr_t const_method, struct wire_line *out, uint32_t room)
{
    enum {
        HAS_LINE_TABLE = 1,
        ESCAPE = 0xff
    };
    if (!(peek8(const_method + vm.const_method.flags) & HAS_LINE_TABLE))
        return 0;
    uintptr_t at = line_table(const_method);
    uint32_t count = 0, bci = 0, line = 0;
    for (uint32_t step; count < room && (step = peek8(at++)); count++) {
        bci += step == ESCAPE ? read_signed(&at) : step >> 3;
        line += step == ESCAPE ? read_signed(&at) : step & 7;
        if (out)
            out[count] = (struct wire_line){(uint16_t)bci, (uint16_t)line};
    }
    return count;
}

static bool is_real(const struct sighting *seen)
{
    /* After a redefinition the holder has a newer pool than the method, but still leads back. */
    return seen->holder && symbol_length(seen->class_name) && symbol_length(seen->name) &&
           peek(peek(seen->holder + vm.klass.pool) + vm.pool.holder) == seen->holder;
}

static uintptr_t signature_of(const struct sighting *seen)
{
    return pool_symbol(seen->pool, peek16(seen->const_method + vm.const_method.signature));
}

static uintptr_t source_of(const struct sighting *seen)
{
    uint16_t index = peek16((vm.jdk >= 17 ? seen->pool : seen->holder) + vm.klass.source_file);
    return index
               ? pool_symbol(vm.jdk >= 17 ? seen->pool : peek(seen->holder + vm.klass.pool), index)
               : 0;
}

static uint32_t define(const struct sighting *seen)
{
    if (!is_real(seen))
        return 0;
    const uintptr_t names[WIRE_NAMES] = {
        [WIRE_CLASS_NAME] = seen->class_name,
        [WIRE_METHOD_NAME] = seen->name,
        [WIRE_SIGNATURE] = signature_of(seen),
        [WIRE_SOURCE_FILE] = source_of(seen),
    };
    struct wire_method head = {.line_count = read_lines(seen->const_method, NULL, WIRE_MAX_LINES)};
    uint32_t bytes = (uint32_t)(sizeof head + head.line_count * sizeof(struct wire_line));
    for (unsigned i = 0; i < WIRE_NAMES; i++)
        bytes += head.name_bytes[i] = symbol_length(names[i]);

    struct ring_slot slot;
    if (!(head.id = session_new_id()) || !ring_reserve(bytes, &slot))
        return METHOD_NO_ROOM;
    struct wire_method *record = slot.payload;
    *record = head;
    struct wire_line *lines = (struct wire_line *)(record + 1);
    read_lines(seen->const_method, lines, head.line_count);
    char *text = (char *)(lines + head.line_count);
    for (unsigned i = 0; i < WIRE_NAMES; text += head.name_bytes[i++])
        ring_copy(text, names[i] + vm.symbol.body, head.name_bytes[i]);
    ring_commit(&slot, WIRE_METHOD);
    cache_put(method_cache(), seen->key, head.id);
    return head.id;
}

/* Each loop takes one step along every method's chain of pointers. */
static void follow(struct sighting *first, const struct sighting *end)
{
    for (struct sighting *s = first; s < end; s++)
        s->const_method = peek(s->method + vm.method.const_method);
    for (struct sighting *s = first; s < end; s++)
        s->pool = peek(s->const_method + vm.const_method.pool);
    for (struct sighting *s = first; s < end; s++) {
        s->holder = peek(s->pool + vm.pool.holder);
        s->name = pool_symbol(s->pool, peek16(s->const_method + vm.const_method.name));
    }
    for (struct sighting *s = first; s < end; s++) {
        __builtin_prefetch((const void *)s->name);
        s->class_name = peek(s->holder + vm.klass.name);
    }
    for (struct sighting *s = first; s < end; s++)
        __builtin_prefetch((const void *)s->class_name);
}

void methods_identify(struct sighting *sightings, size_t count)
{
    const struct sighting *end = sightings + count;
    follow(sightings, end);
    for (struct sighting *s = sightings; s < end; s++) {
        uint64_t shape = (uint64_t)peek16(s->const_method + vm.const_method.code_size) << 16 |
                         peek16(s->const_method + vm.const_method.signature);
        s->key = hash_symbol(cache_mix(s->const_method) ^ shape, s->class_name);
        s->key = hash_symbol(s->key, s->name);
        __builtin_prefetch(cache_ways(method_cache(), s->key));
    }
    for (struct sighting *s = sightings; s < end; s++) {
        s->id = (uint32_t)cache_get(method_cache(), s->key).value;
        if (!s->id) {
            __builtin_prefetch((const void *)signature_of(s));
            __builtin_prefetch((const void *)source_of(s));
            __builtin_prefetch((const void *)line_table(s->const_method));
        }
    }
    for (struct sighting *s = sightings; s < end; s++)
        if (!s->id && !(s->id = (uint32_t)cache_get(method_cache(), s->key).value))
            s->id = define(s);
}

static bool symbol_is(uintptr_t symbol, const char *text)
{
    uint16_t i = 0;
    while (text[i] && peek8(symbol + vm.symbol.body + i) == (uint8_t)text[i])
        i++;
    return !text[i] && symbol_length(symbol) == i;
}

uint32_t method_class_id(uintptr_t klass)
{
    uintptr_t name = klass ? peek(klass + vm.klass.name) : 0;
    if (!symbol_length(name))
        return 0;
    uint64_t key = hash_symbol(0, name);
    uint32_t id = (uint32_t)cache_get(method_cache(), key).value;
    if (!id && (id = ring_define_name(name + vm.symbol.body, symbol_length(name))))
        cache_put(method_cache(), key, id);
    return id;
}

bool method_class_is_named(uintptr_t klass, const char *name)
{
    return klass && symbol_is(peek(klass + vm.klass.name), name);
}

bool method_is_named(uintptr_t method, const char *class_name, const char *name)
{
    struct sighting seen = {.method = method};
    follow(&seen, &seen + 1);
    return is_real(&seen) && symbol_is(seen.class_name, class_name) && symbol_is(seen.name, name);
}
