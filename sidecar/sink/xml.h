/* The XML that stores reply with, through expat. */
#pragma once

#include "sidecar/base/buffer.h"

/* Called as each element ends. `text` is its content if it has no children. */
typedef void xml_visitor(void *context, const char *parent, const char *name, const char *text);

/* False if the document is malformed, nests absurdly or has a DTD. */
must_use bool xml_walk(const struct buffer *document, xml_visitor *visit, void *context);

/* The text of the first element with this name, for the caller to free; or NULL. */
char *xml_find(const struct buffer *document, const char *name);
