/* findings.c: sightings of races, gathered by pair of places. Each pair keeps a few, of different epochs,
 * since some may turn out to be ordered after all. */
#include "analysis/races/detector.h"

enum { MAX_SCOPES = 32, JUDGED_FRAMES = 256 };

static bool suppresses_code(struct races *races, struct code_address code)
{
    const struct suppressions *list = races->settings.suppressions;
    if (suppressions_match(list, SUPPRESS_FUNCTION, library_symbol(races->library, code), 0))
        return true;
    if (code.module == NO_MODULE)
        return false;
    if (suppressions_match(list, SUPPRESS_MODULE, trace_info(races->trace)->modules[code.module].path, 0))
        return true;
    if (library_owner(races->library, code) != OWNER_PROGRAM)
        return false;
    struct source_scope scopes[MAX_SCOPES];
    for (size_t i = sources_scopes(places_sources(races->places), code, scopes, MAX_SCOPES); i-- > 0;) {
        if (suppressions_match(list, SUPPRESS_FUNCTION, scopes[i].function, 0) ||
            suppressions_match(list, SUPPRESS_FILE, scopes[i].place.file, scopes[i].place.line))
            return true;
    }
    return false;
}

static const struct race_site *judge_site(struct races *races, uint32_t number)
{
    struct race_site *site = site_at(races, number);
    if (site->is_judged)
        return site;
    site->is_judged = true;
    site->is_built_in = library_races_by_design(library_symbol(races->library, site->code));
    site->is_suppressed = races->settings.suppressions && suppresses_code(races, site->code);
    const struct call_frame *frame = site->stack;
    for (unsigned i = 0; frame && i < JUDGED_FRAMES; frame = frame->caller, i++) {
        site->is_built_in |= library_races_by_design(library_symbol(races->library, frame->call));
        if (races->settings.suppressions && !site->is_suppressed)
            site->is_suppressed = suppresses_code(races, frame->call);
    }
    return site;
}

