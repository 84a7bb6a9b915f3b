#include "agent/site.h"

#include "agent/ring.h"

enum {
    MAX_FRAME_WORDS = (1 << 12) - 1,
    MAX_BLOB_DISTANCE = (1 << 22) - 1
};

/* Two nmethods never share a compile id; a stub is known by the address of its name. */
static uint32_t identity(const struct blob *blob)
{
    return peek32(blob->start +
                  (blob->kind == BLOB_NMETHOD ? vm.nmethod.compile_id : vm.blob.name));
}

/* The cached value for an address in a blob that we have in hand. */
static union site_value recall(const struct blob *blob, uintptr_t pc)
{
    struct cache_entry entry = site_find(pc);
    bool holds = site_blob(entry) == blob->start && entry.key >> 32 == identity(blob);
    return (union site_value){.word = holds ? entry.value : 0};
}

static void remember(const struct blob *blob, uintptr_t pc, uint32_t id, uint32_t frame_words)
{
    if (pc - blob->start > MAX_BLOB_DISTANCE)
        return;
    union site_value value = {{
        .id = id & WIRE_MAX_ID,
        .frame_words = frame_words & MAX_FRAME_WORDS,
        .blob_distance = (pc - blob->start) & MAX_BLOB_DISTANCE,
        .block_length = peek8(blob->start - vm.block.size),
    }};
    cache_put(site_cache(), (uint64_t)identity(blob) << 32 | (pc - vm.code.begin), value.word);
}

/* Each scope starts with its caller's offset, its method's index and its bci plus one. */
static uint32_t read_scopes(const struct blob *blob, uint32_t scope, struct site_scratch *scratch)
{
    uintptr_t own_method = peek(blob->start + vm.nmethod.method);
    if (!scope) {
        scratch->methods[0].method = own_method;
        scratch->bcis[0] = WIRE_NO_BCI;
        return 1;
    }
    uintptr_t scopes = code_scopes(blob), metadata = code_metadata(blob);
    uint32_t count = 0;
    for (; scope && count < WIRE_MAX_INLINING; count++) {
        uintptr_t at = scopes + scope;
        scope = method_read_number(&at);
        scratch->methods[count].method = peek(metadata + (method_read_number(&at) - 1) * WORD);
        uint32_t bci_plus_one = method_read_number(&at);
        /* -1 is a method's entry, before its first bytecode. */
        scratch->bcis[count] = !bci_plus_one ? 0 : bci_plus_one - 1;
    }
    return scope ? 0 : count;
}

static uint32_t define_site(const struct blob *blob, uint32_t scope, struct site_scratch *scratch)
{
    uint32_t count = read_scopes(blob, scope, scratch);
    if (!count)
        return 0;
    methods_identify(scratch->methods, count);
    for (uint32_t i = 0; i < count; i++)
        if (!scratch->methods[i].id || scratch->methods[i].id == METHOD_NO_ROOM)
            return scratch->methods[i].id;

    struct ring_slot slot;
    uint32_t id = session_new_id();
    if (!id || !ring_reserve(
                   (uint32_t)(sizeof(struct wire_site) + count * sizeof(struct wire_scope)), &slot))
        return METHOD_NO_ROOM;
    struct wire_site *site = slot.payload;
    *site = (struct wire_site){id, peek8(blob->start + vm.nmethod.tier)};
    for (uint32_t i = 0; i < count; i++)
        ((struct wire_scope *)(site + 1))[i] =
            (struct wire_scope){scratch->methods[i].id, scratch->bcis[i]};
    ring_commit(&slot, WIRE_SITE);
    return id;
}

uint32_t site_of_nmethod(const struct blob *blob, struct debug_point point, bool is_return,
                         struct site_scratch *scratch)
{
    /* The header's address can be no instruction's, so it is free to stand for the whole. */
    uintptr_t pc = point.pc ? point.pc : blob->start;
    uint32_t frame_words = blob->frame_bytes / WORD;
    if (!is_return || frame_words > MAX_FRAME_WORDS)
        frame_words = 0;
    union site_value known = recall(blob, pc);
    uint32_t id = known.id ? known.id : define_site(blob, point.scope, scratch);
    /* Only a frame that is really on a stack keeps its nmethod whole. */
    if (!known.id && !is_still(scratch->still))
        return 0;
    if (id && id != METHOD_NO_ROOM && (!known.id || frame_words > known.frame_words))
        remember(blob, pc, id, frame_words);
    return id;
}

/* HotSpot lists the routines inside its stub blobs in StubCodeDesc::_list. VMStructs does not
 * describe it, so an entry counts only if its bounds lie in the blob and round `pc`. */
static uintptr_t routine_name(const struct blob *blob, uintptr_t pc)
{
    enum {
        MAX_ROUTINES = 2048,
        NAME = 2
    };
    uintptr_t begin_at = (vm.jdk == 8 ? 4 : 3) * WORD;
    uintptr_t entry =
        session.variables[WIRE_STUB_LIST] ? peek(session.variables[WIRE_STUB_LIST]) : 0;
    for (unsigned i = 0; entry && i < MAX_ROUTINES; i++, entry = peek(entry)) {
        struct range routine = {peek(entry + begin_at), peek(entry + begin_at + WORD)};
        if (routine.begin >= blob->code_begin && routine.begin <= pc && pc < routine.end &&
            routine.end <= blob->end)
            return peek(entry + NAME * WORD);
    }
    return 0;
}

static uintptr_t stub_name(const struct blob *blob, uintptr_t pc)
{
    uintptr_t name = peek(blob->start + vm.blob.name);
    if (code_text_starts(name, "vtable chunks"))
        return (uintptr_t) "vtable or itable stub";
    uintptr_t routine = code_text_starts(name, "StubRoutines") ? routine_name(blob, pc) : 0;
    return routine ? routine : name;
}

uint32_t site_of_stub(const struct blob *blob, uintptr_t pc)
{
    enum {
        MAX_NAME_BYTES = 128
    };
    uintptr_t key = blob->kind == BLOB_STUB ? pc : blob->start;
    uint32_t id = recall(blob, key).id;
    if (id)
        return id;

    uintptr_t name = stub_name(blob, pc);
    uint32_t length = 0;
    while (name && length < MAX_NAME_BYTES && peek8(name + length))
        length++;
    if (!length)
        return 0;
    id = ring_define_name(name, length);
    if (!id)
        return METHOD_NO_ROOM;
    remember(blob, key, id, 0);
    return id;
}
