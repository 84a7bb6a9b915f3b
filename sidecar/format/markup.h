/* What the HTML page and the SVG share. */
#pragma once

#include "sidecar/format/format.h"

/* Adds any bytes as text that is safe in an element or a quoted attribute, in HTML and in XML. */
void markup_add_text(struct buffer *out, const char *text, size_t size);

/* Adds --title, or else a title made from the target's name, as printable text. */
void markup_add_title(struct buffer *out, const struct summary *summary, bool comparison,
                      const struct report_options *options);

/* Stored pages use these names. */
const char *markup_kind_name(enum frame_kind kind);
