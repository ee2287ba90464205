#include "record/code/generated/perf_map.h"

#include <unistd.h>

enum { PART_BYTES = 1 << 20 }; /* A longer line is ignored. */

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static void read_tail(int fd, off_t end, char tail[PERF_MAP_TAIL_BYTES])
{
    memset(tail, 0, PERF_MAP_TAIL_BYTES);
    off_t size = MIN(end, PERF_MAP_TAIL_BYTES);
    if (pread(fd, tail, (size_t)size, end - size) != size)
        memset(tail, 0, PERF_MAP_TAIL_BYTES);
}

void perf_map_skip(struct perf_map *map, int fd)
{
    if (fstat(fd, &map->status) != 0)
        return;
    map->offset = map->status.st_size;
    read_tail(fd, map->offset, map->tail);
}

/* Moves *at past the number and the blanks that must follow it. */
static bool read_number(char **at, uint64_t *value)
{
    if (!g_ascii_isxdigit(**at))
        return false;
    *value = g_ascii_strtoull(*at, at, 16);
    size_t blanks = strspn(*at, " \t");
    *at += blanks;
    return blanks > 0;
}

static void add_line(struct function_table *table, char *line, uint64_t ticks)
{
    struct generated_function function = {.ticks = ticks};
    line = g_strstrip(line + (g_str_has_prefix(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0));
    if (!read_number(&line, &function.start) || !read_number(&line, &function.size))
        return;
    const struct generated_function *known = function_table_before(table, function.start, UINT64_MAX);
    if (known && known->start == function.start && known->size == function.size &&
        g_str_equal(known->name, line))
        return;
    function.name = g_strdup(line);
    function_table_add(table, function);
}

/* Returns how many bytes it has dealt with. */
static size_t add_lines(struct function_table *table, char *text, size_t size, uint64_t ticks, bool is_whole)
{
    char *line = text;
    for (char *end; (end = memchr(line, '\n', size - (size_t)(line - text))); line = end + 1) {
        *end = '\0';
        add_line(table, line, ticks);
    }
    if (size == PART_BYTES)
        return line > text ? (size_t)(line - text) : size;
    if (!is_whole)
        return (size_t)(line - text);
    text[size] = '\0';
    add_line(table, line, ticks);
    return size;
}

static bool was_rewritten(const struct perf_map *map, int fd, const struct stat *status)
{
    char tail[PERF_MAP_TAIL_BYTES];
    read_tail(fd, map->offset, tail);
    return status->st_ino != map->status.st_ino || status->st_size <= map->status.st_size ||
           memcmp(tail, map->tail, sizeof tail) != 0;
}

void perf_map_read(struct perf_map *map, int fd, struct function_table *table, uint64_t ticks, bool is_whole)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return;
    bool has_changed = status.st_ino != map->status.st_ino || status.st_size != map->status.st_size ||
                       memcmp(&status.st_mtim, &map->status.st_mtim, sizeof status.st_mtim) != 0;
    if (!has_changed && !is_whole)
        return;
    if (has_changed && was_rewritten(map, fd, &status))
        map->offset = 0;
    map->status = status;
    while (map->offset < status.st_size) {
        size_t size = (size_t)MIN(status.st_size - map->offset, PART_BYTES);
        g_autofree char *text = g_malloc(size + 1);
        size_t used = pread(fd, text, size, map->offset) == (ssize_t)size
                          ? add_lines(table, text, size, ticks, is_whole)
                          : 0;
        if (used == 0)
            break;
        map->offset += (off_t)used;
    }
    read_tail(fd, map->offset, map->tail);
}
