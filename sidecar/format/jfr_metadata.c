/* Reads the types that a JFR chunk declares. */
#include "sidecar/format/jfr_chunk.h"
#include "sidecar/format/jfr_secrets.h"

enum {
    MAX_NESTING = 16,
    MAX_TYPES = 1 << 16,
};

static const struct known_type {
    const char *name;
    enum jfr_role role;
    enum jfr_encoding encoding;
} known_types[] = {
    {"boolean", .encoding = ENCODING_BYTE},
    {"byte", .encoding = ENCODING_BYTE},
    {"char", .encoding = ENCODING_VARINT},
    {"short", .encoding = ENCODING_VARINT},
    {"int", .encoding = ENCODING_VARINT},
    {"long", .encoding = ENCODING_VARINT},
    {"float", .encoding = ENCODING_FLOAT},
    {"double", .encoding = ENCODING_DOUBLE},
    {"java.lang.String", ROLE_STRING, ENCODING_STRING},
    {"jdk.ExecutionSample", ROLE_EXECUTION_SAMPLE},
    {"jdk.CPUTimeSample", ROLE_CPU_TIME_SAMPLE},
    {"jdk.NativeMethodSample", ROLE_NATIVE_SAMPLE},
    {"jdk.OldObjectSample", ROLE_OLD_OBJECT},
    {"jdk.JavaMonitorEnter", ROLE_MONITOR_ENTER},
    {"jdk.ThreadPark", ROLE_THREAD_PARK},
    {"jdk.ObjectAllocationInNewTLAB", ROLE_TLAB_ALLOCATION},
    {"jdk.ObjectAllocationOutsideTLAB", ROLE_LARGE_ALLOCATION},
    {"jdk.ObjectAllocationSample", ROLE_ALLOCATION_SAMPLE},
    {"jdk.GarbageCollection", ROLE_GARBAGE_COLLECTION},
    {"jdk.GCHeapSummary", ROLE_HEAP_SUMMARY},
    {"jdk.CPULoad", ROLE_CPU_LOAD},
    {"jdk.CPUInformation", ROLE_CPU_INFORMATION},
    {"jdk.JVMInformation", ROLE_JVM_INFORMATION},
    {"jdk.ActiveSetting", ROLE_SETTING},
    {"profiler.WallClockSample", ROLE_WALL_SAMPLE},
    {"profiler.NativeLock", ROLE_NATIVE_LOCK},
    {"profiler.LiveObject", ROLE_LIVE_OBJECT},
    {"profiler.Malloc", ROLE_MALLOC},
    {"profiler.Free", ROLE_FREE},
    {"profiler.Log", ROLE_LOG},
    {"flamecar.Summary", ROLE_SUMMARY},
    {"flamecar.Sample", ROLE_SAMPLE},
    {"flamecar.Measurement", ROLE_POINT},
};

static const char *const slot_fields[SLOTS][8] = {
    [SLOT_TIME] = {"startTime"},
    [SLOT_DURATION] = {"duration", "span", "timeSpan"},
    [SLOT_THREAD] = {"eventThread", "sampledThread"},
    [SLOT_STACK] = {"stackTrace"},
    [SLOT_CLASS] = {"objectClass", "monitorClass", "parkedClass", "type"},
    [SLOT_STATE] = {"state", "activity", "when"},
    [SLOT_NAME] = {"name", "string", "description", "javaName", "json", "jvmVersion"},
    [SLOT_DETAIL] = {"descriptor", "sourceFile", "osName", "value", "source", "javaArguments"},
    [SLOT_KIND] = {"frameKind", "event", "series"},
    [SLOT_ID] = {"id", "osThreadId", "address", "pid", "lineNumber"},
    [SLOT_SIZE] = {"allocationSize", "size", "objects", "jvmSystem", "objectSize"},
    [SLOT_WEIGHT] = {"weight", "tlabSize", "samplingPeriod", "sumOfPauses", "heapUsed", "amount",
                     "jvmUser"},
    [SLOT_COUNT] = {"samples", "hwThreads", "javaThreadId"},
    [SLOT_FLAGS] = {"flags", "truncated"},
    [SLOT_FRAMES] = {"frames"},
    [SLOT_METHOD] = {"method", "object"},
};

struct parser {
    struct jfr_chunk *chunk;
    struct reader in;
    struct buffer text;
    size_t *words; /* offsets into `text` */
    uint64_t word_count;
};

struct attributes {
    const char *name;
    uint64_t id, class;
    bool pooled, array;
};

static void parser_done(struct parser *parser)
{
    buffer_done(&parser->text);
    free(parser->words);
}

static void run_out(struct parser *parser)
{
    parser->chunk->out_of_memory = true;
    reader_fail(&parser->in);
}

static const char *take_word(struct parser *parser)
{
    uint64_t index = jfr_varint(&parser->in);
    if (index < parser->word_count)
        return (const char *)parser->text.data + parser->words[index];
    reader_fail(&parser->in);
    return "";
}

static struct attributes take_attributes(struct parser *parser)
{
    struct attributes found = {.name = ""};
    for (uint64_t count = jfr_varint(&parser->in); count-- && !parser->in.failed;) {
        const char *key = take_word(parser), *value = take_word(parser);
        if (strcmp(key, "name") == 0)
            found.name = value;
        else if (strcmp(key, "id") == 0)
            found.id = strtoull(value, NULL, 10);
        else if (strcmp(key, "class") == 0)
            found.class = strtoull(value, NULL, 10);
        else if (strcmp(key, "constantPool") == 0)
            found.pooled = strcmp(value, "true") == 0;
        else if (strcmp(key, "dimension") == 0)
            found.array = strcmp(value, "0") != 0;
    }
    return found;
}

