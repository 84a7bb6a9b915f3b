#include "tests/unit/profiles.h"

#include "sidecar/profile/merge.h"
#include "sidecar/profile/pattern.h"

static void test_an_open_capture_stays_within_its_limit_and_keeps_totals(void **state)
{
    (void)state;
    enum {
        LIMIT = 1 << 20,
        SAMPLES = 300000
    };
    auto_profile *profile = timed_profile(0);
    profile_aggregate(profile, LIMIT);
    uint64_t seed = 1, total = 0;
    for (uint32_t i = 0; i < SAMPLES; i++) {
        char name[32];
        snprintf(name, sizeof name, "main;Generated%u.run", i % 2 ? i : 0);
        struct thread thread = {profile_add_text(profile, name + 5), i};
        struct sample sample = {START_NS + i * INTERVAL_NS, 1 + random_below(&seed, INTERVAL_NS),
                                stack_from(profile, name), profile_add_thread(profile, thread)};
        total += sample.weight;
        profile_add_sample(profile, sample);
    }
    assert_works(profile_check(profile, &err));
    assert_true(profile_bytes(profile) < 2 * (size_t)LIMIT);

    size_t count;
    uint64_t weight = 0, merged = 0;
    for (const struct sample *sample = profile_samples(profile, &count); count--; sample++) {
        weight += sample->weight;
        merged += sample->count;
    }
    assert_int_equal(weight, total);
    assert_int_equal(merged, SAMPLES);
    auto_buffer out = {0};
    render(&out, profile, "collapsed", NULL);
    assert_non_null(strstr(buffer_text(&out), "[profile full]"));
}

static void test_coarsening_keeps_when_things_happened(void **state)
{
    (void)state;
    auto_profile *profile = timed_profile(1000 * NS_PER_S);
    profile_aggregate(profile, 1 << 18);
    uint32_t early = stack_from(profile, "main;early"), late = stack_from(profile, "main;late");
    for (uint64_t i = 0; i < 100000; i++) {
        add_counted(profile, (struct sample){START_NS + i * INTERVAL_NS, INTERVAL_NS,
                                             i < 50000 ? early : late});
        profile_add_point(profile, (struct point){START_NS + (i + 1) * INTERVAL_NS, INTERVAL_NS, 5,
                                                  SERIES_CPU_NS});
    }
    assert_in_range(profile_summary(profile)->resolution_ns, 1, 4 * NS_PER_S);

    auto_profile *half = profile_new();
    assert_works(profile_merge(
        half, profile, &(struct merge_filter){.until_ns = START_NS + 500 * NS_PER_S}, &err));
    assert_renders(half, "collapsed", NULL, "main;early 50000\n");
    assert_in_range(profile_summary(half)->cpu_ns_kernel, 249990, 250010);
    size_t points;
    profile_points(profile, &points);
    assert_true(points < 40000);
}

static void test_adjacent_windows_add_up_to_the_whole(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++) {
        auto_profile *whole = random_profile(seed, 200);
        auto_profile *joined = profile_new();
        uint64_t cut_ns = START_NS + seed * 3 * NS_PER_S + 1;
        assert_works(
            profile_merge(joined, whole, &(struct merge_filter){.until_ns = cut_ns}, &err));
        assert_works(profile_merge(joined, whole, &(struct merge_filter){.from_ns = cut_ns}, &err));

        auto_buffer expected = {0};
        const struct report_options options = {.total = true, .view.threads = true};
        render(&expected, whole, "collapsed", &options);
        assert_renders(joined, "collapsed", &options, buffer_text(&expected));
        assert_int_equal(profile_summary(joined)->samples, profile_summary(whole)->samples);
        assert_int_equal(profile_summary(joined)->broken, profile_summary(whole)->broken);
        assert_int_equal(profile_summary(joined)->covered_ns, 60 * NS_PER_S);
    }
}