/* The C library guards its own memory with locks that order nothing here. */
static bool is_internal(struct races *races, const struct race_site *first, const struct race_site *second,
                        const struct object *object, uint64_t address)
{
    if (first->is_built_in || second->is_built_in)
        return true;
    unsigned in_library = (first->owner != OWNER_PROGRAM) + (second->owner != OWNER_PROGRAM);
    if (in_library == 0 && (!object || object->origin->kind != OBJECT_GLOBAL))
        return false;
    switch (library_memory(races->library, races->batch, object, address)) {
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

static struct finding *finding_of(struct process *process, uint32_t place, uint32_t other,
                                  enum verdict verdict)
{
    uint64_t key = (uint64_t)MIN(place, other) << 33 | (uint64_t)MAX(place, other) << 2 | verdict;
    struct finding *finding = g_hash_table_lookup(process->findings, &key);
    if (!finding) {
        finding = g_new0(struct finding, 1);
        finding->key = key;
        finding->verdict = verdict;
        g_hash_table_add(process->findings, finding);
        g_ptr_array_add(process->races->findings, finding);
    }
    return finding;
}

/* Where a new sighting goes; NULL if it would add nothing. */
static struct sighting *room_in(struct finding *finding, struct mark first, struct mark second)
{
    struct sighting *excused = NULL;
    for (struct sighting *old = finding->sightings; old < finding->sightings + finding->count; old++) {
        if (!old->excuse && old->marks[0].value == first.value && old->marks[1].value == second.value)
            return NULL;
        if (old->excuse && (!excused || old->turn < excused->turn))
            excused = old;
    }
    return finding->count < MAX_SIGHTINGS ? &finding->sightings[finding->count++] : excused;
}

void findings_add(struct race_thread *thread, uint64_t word_address, struct mark first, struct mark second,
                  const struct object *freed)
{
    struct process *process = thread->process;
    struct races *races = process->races;
    first.bytes = second.bytes = first.bytes & second.bytes;
    uint64_t address = word_address + (unsigned)__builtin_ctz(first.bytes);
    const struct object *object =
        freed ? freed : objects_find(scan_objects(races->scan), thread->number, address);
    const struct race_site *one = judge_site(races, first.site), *other = judge_site(races, second.site);
    if (is_internal(races, one, other, object, address))
        return;

    const struct suppressions *list = races->settings.suppressions;
    bool is_suppressed =
        one->is_suppressed || other->is_suppressed ||
        (list && object && suppressions_match(list, SUPPRESS_OBJECT, object->origin->name, 0));
    bool is_selected = (first.kept || second.kept) && !races->batch->warmup;
    enum verdict verdict = !is_selected    ? VERDICT_UNSELECTED
                           : is_suppressed ? VERDICT_SUPPRESSED
                                           : VERDICT_SHOWN;
    struct sighting *sighting =
        room_in(finding_of(process, one->place, other->place, verdict), first, second);
    if (!sighting)
        return;
    *sighting = (struct sighting){
        .marks = {first, second},
        .threads = {threads_of_epoch(process, first.value), thread->number},
        .word_address = word_address,
        .turn = races->turn,
        .object = object ? *object : (struct object){0},
    };
    process->found_turn = races->turn;
    if (!freed)
        shadow_page(&process->shadow, address)->words[word_index(address)].has_raced = true;
}

/* Goes over a process's sightings. */
struct walk {
    GHashTableIter findings;
    struct finding *finding;
    uint32_t next;
};

static struct walk walk_start(struct process *process)
{
    struct walk walk = {0};
    g_hash_table_iter_init(&walk.findings, process->findings);
    return walk;
}

static struct sighting *walk_next(struct walk *walk)
{
    for (; !walk->finding || walk->next == walk->finding->count; walk->next = 0) {
        if (!g_hash_table_iter_next(&walk->findings, (void **)&walk->finding, NULL))
            return NULL;
    }
    return &walk->finding->sightings[walk->next++];
}

void findings_excuse(struct process *process, const struct clock *clock, uint64_t from_epoch,
                     uint64_t since_turn, uint64_t excuse)
{
    if (process->found_turn < since_turn)
        return;
    struct walk walk = walk_start(process);
    for (struct sighting *sighting; (sighting = walk_next(&walk));) {
        uint64_t first = sighting->marks[0].value, second = sighting->marks[1].value;
        if (!sighting->excuse && sighting->turn >= since_turn &&
            ((epoch_follows(first, from_epoch) && clock_knows(clock, second)) ||
             (epoch_follows(second, from_epoch) && clock_knows(clock, first))))
            sighting->excuse = excuse;
    }
}

void findings_withdraw_excuse(struct process *process, uint64_t excuse)
{
    struct walk walk = walk_start(process);
    for (struct sighting *sighting; (sighting = walk_next(&walk));) {
        if (sighting->excuse == excuse)
            sighting->excuse = 0;
    }
}

/* The writer's clock at its store is gone, so its present one stands in. */
static void order_pair(struct process *process, struct mark write, struct mark read, uint64_t excuse)
{
    struct clock clock = {0};
    clock_join(&clock, &slot_at(process, epoch_slot(write.value))->clock);
    clock_set(&clock, epoch_slot(write.value), epoch_time(write.value));
    findings_excuse(process, &clock, read.value, 0, excuse);
    clock_join(&slot_at(process, epoch_slot(read.value))->clock, &clock);
    clock_clear(&clock);
}

void findings_explain(struct process *process, uint64_t word_address, unsigned bytes)
{
    uint64_t excuse = ++process->races->excuses;
    struct walk walk = walk_start(process);
    for (struct sighting *sighting; (sighting = walk_next(&walk));) {
        const struct mark *marks = sighting->marks;
        if (sighting->word_address != word_address || !(marks[0].bytes & bytes))
            continue;
        sighting->excuse = excuse;
        if (marks[0].kind != marks[1].kind)
            order_pair(process, marks[marks[1].kind], marks[marks[0].kind], excuse);
    }
}
