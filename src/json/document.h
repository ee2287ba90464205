/* document.h: a result as one JSON object, whose long lists are made an entry at a time, since json-c takes
 * about a kilobyte for each object. Text from here is safe to show on a terminal. */
#ifndef FURROW_JSON_DOCUMENT_H
#define FURROW_JSON_DOCUMENT_H

#include "json/json_values.h"

/* An array member of a document. Its entries are asked for in order, with the document's context. */
struct json_list {
    const char *key;
    size_t count;
    json_object *(*entry)(void *context, size_t index);
    /* If not NULL, a quicker way to the text that json_compact would make of that entry. */
    void (*append_text)(void *context, size_t index, GString *text);
};

struct json_document {
    json_object *head;         /* The members before the lists; at least one. */
    struct json_list lists[3]; /* Those in use come first. */
    void *context;
    bool is_compact;     /* It is written without spaces or indents, and says what it was made from last. */
    const char *opening; /* For a compact one whose first members are written already: what replaces "{". */
};

/* What a result was made from. It gives the members "complete", "losses" and "command_status". */
struct json_provenance {
    const struct trace *trace;   /* NULL if it could not be opened. */
    json_object *earlier_losses; /* An array, for the traces that were read before this one; or NULL. */
    int command_status;          /* Of the recorded command, as a shell gives it; below 0 if there is none. */
};

/* Returns false if no more can be written. */
typedef bool json_sink(void *context, const char *bytes, size_t size_bytes);

/* Both of these take over the head of the document. `provenance` may be NULL. The caller owns the object. */
void json_document_write(struct json_document document, const struct json_provenance *provenance,
                         json_sink *sink, void *sink_context);
json_object *json_document_object(struct json_document document, const struct json_provenance *provenance);

/* Appends each loss that is known so far to an array, with its "kind" and "text". */
void json_append_losses(json_object *losses, const struct trace *trace);
/* Reading finds damage, so call this last. If `object` says already that it is not "complete", that stays. */
void json_add_provenance(json_object *object, const struct json_provenance *provenance);

/* `object` on one line. It frees `object`; the caller frees the text. */
char *json_compact(json_object *object);

/* The provenance, the closing brace and a newline, for an object that is being written. The caller frees it.
 */
char *json_compact_ending(const struct json_provenance *provenance);

#endif
