/* Clojure compiles each function to a class: my-app.core/valid? is my_app/core$valid_QMARK_. */
#include <ctype.h>

#include "sidecar/profile/names_jvm.h"

static const struct {
    const char *munged;
    char plain;
} characters[] = {
    {"_COLON_", ':'},
    {"_PLUS_", '+'},
    {"_GT_", '>'},
    {"_LT_", '<'},
    {"_EQ_", '='},
    {"_TILDE_", '~'},
    {"_BANG_", '!'},
    {"_CIRCA_", '@'},
    {"_SHARP_", '#'},
    {"_SINGLEQUOTE_", '\''},
    {"_DOUBLEQUOTE_", '"'},
    {"_PERCENT_", '%'},
    {"_CARET_", '^'},
    {"_AMPERSAND_", '&'},
    {"_STAR_", '*'},
    {"_BAR_", '|'},
    {"_LBRACE_", '{'},
    {"_RBRACE_", '}'},
    {"_LBRACK_", '['},
    {"_RBRACK_", ']'},
    {"_SLASH_", '/'},
    {"_BSLASH_", '\\'},
    {"_QMARK_", '?'},
    {"_DOT_", '.'},
    {"_", '-'},
    {"/", '.'},
};

static void add_demunged(struct buffer *out, struct span rest)
{
    while (rest.size) {
        size_t i = 0;
        while (i < COUNT_OF(characters) && !span_starts(rest, characters[i].munged))
            i++;
        bool munged = i < COUNT_OF(characters);
        buffer_add_byte(out, (uint8_t)(munged ? characters[i].plain : *rest.text));
        rest = span_from(rest, munged ? strlen(characters[i].munged) : 1);
    }
}

/* The compiler's counters, as in fn__8236 and eval207, change from run to run. */
static struct span without_counters(struct span part)
{
    for (;;) {
        struct span stem = span_trim(part, DIGITS);
        if (span_ends(part, "__auto__"))
            part.size -= strlen("__auto__");
        else if (stem.size < part.size && stem.size > 2 && span_ends(stem, "__"))
            part.size = stem.size - 2;
        else
            return span_is(stem, "eval") ? stem : part;
    }
}

/* Without a source file, go by the shape: Java and Kotlin classes start with a capital. */
static bool is_function(const struct method_name *name, const char *dollar)
{
    if (!span_is(name->method, "invoke") && !span_is(name->method, "invokeStatic") &&
        !span_is(name->method, "doInvoke") && !span_is(name->method, "invokePrim"))
        return false;
    if (span_find(name->file, ".clj"))
        return true;
    const char *simple = dollar;
    while (simple > name->class.text && simple[-1] != '/' && simple[-1] != '.')
        simple--;
    return !span_ends(name->file, ".java") && !span_ends(name->file, ".kt") &&
           !span_ends(name->file, ".scala") && islower((unsigned char)*simple) &&
           dollar[1] != '$' && !isdigit((unsigned char)dollar[1]) && !span_ends(name->class, "$");
}

bool clojure_add_name(struct buffer *out, const struct method_name *name, enum name_use *ret_use)
{
    const char *dollar = memchr(name->class.text, '$', name->class.size);
    if (!dollar || !is_function(name, dollar))
        return false;
    add_demunged(out, (struct span){name->class.text, (size_t)(dollar - name->class.text)});
    for (const char *end = name->class.text + name->class.size; dollar < end;) {
        const char *part = dollar + 1;
        dollar = memchr(part, '$', (size_t)(end - part)) ?: end;
        buffer_add_byte(out, '/');
        add_demunged(out, without_counters((struct span){part, (size_t)(dollar - part)}));
    }
    *ret_use = span_is(name->method, "invokeStatic") ? NAME_SHOWN : NAME_BRIDGE;
    return true;
}
