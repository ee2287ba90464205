/* capsule.c: hands an Arrow stream to Python. Consumers release a stream on their own threads, and a capsule
 * may die while an exception is raised, so none of this can be a ctypes callback.
 *
 * The few functions of Python's stable ABI are declared here, so that one build suits every version. */
#include <glib.h>

#include "arrow.h"

typedef struct python_object PyObject;

PyObject *PyCapsule_New(void *pointer, const char *name, void (*destructor)(PyObject *capsule));
void *PyCapsule_GetPointer(PyObject *capsule, const char *name);
int Py_AddPendingCall(int (*function)(void *argument), void *argument);
int PyErr_WarnEx(PyObject *category, const char *message, ptrdiff_t stack_level);
extern PyObject *PyExc_UserWarning;

/* Call it with the interpreter's lock held. The arguments are those of struct arrow_request. */
PyObject *furrow_python_stream(struct furrow_trace *trace, struct furrow_reader *reader,
                               const uint8_t *columns, size_t column_count, size_t batch_rows);

static const char capsule_name[] = "arrow_array_stream";

static int warn_of_damage(G_GNUC_UNUSED void *argument)
{
    return PyErr_WarnEx(PyExc_UserWarning,
                        "the trace is damaged, and only its sound parts were used; see Trace.damage", 1);
}

/* To wait for the interpreter's lock here could deadlock. */
static void report_damage(void)
{
    Py_AddPendingCall(warn_of_damage, NULL);
}

static void free_stream(struct ArrowArrayStream *stream)
{
    if (stream->release)
        stream->release(stream);
    g_free(stream);
}

static void destroy_capsule(PyObject *capsule)
{
    free_stream(PyCapsule_GetPointer(capsule, capsule_name));
}

PyObject *furrow_python_stream(struct furrow_trace *trace, struct furrow_reader *reader,
                               const uint8_t *columns, size_t column_count, size_t batch_rows)
{
    struct ArrowArrayStream *stream = g_new(struct ArrowArrayStream, 1);
    arrow_stream_init(
        stream, &(struct arrow_request){trace, reader, columns, column_count, batch_rows, report_damage});
    PyObject *capsule = PyCapsule_New(stream, capsule_name, destroy_capsule);
    if (!capsule)
        free_stream(stream);
    return capsule;
}
