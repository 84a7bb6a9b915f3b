#include "tests/unit/native.h"

#include <dirent.h>
#include <malloc.h>
#include <signal.h>
#include <sys/wait.h>

static char folder[] = "/tmp/flamecar-test-XXXXXX";
static struct native_map *map;

/* The target's file system is ours, except that paths ending in `suffix` lead to `instead`. */
static struct {
    const char *suffix, *instead;
} redirect;

static int open_file(void *context, const char *path)
{
    (void)context;
    size_t length = strlen(path);
    if (redirect.suffix && length >= strlen(redirect.suffix) &&
        strcmp(path + length - strlen(redirect.suffix), redirect.suffix) == 0)
        path = redirect.instead;
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* As for a sidecar without the capability that map_files needs. */
static int open_memory(void *context, const char *name)
{
    (void)context;
    return strcmp(name, "mem") == 0 ? open("/proc/self/mem", O_RDONLY | O_CLOEXEC) : -EPERM;
}

static void refresh(void)
{
    struct error err;
    assert_int_equal(native_map_refresh(map, &err), 0);
}

static void watch(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    struct error err;
    native_map_free(map);
    assert_int_equal(native_map_new(open(path, O_RDONLY | O_CLOEXEC), open_file, NULL, &map, &err),
                     0);
}

static int start(void **state)
{
    (void)state;
    redirect.suffix = NULL;
    watch(getpid());
    return 0;
}

static const struct native_mapping *mapping_of(const void *code)
{
    const struct native_mapping *mapping = native_map_find(map, (uintptr_t)code);
    assert_non_null(mapping);
    return mapping;
}

static const char *name_of(const void *code)
{
    return native_file_symbol(mapping_of(code)->file, (uintptr_t)code - mapping_of(code)->bias);
}

static unsigned rule_of(const void *code)
{
    auto_free struct wire_unwind_row *rows = NULL;
    size_t count;
    struct error err;
    assert_int_equal(native_file_unwind(mapping_of(code)->file, &rows, &count, &err), 0);
    return row_at(rows, count, (uintptr_t)code - mapping_of(code)->bias).cfa;
}

/* A copy of a sample library, loaded. */
struct copy {
    char path[128];
    void *handle;
    const char *base, *exported, *local;
};

static struct copy load(const char *sample, const char *name)
{
    struct copy copy;
    snprintf(copy.path, sizeof copy.path, "%s/%s", folder, name);
    auto_buffer bytes = {0};
    assert_int_equal(file_read(AT_FDCWD, sample, 1 << 20, &bytes), 0);
    auto_close int fd = open(copy.path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0700);
    assert_int_equal(file_write_fd(fd, bytes.data, bytes.size), 0);
    copy.handle = dlopen(copy.path, RTLD_NOW);
    assert_non_null(copy.handle);
    copy.exported = dlsym(copy.handle, "sample_exported");
    copy.local = ((void *(*)(void))dlsym(copy.handle, "sample_local_address"))();
    Dl_info info;
    assert_true(dladdr(copy.exported, &info));
    copy.base = info.dli_fbase;
    return copy;
}

static void unload(struct copy *copy)
{
    dlclose(copy->handle);
    unlink(copy->path);
}

#define auto_copy auto_done(unload) struct copy

static void assert_nameless(const struct copy *copy, const char *code, const char *shown_as)
{
    char wanted[160];
    snprintf(wanted, sizeof wanted, "%s+%#tx", basename(copy->path), shown_as - copy->base);
    assert_string_equal(name_of(code), wanted);
}

static void assert_marked(const void *code)
{
    uint64_t address, value;
    assert_true(native_file_mark(mapping_of(code)->file, &address, &value));
    assert_memory_equal((const void *)(mapping_of(code)->bias + address), &value, sizeof value);
}

static void libc_functions_get_their_public_names(void **state)
{
    (void)state;
    refresh();
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    const char *names[] = {"malloc", "free", "read", "pthread_mutex_lock", "pthread_cond_wait"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(name_of(dlsym(libc, names[i])), names[i]);
    assert_string_equal(native_file_name(mapping_of(dlsym(libc, "free"))->file), "libc.so.6");
    assert_marked(dlsym(libc, "free"));
    assert_null(native_map_find(map, (uintptr_t)&libc));
}

static void the_vdso_has_names_and_rules(void **state)
{
    (void)state;
    refresh();
    void *code = dlsym(dlopen("linux-vdso.so.1", RTLD_NOW), "__vdso_clock_gettime");
    assert_string_equal(name_of(code), "clock_gettime");
    assert_int_equal(rule_of(code), WIRE_CFA_SP);
}

static void a_full_symbol_table_names_local_and_unsized_functions(void **state)
{
    (void)state;
    auto_copy copy = load(SAMPLE("full"), "full.so");
    refresh();
    assert_string_equal(name_of(copy.local + 1), "sample_local");
    assert_string_equal(name_of(copy.exported + 1), "sample_exported");
    assert_string_equal(name_of((char *)dlsym(copy.handle, "sample_unsized") + 2),
                        "sample_unsized");
}

static void a_stripped_function_is_named_by_its_start(void **state)
{
    (void)state;
    auto_copy copy = load(SAMPLE("no-id-stripped"), "stripped.so");
    refresh();
    assert_nameless(&copy, copy.local + 3, copy.local);
    assert_string_equal(name_of(copy.exported), "sample_exported");
    assert_marked(copy.local);
}

static bool debug_file_serves(const char *sample, const char *suffix, const char *debug_file)
{
    start(NULL);
    redirect.suffix = suffix;
    redirect.instead = debug_file;
    auto_copy copy = load(sample, "stripped.so");
    refresh();
    return strcmp(name_of(copy.local), "sample_local") == 0;
}

static void only_a_matching_debug_file_is_used(void **state)
{
    (void)state;
    const char *with_id = SAMPLE("full-stripped"), *without = SAMPLE("no-id-stripped");
    const char *right = NATIVE_SAMPLES "/full.debug", *other = NATIVE_SAMPLES "/no-id.debug";
    auto_image *image = open_image(with_id);
    auto_buffer by_id = {0};
    buffer_add_text(&by_id, "/usr/lib/debug/.build-id/");
    for (size_t i = 0; i < image->build_id_bytes; i++)
        buffer_printf(&by_id, "%02x%s", image->build_id[i], i ? "" : "/");
    buffer_add_text(&by_id, ".debug");

    assert_true(debug_file_serves(with_id, buffer_text(&by_id), right));
    assert_true(debug_file_serves(with_id, "/.debug/full.debug", right));
    assert_false(debug_file_serves(with_id, ".debug", SAMPLE("ibt")));
    assert_true(debug_file_serves(without, "/no-id.debug", other));
    assert_false(debug_file_serves(without, "/no-id.debug", right));
}

static void another_file_at_the_same_path_lends_no_names(void **state)
{
    (void)state;
    redirect.suffix = "/covered.so";
    redirect.instead = SAMPLE("no-id");
    auto_copy copy = load(SAMPLE("full"), "covered.so");
    refresh();
    assert_nameless(&copy, copy.exported, copy.exported);
    assert_int_equal(rule_of(copy.exported), WIRE_CFA_NONE);
}

static void a_deleted_library_is_read_from_memory(void **state)
{
    const char *samples[] = {SAMPLE("full"), SAMPLE("ibt"), SAMPLE("no-id")};
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        start(state);
        native_map_use_proc(map, open_memory);
        auto_copy copy = load(samples[i], "unpacked (1).so");
        assert_int_equal(unlink(copy.path), 0);
        refresh();
        assert_string_equal(name_of(copy.exported), "sample_exported");
        assert_nameless(&copy, copy.local + 3, copy.local);
        assert_int_equal(rule_of(copy.local), WIRE_CFA_SP);
        assert_marked(copy.local);
    }
}

static void a_rewritten_file_is_a_new_file(void **state)
{
    (void)state;
    struct copy first = load(SAMPLE("full"), "rewritten.so");
    refresh();
    struct native_mapping before = *mapping_of(first.local);
    dlclose(first.handle);
    auto_copy second = load(SAMPLE("no-id-stripped"), "rewritten.so");
    assert_non_null(
        strstr(native_file_symbol(before.file, (uintptr_t)first.exported - before.bias), "+0x"));
    refresh();
    assert_ptr_not_equal(mapping_of(second.local)->file, before.file);
    assert_string_equal(name_of(second.exported), "sample_exported");
}

static void names_outlive_the_target(void **state)
{
    (void)state;
    auto_copy copy = load(SAMPLE("full"), "full.so");
    pid_t child = fork();
    if (child == 0)
        _exit((int)sleep(60));
    watch(child);
    refresh();
    kill(child, SIGKILL);
    assert_int_equal(waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    refresh();
    assert_int_equal(waitpid(child, NULL, 0), child);
    refresh();
    assert_string_equal(name_of(copy.local), "sample_local");
}

static size_t descriptor_count(void)
{
    DIR *list = opendir("/proc/self/fd");
    size_t count = 0;
    while (list && readdir(list))
        count++;
    assert_int_equal(list ? closedir(list) : -1, 0);
    return count;
}

static void reloading_a_library_keeps_one_file(void **state)
{
    (void)state;
    struct native_file *file = NULL;
    size_t descriptors = 0;
    for (int i = 0; i < 50; i++) {
        void *handle = dlopen(SAMPLE("full"), RTLD_NOW);
        void *code = dlsym(handle, "sample_exported");
        refresh();
        if (!file) {
            file = mapping_of(code)->file;
            descriptors = descriptor_count();
        }
        assert_ptr_equal(mapping_of(code)->file, file);
        uint64_t address = (uintptr_t)code - mapping_of(code)->bias;
        dlclose(handle);
        refresh();
        assert_null(native_map_find(map, (uintptr_t)code));
        assert_string_equal(native_file_symbol(file, address), "sample_exported");
    }
    assert_int_equal(descriptor_count(), descriptors);
}

static void unloaded_libraries_are_let_go(void **state)
{
    (void)state;
    size_t descriptors = 0, heap_bytes = 0;
    for (int i = 0; i <= 150; i++) {
        char name[32];
        snprintf(name, sizeof name, "temporary%d.so", i);
        auto_copy copy = load(SAMPLE("full"), name);
        refresh();
        assert_string_equal(name_of(copy.local), "sample_local");
        if (i == 50) {
            descriptors = descriptor_count();
            heap_bytes = mallinfo2().uordblks;
        }
    }
    assert_int_equal(descriptor_count(), descriptors);
    assert_true(mallinfo2().uordblks <= heap_bytes + 100 * 400UL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(libc_functions_get_their_public_names, start),
        cmocka_unit_test_setup(the_vdso_has_names_and_rules, start),
        cmocka_unit_test_setup(a_full_symbol_table_names_local_and_unsized_functions, start),
        cmocka_unit_test_setup(a_stripped_function_is_named_by_its_start, start),
        cmocka_unit_test_setup(only_a_matching_debug_file_is_used, start),
        cmocka_unit_test_setup(another_file_at_the_same_path_lends_no_names, start),
        cmocka_unit_test_setup(a_deleted_library_is_read_from_memory, start),
        cmocka_unit_test_setup(a_rewritten_file_is_a_new_file, start),
        cmocka_unit_test_setup(names_outlive_the_target, start),
        cmocka_unit_test_setup(reloading_a_library_keeps_one_file, start),
        cmocka_unit_test_setup(unloaded_libraries_are_let_go, start),
    };
    if (!mkdtemp(folder))
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    native_map_free(map);
    rmdir(folder);
    return failures;
}
