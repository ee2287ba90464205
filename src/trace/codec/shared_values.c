#include "trace/codec/shared_values.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "trace/codec/records.h"
#include "trace/file/section.h"

enum { AREA_COUNT = 14 }; /* About as many chunks as are on their way at once. */

/* Only the pages that are used take memory. */
struct shared_values {
    struct value_area {
        uint64_t lead[VALUES_LEAD], values[CHUNK_MAX_VALUES + VALUES_SLACK];
    } all[AREA_COUNT];
    atomic_bool is_taken[AREA_COUNT];
};

struct shared_values *shared_values_new(void)
{
    void *memory = mmap(NULL, sizeof(struct shared_values), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void shared_values_free(struct shared_values *shared_values)
{
    if (shared_values)
        munmap(shared_values, sizeof *shared_values);
}

uint64_t *shared_values_take(struct shared_values *shared_values)
{
    for (size_t i = 0; shared_values && i < AREA_COUNT; i++) {
        if (!atomic_exchange(&shared_values->is_taken[i], true))
            return shared_values->all[i].values;
    }
    return NULL;
}

static uint8_t number_of(const struct shared_values *shared_values, const uint64_t *values)
{
    return (uint8_t)(((uintptr_t)values - (uintptr_t)shared_values->all) / sizeof(struct value_area));
}

void shared_values_release(struct shared_values *shared_values, const uint64_t *values)
{
    if (values)
        shared_values->is_taken[number_of(shared_values, values)] = false;
}

void shared_values_put_section(const struct shared_values *shared_values, const uint64_t *values,
                               struct buffer *body)
{
    uint8_t number = number_of(shared_values, values);
    section_put(body, SECTION_SHARED_VALUES, &(struct buffer){.bytes = &number, .size = sizeof number}, 0);
}

uint64_t *shared_values_find(struct shared_values *shared_values, struct cursor body)
{
    if (!shared_values)
        return NULL;
    struct buffer storage = {0};
    struct cursor section = section_get(body, SECTION_SHARED_VALUES, 1, &storage);
    size_t number = cursor_left(&section) ? cursor_byte(&section) : AREA_COUNT;
    buffer_free(&storage);
    return number < AREA_COUNT ? shared_values->all[number].values : NULL;
}
