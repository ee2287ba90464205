/* json.h: what --json needs on top of json-c. */
#ifndef FURROW_CLI_JSON_H
#define FURROW_CLI_JSON_H

#include <json-c/json_object.h>

#include "cli/output.h"
#include "trace/trace.h"

/* A string from any bytes: those that are not UTF-8 become U+FFFD. */
json_object *json_text(const char *text);

void json_add_text(json_object *object, const char *key, const char *text);
void json_add_count(json_object *object, const char *key, uint64_t count);
void json_add_integer(json_object *object, const char *key, int64_t value);
void json_add_address(json_object *object, const char *key, uint64_t address); /* "0x401000" */
void json_add_flag(json_object *object, const char *key, bool flag);
/* "instructions", "reads" and "writes". */
void json_add_counts(json_object *object, const struct counts *counts);
/* These return the new, empty container, which belongs to its parent. */
json_object *json_add_array(json_object *object, const char *key);
json_object *json_append_object(json_object *array);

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
