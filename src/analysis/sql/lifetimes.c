/* lifetimes.c: the table of allocations. A row needs its block's end, so all are read before the first. They
 * are those of the selected processes' whole lives, since any of them may hold a selected access. */
#include "analysis/sql/parts.h"
#include "select/scan.h"
#include "trace/map64.h"
#include "trace/words.h"

struct space {
    struct map64 blocks; /* By address: the place of the latest lifetime that started there, plus 1. */
    GArray *ranges;      /* The places of the live mappings and marks. */
};

struct reader {
    GArray *lifetimes;
    struct scan *scan;
    struct space *spaces; /* By image. */
};

static struct lifetime *lifetime_at(const struct reader *reader, uint64_t place)
{
    return &g_array_index(reader->lifetimes, struct lifetime, place);
}

/* Ends the ranges that start within `span`, or that are marks of that name. */
static void end_ranges(const struct reader *reader, struct space *space, const struct lifetime *span,
                       const char *name)
{
    for (unsigned i = space->ranges->len; i-- > 0;) {
        struct lifetime *range = lifetime_at(reader, g_array_index(space->ranges, unsigned, i));
        if (name ? range->allocator == ALLOCATORS && range->name == name
                 : range->address - span->address < span->size) {
            range->until_ns = span->from_ns;
            g_array_remove_index_fast(space->ranges, i);
        }
    }
}

static void release(const struct reader *reader, struct space *space, struct lifetime span)
{
    uint64_t place = span.size ? 0 : map64_get(&space->blocks, span.address);
    struct lifetime *block = place ? lifetime_at(reader, place - 1) : NULL;
    if (block && block->until_ns == NEVER) {
        block->until_ns = span.from_ns;
        span.size = block->size;
    }
    end_ranges(reader, space, &span, NULL);
}

static void add(const struct reader *reader, struct space *space, const struct lifetime *lifetime)
{
    unsigned place = reader->lifetimes->len;
    g_array_append_vals(reader->lifetimes, lifetime, 1);
    if (lifetime->allocator >= ALLOCATOR_MMAP)
        g_array_append_val(space->ranges, place);
    else
        *map64_at(&space->blocks, lifetime->address) = place + 1;
}

static void take_event(const struct reader *reader, const struct trace_info *info, const struct piece *piece,
                       bool with_names)
{
    const struct event *event = piece->event;
    struct space *space = &reader->spaces[piece->space];
    if (!space->ranges)
        space->ranges = g_array_new(false, false, sizeof(unsigned));
    const uint64_t *values = event->values + (event->type == EVENT_WATCH);
    struct lifetime new = {.address = values[0],
                           .size = values[1],
                           .instr = piece->instr,
                           .from_ns = (int64_t)piece->time_ns,
                           .until_ns = NEVER,
                           .thread = piece->thread,
                           .allocator = ALLOCATORS};
    if (event->type == EVENT_RELEASE) {
        release(reader, space, new);
    } else if (event->type == EVENT_WATCH && event->values[0] < info->site_count) {
        new.name = g_intern_string(info->sites[event->values[0]].name);
        end_ranges(reader, space, &new, new.name);
        add(reader, space, &new);
    } else if (event->type == EVENT_ALLOCATE && values[2] == ALLOCATOR_UNDONE) {
        uint64_t place = map64_get(&space->blocks, new.address);
        if (place)
            lifetime_at(reader, place - 1)->until_ns = NEVER;
    } else if (event->type == EVENT_ALLOCATE && values[2] < ALLOCATORS) {
        const struct object *object =
            with_names ? objects_find(scan_objects(reader->scan), piece->thread, new.address) : NULL;
        new.name = object ? g_intern_string(object->origin->name) : NULL;
        new.allocator = (uint8_t)values[2];
        new.pc = values[3];
        add(reader, space, &new);
    }
}

