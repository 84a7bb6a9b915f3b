/* The types in the JFR files that we write. jfrconv and Pyroscope read standard events by
 * position, so those have exactly the fields that async-profiler gives them. */
#include <stdio.h>

#include "sidecar/format/jfr_encode.h"

const struct jfr_frame_kind jfr_frame_kinds[FRAME_KINDS] = {
    [FRAME_INTERPRETED] = {0, "Interpreted"},
    [FRAME_COMPILED] = {1, "JIT compiled"},
    [FRAME_INLINED] = {2, "Inlined"},
    [FRAME_NATIVE] = {3, "Native"},
    [FRAME_JVM] = {4, "C++"},
    [FRAME_KERNEL] = {5, "Kernel"},
    [FRAME_C1] = {6, "C1 compiled"},
    [FRAME_JAVA] = {1, NULL, "java"},
    [FRAME_STUB] = {3, NULL, "stub"},
    [FRAME_CLASS] = {3, NULL, "class"},
    [FRAME_THREAD] = {3, NULL, "thread"},
    [FRAME_NOTE] = {3, NULL, "note"},
};

struct field {
    const char *name, *label;
    enum jfr_type_id type;
    enum jfr_type_id content; /* an annotation that gives the unit, or 0 */
    const char *unit;
    bool array;
};

struct type {
    const char *name, *label;
    struct field fields[13];
    bool simple;
};

/* clang-format off */
#define START_TIME {"startTime", "Start Time", TYPE_LONG, TYPE_TIMESTAMP, "TICKS"}
#define EVENT_THREAD {"eventThread", "Event Thread", TYPE_THREAD}
#define SAMPLED_THREAD {"sampledThread", "Thread", TYPE_THREAD}
#define STACK_TRACE {"stackTrace", "Stack Trace", TYPE_STACK}
#define THREAD_STATE {"state", "Thread State", TYPE_THREAD_STATE}
#define OBJECT_CLASS {"objectClass", "Object Class", TYPE_CLASS}
#define BYTES(name, label) {name, label, TYPE_LONG, TYPE_DATA_AMOUNT, "BYTES"}
#define SPAN(name, label, unit) {name, label, TYPE_LONG, TYPE_TIMESPAN, unit}
#define TEXT_VALUE {{"value", NULL, TYPE_STRING}}

