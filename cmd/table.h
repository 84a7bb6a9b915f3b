/* Tables for a terminal. */
#pragma once

#include "sidecar/base/text.h"

#define TABLE_MAX_COLUMNS 16

/* Starts zeroed, but for the number of columns. */
struct table {
    size_t columns;
    struct text_list cells; /* row by row */
    bool failed;
};

void table_done(struct table *table);
#define auto_table auto_done(table_done) struct table

/* Adds the next cell, made printable. An empty one shows as a dash. */
void table_add(struct table *table, struct buffer *text);
void table_add_text(struct table *table, const char *text);

void table_write(const struct table *table, struct buffer *out);
