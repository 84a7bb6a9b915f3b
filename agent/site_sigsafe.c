#include "agent/site.h"

#include "agent/ring.h"

enum {
    MAX_FRAME_WORDS = (1 << 12) - 1,
    MAX_BLOB_DISTANCE = (1 << 22) - 1
};

/* The cached value for an address in a blob that we have in hand. */
static union site_value recall(const struct blob *blob, uintptr_t pc)
{
    struct cache_entry entry = site_find(pc);
    bool holds = site_blob(entry) == blob->start && entry.key >> 32 == blob->identity;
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
    cache_put(site_cache(), (uint64_t)blob->identity << 32 | (pc - vm.code.begin), value.word);
}

/* The header's address can be no instruction's, so it is free to stand for the whole. */
static uintptr_t site_pc(const struct new_site *site)
{
    return site->point.pc ? site->point.pc : site->blob.start;
}

static uint32_t site_frame_words(const struct new_site *site)
{
    uint32_t words = site->blob.frame_bytes / WORD;
    return site->is_return && words <= MAX_FRAME_WORDS ? words : 0;
}

uint32_t site_recall(const struct new_site *site)
{
    union site_value known = recall(&site->blob, site_pc(site));
    if (known.id && site_frame_words(site) > known.frame_words)
        remember(&site->blob, site_pc(site), known.id, site_frame_words(site));
    if (!known.id && site->point.scope) {
        __builtin_prefetch((const void *)(code_scopes(&site->blob) + site->point.scope));
        __builtin_prefetch((const void *)code_metadata(&site->blob));
    }
    return known.id;
}

/* Each scope starts with its caller's offset, its method's index and its bci plus one. */
void site_list_methods(struct new_site *site, struct sighting *methods)
{
    uint32_t scope = site->point.scope, depth = 0;
    if (!scope) {
        methods[depth].method = peek(site->blob.start + vm.nmethod.method);
        methods[depth++].bci = WIRE_NO_BCI;
    }
    uintptr_t scopes = code_scopes(&site->blob), metadata = code_metadata(&site->blob);
    for (; scope && depth < WIRE_MAX_INLINING; depth++) {
        uintptr_t at = scopes + scope;
        scope = method_read_number(&at);
        methods[depth].method = peek(metadata + (method_read_number(&at) - 1) * WORD);
        uint32_t bci_plus_one = method_read_number(&at);
        /* -1 is a method's entry, before its first bytecode. */
        methods[depth].bci = !bci_plus_one ? 0 : bci_plus_one - 1;
    }
    site->depth = scope ? 0 : depth;
}

static uint32_t write_site(const struct new_site *site, const struct sighting *methods)
{
    for (uint32_t i = 0; i < site->depth; i++)
        if (!methods[i].id || methods[i].id == METHOD_NO_ROOM)
            return methods[i].id;
    struct ring_slot slot;
    uint32_t id = session_new_id();
    if (!id ||
        !ring_reserve(
            (uint32_t)(sizeof(struct wire_site) + site->depth * sizeof(struct wire_scope)), &slot))
        return METHOD_NO_ROOM;
    struct wire_site *record = slot.payload;
    *record = (struct wire_site){id, peek8(site->blob.start + vm.nmethod.tier)};
    for (uint32_t i = 0; i < site->depth; i++)
        ((struct wire_scope *)(record + 1))[i] = (struct wire_scope){methods[i].id, methods[i].bci};
    ring_commit(&slot, WIRE_SITE);
    return id;
}

void site_define(struct new_site *site, const struct sighting *methods, struct still still)
{
    site->id = site_recall(site); /* under recursion, its twin came just before */
    /* Only a frame that is really on a stack keeps its nmethod whole. */
    if (site->id || !site->depth || !is_still(still))
        return;
    site->id = write_site(site, methods);
    if (site->id && site->id != METHOD_NO_ROOM)
        remember(&site->blob, site_pc(site), site->id, site_frame_words(site));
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
