#include "tests/unit/profiles.h"

struct example {
    const char *raw, *shown;
};

static void check(const struct example *examples, size_t count, enum frame_kind kind,
                  struct name_style style)
{
    auto_profile *profile = profile_new();
    auto_buffer scratch = {0};
    for (size_t i = 0; i < count; i++) {
        auto_buffer out = {0};
        struct frame frame = {profile_add_text(profile, examples[i].raw), .kind = kind, .line = 7};
        frame.signature = profile_add_text(profile, "(I[[Ljava/lang/String;J)V");
        name_add(&out, profile, frame, &style, &scratch);
        assert_string_equal(buffer_text(&out), examples[i].shown);
    }
}

#define CHECK(kind, style, ...)                                                                    \
    check((struct example[]){__VA_ARGS__}, COUNT_OF(((struct example[]){__VA_ARGS__})), kind, style)

static const struct name_style plain;

static void test_generated_classes_lose_what_differs_between_runs(void **state)
{
    (void)state;
    CHECK(FRAME_COMPILED, plain, {"a/Foo$$Lambda$14/1831932724.run", "a/Foo$$Lambda.run"},
          {"a/Foo$$Lambda$14+0x0000000800c03000.run", "a/Foo$$Lambda.run"},
          {"a/Foo$$Lambda+0x00007f8177090218/543846639.run", "a/Foo$$Lambda.run"},
          {"a.Foo$$Lambda.0x80000005e.run", "a.Foo$$Lambda.run"},
          {"jdk/proxy2/$Proxy41.find", "jdk/proxy/$Proxy.find"},
          {"com/sun/proxy/$Proxy7.find", "com/sun/proxy/$Proxy.find"},
          {"jdk/internal/reflect/GeneratedMethodAccessor12.invoke",
           "jdk/internal/reflect/GeneratedMethodAccessor.invoke"},
          {"a/Shop$$EnhancerBySpringCGLIB$$9f1c22.pay", "a/Shop$$EnhancerBySpringCGLIB.pay"},
          {"a/Order$HibernateProxy$Zx81k.total", "a/Order$HibernateProxy.total"});
}

static void test_written_names_are_left_alone(void **state)
{
    (void)state;
    const char *names[] = {"a/Foo$1.run",          "a/Foo.lambda$main$0",
                           "a/Base64.encode",      "a/Sha256$Ctx2.<init>",
                           "a/FooKt$bar$1.invoke", "scala/package$.invoke",
                           "a/CGLIBHelper$X.go",   "main"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        check(&(struct example){names[i], names[i]}, 1, FRAME_COMPILED, plain);
}

static void test_native_names_are_demangled(void **state)
{
    (void)state;
    CHECK(FRAME_JVM, plain, {"_ZN10JavaThread3runEv", "JavaThread::run"},
          {"_ZN2os6mallocEm8MEMFLAGS.part.0", "os::malloc"},
          {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
          {"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"},
          {"inflate_fast.constprop.0", "inflate_fast"}, {"_Znonsense", "_Znonsense"},
          {"libfoo.so+0x1a40", "libfoo.so+0x1a40"});
    CHECK(FRAME_JVM, (struct name_style){.signatures = true}, {"_ZN3Foo3barEi", "Foo::bar(int)"});
}

static void test_a_symbol_that_expands_exponentially_stays_mangled(void **state)
{
    (void)state;
    auto_buffer name = {0};
    buffer_add_text(&name, "_Z1fI1pIiiE");
    for (const char *last = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *last; last++)
        buffer_printf(&name, "S0_IS%c_S%c_E", *last, *last);
    buffer_add_text(&name, "Evv");
    check(&(struct example){buffer_text(&name), buffer_text(&name)}, 1, FRAME_NATIVE, plain);
}

static void test_classes_read_as_in_source(void **state)
{
    (void)state;
    CHECK(FRAME_CLASS, plain, {"[B", "byte[]"}, {"[[Ljava/lang/String;", "java.lang.String[][]"},
          {"java/util/HashMap$Node", "java.util.HashMap$Node"}, {"int[]", "int[]"});
}

static void test_clojure_and_ruby_read_as_written(void **state)
{
    (void)state;
    CHECK(FRAME_COMPILED, plain, {"my_app/core$valid_QMARK_.invokeStatic", "my-app.core/valid?"},
          {"my_app/core$__GT_map$fn__204.invoke", "my-app.core/->map/fn"},
          {"user$eval207.invoke", "user/eval"},
          {"lib/cart.RUBY$method$total_price$2", "lib/cart.rb:total_price"},
          {"cart.RUBY$method$\\=\\{\\}$6", "cart.rb:[]"},
          {"cart.RUBY$block$total_price$3", "cart.rb:block in total_price"});
}

static void test_styles_change_what_is_shown(void **state)
{
    (void)state;
    const struct name_style all = {
        .simple = true, .signatures = true, .lines = true, .annotate = true};
    CHECK(FRAME_INLINED, all, {"a/b/Foo.bar", "Foo.bar(int, String[][], long):7_[i]"});
    CHECK(FRAME_COMPILED, (struct name_style){.raw = true},
          {"a/Foo$$Lambda$1+0x10.run", "a/Foo$$Lambda$1+0x10.run"}, {"a\x1b[2J", "a\\x1b[2J"});
}

static void test_plumbing_is_folded_unless_names_are_raw(void **state)
{
    (void)state;
    static const char stack[] =
        "a$f.invoke;a$f.invokeStatic;java/lang/invoke/LambdaForm$MH+0x10.invoke;"
        "java/lang/invoke/Invokers$Holder.linkToCallSite;a$g.invoke;a$g.invoke";
    auto_profile *profile = timed_profile(NS_PER_S);
    add_counted(profile, (struct sample){START_NS, INTERVAL_NS, stack_from(profile, stack)});
    assert_renders(profile, "collapsed", NULL, "a/f;a/g;a/g 1\n");
    auto_buffer raw = {0};
    buffer_printf(&raw, "%s 1\n", stack);
    assert_renders(profile, "collapsed", &(struct report_options){.view.names.raw = true},
                   buffer_text(&raw));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_generated_classes_lose_what_differs_between_runs),
        cmocka_unit_test(test_written_names_are_left_alone),
        cmocka_unit_test(test_native_names_are_demangled),
        cmocka_unit_test(test_a_symbol_that_expands_exponentially_stays_mangled),
        cmocka_unit_test(test_classes_read_as_in_source),
        cmocka_unit_test(test_clojure_and_ruby_read_as_written),
        cmocka_unit_test(test_styles_change_what_is_shown),
        cmocka_unit_test(test_plumbing_is_folded_unless_names_are_raw),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
