#include "analysis/races/code/triage.h"

enum { MAX_SCOPES = 32, JUDGED_FRAMES = 256 };

/* Of one access point with its whole stack. */
struct judgement {
    bool is_known, races_by_design, is_suppressed;
};

void triage_clear(struct triage *triage)
{
    g_clear_pointer(&triage->judgements, g_array_unref);
    g_clear_pointer(&triage->suppressed_functions, functions_free);
}

static bool suppresses_code(struct triage *triage, struct code_address code)
{
    const struct suppressions *list = triage->suppressions;
    if (!triage->suppressed_functions)
        triage->suppressed_functions = functions_new(triage->trace, suppressions_functions(list));
    if (functions_cover(triage->suppressed_functions, code))
        return true;
    if (code.module == NO_MODULE)
        return false;
    if (suppressions_match(list, SUPPRESS_MODULE, trace_info(triage->trace)->modules[code.module].path, 0))
        return true;
    if (library_owner(triage->library, code) != OWNER_PROGRAM)
        return false;
    struct source_scope scopes[MAX_SCOPES];
    for (size_t i = sources_scopes(places_sources(triage->places), code, scopes, MAX_SCOPES); i-- > 0;) {
        if (suppressions_match(list, SUPPRESS_FILE, scopes[i].place.file, scopes[i].place.line))
            return true;
    }
    return false;
}

static void judge_code(struct triage *triage, struct code_address code, struct judgement *judgement)
{
    judgement->races_by_design |= library_races_by_design(triage->library, code);
    if (triage->suppressions && !judgement->is_suppressed)
        judgement->is_suppressed = suppresses_code(triage, code);
}

static struct judgement judge_point(struct triage *triage, uint32_t number)
{
    if (!triage->judgements)
        triage->judgements = g_array_new(false, true, sizeof(struct judgement));
    if (number >= triage->judgements->len)
        g_array_set_size(triage->judgements, number + 1);
    struct judgement *judgement = &g_array_index(triage->judgements, struct judgement, number);
    if (judgement->is_known)
        return *judgement;
    judgement->is_known = true;
    const struct access_point *point = access_points_at(triage->points, number);
    judge_code(triage, point->code, judgement);
    const struct call_frame *frame = point->stack;
    for (unsigned i = 0; frame && i < JUDGED_FRAMES; frame = frame->caller, i++)
        judge_code(triage, frame->call, judgement);
    return *judgement;
}

/* The C library guards its own memory with locks that order nothing here. */
static bool is_internal(struct triage *triage, const struct batch *batch, const struct access_point *first,
                        const struct access_point *second, const struct object *object, uint64_t address)
{
    unsigned in_library = (first->owner != OWNER_PROGRAM) + (second->owner != OWNER_PROGRAM);
    if (in_library == 0 && (!object || object->origin->kind != OBJECT_GLOBAL))
        return false;
    switch (library_memory(triage->library, batch, object, address)) {
    case MEMORY_UNSURE:
        return in_library == 2 && !first->works_for_caller && !second->works_for_caller;
    case MEMORY_LIBRARY:
        return in_library > 0;
    case MEMORY_STREAM:
        return true;
    default:
        return false;
    }
}

enum triage_result triage_race(struct triage *triage, const struct batch *batch, uint32_t first,
                               uint32_t second, const struct object *object, uint64_t address)
{
    struct judgement one = judge_point(triage, first), other = judge_point(triage, second);
    if (one.races_by_design || other.races_by_design ||
        is_internal(triage, batch, access_points_at(triage->points, first),
                    access_points_at(triage->points, second), object, address))
        return TRIAGE_INTERNAL;
    const struct suppressions *list = triage->suppressions;
    bool names_object = list && object && suppressions_match(list, SUPPRESS_OBJECT, object->origin->name, 0);
    return one.is_suppressed || other.is_suppressed || names_object ? TRIAGE_SUPPRESSED : TRIAGE_REPORTED;
}
