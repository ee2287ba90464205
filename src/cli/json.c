/* json.c: json-c passes bytes above 0x7e through as they are, so both ends of that are handled here. */
#include "cli/json.h"

#include "cli/text.h"

json_object *json_text(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_object_new_string(valid);
}

void json_add_text(json_object *object, const char *key, const char *text)
{
    json_object_object_add(object, key, json_text(text));
}

void json_add_count(json_object *object, const char *key, uint64_t count)
{
    json_object_object_add(object, key, json_object_new_uint64(count));
}

void json_add_integer(json_object *object, const char *key, int64_t value)
{
    json_object_object_add(object, key, json_object_new_int64(value));
}

void json_add_address(json_object *object, const char *key, uint64_t address)
{
    g_autofree char *text = g_strdup_printf("0x%" G_GINT64_MODIFIER "x", address);
    json_add_text(object, key, text);
}

void json_add_flag(json_object *object, const char *key, bool flag)
{
    json_object_object_add(object, key, json_object_new_boolean(flag));
}

void json_add_counts(json_object *object, const struct counts *counts)
{
    json_add_count(object, "instructions", counts->instructions);
    json_add_count(object, "reads", counts->reads);
    json_add_count(object, "writes", counts->writes);
}

json_object *json_add_array(json_object *object, const char *key)
{
    json_object *array = json_object_new_array();
    json_object_object_add(object, key, array);
    return array;
}

json_object *json_append_object(json_object *array)
{
    json_object *object = json_object_new_object();
    json_object_array_add(array, object);
    return object;
}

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
