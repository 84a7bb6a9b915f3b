/* The spool, against real HTTP servers on loopback. */
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "sidecar/base/clock.h"
#include "sidecar/base/file.h"
#include "sidecar/service/publish.h"

enum {
    HANG = 1,
    PATIENCE_S = 60,
    OBJECT_BYTES = 10000, /* takes 12 KB in the spool */
};

/* Answers with `status`, except that /400 gets 400, and /500 or a query of ?down gets 500. */
struct server {
    struct MHD_Daemon *daemon;
    _Atomic bool closing;
    _Atomic unsigned status, requests;
    pthread_mutex_t lock;
    struct buffer stored; /* "path=idempotency key " for each object taken, in order */
    char url[80];
    struct sink *sink;
};

struct world {
    char folder[40], directory[60];
    struct server servers[2];
    struct spool *spool;
};

static const struct sink_options no_options;
static struct error err;

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *body,
                              size_t *body_bytes, void **state)
{
    (void)method, (void)version, (void)body;
    struct server *server = context;
    if (!*state || *body_bytes) {
        *state = server;
        *body_bytes = 0;
        return MHD_YES;
    }
    bool down =
        path[1] == '5' || MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "down");
    unsigned status = path[1] == '4' ? 400 : down ? 500 : server->status;
    server->requests++;
    while (status == HANG && !server->closing)
        usleep(10000);
    if (status == HANG)
        return MHD_NO;
    pthread_mutex_lock(&server->lock);
    if (status == 200)
        buffer_printf(&server->stored, "%s=%s ", path + 1,
                      MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Idempotency-Key"));
    pthread_mutex_unlock(&server->lock);
    struct MHD_Response *response = MHD_create_response_from_buffer(0, "", MHD_RESPMEM_PERSISTENT);
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static void aim(struct server *server, const char *rest)
{
    sink_free(server->sink);
    snprintf(server->url, sizeof server->url, "http://me:SECRET@127.0.0.1:%u/%s",
             MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_BIND_PORT)->port, rest);
    assert_int_equal(sink_open(server->url, &no_options, publish_is_file, &server->sink, &err), 0);
}

static int set_up(void **state)
{
    struct world *world = *state = calloc(1, sizeof *world);
    snprintf(world->folder, sizeof world->folder, "/tmp/flamecar-spool-XXXXXX");
    assert_non_null(mkdtemp(world->folder));
    snprintf(world->directory, sizeof world->directory, "%s/a/spool", world->folder);
    for (struct server *server = world->servers; server < world->servers + 2; server++) {
        struct sockaddr_in loopback = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        server->status = 200;
        server->daemon = MHD_start_daemon(
            MHD_USE_INTERNAL_POLLING_THREAD | MHD_USE_THREAD_PER_CONNECTION, 0, NULL, NULL, answer,
            server, MHD_OPTION_SOCK_ADDR, &loopback, MHD_OPTION_END);
        assert_non_null(server->daemon);
        aim(server, "?token=SECRET");
    }
    return 0;
}

