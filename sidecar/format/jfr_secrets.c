#include "sidecar/format/jfr_secrets.h"

#include "sidecar/format/jfr_chunk.h"

static const char *const secret_events[] = {
    "jdk.InitialEnvironmentVariable",
    "jdk.InitialSystemProperty",
    "jdk.InitialSecurityProperty",
    "jdk.SecurityPropertyModification",
    "jdk.JVMInformation", /* both lists of arguments */
    "jdk.StringFlag",     /* such as -XX:OnError */
    "jdk.StringFlagChanged",
    "jdk.JavaAgent", /* their options */
    "jdk.NativeAgent",
    "jdk.SystemProcess", /* command lines, the JVM's own among them */
    "jdk.ProcessStart",
};

bool jfr_is_secret(const char *event)
{
    for (size_t i = 0; i < COUNT_OF(secret_events); i++)
        if (strcmp(event, secret_events[i]) == 0)
            return true;
    return false;
}

void jfr_secrets_add_settings(struct buffer *out)
{
    buffer_add_text(out, "<?xml version=\"1.0\"?>\n<configuration version=\"2.0\">\n");
    for (size_t i = 0; i < COUNT_OF(secret_events); i++)
        buffer_printf(out, "<event name=\"%s\"><setting name=\"enabled\">false</setting></event>\n",
                      secret_events[i]);
    buffer_add_text(out, "</configuration>\n");
}

/* Takes the next event, and leaves the result at its type. */
static struct reader take_event(struct reader *in)
{
    struct reader header = *in, event = reader_slice(in, jfr_varint(&header));
    jfr_varint(&event);
    return event;
}

static bool blank_chunk(struct jfr_chunk *chunk, uint8_t *start, struct reader events,
                        uint64_t metadata_offset, uint64_t *count)
{
    static const uint8_t undeclared_type[] = {0xff, 0xff, 0xff, 0x7f};
    struct reader metadata = events;
    reader_take(&metadata, metadata_offset);
    metadata = take_event(&metadata);
    if (jfr_varint(&metadata) || metadata.failed || !jfr_chunk_add_metadata(chunk, metadata))
        return false;
    for (reader_take(&events, JFR_HEADER_BYTES); reader_left(&events);) {
        struct reader event = take_event(&events), body = event;
        uint64_t id = jfr_varint(&body);
        if (body.failed)
            return false;
        const struct jfr_type *type = id > JFR_POOL_EVENT ? jfr_chunk_type(chunk, id) : NULL;
        if (!type || !type->secret || reader_left(&event) < sizeof undeclared_type)
            continue;
        uint8_t *bytes = start + (event.at - start);
        memset(bytes, 0, reader_left(&event));
        memcpy(bytes, undeclared_type, sizeof undeclared_type);
        ++*count;
    }
    return !events.failed;
}

int jfr_secrets_blank(struct buffer *file, uint64_t *ret_count, struct error *err)
{
    auto_done(jfr_chunk_done) struct jfr_chunk chunk = {0};
    uint64_t count = 0;
    for (struct reader in = reader_over(file->data, file->size); reader_left(&in);) {
        struct reader header = in;
        bool is_jfr = jfr_sniff(in.at, reader_left(&in));
        reader_be64(&header); /* the magic and the version */
        uint64_t size = reader_be64(&header);
        reader_be64(&header); /* where the pools are */
        jfr_chunk_reset(&chunk);
        if (!is_jfr ||
            !blank_chunk(&chunk, file->data, reader_slice(&in, size), reader_be64(&header), &count))
            return error_set(err, EBADMSG, "--keep-secrets takes the file as it is",
                             "the JVM's recording is damaged, so it cannot be checked for secrets");
    }
    *ret_count = count;
    return 0;
}
