/* arrow.h: a reader as an Arrow C stream. The structures are laid out as Arrow's C data interface says. */
#ifndef FURROW_PYTHON_ARROW_H
#define FURROW_PYTHON_ARROW_H

#include <furrow/furrow.h>

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *schema);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *array);
    void *private_data;
};

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *stream, struct ArrowSchema *schema);
    int (*get_next)(struct ArrowArrayStream *stream, struct ArrowArray *array);
    const char *(*get_last_error)(struct ArrowArrayStream *stream);
    void (*release)(struct ArrowArrayStream *stream);
    void *private_data;
};

struct arrow_request {
    struct furrow_trace *trace;   /* That of the reader. */
    struct furrow_reader *reader; /* The stream takes it over. */
    const uint8_t *columns;       /* Distinct places in struct furrow_columns. */
    size_t column_count, batch_rows;
    void (*report_damage)(void); /* Called at the end of a damaged trace, on any thread. */
};

void arrow_stream_init(struct ArrowArrayStream *stream, const struct arrow_request *request);

#endif
