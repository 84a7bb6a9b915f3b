#include "sidecar/format/jfr_stacks.h"

struct memo_key {
    uint64_t first, second, third;
};

struct jfr_memo_item {
    struct memo_key key;
    uint32_t id;
};

void jfr_stacks_done(struct jfr_stacks *stacks)
{
    free(stacks->frames.items);
    index_done(&stacks->frames.index);
    free(stacks->with_class.items);
    index_done(&stacks->with_class.index);
    free(stacks->path);
    buffer_done(&stacks->text);
    *stacks = (struct jfr_stacks){0};
}

static bool recall(const struct jfr_memo *memo, const struct memo_key *key, uint32_t *ret_id)
{
    struct index_probe probe = index_probe(&memo->index, index_hash(key, sizeof *key));
    for (uint32_t at; index_next(&probe, &at);) {
        if (memcmp(&memo->items[at].key, key, sizeof *key) == 0) {
            *ret_id = memo->items[at].id;
            return true;
        }
    }
    return false;
}

static uint32_t remember(struct jfr_stacks *stacks, struct jfr_memo *memo,
                         const struct memo_key *key, uint32_t id)
{
    uint32_t at = memo->index.count;
    if (array_reserve(memo->items, memo->capacity, (size_t)at + 1) &&
        index_add(&memo->index, index_hash(key, sizeof *key), at))
        memo->items[at] = (struct jfr_memo_item){*key, id};
    else
        stacks->chunk->out_of_memory = true;
    return id;
}

const char *jfr_text(struct jfr_stacks *stacks, const struct jfr_record *record, enum jfr_slot slot)
{
    stacks->text.size = 0;
    jfr_add_field_text(stacks->chunk, record, slot, &stacks->text);
    stacks->chunk->out_of_memory |= stacks->text.failed;
    return buffer_text(&stacks->text);
}

static uint32_t add_text(struct jfr_stacks *stacks)
{
    return profile_add_string(stacks->profile, (const char *)stacks->text.data, stacks->text.size);
}

static uint32_t add_field(struct jfr_stacks *stacks, const struct jfr_record *record,
                          enum jfr_slot slot)
{
    jfr_text(stacks, record, slot);
    return add_text(stacks);
}

static enum frame_kind kind_of(struct jfr_stacks *stacks, const struct jfr_record *frame,
                               const struct jfr_record *class)
{
    const char *text = jfr_text(stacks, class, SLOT_KIND);
    bool marked = *text;
    if (!marked)
        text = jfr_text(stacks, frame, SLOT_CLASS);
    for (enum frame_kind kind = 0; kind < FRAME_KINDS; kind++) {
        const char *name = marked ? jfr_frame_kinds[kind].class_mark : jfr_frame_kinds[kind].type;
        if (name && strcmp(name, text) == 0)
            return frame_is_java(kind) || jfr_is_from_profiler(stacks->chunk) ? kind : FRAME_JAVA;
    }
    return FRAME_JAVA;
}

static uint32_t add_frame(struct jfr_stacks *stacks, const struct jfr_record *record)
{
    const struct jfr_chunk *chunk = stacks->chunk;
    struct jfr_record method = jfr_open(chunk, jfr_constant(chunk, record, SLOT_METHOD));
    if (!method.type)
        return profile_add_named_frame(stacks->profile, "[unknown method]", FRAME_NOTE);
    struct jfr_record class = jfr_open(chunk, jfr_constant(chunk, &method, SLOT_CLASS));
    int32_t line = (int32_t)record->values[SLOT_ID];
    struct frame frame = {.kind = kind_of(stacks, record, &class),
                          .line = line > 0 ? (uint32_t)line : 0};

    const char *descriptor = jfr_text(stacks, &method, SLOT_DETAIL);
    if (strcmp(descriptor, JFR_NO_DESCRIPTOR) != 0 && strcmp(descriptor, "(Lk;)L;") != 0)
        frame.signature = add_text(stacks);
    frame.file = add_field(stacks, &class, frame_is_java(frame.kind) ? SLOT_DETAIL : SLOT_NAME);
    stacks->text.size = 0;
    if (frame_is_java(frame.kind))
        jfr_add_field_text(chunk, &class, SLOT_NAME, &stacks->text);
    /* The JDK writes hidden classes with dots, and all others with slashes. */
    for (size_t i = 0; !jfr_is_from_profiler(chunk) && i < stacks->text.size; i++)
        stacks->text.data[i] = stacks->text.data[i] == '.' ? '/' : stacks->text.data[i];
    if (stacks->text.size)
        buffer_add_byte(&stacks->text, '.');
    jfr_add_field_text(chunk, &method, SLOT_NAME, &stacks->text);
    frame.name = add_text(stacks);
    return profile_add_frame(stacks->profile, frame);
}