static int remove_one(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static int tear_down(void **state)
{
    auto_free struct world *world = *state;
    spool_free(world->spool);
    for (struct server *server = world->servers; server < world->servers + 2; server++) {
        server->closing = true;
        MHD_stop_daemon(server->daemon);
        buffer_done(&server->stored);
        sink_free(server->sink);
    }
    return nftw(world->folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void restart(struct world *world, size_t sinks, uint64_t limit_bytes)
{
    spool_free(take_ptr(&world->spool));
    struct sink *both[] = {world->servers[0].sink, world->servers[1].sink};
    struct spool_options options = {world->directory, limit_bytes};
    assert_int_equal(spool_new(&options, both, sinks, &world->spool, &err), 0);
}

/* One object for each word, named by it. */
static void add(struct world *world, size_t sink, const char *words)
{
    static const char bytes[OBJECT_BYTES];
    auto_free char *copy = strdup(words);
    for (char *rest = copy, *key; (key = strsep(&rest, " "));) {
        struct sink_object object = {key, "text/plain", key, "{}", bytes, sizeof bytes};
        assert_int_equal(spool_add(world->spool, sink, &object, &err), 0);
    }
}

static size_t flush(struct world *world)
{
    return spool_flush(world->spool, clock_monotonic_ns() + PATIENCE_S * NS_PER_S);
}

#define await(condition)                                                                           \
    for (uint64_t began_ns = clock_monotonic_ns(); !(condition); usleep(2000))                     \
    assert_true(clock_monotonic_ns() - began_ns < PATIENCE_S * NS_PER_S)

#define assert_stored(server, expected) assert_string_equal(buffer_text(&(server).stored), expected)

static glob_t spool_files(const struct world *world)
{
    char pattern[80];
    glob_t files = {0};
    snprintf(pattern, sizeof pattern, "%s/*.upload", world->directory);
    glob(pattern, 0, NULL, &files);
    return files;
}

static void a_restart_during_an_outage_loses_nothing_and_stores_no_secret(void **state)
{
    struct world *world = *state;
    aim(&world->servers[0], "?down=SECRET");
    restart(world, 1, 1 << 20);
    add(world, 0, "a b c");
    await(spool_stats(world->spool, 0).failures);
    assert_non_null(strstr(spool_stats(world->spool, 0).problem, "HTTP 500"));
    spool_free(take_ptr(&world->spool));

    auto_done(globfree) glob_t files = spool_files(world);
    assert_int_equal(files.gl_pathc, 3);
    auto_buffer record = {0};
    assert_int_equal(file_read(AT_FDCWD, files.gl_pathv[0], 1 << 20, &record), 0);
    assert_null(memmem(record.data, record.size, "SECRET", 6));

    aim(&world->servers[0], "?token=rotated");
    restart(world, 1, 1 << 20);
    await(!spool_stats(world->spool, 0).waiting);
    assert_stored(world->servers[0], "a=a b=b c=c ");
    assert_int_equal(spool_stats(world->spool, 0).uploaded_bytes, 3 * OBJECT_BYTES);
    auto_done(globfree) glob_t left = spool_files(world);
    assert_int_equal(left.gl_pathc, 0);
}

static void a_hung_sink_holds_up_no_other_and_pays_for_its_own_backlog(void **state)
{
    struct world *world = *state;
    world->servers[0].status = HANG;
    restart(world, 2, 50 << 10);
    for (char key[] = "a"; *key <= 'h'; ++*key) {
        add(world, 0, key);
        add(world, 1, key);
        await(!spool_stats(world->spool, 1).waiting && world->servers[0].requests);
    }
    assert_stored(world->servers[1], "a=a b=b c=c d=d e=e f=f g=g h=h ");
    assert_int_equal(spool_stats(world->spool, 0).evicted, 5);
    assert_int_equal(spool_stats(world->spool, 1).evicted, 0);

    /* "a" still hangs. */
    world->servers[0].status = 200;
    assert_int_equal(flush(world), 0);
    assert_stored(world->servers[0], "h=h g=g a=a ");
}

static void without_a_directory_the_newest_wait_in_memory(void **state)
{
    struct world *world = *state;
    snprintf(world->directory, sizeof world->directory, "/dev/null/spool");
    world->servers[0].status = HANG;
    restart(world, 1, 40 << 10);
    assert_false(spool_is_durable(world->spool));
    add(world, 0, "a");
    await(world->servers[0].requests);
    add(world, 0, "b c d e");
    assert_int_equal(spool_stats(world->spool, 0).evicted, 2);
    world->servers[0].status = 200;
    assert_int_equal(flush(world), 0);
    assert_stored(world->servers[0], "e=e d=d a=a ");
}

static void a_capture_larger_than_the_spool_is_still_sent(void **state)
{
    struct world *world = *state;
    restart(world, 1, 1000);
    add(world, 0, "a.html a.jfr");
    assert_int_equal(flush(world), 0);
    assert_int_equal(spool_stats(world->spool, 0).uploaded, 2);
}

static void a_second_process_leaves_the_directory_alone(void **state)
{
    struct world *world = *state;
    restart(world, 1, 1 << 20);
    auto_spool *first = take_ptr(&world->spool);
    restart(world, 1, 1 << 20);
    assert_true(spool_is_durable(first));
    assert_false(spool_is_durable(world->spool));
}

static void an_object_that_always_fails_blocks_no_other(void **state)
{
    struct world *world = *state;
    restart(world, 1, 1 << 20);
    add(world, 0, "500 400 a");
    await(spool_stats(world->spool, 0).waiting == 1);
    assert_stored(world->servers[0], "a=a ");
    assert_int_equal(spool_stats(world->spool, 0).rejected, 1);
}

static void a_flush_gives_up_at_its_deadline_or_when_refused(void **state)
{
    struct world *world = *state;
    world->servers[0].status = 403;
    restart(world, 1, 1 << 20);
    add(world, 0, "a b");
    assert_int_equal(flush(world), 2);
    assert_in_range(world->servers[0].requests, 2, 10);

    world->servers[0].status = HANG;
    assert_int_equal(spool_flush(world->spool, clock_monotonic_ns() + 100 * NS_PER_MS), 2);
}

static void damaged_and_orphaned_files_are_counted_as_evicted(void **state)
{
    struct world *world = *state;
    aim(&world->servers[0], "?down=1");
    aim(&world->servers[1], "?down=1");
    restart(world, 2, 1 << 20);
    add(world, 1, "orphan");
    restart(world, 1, 1 << 20);
    assert_int_equal(spool_stats(world->spool, 0).evicted, 1);

    add(world, 0, "a b c");
    spool_free(take_ptr(&world->spool));
    auto_done(globfree) glob_t files = spool_files(world);
    assert_int_equal(truncate(files.gl_pathv[0], 0), 0);
    assert_int_equal(truncate(files.gl_pathv[1], OBJECT_BYTES), 0);
    aim(&world->servers[0], "");
    restart(world, 1, 1 << 20);
    assert_int_equal(flush(world), 0);
    assert_stored(world->servers[0], "c=c ");
    assert_int_equal(spool_stats(world->spool, 0).evicted, 2);
}

static void an_old_capture_never_replaces_a_newer_one(void **state)
{
    struct world *world = *state;
    aim(&world->servers[0], "latest");
    world->servers[0].status = HANG;
    restart(world, 1, 1 << 20);
    add(world, 0, "a");
    await(world->servers[0].requests);
    add(world, 0, "b c");
    world->servers[0].status = 200;
    assert_int_equal(flush(world), 0);
    assert_stored(world->servers[0], "latest=c ");
}

static void a_queued_profile_goes_where_it_was_said_to(void **state)
{
    struct world *world = *state;
    struct publish_options options = {{&(char *){world->folder}, 1}};
    auto_publisher *publisher = NULL;
    auto_spool *spool = NULL;
    auto_profile *profile = profile_new();
    auto_done(text_list_done) struct text_list locations = {0};
    assert_int_equal(publisher_new(&options, NULL, NULL, &publisher, &err), 0);
    assert_int_equal(
        publisher_start_spool(publisher, &(struct spool_options){NULL, 1 << 20}, &spool, &err), 0);
    assert_int_equal(publisher_queue(publisher, spool, profile, NULL, &locations, &err), 0);
    assert_int_equal(spool_flush(spool, clock_monotonic_ns() + PATIENCE_S * NS_PER_S), 0);
    assert_int_equal(locations.count, 2);
    for (size_t i = 0; i < locations.count; i++)
        assert_int_equal(access(locations.items[i] + strlen("file://"), R_OK), 0);
}

static void pauses_double_with_jitter_up_to_a_limit(void **state)
{
    const struct sink *sink = ((struct world *)*state)->servers[0].sink;
    uint64_t first = sink_backoff_ns(sink, 3, 1000, 30000), varied = 0;
    for (int i = 0; i < 100; i++) {
        assert_in_range(sink_backoff_ns(sink, 3, 1000, 30000), 2000, 4000);
        assert_in_range(sink_backoff_ns(sink, 999, 1000, 30000), 15000, 30000);
        varied += sink_backoff_ns(sink, 3, 1000, 30000) != first;
    }
    assert_true(varied);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    setenv("no_proxy", "*", 1);
    const struct CMUnitTest tests[] = {
        TEST(a_restart_during_an_outage_loses_nothing_and_stores_no_secret),
        TEST(a_hung_sink_holds_up_no_other_and_pays_for_its_own_backlog),
        TEST(without_a_directory_the_newest_wait_in_memory),
        TEST(a_capture_larger_than_the_spool_is_still_sent),
        TEST(a_second_process_leaves_the_directory_alone),
        TEST(an_object_that_always_fails_blocks_no_other),
        TEST(a_flush_gives_up_at_its_deadline_or_when_refused),
        TEST(damaged_and_orphaned_files_are_counted_as_evicted),
        TEST(an_old_capture_never_replaces_a_newer_one),
        TEST(a_queued_profile_goes_where_it_was_said_to),
        TEST(pauses_double_with_jitter_up_to_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
