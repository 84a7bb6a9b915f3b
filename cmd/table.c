#include "cmd/table.h"

#include <sys/param.h>
#include <uniwidth.h>

void table_done(struct table *table)
{
    text_list_done(&table->cells);
}

void table_add_text(struct table *table, const char *text)
{
    auto_buffer shown = {0};
    text = *text ? text : "-";
    text_add_printable(&shown, text, strlen(text));
    table->failed |= shown.failed || !text_list_add(&table->cells, buffer_text(&shown), shown.size);
}

void table_add(struct table *table, struct buffer *text)
{
    table_add_text(table, buffer_text(text));
    table->failed |= text->failed;
}

static int width_of(const char *cell)
{
    return u8_strwidth((const uint8_t *)cell, "UTF-8");
}

void table_write(const struct table *table, struct buffer *out)
{
    int widths[TABLE_MAX_COLUMNS] = {0};
    for (size_t i = 0; i < table->cells.count; i++) {
        int width = width_of(table->cells.items[i]);
        widths[i % table->columns] = MAX(widths[i % table->columns], width);
    }
    for (size_t i = 0; i < table->cells.count; i++) {
        const char *cell = table->cells.items[i];
        if ((i + 1) % table->columns)
            buffer_printf(out, "%s%*s", cell, widths[i % table->columns] - width_of(cell) + 2, "");
        else
            buffer_printf(out, "%s\n", cell);
    }
    out->failed |= table->failed;
}
