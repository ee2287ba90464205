/* coverage_annotated.c: source text, with each line's count and branches beside it. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/print/message.h"
#include "cli/verbs/coverage/coverage.h"
#include "text/units.h"

enum { TAB_COLUMNS = 8, MAX_SOURCE_BYTES = 256 << 20 };

/* NULL, after a warning, if it cannot be had. The path comes from a traced program, and may lead to a pipe.
 */
static char *read_source(const struct covered_file *file, size_t *size_bytes)
{
    struct stat status;
    char *text = NULL;
    const char *problem = stat(file->path, &status) != 0      ? g_strerror(errno)
                          : !S_ISREG(status.st_mode)          ? "it is not a regular file"
                          : status.st_size > MAX_SOURCE_BYTES ? "it is larger than 256 MiB"
                                                              : NULL;
    g_autoptr(GError) error = NULL;
    if (problem || !g_file_get_contents(file->path, &text, size_bytes, &error))
        message_warning("%s is shown without its text: %s", file->path, problem ? problem : error->message);
    else if (file->built_unix_s && status.st_mtime > file->built_unix_s)
        message_warning("%s is newer than the program, so its text may not fit the counts", file->path);
    return text;
}

/* Lines end as they do for a compiler: with LF, CR LF or CR. */
static const char *take_line(const char *at, const char *end, GString *line)
{
    g_string_truncate(line, 0);
    for (; at < end && *at != '\n' && *at != '\r'; at++) {
        do
            g_string_append_c(line, *at == '\t' || *at == '\f' || *at == '\0' ? ' ' : *at);
        while (*at == '\t' && line->len % TAB_COLUMNS != 0);
    }
    return at + (end - at >= 2 && memcmp(at, "\r\n", 2) == 0 ? 2 : at < end);
}

/* `line` is NULL for one without a count. */
static void print_line(struct output *output, const struct covered_line *line, bool is_unknown,
                       struct covered_share branches, uint32_t number, const char *text)
{
    char ways[48] = "";
    if (branches.found)
        g_snprintf(ways, sizeof ways, "%" PRIu64 "/%" PRIu64, branches.hit, branches.found);
    struct units_text count = units_exact(line ? line->count : 0);
    output_line(output, "%13s %8s %6u |%s%s",
                !line         ? (is_unknown ? "?" : "")
                : line->count ? count.text
                              : "#####",
                ways, number, *text ? " " : "", text);
}

/* Returns whether the line with that number is among them. */
static bool pass_lines_until(const GArray *lines, guint *next, uint32_t number)
{
    while (*next < lines->len && g_array_index(lines, struct covered_line, *next).line < number)
        ++*next;
    return *next < lines->len && g_array_index(lines, struct covered_line, *next).line == number;
}

static void print_file(struct output *output, const struct covered_file *file)
{
    size_t size_bytes = 0;
    g_autofree char *source = read_source(file, &size_bytes);
    const char *at = source ? source : "";
    const char *end = at + size_bytes;
    if (g_str_has_prefix(at, "\xef\xbb\xbf"))
        at += strlen("\xef\xbb\xbf");

    output_line(output, "%13s %8s %6s | %s", "count", "branches", "line", file->path);
    g_autoptr(GString) text = g_string_new(NULL);
    guint next_branch = 0;
    guint next_unknown = 0;
    for (uint32_t number = 1, next = 0; at < end || next < file->lines->len; number++) {
        const struct covered_line *line =
            next < file->lines->len ? &g_array_index(file->lines, struct covered_line, next) : NULL;
        if (at == end && line)
            number = line->line; /* Past the text, only lines with code are shown. */
        at = take_line(at, end, text);
        bool has_code = line && line->line == number;
        next += has_code;
        size_t count = 0;
        const struct covered_branch *branches = coverage_branches_of(file, number, &next_branch, &count);
        bool is_unknown = pass_lines_until(file->unknown_lines, &next_unknown, number);
        print_line(output, has_code ? line : NULL, is_unknown, covered_share_of_branches(branches, count),
                   number, text->str);
    }
}

void coverage_print_annotated(struct output *output, const struct coverage_report *report)
{
    for (guint i = 0; i < report->files->len && !output->error; i++) {
        if (i > 0)
            output_printf(output, "\n");
        print_file(output, report->files->pdata[i]);
    }
}
