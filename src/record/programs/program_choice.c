#include "record/programs/program_choice.h"

#include "model/image_match.h"
#include "record/hooks/hooks.h"
#include "record/programs/wrappers.h"
#include "record/server/recorder.h"

#include <inttypes.h>

enum { MAX_LISTED_PROGRAMS = 12 };

struct outcome {
    const struct record_options *options;
    struct wrappers *wrappers;
    GMutex lock;
    bool *glob_matched;
    GPtrArray *programs; /* The base names of the first few. */
    bool has_program, has_recorded;
    uint64_t most_counted;
    uint32_t most_runs;
};

struct outcome *outcome_new(const struct record_options *options)
{
    struct outcome *outcome = g_new0(struct outcome, 1);
    outcome->options = options;
    outcome->wrappers = wrappers_new(options);
    outcome->glob_matched =
        g_new0(bool, options->triggers.exe_globs ? g_strv_length(options->triggers.exe_globs) : 0);
    outcome->programs = g_ptr_array_new_null_terminated(0, g_free, true);
    g_mutex_init(&outcome->lock);
    return outcome;
}

void outcome_free(struct outcome *outcome)
{
    wrappers_free(outcome->wrappers);
    g_free(outcome->glob_matched);
    g_ptr_array_unref(outcome->programs);
    g_mutex_clear(&outcome->lock);
    g_free(outcome);
}

static bool choose(struct outcome *outcome, const struct image_start *image)
{
    char **globs = outcome->options->triggers.exe_globs;
    bool selected = !globs;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outcome->lock);
    for (unsigned i = 0; globs && globs[i]; i++)
        if (image_matches(image, globs[i]))
            selected = outcome->glob_matched[i] = true;
    outcome->has_program |= selected;
    g_autofree char *name = g_path_get_basename(image->exe);
    if (outcome->programs->len < MAX_LISTED_PROGRAMS &&
        !g_ptr_array_find_with_equal_func(outcome->programs, name, g_str_equal, NULL))
        g_ptr_array_add(outcome->programs, g_steal_pointer(&name));
    return selected;
}

struct runtime_config outcome_runtime_config(struct outcome *outcome, const struct image_start *image)
{
    const struct record_options *options = outcome->options;
    const struct schedule *schedule = &options->triggers.schedule;
    if (!choose(outcome, image))
        return (struct runtime_config){.schedule.no_children = schedule->no_children};
    bool logs = options->detail != DETAIL_EVENTS;
    struct schedule adapted = *schedule;
    wrappers_adapt(outcome->wrappers, image, &adapted);
    return (struct runtime_config){.schedule = adapted,
                                   .selected = true,
                                   .logs = logs,
                                   .tracks_memory = options->detail == DETAIL_FULL,
                                   .may_be_dropped = options->keep_last_bytes,
                                   .keeps_frames =
                                       logs && (schedule_has_windows(schedule) || options->keep_last_bytes)};
}

bool outcome_admit_late(struct outcome *outcome, const struct image_start *image)
{
    return wrappers_admit(outcome->wrappers, image);
}

void outcome_note_thread(struct outcome *outcome, const char *exe, const struct thread_slot *slot)
{
    wrappers_note_thread(outcome->wrappers, exe, slot);
    uint64_t counted = slot->counted;
    uint32_t runs = slot->runs;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outcome->lock);
    outcome->has_recorded |= slot->has_recorded != 0;
    outcome->most_counted = MAX(outcome->most_counted, counted);
    outcome->most_runs = MAX(outcome->most_runs, runs);
}

static const char *unit_name(const struct schedule *schedule)
{
    return schedule->unit == UNIT_ACCESSES ? "accesses" : "instructions";
}

static char *explain_missing_windows(const struct outcome *outcome)
{
    const struct schedule *schedule = &outcome->options->triggers.schedule;
    g_autofree char *what = outcome->most_runs
                                ? g_strdup_printf("only %" PRIu32 " of %" PRIu64 " windows were reached",
                                                  outcome->most_runs, schedule->repeat)
                                : g_strdup("only warm-up was recorded");
    return g_strdup_printf("%s: the rest lies beyond the end; the longest process had %" PRIu64 " %s", what,
                           outcome->most_counted, unit_name(schedule));
}

static char *explain_no_window(const struct outcome *outcome)
{
    const struct schedule *schedule = &outcome->options->triggers.schedule;
    if (outcome->most_counted)
        return g_strdup_printf("nothing was recorded: --skip %" PRIu64
                               " lies beyond the end; the longest process had %" PRIu64 " %s",
                               schedule->skip, outcome->most_counted, unit_name(schedule));
    const char *cause = schedule->uses_markers + schedule->uses_start + schedule->uses_inside > 1
                            ? "no thread was in all the given kinds of region at once"
                        : schedule->uses_markers ? "--markers was given, and no FURROW_BEGIN() ran"
                        : schedule->uses_start   ? "the function of --start-at was never entered"
                        : schedule->uses_inside  ? "the function of --inside was never entered"
                                                 : "the recording ended before its first window";
    return g_strconcat("nothing was recorded: ", cause, NULL);
}

static bool explain_globs(const struct outcome *outcome, GPtrArray *lines)
{
    char **globs = outcome->options->triggers.exe_globs;
    g_autofree char *names = g_strjoinv(", ", (char **)outcome->programs->pdata);
    for (unsigned i = 0; globs && globs[i]; i++)
        if (!outcome->glob_matched[i])
            g_ptr_array_add(
                lines,
                g_strdup_printf("--exe %s: no such program was started; there were %s%s", globs[i], names,
                                outcome->programs->len == MAX_LISTED_PROGRAMS ? " and more" : ""));
    return lines->len > 0;
}

bool outcome_report(struct recorder *recorder)
{
    const struct outcome *outcome = recorder->outcome;
    if (outcome->programs->len == 0)
        return true;
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    bool has_unknown = explain_globs(outcome, lines);
    has_unknown |= outcome->has_program && hooks_explain_misses(recorder->hooks, lines);
    const struct schedule *schedule = &outcome->options->triggers.schedule;
    if (!has_unknown && !outcome->has_recorded && schedule_has_windows(schedule))
        g_ptr_array_add(lines, explain_no_window(outcome));
    else if (!has_unknown && schedule->unit && outcome->most_runs < MAX(schedule->repeat, 1))
        g_ptr_array_add(lines, explain_missing_windows(outcome));
    for (unsigned i = 0; i < lines->len; i++)
        recorder_warn(recorder, NOTE_REMARK, NO_IMAGE, "%s", (const char *)lines->pdata[i]);
    wrappers_report(outcome->wrappers, recorder);
    return !has_unknown;
}
