/* report.c: names the findings that stand, and merges those whose places are the same lines of source. */
#include "analysis/races/detector.h"

#include "symbols/locator.h"

enum { MAX_SCOPES = 32, MAX_FRAMES = 64 };

static void *keep(struct races *races, void *memory)
{
    g_ptr_array_add(races->memory, memory);
    return memory;
}

static void add_frames(struct races *races, GArray *frames, struct code_address code, enum owner owner)
{
    struct code_name name = places_name(races->places, code);
    struct source_scope scopes[MAX_SCOPES] = {0};
    /* The library's own lines say little, and its debug file takes long to read. */
    size_t count = code.module == NO_MODULE || owner != OWNER_PROGRAM
                       ? 0
                       : sources_scopes(places_sources(races->places), code, scopes, MAX_SCOPES);
    for (size_t i = 0; i < MAX(count, 1); i++) {
        struct race_frame frame = {name.function, name.module, scopes[i].place, code.address};
        if (scopes[i].function && (i + 1 < count || !name.has_symbol))
            frame.function = keep(races, symbol_demangle(&(struct symbol){.name = scopes[i].function}));
        g_array_append_val(frames, frame);
    }
}

static struct race_stack name_stack(struct races *races, struct code_address code,
                                    const struct call_frame *callers)
{
    GArray *frames = g_array_new(false, false, sizeof(struct race_frame));
    struct race_stack stack = {0};
    for (bool has_place = false;; code = callers->call, callers = callers->caller) {
        enum owner owner = library_owner(races->library, code);
        if (owner == OWNER_PROGRAM && !has_place)
            stack.place = frames->len;
        has_place |= owner == OWNER_PROGRAM;
        add_frames(races, frames, code, owner);
        if (!callers || frames->len >= MAX_FRAMES)
            break;
    }
    stack.count = frames->len;
    stack.frames = keep(races, g_array_free(frames, false));
    return stack;
}

static struct race_access name_access(struct races *races, const struct sighting *sighting, size_t side)
{
    const struct race_site *site = site_at(races, sighting->marks[side].site);
    return (struct race_access){
        .tid = trace_info(races->trace)->threads[sighting->threads[side]].start.tid,
        .size = site->frees ? sighting->object.size : site->size,
        .writes = sighting->marks[side].kind == MARK_WRITE,
        .frees = site->frees,
        .stack = name_stack(races, site->code, site->stack),
    };
}

static struct race name_race(struct races *races, const struct sighting *sighting)
{
    const struct trace_info *info = trace_info(races->trace);
    const struct object *object = &sighting->object;
    struct race race = {
        .pid = info->images[info->threads[sighting->threads[1]].start.image].start.pid,
        .address = sighting->word_address + (unsigned)__builtin_ctz(sighting->marks[0].bytes),
        .first = name_access(races, sighting, 0),
        .second = name_access(races, sighting, 1),
    };
    if (!object->origin)
        return race;
    race.object = object->origin->name;
    race.object_kind = object->origin->kind;
    race.offset = race.address - object->address;
    race.object_size = object->size;
    race.object_tid = object->thread == NO_THREAD ? 0 : info->threads[object->thread].start.tid;
    if (object->stack && race.object_kind == OBJECT_HEAP)
        race.allocation = name_stack(races, object->stack->call, object->stack->caller);
    return race;
}

/* A line of a system header, such as std::vector's, is a different place for each line that it is inlined in.
 */
static char *place_key(const struct race_stack *stack)
{
    const struct race_frame *frame = &stack->frames[stack->place], *end = stack->frames + stack->count;
    if (!frame->source.file)
        return g_strdup_printf("%s+%" G_GINT64_MODIFIER "x", frame->module, frame->address);
    while (frame + 1 < end && frame[1].address == frame->address && frame[1].source.file &&
           g_str_has_prefix(frame->source.file, "/usr/"))
        frame++;
    return g_strdup_printf("%s:%u", frame->source.file, frame->source.line);
}

static char *pair_key(const struct race *race)
{
    g_autofree char *first = place_key(&race->first.stack), *second = place_key(&race->second.stack);
    bool is_sorted = strcmp(first, second) < 0;
    return g_strjoin("\n", is_sorted ? first : second, is_sorted ? second : first, NULL);
}

static const struct sighting *first_standing(const struct finding *finding)
{
    const struct sighting *first = NULL;
    for (const struct sighting *one = finding->sightings; one < finding->sightings + finding->count; one++) {
        if (!one->excuse && (!first || one->turn < first->turn))
            first = one;
    }
    return first;
}

void report_build(struct races *races)
{
    g_autoptr(GHashTable) pairs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GArray *shown = g_array_new(false, false, sizeof(struct race));
    for (enum verdict verdict = VERDICT_SHOWN; verdict <= VERDICT_SUPPRESSED; verdict++) {
        for (guint i = 0; i < races->findings->len; i++) {
            const struct finding *finding = races->findings->pdata[i];
            const struct sighting *sighting = finding->verdict == verdict ? first_standing(finding) : NULL;
            if (!sighting)
                continue;
            struct race race = name_race(races, sighting);
            if (!g_hash_table_add(pairs, pair_key(&race)))
                continue;
            if (verdict == VERDICT_SHOWN)
                g_array_append_val(shown, race);
            else
                races->report.suppressed++;
        }
    }
    races->report.count = shown->len;
    races->report.races = keep(races, g_array_free(shown, false));
}
