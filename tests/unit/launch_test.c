/* Reading a JVM's main class and flags from its options, counters and runtime image. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "sidecar/base/file.h"
#include "sidecar/target/jimage.h"
#include "sidecar/target/launch.h"

#define ON "-XX:+DisableAttachMechanism"
#define OFF "-XX:-DisableAttachMechanism"

/* Words are separated by '|'. The one file that exists is called "f". */
struct example {
    const char *command_line, *environment, *file, *built_in;
    bool jdk8;
};

static void add_words(struct buffer *out, const char *words)
{
    for (size_t i = 0; words && i <= strlen(words); i++)
        buffer_add_byte(out, words[i] == '|' ? 0 : (uint8_t)words[i]);
}

static int read_file(void *example, const char *path, struct buffer *out)
{
    if (strcmp(path, "f") != 0)
        return -ENOENT;
    buffer_add_text(out, ((struct example *)example)->file);
    return 0;
}

static struct launch parse(struct example example)
{
    auto_buffer command_line = {0};
    auto_buffer environment = {0};
    add_words(&command_line, example.command_line);
    add_words(&environment, example.environment);
    struct launch launch;
    launch_parse(&(struct launch_source){&command_line, &environment, example.jdk8,
                                         example.built_in, read_file, &example},
                 &launch);
    return launch;
}

