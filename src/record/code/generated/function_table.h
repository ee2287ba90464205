/* function_table.h: the functions that one file has announced, by address and time. Several may have had the
 * same address, one after the other. */
#ifndef FURROW_RECORD_CODE_GENERATED_FUNCTION_TABLE_H
#define FURROW_RECORD_CODE_GENERATED_FUNCTION_TABLE_H

#include "base/bytes.h"

struct generated_function {
    uint64_t start, size;
    uint64_t ticks;       /* When it was announced. */
    char *name;           /* NULL says that the range holds no function any more. */
    struct buffer lines;  /* For trace/codec/line_codec.h. */
    uint64_t code_offset; /* Of a copy of its code in the file; 0 if there is none. */

    /* The rest is for generated_names.c. */
    uint32_t module;        /* Plus 1; 0 until it is in the trace. */
    uint64_t earlier_ticks; /* Other code was still there then. */
    uint64_t gone_ticks;    /* Other code was there by then; or 0. */
};

struct function_table;

struct function_table *function_table_new(void);
void function_table_free(struct function_table *table);

/* Takes over the name and the lines, and returns the table's copy; NULL if the range is empty or wraps. Its
 * time is raised to that of the one before. */
struct generated_function *function_table_add(struct function_table *table,
                                              struct generated_function function);
/* In the order of adding. */
size_t function_table_count(const struct function_table *table);
struct generated_function *function_table_at(const struct function_table *table, size_t index);

/* The last that was announced for the address by then, or NULL. */
struct generated_function *function_table_before(const struct function_table *table, uint64_t address,
                                                 uint64_t ticks);
/* The first after that, or NULL. *is_sure is false if another name came at the same time. */
struct generated_function *function_table_after(const struct function_table *table, uint64_t address,
                                                uint64_t ticks, bool *is_sure);

#endif