static void test_a_merge_can_choose_threads_and_names_its_source(void **state)
{
    (void)state;
    auto_profile *from = timed_profile(NS_PER_S);
    const char *names[] = {"http-1", "http-2", "GC Thread"};
    for (uint32_t i = 0; i < COUNT_OF(names); i++) {
        uint32_t thread =
            profile_add_thread(from, (struct thread){profile_add_text(from, names[i]), i + 1});
        add_counted(from,
                    (struct sample){START_NS, INTERVAL_NS << i, stack_from(from, "run"), thread});
    }
    auto_profile *into = profile_new();
    struct text_list http = {(char *[]){"http-*"}, 1};
    assert_works(
        profile_merge(into, from, &(struct merge_filter){.threads = &http, .source = "a"}, &err));
    assert_works(profile_merge(into, from, &(struct merge_filter){.tid = 3, .source = "b"}, &err));

    assert_renders(into, "collapsed", &(struct report_options){.view.threads = true},
                   "[GC Thread tid=3];run 4\n[http-1 tid=1];run 1\n[http-2 tid=2];run 2\n");
    assert_renders(into, "collapsed", &(struct report_options){.view.pools = true},
                   "[GC Thread];run 4\n[http-*];run 3\n");
    assert_renders(into, "collapsed", &(struct report_options){.view.only_threads = http},
                   "run 3\n");
    assert_renders(into, "collapsed",
                   &(struct report_options){.view = {.pools = true, .include = http}},
                   "[http-*];run 3\n");
    size_t count;
    const struct sample *samples = profile_samples(into, &count);
    assert_string_equal(profile_string(into, profile_source(into, samples[0].source), NULL), "a");
    assert_string_equal(profile_string(into, profile_source(into, samples[2].source), NULL), "b");
    assert_int_equal(summary_covered_ns(profile_summary(into)), 2 * NS_PER_S);
}

static void test_merged_profiles_weigh_samples_by_their_own_interval(void **state)
{
    (void)state;
    auto_profile *slow = timed_profile(NS_PER_S);
    auto_profile *fast = timed_profile(NS_PER_S);
    profile_summary(fast)->interval[EVENT_CPU] = NS_PER_MS;
    add_counted(slow, (struct sample){START_NS, INTERVAL_NS, stack_from(slow, "slow")});
    add_counted(fast, (struct sample){START_NS, NS_PER_MS, stack_from(fast, "fast")});
    assert_works(profile_merge(slow, fast, NULL, &err));
    assert_renders(slow, "collapsed", NULL, "fast 1\nslow 10\n");
}

static void test_rounded_counts_add_up_to_the_total(void **state)
{
    (void)state;
    auto_profile *profile = timed_profile(NS_PER_S);
    const char *stacks[] = {"a", "b", "c", "d", "e"};
    for (size_t i = 0; i < COUNT_OF(stacks); i++)
        add_counted(profile,
                    (struct sample){START_NS, 14 * NS_PER_MS, stack_from(profile, stacks[i])});
    assert_renders(profile, "collapsed", NULL, "a 1\nb 2\nc 1\nd 2\ne 1\n");
}

static void test_the_short_report_names_the_fix_for_imprecise_samples(void **state)
{
    (void)state;
    auto_profile *profile = timed_profile(NS_PER_S);
    auto_buffer out = {0};
    add_counted(profile, (struct sample){START_NS, INTERVAL_NS, stack_from(profile, "a")});
    render(&out, profile, "text", NULL);
    assert_null(strstr(buffer_text(&out), "-XX:"));

    add_counted(profile, (struct sample){START_NS, INTERVAL_NS, 1, .flags = SAMPLE_IMPRECISE});
    render(&out, profile, "text", NULL);
    assert_non_null(strstr(buffer_text(&out), "2 samples: 0 dropped, 0 broken, 1 imprecise"));
    assert_non_null(
        strstr(buffer_text(&out), "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"));
}

static void test_patterns_match_whole_words_or_stars(void **state)
{
    (void)state;
    static const char name[] = "java/util/LinkedHashMap.get";
    const char *yes[] = {name,        "java.util.*", "*Hash*",    "LinkedHashMap",
                         "*Map.get*", "get",         "java/util/"};
    const char *no[] = {"HashMap", "util*", "ge", "", "*.put", "java/util/LinkedHashMap/get"};
    for (size_t i = 0; i < COUNT_OF(yes); i++)
        assert_true(pattern_matches(yes[i], name, strlen(name)));
    for (size_t i = 0; i < COUNT_OF(no); i++)
        assert_false(pattern_matches(no[i], name, strlen(name)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_open_capture_stays_within_its_limit_and_keeps_totals),
        cmocka_unit_test(test_coarsening_keeps_when_things_happened),
        cmocka_unit_test(test_adjacent_windows_add_up_to_the_whole),
        cmocka_unit_test(test_a_merge_can_choose_threads_and_names_its_source),
        cmocka_unit_test(test_merged_profiles_weigh_samples_by_their_own_interval),
        cmocka_unit_test(test_rounded_counts_add_up_to_the_total),
        cmocka_unit_test(test_the_short_report_names_the_fix_for_imprecise_samples),
        cmocka_unit_test(test_patterns_match_whole_words_or_stars),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