void lifetimes_read(struct database *database, bool with_names)
{
    if (database->lifetimes && database->has_names >= with_names)
        return;
    struct selection *processes = selection_widen(database->selection);
    struct reader reader = {
        g_array_new(false, false, sizeof(struct lifetime)),
        scan_new(processes, SCAN_EVENTS | SCAN_IN_TIME_ORDER | (with_names ? SCAN_OBJECTS : 0)),
        g_new0(struct space, database->info->image_count)};
    for (const struct piece *piece; (piece = scan_next(reader.scan));) {
        if (piece->event)
            take_event(&reader, database->info, piece, with_names);
    }
    for (size_t i = 0; i < database->info->image_count; i++) {
        map64_clear(&reader.spaces[i].blocks);
        g_clear_pointer(&reader.spaces[i].ranges, g_array_unref);
    }
    g_free(reader.spaces);
    scan_free(reader.scan);
    selection_free(processes);
    g_clear_pointer(&database->lifetimes, g_array_unref);
    database->lifetimes = reader.lifetimes;
    database->has_names = with_names;
}

void lifetimes_free(struct database *database)
{
    lifetime_index_free(database->index);
    g_clear_pointer(&database->lifetimes, g_array_unref);
}

struct listing {
    struct database *database;
    GArray *lifetimes; /* A reference of its own: object() may have them read again. */
    unsigned next;
};

enum {
    LISTED_ADDRESS = POSITION_COLUMNS,
    LISTED_SIZE,
    LISTED_ALLOCATOR,
    LISTED_PC,
    LISTED_OBJECT,
    LISTED_END,
    LISTED_IMAGE
};

static void *open_allocations(struct database *database, G_GNUC_UNUSED const struct narrowing *narrowing,
                              uint64_t used, const char **problem)
{
    if (database->info->recording.detail != DETAIL_FULL) {
        *problem = "only a trace that was recorded with --detail full has them";
        return NULL;
    }
    lifetimes_read(database, used & 1U << LISTED_OBJECT);
    return g_memdup2(&(struct listing){database, g_array_ref(database->lifetimes), 0},
                     sizeof(struct listing));
}

static const struct lifetime *listed(const struct listing *listing)
{
    return &g_array_index(listing->lifetimes, struct lifetime, listing->next - 1);
}

static bool next_allocation(void *cursor)
{
    struct listing *listing = cursor;
    while (listing->next++ < listing->lifetimes->len) {
        if (listed(listing)->allocator != ALLOCATORS)
            return true;
    }
    return false;
}

static void give_allocation(void *cursor, int column, sqlite3_context *result)
{
    const struct database *database = ((const struct listing *)cursor)->database;
    const struct lifetime *block = listed(cursor);
    const uint64_t numbers[] = {[LISTED_ADDRESS] = block->address,
                                [LISTED_SIZE] = block->size,
                                [LISTED_PC] = block->pc,
                                [LISTED_END] = (uint64_t)block->until_ns,
                                [LISTED_IMAGE] = database->info->threads[block->thread].start.image};
    if (column < POSITION_COLUMNS)
        give_position(database, block->thread, block->instr, (uint64_t)block->from_ns, column, result);
    else if (column == LISTED_ALLOCATOR || column == LISTED_OBJECT)
        sqlite3_result_text(result, column == LISTED_OBJECT ? block->name : allocator_word(block->allocator),
                            -1, SQLITE_STATIC);
    else if (column != LISTED_END || block->until_ns != NEVER)
        sqlite3_result_int64(result, (int64_t)numbers[column]);
}

static int64_t identify_allocation(void *cursor)
{
    return ((const struct listing *)cursor)->next;
}

static void close_allocations(void *cursor)
{
    g_array_unref(((struct listing *)cursor)->lifetimes);
    g_free(cursor);
}

const struct source allocations_source = {
    "allocations",
    POSITION_SCHEMA "address " SQL_ADDRESS_TYPE ", size INTEGER, allocator TEXT, pc " SQL_ADDRESS_TYPE
                    ", object TEXT, freed_ns INTEGER, image INTEGER",
    open_allocations,
    next_allocation,
    give_allocation,
    identify_allocation,
    close_allocations,
    .narrows_accesses = false};
