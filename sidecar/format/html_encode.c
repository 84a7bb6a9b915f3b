/* Packs a view into the sections that html_data.h describes. No tree is built: sorted stacks are
 * one already, so the memory needed is a few bytes for each sample and each frame of the tree. */
#define ZLIB_CONST
#include <sys/param.h>
#include <zlib.h>

#include "sidecar/format/html_data.h"
#include "sidecar/profile/summary.h"

/* In the order written. */
enum section {
    META,
    STRING_TAILS,
    STRING_SHARED,
    FRAME_NAMES,
    FRAME_FILES,
    FRAME_KIND,
    FRAME_LINES,
    STACK_DROPS,
    STACK_ADDS,
    STACK_CODES,
    STACK_SPELLED,
    STACK_ROWS,
    ROW_FIELDS,
    SECTIONS = ROW_FIELDS + HTML_FIELDS,
};

enum {
    CHUNK_BYTES = 32 << 10,
    /* Past this, zlib's search for matches would take most of the time to write a page. */
    THOROUGH_BYTES = 256 << 10,
};

struct encoder {
    const struct html_content *content;
    const struct profile *view;
    const struct sample *samples;
    struct html_scales scales;
    struct buffer sections[SECTIONS];

    uint32_t *stacks;  /* those that have samples, in order */
    uint32_t *ends;    /* by stack id: where its samples end in `grouped` */
    uint32_t *grouped; /* sample numbers */
    uint32_t (*recent)[HTML_PREDICTIONS];
    uint32_t *frame_numbers, *string_numbers; /* by id in the view; 0 until they are met */
    uint32_t *frame_ids;                      /* by number */
    const char *last_string;
    uint32_t stack_count, frame_count, string_count;
    uint64_t node_count, row_count;
};

static void encoder_done(struct encoder *encoder)
{
    for (size_t i = 0; i < SECTIONS; i++)
        buffer_done(&encoder->sections[i]);
    free(encoder->stacks);
    free(encoder->ends);
    free(encoder->grouped);
    free(encoder->recent);
    free(encoder->frame_numbers);
    free(encoder->string_numbers);
    free(encoder->frame_ids);
}

static void add_number(struct buffer *out, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        buffer_add_byte(out, (uint8_t)(value | 0x80));
    buffer_add_byte(out, (uint8_t)value);
}

static size_t shared_depth(const uint32_t *a, const uint32_t *b, size_t most)
{
    size_t depth = 0;
    while (depth < most && a[depth] == b[depth])
        depth++;
    return depth;
}

static int compare_stacks(const void *left, const void *right, void *context)
{
    const struct encoder *encoder = context;
    size_t a_depth, b_depth;
    const uint32_t *a = profile_stack(encoder->view, *(const uint32_t *)left, &a_depth);
    const uint32_t *b = profile_stack(encoder->view, *(const uint32_t *)right, &b_depth);
    size_t most = MIN(a_depth, b_depth), at = shared_depth(a, b, most);
    if (at == most)
        return (a_depth > b_depth) - (a_depth < b_depth);
    return a[at] < b[at] ? -1 : 1;
}

static void group_samples(struct encoder *encoder, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        encoder->ends[encoder->samples[i].stack]++;
    for (uint32_t id = 0, start = 0; id < profile_stack_count(encoder->view); id++) {
        uint32_t size = encoder->ends[id];
        if (size)
            encoder->stacks[encoder->stack_count++] = id;
        encoder->ends[id] = start;
        start += size;
    }
    for (uint32_t i = 0; i < count; i++)
        encoder->grouped[encoder->ends[encoder->samples[i].stack]++] = i;
    qsort_r(encoder->stacks, encoder->stack_count, sizeof(uint32_t), compare_stacks, encoder);
}

static uint32_t add_node(struct encoder *encoder, uint32_t caller, uint32_t id)
{
    uint32_t *recent = encoder->recent[caller], number = encoder->frame_numbers[id];
    unsigned code = 0;
    if (!number) {
        number = encoder->frame_numbers[id] = encoder->frame_count++;
        encoder->frame_ids[number] = id;
        code = HTML_CODE_UNSEEN;
    } else {
        while (code < HTML_PREDICTIONS && recent[code] != number)
            code++;
        if (code == HTML_PREDICTIONS) {
            code = HTML_CODE_SPELLED;
            add_number(&encoder->sections[STACK_SPELLED], number);
        }
    }
    buffer_add_byte(&encoder->sections[STACK_CODES], (uint8_t)code);
    html_predict(recent, code, number);
    return number;
}