static void the_main_class_is_found_and_no_argument_is(void **state)
{
    (void)state;
    static const struct {
        const char *main_class;
        struct example example;
    } cases[] = {
        {"a.Main", {"/opt/bin/java|-cp|lib|-Dx=y|a.Main|secret"}},
        {"shop.jar", {"java|-jar|/app/shop.jar|secret"}},
        {"a.Main", {"java|--add-opens|a/b=c|-p|mods|-m|shop/a.Main|secret"}},
        {"a.Main", {"java|--module=shop/a.Main|secret"}},
        {"Job.java", {"java|--source|17|Job.java|secret"}},
        {"a.Main",
         {"java|@f|secret", .file = "# note\r\n-cp \"a b\\\r\n   c\" # more\r\na.Main secret"}},
        {"a.Main", {"java|@f|lib|a.Main", .file = "-cp"}},
        {"", {"java|@missing|secret"}},
        {"", {"jsvc|secret"}},
        {"", {NULL}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct launch launch = parse(cases[i].example);
        assert_string_equal(launch.main_class, cases[i].main_class);
    }
}

static void options_apply_in_hotspots_order(void **state)
{
    (void)state;
    static const struct {
        bool disabled;
        struct example example;
    } cases[] = {
        {false, {"java|" ON "|" OFF "|Main"}},
        {false, {"java|Main|" ON}},
        {false, {"java|-jar|a.jar|@f", .file = ON}},
        {true, {"java|Main", .built_in = "-Xint " ON}},
        {false, {"java|Main", "JAVA_TOOL_OPTIONS=" OFF, .built_in = ON}},
        {true, {"java|Main", "A=b|JAVA_TOOL_OPTIONS=-Dx='a b' \"" ON "\""}},
        {false, {"java|Main", "JAVA_TOOL_OPTIONS=-Dx='a " ON "'"}},
        {false, {"java|Main", "MY_JAVA_OPTIONS=" ON}},
        {true, {"java|Main", "JDK_JAVA_OPTIONS=" ON "|JAVA_TOOL_OPTIONS=" OFF}},
        {false, {"java|Main", "JDK_JAVA_OPTIONS=" ON, .jdk8 = true}},
        {false, {"java|" OFF "|Main", "JDK_JAVA_OPTIONS=" ON}},
        {true, {"java|" OFF "|Main", "_JAVA_OPTIONS=" ON}},
        {true, {"java|" OFF "|-XX:VMOptionsFile=f|Main", .file = ON "\r\n"}},
        {true, {"java|-XX:Flags=f|Main", .file = "# note\n+DisableAttachMechanism\n"}},
        {false, {"java|" OFF "|-XX:Flags=f|Main", .file = "+DisableAttachMechanism"}},
        {false, {"java|@f|Main", .file = "# " ON}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct flags flags = parse(cases[i].example).flags;
        if (!flags.known || flags.attach_disabled != cases[i].disabled)
            fail_msg("case %zu: %s", i, cases[i].example.command_line);
    }
    assert_true(parse((struct example){"java|-Xrs|Main"}).flags.reduced_signals);
}

static void what_cannot_be_read_is_unknown(void **state)
{
    (void)state;
    static const char *const commands[] = {"java|@missing|Main", "java|-XX:Flags=missing|Main",
                                           "java|-XX:VMOptionsFile=missing|Main", "jsvc|Main"};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        assert_false(parse((struct example){commands[i]}).flags.known);
}

static void any_argument_file_leaves_a_later_override_in_force(void **state)
{
    (void)state;
    unsigned seed = 1;
    for (int turn = 0; turn < 20000; turn++) {
        char file[24] = "";
        for (int i = rand_r(&seed) % 24; i-- > 0;)
            file[i] = "\"'\\#\r\n -a@"[rand_r(&seed) % 10];
        struct example example = {"java|@f", "_JAVA_OPTIONS=" ON, file};
        assert_true(parse(example).flags.attach_disabled);
    }
}

static void add_counter(struct buffer *file, const char *name, const char *value)
{
    uint32_t data_at = 20 + (uint32_t)strlen(name) + 1;
    uint32_t entry[5] = {data_at + (uint32_t)strlen(value) + 1, 20, 0, 0, data_at};
    buffer_add(file, entry, sizeof entry);
    add_words(file, name);
    add_words(file, value);
}

static void counters_are_believed_only_when_whole(void **state)
{
    (void)state;
    auto_buffer file = {0};
    buffer_add(&file, "\xca\xfe\xc0\xc0\1\2\0\1", 8);
    buffer_add(&file, (uint32_t[]){0, 0, 0, 0, 32, 2}, 24);
    add_counter(&file, "java.rt.vmArgs", "-Xint -Xrs");
    add_counter(&file, "sun.rt.jvmCapabilities", "0100");
    struct flags flags = {0};
    for (size_t size = 0; size < file.size; size++) {
        flags_from_counters(&(struct buffer){file.data, size}, &flags);
        assert_false(flags.known);
    }
    flags_from_counters(&file, &flags);
    assert_true(flags.known && flags.attach_disabled && flags.reduced_signals);

    for (size_t i = 0; i < file.size * 8; i++) {
        file.data[i / 8] ^= (uint8_t)(1 << i % 8);
        flags = (struct flags){0};
        flags_from_counters(&file, &flags);
        assert_true(!flags.known || flags.attach_disabled || file.data[file.size - 5] == '1');
        file.data[i / 8] ^= (uint8_t)(1 << i % 8);
    }
}

static void a_stock_image_has_no_options_and_a_cut_one_is_not_understood(void **state)
{
    (void)state;
    auto_buffer options = {0};
    auto_close int fd = open("/usr/lib/jvm/default-java/lib/modules", O_RDONLY | O_CLOEXEC);
    assert_true(jimage_read_options(fd, &options));
    assert_int_equal(options.size, 0);

    char header[28];
    auto_close int cut_fd = memfd_create("modules", MFD_CLOEXEC);
    assert_false(jimage_read_options(cut_fd, &options));
    assert_int_equal(read(fd, header, sizeof header), sizeof header);
    assert_int_equal(file_write_fd(cut_fd, header, sizeof header), 0);
    assert_false(jimage_read_options(cut_fd, &options));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_main_class_is_found_and_no_argument_is),
        cmocka_unit_test(options_apply_in_hotspots_order),
        cmocka_unit_test(what_cannot_be_read_is_unknown),
        cmocka_unit_test(any_argument_file_leaves_a_later_override_in_force),
        cmocka_unit_test(counters_are_believed_only_when_whole),
        cmocka_unit_test(a_stock_image_has_no_options_and_a_cut_one_is_not_understood),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
