/* JRuby compiles a file to a class, and `def total` in it to RUBY$method$total$2. */
#include "sidecar/profile/names_jvm.h"

/* JRuby escapes what the JVM forbids in a name with a backslash; \= only marks such a name. */
static void add_unescaped(struct buffer *out, struct span name)
{
    static const char escaped[] = "|,?%^_{}!-", plain[] = "/.;$<>[]:\\";
    for (size_t i = 0; i < name.size; i++) {
        bool is_escape = name.text[i] == '\\' && i + 1 < name.size && name.text[i + 1];
        const char *found = is_escape ? strchr(escaped, name.text[i + 1]) : NULL;
        if (found)
            buffer_add_byte(out, (uint8_t)plain[found - escaped]);
        else if (!is_escape || name.text[i + 1] != '=')
            buffer_add_byte(out, (uint8_t)name.text[i]);
        i += found || (is_escape && name.text[i + 1] == '=');
    }
}

bool jruby_add_name(struct buffer *out, const struct method_name *name, bool simple)
{
    static const struct {
        const char *prefix, *before, *after;
    } scopes[] = {
        {"RUBY$method$", "", ""},
        {"RUBY$block$", "block in ", ""},
        {"RUBY$class$", "<class:", ">"},
        {"RUBY$module$", "<module:", ">"},
        {"RUBY$metaclass", "<singleton class", ">"},
        {"RUBY$script", "<main", ">"},
    };
    if (!span_starts(name->method, "RUBY$"))
        return false;
    for (size_t i = 0; i < COUNT_OF(scopes); i++) {
        if (!span_starts(name->method, scopes[i].prefix))
            continue;
        const char *slash = simple ? memrchr(name->class.text, '/', name->class.size) : NULL;
        add_unescaped(out,
                      span_from(name->class, slash ? (size_t)(slash + 1 - name->class.text) : 0));
        buffer_printf(out, ".rb:%s", scopes[i].before);
        struct span own = span_from(name->method, strlen(scopes[i].prefix));
        const char *counter = memchr(own.text, '$', own.size);
        add_unescaped(out,
                      (struct span){own.text, counter ? (size_t)(counter - own.text) : own.size});
        buffer_add_text(out, scopes[i].after);
        return true;
    }
    return false;
}

bool jruby_is_plumbing(const struct method_name *name)
{
    if (span_ends(name->method, "$__VARARGS__") ||
        ((span_starts(name->method, "invokeOther") || span_starts(name->method, "invokeSuper")) &&
         span_find(name->method, ":")))
        return true;
    if (span_starts(name->method, "call"))
        return span_find(name->class, "$INVOKER$") ||
               span_starts(name->class, "org/jruby/runtime/callsite/") ||
               span_starts(name->class, "org/jruby/internal/runtime/methods/");
    return span_is(name->class, "org/jruby/runtime/CompiledIRBlockBody");
}
