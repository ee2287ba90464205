/* interpreter.c: a rule of binfmt_misc reads like this, or has "extension .jar" for the last three lines:
 *
 *     enabled
 *     interpreter /usr/bin/qemu-arm
 *     flags: OC
 *     offset 0
 *     magic 7f454c46
 *     mask ffffffff */
#include "record/os/interpreter.h"

#include <fcntl.h>
#include <glib.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HEAD_BYTES = 256 }; /* As much of a file as the kernel looks at. */

#define RULES "/proc/sys/fs/binfmt_misc"

/* The lines of a file that starts with "enabled", or NULL. */
static char **read_if_enabled(const char *folder, const char *file)
{
    g_autofree char *path = g_build_filename(folder, file, NULL), *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) && g_str_has_prefix(text, "enabled")
               ? g_strsplit(text, "\n", -1)
               : NULL;
}

static const char *rule_field(char **rule, const char *label)
{
    for (; *rule; rule++)
        if (g_str_has_prefix(*rule, label))
            return *rule + strlen(label);
    return NULL;
}

static int hex_byte(const char *digits, size_t index)
{
    return g_ascii_xdigit_value(digits[2 * index]) * 16 + g_ascii_xdigit_value(digits[2 * index + 1]);
}

static bool rule_matches(char **rule, const char *name, const char *head)
{
    const char *extension = rule_field(rule, "extension "), *offset_text = rule_field(rule, "offset "),
               *magic = rule_field(rule, "magic "), *mask = rule_field(rule, "mask ");
    if (extension)
        return g_strcmp0(strrchr(name, '.'), extension) == 0;
    if (!offset_text || !magic || (mask && strlen(mask) != strlen(magic)))
        return false;
    size_t offset = strtoul(offset_text, NULL, 10), size = strlen(magic) / 2;
    bool matches = offset <= HEAD_BYTES && size <= HEAD_BYTES - offset;
    for (size_t i = 0; matches && i < size; i++)
        matches =
            !(((uint8_t)head[offset + i] ^ hex_byte(magic, i)) & (mask ? hex_byte(mask, i) : UINT8_MAX));
    return matches;
}

/* False if the folder holds no rules that are in force. */
static bool find_rule(const char *folder, const char *name, const char *head, struct interpreter *out)
{
    g_auto(GStrv) status = read_if_enabled(folder, "status");
    g_autoptr(GDir) files = status ? g_dir_open(folder, 0, NULL) : NULL;
    for (const char *file; files && !out->name && (file = g_dir_read_name(files));) {
        g_auto(GStrv) rule = read_if_enabled(folder, file);
        if (!rule || !rule_matches(rule, name, head))
            continue;
        const char *flags = rule_field(rule, "flags: ");
        *out = (struct interpreter){g_strdup(rule_field(rule, "interpreter ")), flags && strchr(flags, 'C')};
    }
    return files;
}

bool interpreter_find(pid_t tid, const char *name, const char *path, struct interpreter *out)
{
    *out = (struct interpreter){0};
    char head[HEAD_BYTES + 1] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool is_readable = read(fd, head, HEAD_BYTES) >= 0;
    close(fd);
    g_autofree char *their_rules = g_strdup_printf("/proc/%d/root" RULES, tid);
    if (!find_rule(their_rules, name, head, out))
        find_rule(RULES, name, head, out);
    if (!out->name && g_str_has_prefix(head, "#!")) {
        const char *start = head + strlen("#!") + strspn(head + strlen("#!"), " \t");
        out->name = g_strndup(start, strcspn(start, " \t\n"));
    }
    return is_readable;
}
