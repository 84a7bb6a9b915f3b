#include "sidecar/sink/labels.h"

#include <ctype.h>
#include <fcntl.h>

#include "sidecar/base/file.h"

enum {
    POD_LABELS_MAX_BYTES = 256 << 10
};

int labels_add(json_t *labels, const char *pair, struct error *err)
{
    size_t length = 0;
    while (isalnum((unsigned char)pair[length]) ||
           (length && pair[length] && strchr("._/-", pair[length])))
        length++;
    if (!length || pair[length] != '=')
        return error_usage(err,
                           "write it like team=payments; a name has letters, digits and . _ / -",
                           "'%.100s' is not a label", pair);
    const char *value = pair + length + 1;
    auto_buffer printable = {0};
    text_add_printable(&printable, value, strlen(value));
    auto_json json_t *tried = json_copy(labels);
    if (printable.failed ||
        json_object_setn_new(tried, pair, length, json_string(buffer_text(&printable))) < 0)
        return error_memory(err);
    if (json_dumpb(tried, NULL, 0, JSON_COMPACT) > LABELS_MAX_BYTES)
        return error_usage(err, "use fewer or shorter labels",
                           "the labels take more than %d bytes, too many for an object's metadata",
                           LABELS_MAX_BYTES);
    return json_object_update(labels, tried) < 0 ? error_memory(err) : 0;
}

/* Each line is name="value". Kubernetes allows nothing in a value that would need an escape. */
static char *find_label(const char *text, const char *name)
{
    size_t length = strlen(name);
    for (; *(text += strspn(text, "\r\n")); text += strcspn(text, "\r\n")) {
        if (strncmp(text, name, length) != 0 || text[length] != '=')
            continue;
        const char *value = text + length + 1 + (text[length + 1] == '"');
        size_t size = strcspn(value, "\"\r\n");
        return size ? strndup(value, size) : NULL;
    }
    return NULL;
}

char *labels_read_version(const char *path)
{
    auto_buffer contents = {0};
    if (file_read(AT_FDCWD, path, POD_LABELS_MAX_BYTES, &contents) < 0)
        return NULL;
    char *version = find_label(buffer_text(&contents), "app.kubernetes.io/version");
    return version ? version : find_label(buffer_text(&contents), "version");
}