static void add_stacks(struct encoder *encoder)
{
    const uint32_t *last = NULL;
    size_t last_depth = 0;
    for (uint32_t i = 0; i < encoder->stack_count; i++) {
        size_t depth;
        const uint32_t *frames = profile_stack(encoder->view, encoder->stacks[i], &depth);
        size_t kept = last ? shared_depth(last, frames, MIN(last_depth, depth)) : 0;
        add_number(&encoder->sections[STACK_DROPS], last_depth - kept);
        add_number(&encoder->sections[STACK_ADDS], depth - kept);
        uint32_t caller = kept ? encoder->frame_numbers[frames[kept - 1]] : 0;
        for (size_t at = kept; at < depth; at++)
            caller = add_node(encoder, caller, frames[at]);
        encoder->node_count += depth - kept;
        last = frames;
        last_depth = depth;
    }
}

static uint32_t string_number(struct encoder *encoder, uint32_t id)
{
    if (!id || encoder->string_numbers[id])
        return encoder->string_numbers[id];
    const char *text = profile_string(encoder->view, id, NULL);
    size_t shared = 0;
    while (text[shared] && !(text[shared] & 0x80) && text[shared] == encoder->last_string[shared])
        shared++;
    add_number(&encoder->sections[STRING_SHARED], shared);
    buffer_add_text(&encoder->sections[STRING_TAILS], text + shared);
    buffer_add_byte(&encoder->sections[STRING_TAILS], '\n');
    encoder->last_string = text;
    return encoder->string_numbers[id] = encoder->string_count++;
}

static void add_frames(struct encoder *encoder)
{
    buffer_add_byte(&encoder->sections[STRING_TAILS], '\n');
    add_number(&encoder->sections[STRING_SHARED], 0);
    uint64_t last = 0;
    for (uint32_t i = 0; i < encoder->frame_count; i++) {
        struct frame frame = profile_frame(encoder->view, encoder->frame_ids[i]);
        uint64_t name = string_number(encoder, frame.name);
        add_number(&encoder->sections[FRAME_NAMES],
                   name >= last ? 2 * (name - last) : 2 * (last - name) - 1);
        add_number(&encoder->sections[FRAME_KIND], frame.kind);
        add_number(&encoder->sections[FRAME_LINES], frame.line);
        last = name;
    }
    /* Names are numbered as they appear, so a name's first frame has the highest number so far. */
    for (uint32_t i = 1, highest = 0; i < encoder->frame_count; i++) {
        struct frame frame = profile_frame(encoder->view, encoder->frame_ids[i]);
        if (encoder->string_numbers[frame.name] > highest) {
            highest++;
            add_number(&encoder->sections[FRAME_FILES], string_number(encoder, frame.file));
        }
    }
}

struct row {
    uint64_t fields[HTML_FIELDS];
};

/* A sample from outside the window, such as an old survivor, goes in the nearest bucket. */
static struct row row_of(const struct encoder *encoder, uint32_t number)
{
    const struct sample *sample = &encoder->samples[number];
    const struct html_scales *scales = &encoder->scales;
    uint64_t since_ns = sample->time_ns - MIN(sample->time_ns, scales->origin_ns);
    return (struct row){{
        [HTML_SOURCE] =
            encoder->content->before ? number < encoder->content->before_samples : sample->source,
        [HTML_EVENT] = sample->event,
        [HTML_THREAD] = sample->thread,
        [HTML_FLAGS] = sample->flags,
        [HTML_STATE] = sample->state,
        [HTML_BUCKET] = MIN(since_ns / scales->bucket_ns, scales->buckets - 1),
        [HTML_WEIGHT] = sample->weight,
        [HTML_COUNT] = sample->count,
        [HTML_OBJECTS] = sample->objects,
    }};
}

/* By time, then by all that does not add up. */
static int order_rows(const struct row *a, const struct row *b)
{
    for (int field = HTML_BUCKET; field >= 0; field--)
        if (a->fields[field] != b->fields[field])
            return a->fields[field] < b->fields[field] ? -1 : 1;
    return 0;
}

static int compare_samples(const void *left, const void *right, void *encoder)
{
    struct row a = row_of(encoder, *(const uint32_t *)left);
    struct row b = row_of(encoder, *(const uint32_t *)right);
    return order_rows(&a, &b);
}

static void add_row(struct encoder *encoder, struct row row, uint64_t last_bucket)
{
    enum event event = (enum event)row.fields[HTML_EVENT];
    uint64_t interval = summary_interval(profile_get_summary(encoder->view), event);
    if (row.fields[HTML_COUNT] == row.fields[HTML_WEIGHT] / interval)
        row.fields[HTML_COUNT] = 0;
    row.fields[HTML_WEIGHT] /= MAX(encoder->scales.weight[event], 1);
    row.fields[HTML_BUCKET] -= last_bucket;
    for (size_t field = 0; field < HTML_FIELDS; field++)
        add_number(&encoder->sections[ROW_FIELDS + field], row.fields[field]);
}

