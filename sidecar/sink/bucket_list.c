/* Listing a folder of a bucket, page by page. S3's and Azure's replies differ only in names. */
#include "sidecar/base/clock.h"
#include "sidecar/sink/bucket.h"
#include "sidecar/sink/timestamp.h"
#include "sidecar/sink/xml.h"

enum {
    PAGE_MAX_BYTES = 32 << 20,
    MAX_PAGES = 10000, /* of 1,000 or more objects, in one folder */
};

struct page {
    const char *prefix; /* of every key that was asked for */
    size_t root_length; /* of the part that the sink's URL gives */
    sink_visitor *visit;
    void *context;
    struct buffer key, next;
    struct sink_entry entry;
    bool is_listing, failed;
};

static bool either(const char *name, const char *in_s3, const char *in_azure)
{
    return strcmp(name, in_s3) == 0 || strcmp(name, in_azure) == 0;
}

static bool is_key(const char *parent, const char *name)
{
    return (either(parent, "Contents", "Blob") && either(name, "Key", "Name")) ||
           (either(parent, "CommonPrefixes", "BlobPrefix") && either(name, "Prefix", "Name"));
}

static void end_entry(struct page *page)
{
    const char *key = buffer_text(&page->key);
    size_t length = strlen(page->prefix);
    /* Consoles make an empty object that is named like its folder. */
    if (strncmp(key, page->prefix, length) == 0 && key[length]) {
        page->entry.key = key + page->root_length;
        page->failed |= !page->visit(page->context, &page->entry);
    }
    page->entry = (struct sink_entry){0};
    page->key.size = 0;
}

static void on_element(void *context, const char *parent, const char *name, const char *text)
{
    struct page *page = context;
    if (either(name, "Contents", "Blob") || either(name, "CommonPrefixes", "BlobPrefix")) {
        end_entry(page);
    } else if (is_key(parent, name)) {
        buffer_add_text(&page->key, text);
    } else if (either(name, "Size", "Content-Length")) {
        if (!text_to_count(text, &page->entry.size_bytes))
            page->entry.size_bytes = 0;
    } else if (either(name, "LastModified", "Last-Modified")) {
        if (!timestamp_parse(text, &page->entry.modified_ns) && curl_getdate(text, NULL) > 0)
            page->entry.modified_ns = (uint64_t)curl_getdate(text, NULL) * NS_PER_S;
    } else if (either(name, "NextContinuationToken", "NextMarker")) {
        buffer_add_text(&page->next, text);
    } else if (either(name, "ListBucketResult", "EnumerationResults")) {
        page->is_listing = true;
    }
}

static void page_done(struct page *page)
{
    buffer_done(&page->key);
    buffer_done(&page->next);
}

int bucket_list(struct sink *sink, const char *folder, sink_visitor *visit, void *context,
                struct error *err)
{
    auto_buffer prefix = {0}, token = {0};
    sink_add_path(sink, folder, &prefix);
    for (int pages = 0; pages < MAX_PAGES; pages++) {
        struct bucket_request request = {"GET", NULL, folder, pages ? buffer_text(&token) : NULL,
                                         .reply_limit_bytes = PAGE_MAX_BYTES};
        auto_buffer reply = {0};
        if (bucket_read(sink, &request, &reply, err) < 0)
            return error_status(err);
        auto_done(page_done) struct page page = {buffer_text(&prefix), sink->path.size, visit,
                                                 context};
        if (!xml_walk(&reply, on_element, &page) || !page.is_listing)
            return error_set(err, EPROTO, "check that the endpoint is the store's API",
                             "the reply is not a listing");
        if (page.failed || page.key.failed || page.next.failed || prefix.failed || token.failed)
            return error_memory(err);
        if (!page.next.size)
            return 0;
        if (strcmp(buffer_text(&page.next), buffer_text(&token)) == 0)
            break;
        token.size = 0;
        buffer_add_text(&token, buffer_text(&page.next));
    }
    return error_set(err, ELOOP, "name a narrower prefix", "the listing does not end");
}
