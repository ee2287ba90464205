/* json.h: what --json needs on top of json-c. */
#ifndef FURROW_CLI_PRINT_JSON_H
#define FURROW_CLI_PRINT_JSON_H

#include "cli/print/output.h"
#include "json/json_values.h"

/* Prints `object` and frees it. Characters that a terminal would act on are escaped. */
void json_print(struct output *output, json_object *object);
/* The same on one line, for a result that is too large to hold. The caller frees the text. */
char *json_compact(json_object *object);

/* An array whose entries are made one at a time. */
struct json_list {
    const char *key;
    size_t count;
    json_object *(*entry)(const void *context, size_t index);
};

/* As json_print, with these arrays after the members of `object`, which must have some. */
void json_print_with_lists(struct output *output, json_object *object, const struct json_list *lists,
                           size_t list_count, const void *context);

#endif
