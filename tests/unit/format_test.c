#include "tests/unit/profiles.h"

#include <unistr.h>

#include "sidecar/base/file.h"
#include "sidecar/format/gzip.h"
#include "sidecar/format/table.h"

static void describe_string(struct buffer *out, const struct profile *profile, uint32_t id)
{
    size_t size;
    const char *text = profile_string(profile, id, &size);
    text_add_printable(out, text, size);
    buffer_add_byte(out, '|');
}

/* Everything in a profile, but for its ids. */
static const char *describe(struct buffer *out, const struct profile *profile)
{
    size_t count, depth;
    for (const struct sample *s = profile_samples(profile, &count); count--; s++) {
        struct thread thread = profile_thread(profile, s->thread);
        buffer_printf(out, "\n%" PRIu64 " %" PRIu64 " %u %u %u %u %u %u ", s->time_ns, s->weight,
                      s->event, s->flags, s->state, s->count, s->objects, thread.tid);
        describe_string(out, profile, thread.name);
        describe_string(out, profile, profile_source(profile, s->source));
        for (const uint32_t *id = profile_stack(profile, s->stack, &depth); depth--; id++) {
            struct frame frame = profile_frame(profile, *id);
            buffer_printf(out, " %u:%u:", frame.kind, frame.line);
            describe_string(out, profile, frame.name);
            describe_string(out, profile, frame.signature);
            describe_string(out, profile, frame.file);
        }
    }
    for (const struct point *p = profile_points(profile, &count); count--; p++)
        buffer_printf(out, "\n%u %" PRIu64 " %" PRIu64 " %" PRIu64, p->series, p->time_ns,
                      p->duration_ns, p->value);
    auto_json json_t *summary = summary_to_json(profile_get_summary(profile));
    auto_free char *text = json_dumps(summary, 0);
    buffer_add_text(out, text);
    return buffer_text(out);
}

static struct profile *read_back(const struct buffer *file)
{
    struct profile *profile = NULL;
    assert_works(format_read_bytes(file->data, file->size, &profile, &err));
    return profile;
}

static void assert_same(const struct profile *a, const struct profile *b)
{
    auto_buffer first = {0};
    auto_buffer second = {0};
    char *expected = (char *)describe(&first, a), *found = (char *)describe(&second, b);
    while (expected && found)
        assert_string_equal(strsep(&expected, "\n"), strsep(&found, "\n"));
    assert_ptr_equal(expected, found);
}

static void test_jfr_keeps_everything(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 100; seed++) {
        auto_profile *profile = random_profile(seed, seed * 3);
        auto_buffer file = {0};
        render(&file, profile, "jfr", NULL);
        auto_profile *again = read_back(&file);
        assert_same(profile, again);
    }
}

static void test_a_jfr_chunk_too_large_to_hold_streams_from_its_file(void **state)
{
    (void)state;
    auto_profile *profile = random_profile(1, 50);
    for (uint32_t i = 0; i < 8000; i++)
        add_counted(profile, (struct sample){START_NS + i, 250 * INTERVAL_NS, i % 20});
    auto_buffer file = {0};
    render(&file, profile, "jfr", NULL);
    assert_true(file.size > 16 << 20);
    FILE *saved = tmpfile();
    assert_int_equal(file_write_fd(fileno(saved), file.data, file.size), 0);
    rewind(saved);

    auto_input in = input_from_fd(fileno(saved), NULL);
    auto_profile *again = NULL;
    assert_works(format_read(&in, &again, &err));
    assert_true(in.window.capacity < 2 << 20);
    assert_same(profile, again);
    fclose(saved);
}

static void test_joined_jfr_files_add_up(void **state)
{
    (void)state;
    auto_buffer joined = {0};
    auto_buffer file = {0};
    uint64_t total = 0, samples = 0;
    for (uint64_t seed = 0; seed < 3; seed++) {
        auto_profile *profile = random_profile(seed, 100);
        total += profile_total(profile, EVENT_CPU);
        samples += profile_summary(profile)->samples;
        render(&file, profile, "jfr", NULL);
        gzip_add(&joined, &file);
    }
    auto_profile *all = read_back(&joined);
    assert_int_equal(profile_total(all, EVENT_CPU), total);
    assert_int_equal(profile_summary(all)->samples, samples);
}

static void test_a_truncated_jfr_file_gives_its_first_samples(void **state)
{
    (void)state;
    auto_profile *profile = random_profile(1, 200);
    auto_buffer file = {0};
    render(&file, profile, "jfr", NULL);
    file.size -= 3000;
    auto_profile *part = read_back(&file);
    size_t count;
    const struct sample *samples = profile_samples(part, &count);
    assert_in_range(count, 100, 199);
    assert_int_equal(samples[count - 1].weight,
                     profile_samples(profile, &(size_t){0})[count - 1].weight);
    assert_true(profile_summary(part)->samples < profile_summary(profile)->samples);
    assert_string_equal(profile_summary(part)->partial, "the file is truncated");

    struct profile *none = NULL;
    assert_int_equal(format_read_bytes(file.data, 2000, &none, &err), -EBADMSG);
    assert_non_null(strstr(err.cause, "truncated"));
}