static const struct type types[TYPE_END] = {
    [TYPE_BOOLEAN] = {"boolean"},
    [TYPE_INT] = {"int"},
    [TYPE_LONG] = {"long"},
    [TYPE_STRING] = {"java.lang.String"},
    [TYPE_CLASS] = {"java.lang.Class", "Java Class", {
        {"classLoader", "Class Loader", TYPE_LOADER}, {"name", "Name", TYPE_SYMBOL},
        {"package", "Package", TYPE_PACKAGE}, {"modifiers", "Access Modifiers", TYPE_INT},
        {"sourceFile", "Source File or Symbol", TYPE_SYMBOL}, {"frameKind", "Frame Kind", TYPE_SYMBOL}}},
    [TYPE_THREAD] = {"java.lang.Thread", "Thread", {
        {"osName", "OS Thread Name", TYPE_STRING}, {"osThreadId", "OS Thread Id", TYPE_LONG},
        {"javaName", "Java Thread Name", TYPE_STRING},
        {"javaThreadId", "Java Thread Id", TYPE_LONG}}},
    [TYPE_LOADER] = {"jdk.types.ClassLoader", "Java Class Loader", {
        {"type", "Type", TYPE_CLASS}, {"name", "Name", TYPE_SYMBOL}}},
    [TYPE_FRAME_TYPE] = {"jdk.types.FrameType", "Frame type", {
        {"description", "Description", TYPE_STRING}}, .simple = true},
    [TYPE_THREAD_STATE] = {"jdk.types.ThreadState", "Java Thread State", {
        {"name", "Name", TYPE_STRING}}, .simple = true},
    [TYPE_STACK] = {"jdk.types.StackTrace", "Stacktrace", {
        {"truncated", "Truncated", TYPE_BOOLEAN},
        {"frames", "Stack Frames", TYPE_FRAME, .array = true}}},
    [TYPE_FRAME] = {"jdk.types.StackFrame", NULL, {
        {"method", "Java Method", TYPE_METHOD}, {"lineNumber", "Line Number", TYPE_INT},
        {"bytecodeIndex", "Bytecode Index", TYPE_INT}, {"type", "Frame Type", TYPE_FRAME_TYPE}}},
    [TYPE_METHOD] = {"jdk.types.Method", "Java Method", {
        {"type", "Type", TYPE_CLASS}, {"name", "Name", TYPE_SYMBOL},
        {"descriptor", "Descriptor", TYPE_SYMBOL}, {"modifiers", "Access Modifiers", TYPE_INT},
        {"hidden", "Hidden", TYPE_BOOLEAN}}},
    [TYPE_PACKAGE] = {"jdk.types.Package", "Package", {{"name", "Name", TYPE_SYMBOL}}},
    [TYPE_SYMBOL] = {"jdk.types.Symbol", "Symbol", {
        {"string", "String", TYPE_STRING}}, .simple = true},

    [TYPE_LABEL] = {"jdk.jfr.Label", NULL, TEXT_VALUE},
    [TYPE_CATEGORY] = {"jdk.jfr.Category", NULL, {{"value", NULL, TYPE_STRING, .array = true}}},
    [TYPE_CONTENT_TYPE] = {"jdk.jfr.ContentType", "Content Type"},
    [TYPE_TIMESTAMP] = {"jdk.jfr.Timestamp", "Timestamp", TEXT_VALUE},
    [TYPE_TIMESPAN] = {"jdk.jfr.Timespan", "Timespan", TEXT_VALUE},
    [TYPE_DATA_AMOUNT] = {"jdk.jfr.DataAmount", "Data Amount", TEXT_VALUE},

    [TYPE_EXECUTION_SAMPLE] = {"jdk.ExecutionSample", "Method Profiling Sample", {
        START_TIME, SAMPLED_THREAD, STACK_TRACE, THREAD_STATE}},
    [TYPE_WALL_SAMPLE] = {"profiler.WallClockSample", "Wall Clock Sample", {
        START_TIME, SAMPLED_THREAD, STACK_TRACE, THREAD_STATE, {"samples", "Samples", TYPE_INT}}},
    [TYPE_MONITOR_ENTER] = {"jdk.JavaMonitorEnter", "Java Monitor Blocked", {
        START_TIME, SPAN("duration", "Duration", "TICKS"), EVENT_THREAD, STACK_TRACE,
        {"monitorClass", "Monitor Class", TYPE_CLASS},
        {"previousOwner", "Previous Monitor Owner", TYPE_THREAD},
        {"address", "Monitor Address", TYPE_LONG}}},
    [TYPE_ALLOCATION] = {"jdk.ObjectAllocationInNewTLAB", "Allocation in new TLAB", {
        START_TIME, EVENT_THREAD, STACK_TRACE, OBJECT_CLASS,
        BYTES("allocationSize", "Allocation Size"), BYTES("tlabSize", "TLAB Size")}},
    [TYPE_LIVE_OBJECT] = {"profiler.LiveObject", "Live Object", {
        START_TIME, EVENT_THREAD, STACK_TRACE, OBJECT_CLASS,
        BYTES("allocationSize", "Allocation Size"),
        {"allocationTime", "Allocation Time", TYPE_LONG, TYPE_TIMESTAMP, "TICKS"}}},
    [TYPE_MALLOC] = {"profiler.Malloc", "Native Allocation", {
        START_TIME, EVENT_THREAD, STACK_TRACE, {"address", "Address", TYPE_LONG},
        BYTES("size", "Size")}},
    [TYPE_RECORDING] = {"jdk.ActiveRecording", "Flight Recording", {
        START_TIME, {"id", "Id", TYPE_LONG}, {"name", "Name", TYPE_STRING},
        {"destination", "Destination", TYPE_STRING}, SPAN("maxAge", "Max Age", "MILLISECONDS"),
        BYTES("maxSize", "Max Size"),
        {"recordingStart", "Start Time", TYPE_LONG, TYPE_TIMESTAMP, "MILLISECONDS_SINCE_EPOCH"},
        SPAN("recordingDuration", "Recording Duration", "MILLISECONDS")}},
    [TYPE_SETTING] = {"jdk.ActiveSetting", "Recording Setting", {
        START_TIME, {"id", "Event Id", TYPE_LONG}, {"name", "Setting Name", TYPE_STRING},
        {"value", "Setting Value", TYPE_STRING}}},
    [TYPE_SUMMARY] = {"flamecar.Summary", "Profile Summary", {
        START_TIME, {"json", "Summary as JSON", TYPE_STRING}}},
    [TYPE_SAMPLE] = {"flamecar.Sample", "Weighted Sample", {
        START_TIME, SAMPLED_THREAD, STACK_TRACE, OBJECT_CLASS, {"event", "Event", TYPE_SYMBOL},
        {"weight", "Nanoseconds or Bytes", TYPE_LONG}, {"samples", "Samples", TYPE_LONG},
        {"objects", "Objects", TYPE_LONG},
        {"flags", "1 Broken, 2 Imprecise, 4 Synthetic", TYPE_INT},
        {"activity", "Thread State", TYPE_SYMBOL}, {"source", "Replica", TYPE_SYMBOL}}},
    [TYPE_POINT] = {"flamecar.Measurement", "Measurement", {
        START_TIME, SPAN("span", "Time Covered Until Then", "NANOSECONDS"),
        {"series", "Series", TYPE_SYMBOL}, {"amount", "Amount", TYPE_LONG},
        {"source", "Replica", TYPE_SYMBOL}}},
};
/* clang-format on */

