#include "select/windows.h"

#include <inttypes.h>

#include "select/selection_private.h"

struct wanted {
    uint64_t number;
    uint64_t first_instruction; /* UINT64_MAX until it is seen. */
    bool is_in_stretch;
};

struct windows {
    uint64_t from, end;
    uint32_t lowest, highest;
    size_t count;
    struct wanted wanted[];
};

struct windows *windows_new(const GArray *numbers, uint64_t from, uint64_t end)
{
    struct windows *windows = g_malloc(sizeof *windows + numbers->len * sizeof(struct wanted));
    *windows = (struct windows){.from = from, .end = end, .lowest = UINT32_MAX, .count = numbers->len};
    for (guint i = 0; i < numbers->len; i++)
        windows->wanted[i] = (struct wanted){g_array_index(numbers, uint64_t, i), UINT64_MAX, false};
    return windows;
}

void windows_free(struct windows *windows)
{
    g_free(windows);
}

bool windows_have(const struct windows *windows, uint64_t number)
{
    for (size_t i = 0; i < windows->count; i++) {
        if (windows->wanted[i].number == number)
            return true;
    }
    return false;
}

void windows_note(struct windows *windows, const struct trace_thread *thread)
{
    for (size_t i = 0; i < thread->stretch_count; i++) {
        const struct stretch *stretch = &thread->stretches[i];
        windows->lowest = MIN(windows->lowest, stretch->window);
        windows->highest = MAX(windows->highest, stretch->window);
        for (struct wanted *wanted = windows->wanted; wanted < windows->wanted + windows->count; wanted++) {
            if (wanted->number != stretch->window)
                continue;
            wanted->first_instruction = MIN(wanted->first_instruction, stretch->first_instruction);
            wanted->is_in_stretch |=
                stretch->first_instruction < windows->end &&
                stretch->first_instruction + MAX(stretch->instructions, 1) > windows->from;
        }
    }
}

bool windows_check(const struct windows *windows, GError **error)
{
    const struct wanted *wanted = windows->wanted, *end = wanted + windows->count;
    while (wanted < end && wanted->is_in_stretch)
        wanted++;
    if (wanted == end)
        return true;
    if (wanted->first_instruction != UINT64_MAX)
        return error_set(error, ERROR_NO_MATCH,
                         "--window %" PRIu64
                         " lies outside --from and --count, which number a thread's recorded "
                         "instructions through all windows; it starts at %" PRIu64,
                         wanted->number, wanted->first_instruction);
    if (windows->lowest > windows->highest)
        return error_set(error, ERROR_NO_MATCH, "--window %" PRIu64 ": the selected threads ran in no window",
                         wanted->number);
    return error_set(error, ERROR_NO_MATCH,
                     "--window %" PRIu64 " %s: the selected threads' first window is %" PRIu32
                     ", and their last is %" PRIu32,
                     wanted->number, wanted->number > windows->highest ? "is past the end" : "is not there",
                     windows->lowest, windows->highest);
}
