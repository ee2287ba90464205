/* json.c: json-c passes bytes above 0x7e through as they are, so those that a terminal would act on are
 * escaped here. */
#include "cli/print/json.h"

#include "text/text.h"

static char *serialise(json_object *object, int style)
{
    const char *text = json_object_to_json_string_ext(object, style | JSON_C_TO_STRING_NOSLASHESCAPE);
    GString *safe = g_string_new(NULL);
    for (const char *next; *text; text = next) {
        next = g_utf8_next_char(text);
        if (*text == '\n' || text_printable_bytes(text) > 0) {
            g_string_append_len(safe, text, next - text);
            continue;
        }
        g_autofree gunichar2 *units = g_utf8_to_utf16(text, next - text, NULL, NULL, NULL);
        for (const gunichar2 *unit = units; *unit; unit++)
            g_string_append_printf(safe, "\\u%04x", *unit);
    }
    json_object_put(object);
    return g_string_free(safe, false);
}

void json_print(struct output *output, json_object *object)
{
    g_autofree char *text = serialise(object, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);
    output_bytes(output, text, strlen(text));
    output_bytes(output, "\n", 1);
}

char *json_compact(json_object *object)
{
    return serialise(object, JSON_C_TO_STRING_PLAIN);
}

void json_print_with_lists(struct output *output, json_object *object, const struct json_list *lists,
                           size_t list_count, const void *context)
{
    g_autofree char *head = serialise(object, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);
    output_bytes(output, head, strlen(head) - strlen("\n}"));
    for (const struct json_list *list = lists; list < lists + list_count; list++) {
        output_printf(output, ",\n  \"%s\": [", list->key);
        for (size_t i = 0; i < list->count && !output->error; i++) {
            g_autofree char *entry = json_compact(list->entry(context, i));
            output_printf(output, "%s\n    %s", i ? "," : "", entry);
        }
        output_printf(output, "%s]", list->count ? "\n  " : "");
    }
    output_printf(output, "\n}\n");
}
