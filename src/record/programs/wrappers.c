/* wrappers.c: keeps a few facts for each distinct program, and judges them at the end. */
#include "record/programs/wrappers.h"

#include "record/os/machine.h"
#include "record/programs/program_roles.h"

#include <string.h>

/* An interpreter may be the benchmark itself, which must not stay translated for long. */
#define LINGER_UNITS UINT64_C(10000000000)

enum { MAX_NAMED = 8, MAX_ADVISED = 3 };

enum fact {
    FACT_RECORDED = 1,
    FACT_SPENT = 2, /* After it had recorded. */
    FACT_LATE = 4,
    FACT_LET_GO = 8, /* It was spent, and went on natively or was ended. */
};

struct program {
    char *name;
    enum program_role role;
    unsigned facts;
};

struct wrappers {
    const struct record_options *options;
    GMutex lock;
    GPtrArray *programs; /* In the order of their first start. */
    GHashTable *by_path;
    GHashTable *late_pids; /* Admitted, and not yet adapted. */
};

static void program_free(void *program)
{
    g_free(((struct program *)program)->name);
    g_free(program);
}

struct wrappers *wrappers_new(const struct record_options *options)
{
    struct wrappers *wrappers = g_new(struct wrappers, 1);
    *wrappers = (struct wrappers){.options = options,
                                  .programs = g_ptr_array_new_with_free_func(program_free),
                                  .by_path = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                                  .late_pids = g_hash_table_new(NULL, NULL)};
    g_mutex_init(&wrappers->lock);
    return wrappers;
}

void wrappers_free(struct wrappers *wrappers)
{
    g_ptr_array_unref(wrappers->programs);
    g_hash_table_unref(wrappers->by_path);
    g_hash_table_unref(wrappers->late_pids);
    g_mutex_clear(&wrappers->lock);
    g_free(wrappers);
}

/* With the lock. */
static struct program *program_at(struct wrappers *wrappers, const char *path)
{
    struct program *program = g_hash_table_lookup(wrappers->by_path, path);
    if (program)
        return program;
    program = g_new(struct program, 1);
    *program = (struct program){g_path_get_basename(path), program_role_of(path), 0};
    g_ptr_array_add(wrappers->programs, program);
    g_hash_table_insert(wrappers->by_path, g_strdup(path), program);
    return program;
}

/* Under --exe no program is late, or the advice would fail where one interpreter runs both scripts. */
bool wrappers_admit(struct wrappers *wrappers, const struct image_start *image)
{
    if (wrappers->options->triggers.exe_globs)
        return true;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&wrappers->lock);
    struct program *program = program_at(wrappers, image->exe);
    program->facts |= FACT_LATE;
    if (role_may_wrap(program->role))
        g_hash_table_add(wrappers->late_pids, GINT_TO_POINTER(image->pid));
    return role_may_wrap(program->role);
}

void wrappers_adapt(struct wrappers *wrappers, const struct image_start *image, struct schedule *schedule)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&wrappers->lock);
    if (role_may_wrap(program_at(wrappers, image->exe)->role) && wrappers->options->command &&
        !schedule->then_exit)
        schedule->linger = LINGER_UNITS;
    if (g_hash_table_remove(wrappers->late_pids, GINT_TO_POINTER(image->pid)))
        *schedule = (struct schedule){.unit = schedule->unit,
                                      .linger = LINGER_UNITS,
                                      .starts_spent = true,
                                      .no_children = schedule->no_children};
}

void wrappers_note_thread(struct wrappers *wrappers, const char *exe, const struct thread_slot *slot)
{
    bool has_recorded = slot->has_recorded, is_spent = has_recorded && slot->is_spent;
    bool was_let_go =
        slot->exit_reason == EXIT_REASON_NATIVE || wrappers->options->triggers.schedule.then_exit;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&wrappers->lock);
    program_at(wrappers, exe)->facts |= (has_recorded ? FACT_RECORDED : 0) | (is_spent ? FACT_SPENT : 0) |
                                        (is_spent && was_let_go ? FACT_LET_GO : 0);
}

/* Those whose facts under `mask` are `facts`, the likeliest to be meant first. */
static GPtrArray *find(const struct wrappers *wrappers, unsigned mask, unsigned facts)
{
    GPtrArray *found = g_ptr_array_new();
    for (int role = ROLE_OWN; role >= ROLE_LAUNCHER; role--) {
        for (guint i = 0; i < wrappers->programs->len; i++) {
            struct program *program = wrappers->programs->pdata[i];
            if ((int)program->role == role && (program->facts & mask) == facts)
                g_ptr_array_add(found, program);
        }
    }
    return found;
}