static void add_rows(struct encoder *encoder, uint32_t stack)
{
    uint32_t at = stack ? encoder->ends[stack - 1] : 0, end = encoder->ends[stack], rows = 0;
    qsort_r(encoder->grouped + at, end - at, sizeof(uint32_t), compare_samples, encoder);
    for (uint64_t last_bucket = 0; at < end; rows++) {
        struct row row = row_of(encoder, encoder->grouped[at]);
        while (++at < end) {
            struct row next = row_of(encoder, encoder->grouped[at]);
            if (order_rows(&row, &next))
                break;
            for (size_t field = HTML_WEIGHT; field < HTML_FIELDS; field++)
                row.fields[field] += next.fields[field];
        }
        add_row(encoder, row, last_bucket);
        last_bucket = row.fields[HTML_BUCKET];
    }
    add_number(&encoder->sections[STACK_ROWS], rows);
    encoder->row_count += rows;
}

static bool add_meta(struct encoder *encoder)
{
    auto_json json_t *meta = html_meta_new(encoder->content, &encoder->scales);
    if (json_object_update_new(meta, json_pack("{sI sI sI sI}", "frames",
                                               (json_int_t)encoder->frame_count, "nodes",
                                               (json_int_t)encoder->node_count, "stacks",
                                               (json_int_t)encoder->stack_count, "rows",
                                               (json_int_t)encoder->row_count)) < 0)
        return false;
    auto_free char *text = json_dumps(meta, JSON_COMPACT | JSON_SORT_KEYS);
    if (text)
        buffer_add_text(&encoder->sections[META], text);
    return text;
}

static bool deflate_into(struct buffer *out, z_stream *stream, const struct buffer *in, int flush)
{
    stream->next_in = in->data;
    stream->avail_in = (uInt)in->size;
    do {
        if (in->failed || in->size > UINT32_MAX || !buffer_reserve(out, CHUNK_BYTES))
            return false;
        stream->next_out = out->data + out->size;
        stream->avail_out = CHUNK_BYTES;
        deflate(stream, flush);
        out->size += CHUNK_BYTES - stream->avail_out;
    } while (!stream->avail_out);
    return true;
}

/* Each section ends a block, and so gets Huffman codes of its own. */
static bool compress_sections(struct buffer *sections, struct buffer *out)
{
    auto_done(deflateEnd) z_stream stream = {0};
    bool ok = deflateInit2(&stream, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY) == Z_OK;
    for (size_t i = 0; ok && i < SECTIONS; i++) {
        bool large = sections[i].size > THOROUGH_BYTES;
        int strategy = i == STACK_SPELLED && large ? Z_HUFFMAN_ONLY
                       : i == STACK_CODES && large ? Z_RLE
                                                   : Z_DEFAULT_STRATEGY;
        auto_buffer size = {0};
        add_number(&size, sections[i].size);
        ok = deflateParams(&stream, large ? 1 : 4, strategy) == Z_OK &&
             deflate_into(out, &stream, &size, Z_NO_FLUSH) &&
             deflate_into(out, &stream, &sections[i], i + 1 < SECTIONS ? Z_BLOCK : Z_FINISH);
        buffer_done(&sections[i]);
    }
    return ok;
}

int html_encode(const struct html_content *content, struct buffer *out, struct error *err)
{
    const struct profile *view = content->view;
    size_t count, frames = (size_t)profile_frame_count(view) + 1;
    const struct sample *samples = profile_samples(view, &count);
    auto_done(encoder_done) struct encoder encoder = {
        .content = content,
        .view = view,
        .samples = samples,
        .scales = html_scales_of(content),
        .stacks = calloc(profile_stack_count(view), sizeof(uint32_t)),
        .ends = calloc(profile_stack_count(view), sizeof(uint32_t)),
        .grouped = calloc(count + 1, sizeof(uint32_t)),
        .recent = calloc(frames, sizeof *encoder.recent),
        .frame_numbers = calloc(frames, sizeof(uint32_t)),
        .frame_ids = calloc(frames, sizeof(uint32_t)),
        .string_numbers = calloc(profile_string_count(view), sizeof(uint32_t)),
        .last_string = "",
        .frame_count = 1,
        .string_count = 1,
        .node_count = 1,
    };
    if (count > UINT32_MAX || !encoder.stacks || !encoder.ends || !encoder.grouped ||
        !encoder.recent || !encoder.frame_numbers || !encoder.frame_ids || !encoder.string_numbers)
        return error_memory(err);
    group_samples(&encoder, (uint32_t)count);
    add_stacks(&encoder);
    add_frames(&encoder);
    for (uint32_t i = 0; i < encoder.stack_count; i++)
        add_rows(&encoder, encoder.stacks[i]);
    return add_meta(&encoder) && compress_sections(encoder.sections, out) ? 0 : error_memory(err);
}