static void test_pprof_keeps_weights_threads_and_the_summary(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++) {
        auto_profile *profile = random_profile(seed, 100);
        auto_buffer file = {0};
        auto_buffer expected = {0};
        struct report_options options = {.view.names.raw = true};
        render(&file, profile, "pprof", &options);
        auto_profile *again = read_back(&file);
        render(&expected, profile, "json", NULL);
        assert_renders(again, "json", NULL, buffer_text(&expected));
        for (enum event event = 0; event < EVENT_KINDS; event++)
            assert_int_equal(profile_total(again, event), profile_total(profile, event));
        assert_int_equal(profile_thread_count(again), profile_thread_count(profile));
    }
}

static void test_every_writer_is_deterministic_and_text_stays_text(void **state)
{
    (void)state;
    auto_profile *profile = random_profile(7, 300);
    auto_profile *twin = random_profile(7, 300);
    const struct report_options options = {.view.threads = true, .title = "\x1b[2J"};
    for (const struct format *format = format_table; format->name; format++) {
        if (!format->write)
            continue;
        auto_buffer first = {0};
        auto_buffer second = {0};
        render(&first, profile, format->name, &options);
        render(&second, twin, format->name, &options);
        assert_int_equal(first.size, second.size);
        assert_memory_equal(first.data, second.data, first.size);
        if (!format->binary) {
            assert_null(u8_check(first.data, first.size));
            assert_null(memchr(first.data, 0x1b, first.size));
            assert_null(memchr(first.data, 0, first.size));
        }
    }
}

static void test_every_writer_takes_an_empty_profile(void **state)
{
    (void)state;
    auto_profile *profile = profile_new();
    for (const struct format *format = format_table; format->name; format++) {
        auto_buffer file = {0};
        if (format->write)
            render(&file, profile, format->name, NULL);
        auto_profile *again = file.size && format->read ? read_back(&file) : profile_new();
        assert_int_equal(profile_events(again), 0);
    }
}

static void add_unzipped(struct buffer *out, const struct profile *profile, const char *format)
{
    auto_buffer file = {0};
    render(&file, profile, format, NULL);
    auto_input in = input_from_bytes(file.data, file.size, NULL);
    assert_works(input_fill(&in, SIZE_MAX, &err));
    buffer_add(out, in.data, in.size);
}

/* Under `make asan`, this is also a search for memory errors. */
static void test_damaged_files_are_read_or_refused_with_a_reason(void **state)
{
    (void)state;
    static const char hpl[] = "\1\0\0\0\1\0\0\0\0\0\0\0\7"
                              "\2\0\0\0\0\0\0\0\0\0\0\0\5"
                              "\3\0\0\0\0\0\0\0\5\0\0\0\1f\0\0\0\3LA;\0\0\0\1m";
    auto_profile *profile = random_profile(3, 12);
    struct buffer files[5] = {0};
    add_unzipped(&files[0], profile, "jfr");
    add_unzipped(&files[1], profile, "pprof");
    add_unzipped(&files[2], profile, "collapsed");
    buffer_add(&files[3], hpl, sizeof hpl - 1);
    /* Without our sample type, the standard events are read, as in any other recorder's file. */
    add_unzipped(&files[4], profile, "jfr");
    *(char *)memmem(files[4].data, files[4].size, "flamecar.Sample", 15) = 'x';

    uint64_t seed = 1;
    size_t read = 0, refused = 0;
    for (size_t round = 0; round < 10000; round++) {
        const struct buffer *file = &files[round % COUNT_OF(files)];
        size_t size = round % 7 ? file->size : 1 + random_below(&seed, file->size);
        auto_free uint8_t *bytes = memcpy(malloc(size), file->data, size);
        for (uint32_t changes = random_below(&seed, 4); changes--;) {
            uint32_t at = random_below(&seed, size);
            bytes[at] = (uint8_t)(round % 2 ? bytes[at] + 1U : random_below(&seed, 256));
        }
        auto_profile *result = NULL;
        auto_buffer out = {0};
        *err.cause = 0;
        if (format_read_bytes(bytes, size, &result, &err) < 0) {
            assert_true(*err.cause && err.code != ENOMEM);
            refused++;
        } else {
            render(&out, result, "text,graph",
                   &(struct report_options){.view.names.signatures = true});
            read++;
        }
    }
    assert_true(read > 1000 && refused > 1000);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        buffer_done(&files[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_jfr_keeps_everything),
        cmocka_unit_test(test_a_jfr_chunk_too_large_to_hold_streams_from_its_file),
        cmocka_unit_test(test_joined_jfr_files_add_up),
        cmocka_unit_test(test_a_truncated_jfr_file_gives_its_first_samples),
        cmocka_unit_test(test_pprof_keeps_weights_threads_and_the_summary),
        cmocka_unit_test(test_every_writer_is_deterministic_and_text_stays_text),
        cmocka_unit_test(test_every_writer_takes_an_empty_profile),
        cmocka_unit_test(test_damaged_files_are_read_or_refused_with_a_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
