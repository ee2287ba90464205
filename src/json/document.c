#include "json/document.h"

#include "text/text.h"
#include "trace/read/loss.h"

/* json-c passes bytes above 0x7e through as they are, so those that a terminal would act on are escaped here.
 */
static char *serialise(json_object *object, int style)
{
    const char *text = json_object_to_json_string_ext(object, style | JSON_C_TO_STRING_NOSLASHESCAPE);
    GString *safe = g_string_new(NULL);
    for (const char *next; *text; text = next) {
        for (next = text; g_ascii_isprint(*next);)
            next++;
        if (next > text) {
            g_string_append_len(safe, text, next - text);
            continue;
        }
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

char *json_compact(json_object *object)
{
    return serialise(object, JSON_C_TO_STRING_PLAIN);
}

void json_append_losses(json_object *losses, const struct trace *trace)
{
    struct loss loss;
    for (size_t i = 0; trace_loss(trace, i, &loss); i++) {
        json_object *entry = json_append_object(losses);
        json_add_text(entry, "kind", loss_word(loss.kind));
        json_add_text(entry, "text", loss.text);
    }
}

void json_add_provenance(json_object *object, const struct json_provenance *provenance)
{
    if (!provenance)
        return;
    json_object *losses = json_object_new_array(), *earlier = provenance->earlier_losses;
    for (size_t i = 0; earlier && i < json_object_array_length(earlier); i++)
        json_object_array_add(losses, json_object_get(json_object_array_get_idx(earlier, i)));
    if (provenance->trace)
        json_append_losses(losses, provenance->trace);
    json_object *stated = json_object_object_get(object, "complete");
    json_add_flag(object, "complete",
                  json_object_array_length(losses) == 0 && (!stated || json_object_get_boolean(stated)));
    json_object_object_add(object, "losses", losses);
    if (provenance->command_status >= 0)
        json_add_integer(object, "command_status", provenance->command_status);
}

char *json_compact_ending(const struct json_provenance *provenance)
{
    json_object *members = json_object_new_object();
    json_add_provenance(members, provenance);
    g_autofree char *text = json_compact(members);
    return g_strdup_printf("%s%s\n", provenance ? "," : "", text + strlen("{"));
}

static size_t list_count(const struct json_document *document)
{
    size_t count = 0;
    while (count < G_N_ELEMENTS(document->lists) && document->lists[count].key)
        count++;
    return count;
}

json_object *json_document_object(struct json_document document, const struct json_provenance *provenance)
{
    if (!document.is_compact)
        json_add_provenance(document.head, provenance);
    for (const struct json_list *list = document.lists; list < document.lists + list_count(&document);
         list++) {
        json_object *array = json_add_array(document.head, list->key);
        for (size_t i = 0; i < list->count; i++)
            json_object_array_add(array, list->entry(document.context, i));
    }
    if (document.is_compact)
        json_add_provenance(document.head, provenance);
    return document.head;
}

struct json_writer {
    json_sink *sink;
    void *sink_context;
    GString *text; /* Not yet written. */
};

static bool flush(const struct json_writer *writer)
{
    bool wants_more = writer->sink(writer->sink_context, writer->text->str, writer->text->len);
    g_string_truncate(writer->text, 0);
    return wants_more;
}

static void append_entry(GString *text, const struct json_list *list, void *context, size_t index)
{
    if (list->append_text) {
        list->append_text(context, index, text);
        return;
    }
    g_autofree char *entry = json_compact(list->entry(context, index));
    g_string_append(text, entry);
}

static void write_lists(const struct json_writer *writer, const struct json_document *document)
{
    bool is_compact = document->is_compact;
    for (const struct json_list *list = document->lists; list < document->lists + list_count(document);
         list++) {
        g_string_append_printf(writer->text, is_compact ? ",\"%s\":[" : ",\n  \"%s\": [", list->key);
        for (size_t i = 0; i < list->count && flush(writer); i++) {
            g_string_append(writer->text, i ? ",\n" : "\n");
            g_string_append(writer->text, is_compact ? "" : "    ");
            append_entry(writer->text, list, document->context, i);
        }
        g_string_append(writer->text, is_compact ? "\n]" : list->count ? "\n  ]" : "]");
    }
}

static void write_indented(const struct json_writer *writer, const struct json_document *document,
                           const struct json_provenance *provenance)
{
    json_add_provenance(document->head, provenance);
    g_autofree char *head = serialise(document->head, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);
    writer->sink(writer->sink_context, head, strlen(head) - strlen("\n}"));
    write_lists(writer, document);
    g_string_append(writer->text, "\n}\n");
}

static void write_compact(const struct json_writer *writer, const struct json_document *document,
                          const struct json_provenance *provenance)
{
    g_autofree char *head = json_compact(document->head);
    g_string_append(writer->text, document->opening ? document->opening : "{");
    g_string_append_len(writer->text, head + strlen("{"), (gssize)(strlen(head) - strlen("{}")));
    write_lists(writer, document);
    g_autofree char *ending = json_compact_ending(provenance);
    g_string_append(writer->text, ending);
}

void json_document_write(struct json_document document, const struct json_provenance *provenance,
                         json_sink *sink, void *sink_context)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const struct json_writer writer = {sink, sink_context, text};
    (document.is_compact ? write_compact : write_indented)(&writer, &document, provenance);
    flush(&writer);
}
