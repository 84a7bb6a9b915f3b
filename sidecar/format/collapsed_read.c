#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>
#include <sys/param.h>
#include <unistr.h>

#include "sidecar/base/log.h"
#include "sidecar/format/amount.h"
#include "sidecar/format/collapsed.h"

enum {
    MAX_LINE_MIB = 64,
    MAX_TITLE_LINES = 5,
    MAX_WARNINGS = 5,
    MAX_UNMERGED_LINES = 1 << 18,
};

/* A frame as it is written. */
struct word {
    uint32_t frame;
    uint32_t next; /* the word that followed it last time, which is likely to again */
};

struct parser {
    struct profile *profile;
    const char *name;
    uint64_t line_number, stacks, titles, damaged, first_damaged, two_counts;
    struct intern spellings;
    struct word *words; /* for each spelling */
    size_t word_capacity;
    /* The line before. Sorted files repeat most of it. */
    struct buffer previous;
    uint32_t *path, *ends;
    size_t depth;
    bool cut_short, out_of_memory;
};

static void parser_done(struct parser *parser)
{
    intern_done(&parser->spellings);
    free(parser->words);
    buffer_done(&parser->previous);
    free(parser->path);
    free(parser->ends);
}

static bool is_utf16(const uint8_t *start, size_t size)
{
    return size >= 2 && (memcmp(start, "\xff\xfe", 2) == 0 || memcmp(start, "\xfe\xff", 2) == 0);
}