static bool reserve_path(struct jfr_stacks *stacks, size_t depth)
{
    bool reserved = array_reserve(stacks->path, stacks->path_capacity, depth + 1);
    stacks->chunk->out_of_memory |= !reserved;
    return reserved;
}

static uint32_t add_stack(struct jfr_stacks *stacks, struct jfr_constant *constant)
{
    const struct jfr_chunk *chunk = stacks->chunk;
    struct jfr_record stack = jfr_open(chunk, constant), frame = {0};
    const struct jfr_field *frames = &stack.type->slots[SLOT_FRAMES];
    if (!frames->array || frames->encoding != ENCODING_RECORD)
        return 0;
    struct reader in = stack.start;
    reader_take(&in, stack.values[SLOT_FRAMES]);
    constant->flag = stack.values[SLOT_FLAGS];
    size_t depth = jfr_varint(&in) + constant->flag;
    /* Past the limit, the profile refuses it without looking. */
    if (depth > PROFILE_MAX_DEPTH || !reserve_path(stacks, depth))
        return profile_add_stack(stacks->profile, NULL, SIZE_MAX);
    if (constant->flag)
        stacks->path[0] =
            profile_add_named_frame(stacks->profile, "[broken: truncated]", FRAME_NOTE);
    for (size_t i = depth; i-- > constant->flag;) {
        jfr_decode(chunk, &chunk->types[frames->type], &in, &frame);
        struct memo_key key = {frame.values[SLOT_METHOD], frame.values[SLOT_ID],
                               frame.values[SLOT_CLASS]};
        if (!recall(&stacks->frames, &key, &stacks->path[i]))
            stacks->path[i] = remember(stacks, &stacks->frames, &key, add_frame(stacks, &frame));
    }
    return profile_add_stack(stacks->profile, stacks->path, depth);
}

static uint32_t add_class_leaf(struct jfr_stacks *stacks, const struct jfr_record *event,
                               uint32_t stack)
{
    struct memo_key key = {stack, event->values[SLOT_CLASS]};
    uint32_t id;
    if (recall(&stacks->with_class, &key, &id))
        return id;
    struct frame leaf = {.name = add_field(stacks, event, SLOT_CLASS), .kind = FRAME_CLASS};
    size_t depth;
    const uint32_t *frames = profile_stack(stacks->profile, stack, &depth);
    if (!leaf.name || !reserve_path(stacks, depth))
        return stack;
    memcpy(stacks->path, frames, depth * sizeof *frames);
    stacks->path[depth] = profile_add_frame(stacks->profile, leaf);
    return remember(stacks, &stacks->with_class, &key,
                    profile_add_stack(stacks->profile, stacks->path, depth + 1));
}

static uint32_t add_thread(struct jfr_stacks *stacks, const struct jfr_constant *constant)
{
    struct jfr_record record = jfr_open(stacks->chunk, constant);
    uint32_t name = add_field(stacks, &record, SLOT_NAME);
    struct thread thread = {name ?: add_field(stacks, &record, SLOT_DETAIL),
                            (uint32_t)record.values[SLOT_ID]};
    return profile_add_thread(stacks->profile, thread);
}

/* A constant's `meaning` is its id plus one. Threads set the top bit, so that a file which gives
 * one type to both threads and stacks cannot pass one's id off as the other's. */
#define MEANS_THREAD (UINT32_C(1) << 31)

void jfr_locate(struct jfr_stacks *stacks, const struct jfr_record *event, struct sample *sample)
{
    struct jfr_constant *thread = jfr_constant(stacks->chunk, event, SLOT_THREAD);
    if (thread && !thread->meaning)
        thread->meaning = MEANS_THREAD | (add_thread(stacks, thread) + 1);
    if (thread && thread->meaning > MEANS_THREAD)
        sample->thread = thread->meaning - MEANS_THREAD - 1;

    struct jfr_constant *stack = jfr_constant(stacks->chunk, event, SLOT_STACK);
    if (stack && !stack->meaning)
        stack->meaning = add_stack(stacks, stack) + 1;
    if (stack && stack->meaning < MEANS_THREAD)
        sample->stack = stack->meaning - 1;
    if (!stack || stack->flag)
        sample->flags |= SAMPLE_BROKEN;
    if (event->values[SLOT_CLASS])
        sample->stack = add_class_leaf(stacks, event, sample->stack);
}
