#include "base/intern.h"

#include <glib.h>

struct interned {
    void *text, *number;
};

static struct interned find_or_add(const char *text)
{
    static GMutex lock;
    static GHashTable *numbers;
    struct interned found = {0};
    if (!text)
        return found;
    g_mutex_lock(&lock);
    if (!numbers)
        numbers = g_hash_table_new(g_str_hash, g_str_equal);
    if (!g_hash_table_lookup_extended(numbers, text, &found.text, &found.number)) {
        found = (struct interned){g_strdup(text), GUINT_TO_POINTER(g_hash_table_size(numbers) + 1)};
        g_hash_table_insert(numbers, found.text, found.number);
    }
    g_mutex_unlock(&lock);
    return found;
}

const char *intern_string(const char *text)
{
    return find_or_add(text).text;
}

uint32_t intern_number(const char *text)
{
    return GPOINTER_TO_UINT(find_or_add(text).number);
}