/* The metadata is a tree of elements, whose words are indexes into a table that precedes it. */
struct document {
    struct intern words;
    struct buffer tree;
};

static void add_word(struct document *document, const char *word)
{
    uint32_t index = intern_add(&document->words, word, strlen(word));
    document->tree.failed |= index == INTERN_NONE;
    jfr_add(&document->tree, index);
}

/* `attributes` alternates names and values and ends with NULL. A NULL value leaves one out. */
static void add_element(struct document *document, const char *name, const char *const *attributes,
                        size_t children)
{
    add_word(document, name);
    size_t count = 0;
    for (const char *const *pair = attributes; *pair; pair += 2)
        count += pair[1] != NULL;
    jfr_add(&document->tree, count);
    for (const char *const *pair = attributes; *pair; pair += 2) {
        if (pair[1]) {
            add_word(document, pair[0]);
            add_word(document, pair[1]);
        }
    }
    jfr_add(&document->tree, children);
}

#define ATTRIBUTES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *id_text(enum jfr_type_id id, char out[static 12])
{
    snprintf(out, 12, "%u", id);
    return out;
}

static void add_annotation(struct document *document, enum jfr_type_id type, const char *value)
{
    char id[12];
    add_element(
        document, "annotation",
        ATTRIBUTES("class", id_text(type, id), type == TYPE_CATEGORY ? "value-0" : "value", value),
        0);
}

static void add_field(struct document *document, const struct field *field)
{
    char id[12];
    bool pooled = field->type > TYPE_STRING && field->type != TYPE_FRAME;
    add_element(document, "field",
                ATTRIBUTES("name", field->name, "class", id_text(field->type, id), "constantPool",
                           pooled ? "true" : NULL, "dimension", field->array ? "1" : NULL),
                (size_t)(field->label != NULL) + (field->content != 0));
    if (field->label)
        add_annotation(document, TYPE_LABEL, field->label);
    if (field->content)
        add_annotation(document, field->content, field->unit);
}

static void add_type(struct document *document, enum jfr_type_id id)
{
    const struct type *type = &types[id];
    bool is_event = id >= TYPE_EXECUTION_SAMPLE, is_annotation = id >= TYPE_LABEL && !is_event;
    bool is_unit = is_annotation && id > TYPE_CONTENT_TYPE;
    size_t fields = 0;
    while (type->fields[fields].name)
        fields++;
    char text[12];
    const char *super = is_event        ? "jdk.jfr.Event"
                        : is_annotation ? "java.lang.annotation.Annotation"
                                        : NULL;
    add_element(document, "class",
                ATTRIBUTES("name", type->name, "id", id_text(id, text), "superType", super,
                           "simpleType", type->simple ? "true" : NULL),
                fields + (type->label != NULL) + is_event + is_unit);
    if (type->label)
        add_annotation(document, TYPE_LABEL, type->label);
    if (is_event)
        add_annotation(document, TYPE_CATEGORY, id >= TYPE_SUMMARY ? "flamecar" : "Profiling");
    if (is_unit)
        add_annotation(document, TYPE_CONTENT_TYPE, NULL);
    for (size_t i = 0; i < fields; i++)
        add_field(document, &type->fields[i]);
}

void jfr_add_metadata(struct buffer *out)
{
    struct document document = {0};
    add_element(&document, "root", ATTRIBUTES(NULL), 2);
    add_element(&document, "metadata", ATTRIBUTES(NULL), TYPE_END - TYPE_BOOLEAN);
    for (enum jfr_type_id id = TYPE_BOOLEAN; id < TYPE_END; id++)
        add_type(&document, id);
    add_element(&document, "region", ATTRIBUTES("locale", "en_US", "gmtOffset", "0"), 0);

    /* The JDK reuses the last chunk's types when this id repeats, so it follows the content. */
    uint64_t version = document.tree.size << 16 | document.words.bytes.size;
    size_t start = jfr_begin_event(out);
    jfr_add(out, JFR_METADATA_EVENT, 0, 0, version, document.words.count);
    for (uint32_t i = 0; i < document.words.count; i++)
        jfr_add_text(out, intern_get(&document.words, i, NULL));
    buffer_add(out, document.tree.data, document.tree.size);
    jfr_end_event(out, start);
    out->failed |= document.tree.failed;
    intern_done(&document.words);
    buffer_done(&document.tree);
}
