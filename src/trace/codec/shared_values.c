#include "trace/codec/shared_values.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "trace/codec/records.h"
#include "trace/file/section.h"

enum { LOANS = 14 }; /* About as many chunks as are on their way at once. */

/* Only the pages that are used take memory. */
struct loans {
    struct loan {
        uint64_t lead[VALUES_LEAD], values[CHUNK_MAX_VALUES + VALUES_SLACK];
    } all[LOANS];
    atomic_bool is_taken[LOANS];
};

struct loans *loans_new(void)
{
    void *memory = mmap(NULL, sizeof(struct loans), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void loans_free(struct loans *loans)
{
    if (loans)
        munmap(loans, sizeof *loans);
}

uint64_t *loans_take(struct loans *loans)
{
    for (size_t i = 0; loans && i < LOANS; i++) {
        if (!atomic_exchange(&loans->is_taken[i], true))
            return loans->all[i].values;
    }
    return NULL;
}

static uint8_t number_of(const struct loans *loans, const uint64_t *values)
{
    return (uint8_t)(((uintptr_t)values - (uintptr_t)loans->all) / sizeof(struct loan));
}

void loans_give_back(struct loans *loans, const uint64_t *values)
{
    if (values)
        loans->is_taken[number_of(loans, values)] = false;
}

void loans_put_section(const struct loans *loans, const uint64_t *values, struct buffer *body)
{
    uint8_t number = number_of(loans, values);
    section_put(body, SECTION_LOAN, &(struct buffer){.bytes = &number, .size = sizeof number}, 0);
}

uint64_t *loans_find(struct loans *loans, struct cursor body)
{
    if (!loans)
        return NULL;
    struct buffer storage = {0};
    struct cursor section = section_get(body, SECTION_LOAN, 1, &storage);
    size_t number = cursor_left(&section) ? cursor_byte(&section) : LOANS;
    buffer_free(&storage);
    return number < LOANS ? loans->all[number].values : NULL;
}