static const struct program *at(const GPtrArray *programs, guint index)
{
    return programs->pdata[index];
}

/* ROLE_LAUNCHER if there is none. */
static enum program_role best_role(const GPtrArray *programs)
{
    return programs->len ? at(programs, 0)->role : ROLE_LAUNCHER;
}

static GPtrArray *keep_wrappers(GPtrArray *programs)
{
    for (guint i = programs->len; i-- > 0;) {
        if (!role_may_wrap(at(programs, i)->role))
            g_ptr_array_remove_index(programs, i);
    }
    return programs;
}

static char *list_names(const GPtrArray *programs)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < MIN(programs->len, MAX_NAMED); i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "", at(programs, i)->name);
    if (programs->len > MAX_NAMED)
        g_string_append_printf(text, " and %u more", programs->len - MAX_NAMED);
    return g_string_free(text, false);
}

static char *advise(const GPtrArray *programs)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < MIN(programs->len, MAX_ADVISED) && at(programs, i)->role == best_role(programs);
         i++) {
        const char *name = at(programs, i)->name;
        bool is_plain = !name[strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+,-._")];
        g_autofree char *word = is_plain ? g_strdup(name) : g_shell_quote(name);
        g_string_append_printf(text, "%s--exe %s", i ? " or " : "", word);
    }
    return g_string_free(text, false);
}

static bool report_late(const struct wrappers *wrappers, struct record_sink *sink, const GPtrArray *recorded)
{
    g_autoptr(GPtrArray) late = find(wrappers, FACT_LATE, FACT_LATE);
    if (best_role(late) < CLAMP(best_role(recorded), ROLE_UTILITY, ROLE_INSTALLED))
        return false;
    g_autoptr(GPtrArray) spent = keep_wrappers(find(wrappers, FACT_SPENT, FACT_SPENT));
    g_autofree char *spent_names = list_names(spent), *late_names = list_names(late), *advice = advise(late);
    sink_warn(
        sink, NOTE_WRAPPER, NO_IMAGE,
        "%s used up the windows, so what ran afterwards was not recorded: %s; to record the program and not "
        "its wrapper, add %s",
        spent_names, late_names, advice);
    return true;
}

static bool report_short(const struct wrappers *wrappers, struct record_sink *sink, const GPtrArray *recorded)
{
    g_autoptr(GPtrArray) missed = find(wrappers, FACT_RECORDED | FACT_LATE, 0);
    bool is_sure = best_role(recorded) < ROLE_INTERPRETER;
    if (best_role(missed) < (is_sure ? ROLE_INTERPRETER : ROLE_OWN) ||
        !schedule_has_windows(&wrappers->options->triggers.schedule))
        return false;
    g_autofree char *recorded_names = list_names(recorded), *missed_names = list_names(missed),
                    *advice = advise(missed);
    sink_warn(sink, is_sure ? NOTE_WRAPPER : NOTE_REMARK, NO_IMAGE,
              "the trace holds only %s; what it ran reached no window: %s; to leave the wrapper out, add %s",
              recorded_names, missed_names, advice);
    return true;
}

/* What the wrapper would have started is not known, so this is no loss. */
static void report_cut_off(const struct wrappers *wrappers, struct record_sink *sink,
                           const GPtrArray *recorded, bool was_stopped)
{
    g_autoptr(GPtrArray) let_go = find(wrappers, FACT_LET_GO, FACT_LET_GO);
    keep_wrappers(let_go);
    if (was_stopped ? !wrappers->options->duration_ns || !role_may_wrap(at(wrappers->programs, 0)->role)
                    : let_go->len == 0)
        return;
    g_autofree char *names = list_names(recorded);
    g_autofree char *text = g_strdup_printf(
        "the trace holds only %s, and nothing that started later; if it is a wrapper, %s", names,
        was_stopped ? "give a longer --duration, or --exe with --run" : "name the program with --exe");
    writer_add_note(sink->writer, NO_IMAGE, machine_ticks(), text);
    (best_role(recorded) < ROLE_INTERPRETER ? sink->listener->warning : sink->listener->notice)(text);
}

void wrappers_report(const struct wrappers *wrappers, struct record_sink *sink, bool was_stopped)
{
    g_autoptr(GPtrArray) recorded = find(wrappers, FACT_RECORDED, FACT_RECORDED);
    if (!wrappers->options->command || wrappers->options->triggers.exe_globs || recorded->len == 0)
        return;
    if (!report_late(wrappers, sink, recorded) && best_role(recorded) <= ROLE_INTERPRETER &&
        !report_short(wrappers, sink, recorded))
        report_cut_off(wrappers, sink, recorded, was_stopped);
}