/* A field may name a type before it is declared. */
static uint32_t type_index(struct parser *parser, uint64_t id)
{
    struct jfr_chunk *chunk = parser->chunk;
    uint32_t known = chunk->type_ids.count;
    if (known >= MAX_TYPES) {
        reader_fail(&parser->in);
        return 0;
    }
    uint32_t index = array_reserve(chunk->types, chunk->type_capacity, (size_t)known + 1)
                         ? intern_add(&chunk->type_ids, &id, sizeof id)
                         : INTERN_NONE;
    if (index == INTERN_NONE)
        run_out(parser);
    else if (index == known)
        chunk->types[index] = (struct jfr_type){0};
    if (id < COUNT_OF(chunk->small_types))
        chunk->small_types[id] = index + 1;
    return index;
}

static uint32_t add_type(struct parser *parser, const struct attributes *attributes)
{
    uint32_t index = type_index(parser, attributes->id);
    if (parser->in.failed)
        return INTERN_NONE;
    struct jfr_type *type = &parser->chunk->types[index];
    *type = (struct jfr_type){.first_field = (uint32_t)parser->chunk->field_count};
    type->secret = jfr_is_secret(attributes->name);
    for (size_t i = 0; i < COUNT_OF(known_types); i++) {
        if (strcmp(known_types[i].name, attributes->name) == 0) {
            type->role = (uint8_t)known_types[i].role;
            type->encoding = (uint8_t)known_types[i].encoding;
        }
    }
    return index;
}

static uint8_t slot_named(const char *name)
{
    for (uint8_t slot = 0; slot < SLOTS; slot++)
        for (const char *const *field = slot_fields[slot]; *field; field++)
            if (**field == *name && strcmp(*field, name) == 0)
                return slot;
    return SLOT_NONE;
}

static void add_field(struct parser *parser, uint32_t owner, const struct attributes *attributes)
{
    struct jfr_chunk *chunk = parser->chunk;
    uint32_t type = type_index(parser, attributes->class);
    if (!array_reserve(chunk->fields, chunk->field_capacity, chunk->field_count + 1))
        run_out(parser);
    if (parser->in.failed)
        return;
    chunk->fields[chunk->field_count++] = (struct jfr_field){.type = type,
                                                             .slot = slot_named(attributes->name),
                                                             .pooled = attributes->pooled,
                                                             .array = attributes->array};
    chunk->types[owner].field_count++;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING */
static void take_element(struct parser *parser, uint32_t owner, int depth)
{
    const char *name = take_word(parser);
    struct attributes attributes = take_attributes(parser);
    uint32_t type = INTERN_NONE;
    if (depth > MAX_NESTING)
        reader_fail(&parser->in);
    else if (depth == 2 && strcmp(name, "class") == 0)
        type = add_type(parser, &attributes);
    else if (owner != INTERN_NONE && strcmp(name, "field") == 0)
        add_field(parser, owner, &attributes);
    for (uint64_t count = jfr_varint(&parser->in); count-- && !parser->in.failed;)
        take_element(parser, type, depth + 1);
}

static void take_words(struct parser *parser)
{
    uint64_t count = jfr_varint(&parser->in);
    if (count > reader_left(&parser->in)) {
        reader_fail(&parser->in);
        return;
    }
    parser->words = calloc(count + 1, sizeof *parser->words);
    for (uint64_t i = 0; parser->words && i < count; i++) {
        parser->words[i] = parser->text.size;
        jfr_take_string(NULL, &parser->in, &parser->text);
        buffer_add_byte(&parser->text, 0);
    }
    if (!parser->words || parser->text.failed)
        run_out(parser);
    else
        parser->word_count = count;
}

static void link_types(struct jfr_chunk *chunk)
{
    for (struct jfr_type *type = chunk->types; type < chunk->types + chunk->type_ids.count;
         type++) {
        chunk->roles[type->role] = type;
        type->salt = index_hash(&(size_t){(size_t)(type - chunk->types)}, sizeof(size_t));
        type->only_varints = type->field_count && type->encoding == ENCODING_RECORD;
        for (uint32_t i = 0; i < type->field_count; i++) {
            struct jfr_field *field = &chunk->fields[type->first_field + i];
            field->encoding = field->pooled ? ENCODING_VARINT : chunk->types[field->type].encoding;
            type->only_varints &= field->encoding == ENCODING_VARINT && !field->array;
            if (type->slots[field->slot].slot)
                field->slot = SLOT_NONE;
            else
                type->slots[field->slot] = *field;
        }
    }
}

bool jfr_chunk_add_metadata(struct jfr_chunk *chunk, struct reader in)
{
    auto_done(parser_done) struct parser parser = {chunk, in};
    for (int i = 0; i < 3; i++) /* time, duration, version */
        jfr_varint(&parser.in);
    take_words(&parser);
    take_element(&parser, INTERN_NONE, 0);
    if (parser.in.failed || !chunk->types)
        return false;
    link_types(chunk);
    return true;
}