bool collapsed_sniff(const uint8_t *start, size_t size)
{
    static const char *const markup[] = {"<!doctype", "<html", "<?xml", "<svg", "{\n", "{\""};
    for (size_t i = 0; i < COUNT_OF(markup); i++)
        if (size >= strlen(markup[i]) &&
            strncasecmp((const char *)start, markup[i], strlen(markup[i])) == 0)
            return false;
    size_t controls = 0;
    for (size_t i = 0; i < size; i++)
        controls += start[i] < ' ' && !isspace(start[i]);
    return controls <= size / 16 + 4 || is_utf16(start, size);
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static bool parse_weight(const char *text, size_t size, uint64_t *ret_weight)
{
    char copy[48], *end;
    if (!size || size >= sizeof copy)
        return false;
    memcpy(copy, text, size);
    copy[size] = 0;
    uint64_t count;
    if (text_to_count(copy, &count) && strlen(copy) == size) {
        *ret_weight =
            count > INT64_MAX / UNITLESS_INTERVAL ? UINT64_MAX : count * UNITLESS_INTERVAL;
        return true;
    }
    double weight = strtod(copy, &end) * UNITLESS_INTERVAL + 0.5;
    if (strspn(copy, "0123456789.eE+-") != size || end != copy + size || *copy == '-')
        return false;
    *ret_weight = weight < 0x1p63 ? (uint64_t)weight : UINT64_MAX;
    return true;
}

static uint32_t word_of(struct parser *parser, const char *text, size_t size)
{
    uint32_t known = parser->spellings.count, id = INTERN_NONE;
    if (array_reserve(parser->words, parser->word_capacity, (size_t)known + 1))
        id = intern_add(&parser->spellings, text, size);
    parser->out_of_memory |= id == INTERN_NONE;
    if (id == known) {
        struct frame frame = {.kind = name_guess_kind(text, &size)};
        frame.name = profile_add_string(parser->profile, text, size);
        parser->words[id] = (struct word){profile_add_frame(parser->profile, frame), id};
    }
    return id;
}

/* Reads the frame at *at and moves to its end. INTERN_NONE if it is blank. */
static uint32_t take_word(struct parser *parser, const char *text, size_t size, size_t *at,
                          uint32_t before)
{
    size_t start = *at, length;
    if (before != INTERN_NONE) {
        uint32_t likely = parser->words[before].next;
        const char *spelling = intern_get(&parser->spellings, likely, &length);
        if (start + length < size && text[start + length] == ';' &&
            memcmp(text + start, spelling, length) == 0) {
            *at += length;
            return likely;
        }
    }
    const char *semicolon = memchr(text + start, ';', size - start);
    size_t end = *at = semicolon ? (size_t)(semicolon - text) : size;
    while (start < end && is_blank(text[start]))
        start++;
    while (start < end && is_blank(text[end - 1]))
        end--;
    uint32_t word = start < end ? word_of(parser, text + start, end - start) : INTERN_NONE;
    if (before != INTERN_NONE && word != INTERN_NONE)
        parser->words[before].next = word;
    return word;
}

static size_t common_prefix(const uint8_t *a, const char *b, size_t limit)
{
    size_t same = 0;
    while (same + 32 <= limit && memcmp(a + same, b + same, 32) == 0)
        same += 32;
    while (same < limit && a[same] == (uint8_t)b[same])
        same++;
    return same;
}

/* Leaves one frame more than the limit if there are more. */
static void parse_frames(struct parser *parser, const char *text, size_t size)
{
    size_t same = common_prefix(parser->previous.data, text, MIN(size, parser->previous.size));
    while (parser->depth && parser->ends[parser->depth - 1] >= same)
        parser->depth--;
    parser->previous.size = same;
    buffer_add(&parser->previous, text + same, size - same);

    size_t at = parser->depth ? parser->ends[parser->depth - 1] + 1 : 0;
    for (uint32_t word = INTERN_NONE; at < size && parser->depth <= PROFILE_MAX_DEPTH; at++) {
        word = take_word(parser, text, size, &at, word);
        if (word != INTERN_NONE) {
            parser->ends[parser->depth] = (uint32_t)at;
            parser->path[parser->depth++] = parser->words[word].frame;
        }
    }
}

/* "[name tid=12]", as -t writes it. */
static uint32_t thread_of(struct parser *parser, struct frame root)
{
    const char *text = profile_string(parser->profile, root.name, NULL);
    const char *tid = strstr(text, "tid=");
    if (root.kind != FRAME_THREAD || !tid)
        return 0;
    char name[256];
    snprintf(name, sizeof name, "%.*s", (int)MAX(tid - text - 2, 0), text + 1);
    struct thread thread = {.tid = (uint32_t)strtoul(tid + strlen("tid="), NULL, 10)};
    thread.name = profile_add_text(parser->profile, name);
    return profile_add_thread(parser->profile, thread);
}

/* "[alloc]", the root of each stack in a file with several events. */
static enum event event_of(struct parser *parser, struct frame root)
{
    size_t size;
    const char *text = profile_string(parser->profile, root.name, &size);
    return root.kind == FRAME_NOTE && size > 2 ? event_named(text + 1, size - 2) : EVENT_KINDS;
}

static void add_stack(struct parser *parser, const char *text, size_t size, uint64_t weight)
{
    struct profile *profile = parser->profile;
    parse_frames(parser, text, size);
    const uint32_t *path = parser->path;
    size_t depth = parser->depth;
    enum event event = depth > 1 ? event_of(parser, profile_frame(profile, *path)) : EVENT_KINDS;
    if (event < EVENT_KINDS && depth <= PROFILE_MAX_DEPTH) {
        path++;
        depth--;
    }
    struct sample sample = {
        .weight = weight,
        .stack = profile_add_stack(profile, path, depth),
        .thread = depth ? thread_of(parser, profile_frame(profile, *path)) : 0,
        .event = event < EVENT_KINDS ? (uint8_t)event : EVENT_CPU,
        .count = (uint32_t)MIN(amount_round(weight, UNITLESS_INTERVAL), UINT32_MAX),
    };
    profile_summary(profile)->interval[sample.event] = UNITLESS_INTERVAL;
    if (weight)
        profile_add_sample(profile, sample);
}

static void note_damage(struct parser *parser, const char *word, size_t size)
{
    if (!parser->damaged++)
        parser->first_damaged = parser->line_number;
    if (parser->name && parser->stacks && parser->damaged <= MAX_WARNINGS)
        log_warning(
            "%s: line %" PRIu64 " is left out: it ends in '%.*s', not in a count such as 12 "
            "or 0.5",
            parser->name, parser->line_number, (int)MIN(size, 40), word + size - MIN(size, 40));
}

static size_t last_word(const char *text, size_t size)
{
    while (size && !is_blank(text[size - 1]))
        size--;
    return size;
}

static bool ends_in_number(const char *text, size_t size)
{
    size_t start = size;
    while (start && isdigit((unsigned char)text[start - 1]))
        start--;
    return start && start < size && is_blank(text[start - 1]);
}

/* `ended` is false for a last line with no line end. */
static void parse_line(struct parser *parser, const char *text, size_t size, bool ended)
{
    while (size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0) {
        text += 3;
        size -= 3;
    }
    for (; size && is_blank(*text); size--)
        text++;
    /* Spreadsheets pad rows with separators, and DOS ends files with Ctrl-Z. */
    while (size && (is_blank(text[size - 1]) || text[size - 1] == ';' || text[size - 1] == 0x1a))
        size--;
    if (!size || *text == '#')
        return;

    size_t count_at = last_word(text, size), stack_size = count_at;
    while (stack_size && is_blank(text[stack_size - 1]))
        stack_size--;
    uint64_t weight;
    if (!stack_size || !parse_weight(text + count_at, size - count_at, &weight)) {
        if (!ended && parser->stacks)
            parser->cut_short = true;
        else if (parser->stacks || memchr(text, ';', size) || ++parser->titles > MAX_TITLE_LINES)
            note_damage(parser, text + count_at, size - count_at);
        return;
    }
    parser->two_counts += ends_in_number(text, stack_size);
    if (!parser->stacks++ && parser->name && *text != '[' && last_word(text, stack_size) &&
        !memchr(text, ';', size))
        log_warning("%s: line %" PRIu64 " counts as a stack, since it ends in a number; if it is a "
                    "title, start it with #",
                    parser->name, parser->line_number);
    add_stack(parser, text, stack_size, weight);
}

/* The first line end from `from` on, or NULL. Lines end in LF, CRLF or CR. */
static const uint8_t *find_line_end(const struct input *in, size_t from)
{
    for (size_t step; from < in->size; from += step) {
        step = MIN(in->size - from, 4096);
        const uint8_t *start = in->data + from, *lf = memchr(start, '\n', step);
        const uint8_t *cr = memchr(start, '\r', lf ? (size_t)(lf - start) : step);
        if (cr || lf)
            return cr ? cr : lf;
    }
    return NULL;
}

static int parse_lines(struct parser *parser, struct input *in, struct error *err)
{
    bool after_cr = false;
    for (size_t searched = 0;;) {
        const uint8_t *end = find_line_end(in, searched);
        if (!end) {
            searched = in->size;
            if (searched > (size_t)MAX_LINE_MIB << 20)
                return error_set(err, E2BIG, "check that the input is a profile",
                                 "line %" PRIu64 " is longer than the limit of %d MiB",
                                 parser->line_number + 1, MAX_LINE_MIB);
            if (input_fill(in, searched + 1, err) < 0)
                return error_status(err);
            if (in->size > searched)
                continue;
            /* A count at the point where compressed data breaks off may have lost digits. */
            if (!in->size || in->cut_short)
                return 0;
        }
        size_t size = end ? (size_t)(end - in->data) : in->size;
        parser->line_number += !(after_cr && !size && *end == '\n');
        after_cr = end && *end == '\r';
        parse_line(parser, (const char *)in->data, size, end);
        input_skip(in, size + (end != NULL));
        searched = 0;
        if (parser->out_of_memory || parser->previous.failed)
            return error_memory(err);
        if (profile_check(parser->profile, err) < 0)
            return error_wrap(err, "line %" PRIu64, parser->line_number);
    }
}

/* Windows PowerShell writes UTF-16 when output is redirected. */
static int parse_utf16(struct parser *parser, struct input *in, struct error *err)
{
    if (input_fill(in, SIZE_MAX, err) < 0)
        return error_status(err);
    size_t count = in->size / 2, size, high = *in->data == 0xff;
    auto_free uint16_t *units = malloc(count * sizeof *units);
    if (!units)
        return error_memory(err);
    for (size_t i = 0; i < count; i++)
        units[i] = (uint16_t)(in->data[2 * i + high] << 8 | in->data[2 * i + !high]);
    auto_free uint8_t *text = u16_to_u8(units, count, NULL, &size);
    if (!text)
        return error_system(err, "save it as UTF-8", "cannot read it as UTF-16");
    auto_input decoded = input_from_bytes(text, size, in->name);
    decoded.cut_short = in->cut_short;
    return parse_lines(parser, &decoded, err);
}

static int conclude(struct parser *parser, struct error *err)
{
    static const char remedy[] = "write collapsed stacks one a line, as in `main;work;leaf 12`; "
                                 "flamecar also reads JFR, pprof, .hpl and its own HTML";
    if (!parser->stacks && !parser->damaged)
        return error_set(err, ENOMSG, remedy, "it holds no stacks");
    if (parser->damaged > parser->stacks)
        return error_set(err, ENOMSG, remedy,
                         "line %" PRIu64 " is not a stack and a count, and nor are most lines",
                         parser->first_damaged);
    struct summary *summary = profile_summary(parser->profile);
    if (parser->damaged)
        snprintf(summary->partial, sizeof summary->partial,
                 "%" PRIu64 " damaged %s left out, starting with line %" PRIu64, parser->damaged,
                 parser->damaged == 1 ? "line is" : "lines are", parser->first_damaged);
    if (parser->cut_short)
        snprintf(summary->partial, sizeof summary->partial,
                 "the file is truncated in line %" PRIu64, parser->line_number);
    if (parser->name && parser->stacks > 1 && parser->two_counts == parser->stacks)
        log_warning("%s: every line ends in two numbers, as in a comparison; the last is taken as "
                    "the count",
                    parser->name);
    for (enum event event = 0; event < EVENT_KINDS; event++)
        summary->samples += amount_round(profile_total(parser->profile, event), UNITLESS_INTERVAL);
    return 0;
}

int collapsed_read(struct input *in, struct profile *profile, struct error *err)
{
    auto_done(parser_done) struct parser parser = {
        .profile = profile,
        .name = in->name,
        .path = malloc((PROFILE_MAX_DEPTH + 1) * sizeof *parser.path),
        .ends = malloc((PROFILE_MAX_DEPTH + 1) * sizeof *parser.ends),
    };
    if (!parser.path || !parser.ends)
        return error_memory(err);
    profile_summary(profile)->unitless = true;
    profile_limit_samples(profile, MAX_UNMERGED_LINES);
    if ((is_utf16(in->data, in->size) ? parse_utf16(&parser, in, err)
                                      : parse_lines(&parser, in, err)) < 0)
        return error_status(err);
    return conclude(&parser, err);
}
