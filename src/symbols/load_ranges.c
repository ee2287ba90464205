/* load_ranges.c: addresses are divided into cells, once for each power of 4. A residence is listed in the one
 * or two cells that it touches, of the smallest size that holds it. So a cell has few at any one time, and
 * keeps them in as many lists, each of residences that followed one another. */
#include "symbols/load_ranges.h"

#include "base/map64.h"

enum { LEAST_SHIFT = 12, LAST_SHIFT = 62 };

/* Numbers count from 1, so that 0 is none. */
struct list {
    uint32_t next; /* Of the same cell. */
    uint32_t count;
    uint32_t *items; /* The numbers of its residences. Its room is a power of 2. */
};

struct residences {
    const struct trace *trace;
    size_t mappings_seen;
    GArray *all; /* In the order of loading. */
    GArray *lists;
    GArray *shifts;     /* By image, a uint64_t with a bit for each size of cell that it uses. */
    struct map64 cells; /* From a hash, which two cells may share, to the first list. */
};

static struct residence *residence_at(const struct residences *residences, uint32_t number)
{
    return &g_array_index(residences->all, struct residence, number - 1);
}

static struct list *list_at(const struct residences *residences, uint32_t number)
{
    return &g_array_index(residences->lists, struct list, number - 1);
}

static struct residence *last_of(const struct residences *residences, uint32_t list)
{
    return residence_at(residences, list_at(residences, list)->items[list_at(residences, list)->count - 1]);
}

struct residences *residences_new(const struct trace *trace)
{
    struct residences *residences = g_new0(struct residences, 1);
    residences->trace = trace;
    residences->all = g_array_new(false, false, sizeof(struct residence));
    residences->lists = g_array_new(false, false, sizeof(struct list));
    residences->shifts = g_array_new(false, true, sizeof(uint64_t));
    return residences;
}

void residences_free(struct residences *residences)
{
    for (guint i = 1; i <= residences->lists->len; i++)
        g_free(list_at(residences, i)->items);
    g_array_unref(residences->all);
    g_array_unref(residences->lists);
    g_array_unref(residences->shifts);
    map64_clear(&residences->cells);
    g_free(residences);
}

static unsigned shift_for(uint64_t size_bytes)
{
    unsigned shift = LEAST_SHIFT;
    while (shift < LAST_SHIFT && size_bytes >> shift)
        shift += 2;
    return shift;
}

static uint64_t cell_key(uint32_t image, unsigned shift, uint64_t address)
{
    return (address >> shift << 6 | shift) + image * UINT64_C(0x9e3779b97f4a7c15);
}

/* Adds the newest residence. */
static void add_to_cell(struct residences *residences, uint64_t key)
{
    uint64_t *first = map64_at(&residences->cells, key);
    uint64_t from_ns = residence_at(residences, residences->all->len)->from_ns;
    uint32_t number = (uint32_t)*first;
    while (number && last_of(residences, number)->until_ns >= from_ns)
        number = list_at(residences, number)->next;
    if (!number)
        *first = number =
            g_array_append_vals(residences->lists, &(struct list){.next = (uint32_t)*first}, 1)->len;
    struct list *list = list_at(residences, number);
    if ((list->count & (list->count - 1)) == 0)
        list->items = g_renew(uint32_t, list->items, MAX(2 * (size_t)list->count, 1));
    list->items[list->count++] = residences->all->len;
}

static void load(struct residences *residences, const struct residence *residence)
{
    unsigned shift = shift_for(residence->size_bytes);
    uint64_t first = cell_key(residence->image, shift, residence->start);
    uint64_t last = cell_key(residence->image, shift, residence->start + residence->size_bytes);
    g_array_append_vals(residences->all, residence, 1);
    g_array_index(residences->shifts, uint64_t, residence->image) |= UINT64_C(1) << shift;
    add_to_cell(residences, first);
    if (last != first)
        add_to_cell(residences, last);
}

static void unload(struct residences *residences, const struct residence *gone)
{
    uint64_t key = cell_key(gone->image, shift_for(gone->size_bytes), gone->start);
    struct residence *latest = NULL;
    for (uint32_t list = (uint32_t)map64_get(&residences->cells, key); list;
         list = list_at(residences, list)->next) {
        struct residence *last = last_of(residences, list);
        if (last->image == gone->image && last->module == gone->module && last->bias == gone->bias &&
            (!latest || last > latest))
            latest = last;
    }
    if (latest)
        latest->until_ns = MIN(latest->until_ns, gone->from_ns);
}

/* A live trace gains images and mappings between calls. */
static void catch_up(struct residences *residences)
{
    const struct trace_info *info = trace_info(residences->trace);
    if (residences->shifts->len < info->image_count)
        g_array_set_size(residences->shifts, (guint)info->image_count);
    for (; residences->mappings_seen < info->mapping_count; residences->mappings_seen++) {
        const struct mapping *mapping = &info->mappings[residences->mappings_seen];
        const struct module *module = &info->modules[mapping->module];
        struct residence residence = {
            .start = module->start + mapping->bias,
            .size_bytes = module->end - module->start,
            .from_ns = trace_time_ns(residences->trace, mapping->ticks),
            .until_ns = UINT64_MAX,
            .bias = mapping->bias,
            .image = mapping->image,
            .module = mapping->module,
        };
        (mapping->loaded ? load : unload)(residences, &residence);
    }
}

struct search {
    uint32_t image;
    uint64_t time_ns, address;
    bool takes_later;
};

static const struct residence *search_list(const struct residences *residences, const struct list *list,
                                           const struct search *search)
{
    uint32_t place = 0;
    for (uint32_t high = list->count; place < high;) {
        uint32_t middle = place + (high - place) / 2;
        if (residence_at(residences, list->items[middle])->until_ns < search->time_ns)
            place = middle + 1;
        else
            high = middle;
    }
    for (; place < list->count; place++) {
        const struct residence *residence = residence_at(residences, list->items[place]);
        if (residence->from_ns > search->time_ns && !search->takes_later)
            break;
        if (residence->image == search->image && search->address - residence->start < residence->size_bytes)
            return residence;
    }
    return NULL;
}

static const struct residence *find(struct residences *residences, const struct search *search)
{
    catch_up(residences);
    const struct residence *best = NULL;
    for (uint64_t left = g_array_index(residences->shifts, uint64_t, search->image); left; left &= left - 1) {
        uint64_t key = cell_key(search->image, (unsigned)__builtin_ctzll(left), search->address);
        for (uint32_t list = (uint32_t)map64_get(&residences->cells, key); list;
             list = list_at(residences, list)->next) {
            const struct residence *found = search_list(residences, list_at(residences, list), search);
            if (found && (!best || (found < best) == search->takes_later))
                best = found;
        }
    }
    return best;
}

const struct residence *residences_at(struct residences *residences, uint32_t image, uint64_t time_ns,
                                      uint64_t address)
{
    return find(residences, &(struct search){image, time_ns, address, false});
}

const struct residence *residences_from(struct residences *residences, uint32_t image, uint64_t time_ns,
                                        uint64_t address)
{
    return find(residences, &(struct search){image, time_ns, address, true});
}
