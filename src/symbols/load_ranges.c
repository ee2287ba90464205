/* load_ranges.c: addresses are divided into cells, once for each power of 4. A range is listed in the one
 * or two cells that it touches, of the smallest size that holds it. So a cell has few at any one time, and
 * keeps them in as many lists, each of ranges that followed one another. */
#include "symbols/load_ranges.h"

#include "base/map64.h"

enum { LEAST_SHIFT = 12, LAST_SHIFT = 62 };

/* Numbers count from 1, so that 0 is none. */
struct list {
    uint32_t next; /* Of the same cell. */
    uint32_t count;
    uint32_t *items; /* The numbers of its ranges. Its room is a power of 2. */
};

struct load_ranges {
    const struct trace *trace;
    size_t mappings_seen, generated_seen;
    GArray *all; /* In the order of loading. */
    GArray *lists;
    GArray *shifts;     /* By image, a uint64_t with a bit for each size of cell that it uses. */
    struct map64 cells; /* From a hash, which two cells may share, to the first list. */
};

static struct load_range *range_at(const struct load_ranges *ranges, uint32_t number)
{
    return &g_array_index(ranges->all, struct load_range, number - 1);
}

static struct list *list_at(const struct load_ranges *ranges, uint32_t number)
{
    return &g_array_index(ranges->lists, struct list, number - 1);
}

static struct load_range *last_of(const struct load_ranges *ranges, uint32_t list)
{
    return range_at(ranges, list_at(ranges, list)->items[list_at(ranges, list)->count - 1]);
}

struct load_ranges *load_ranges_new(const struct trace *trace)
{
    struct load_ranges *ranges = g_new0(struct load_ranges, 1);
    ranges->trace = trace;
    ranges->all = g_array_new(false, false, sizeof(struct load_range));
    ranges->lists = g_array_new(false, false, sizeof(struct list));
    ranges->shifts = g_array_new(false, true, sizeof(uint64_t));
    return ranges;
}

void load_ranges_free(struct load_ranges *ranges)
{
    for (guint i = 1; i <= ranges->lists->len; i++)
        g_free(list_at(ranges, i)->items);
    g_array_unref(ranges->all);
    g_array_unref(ranges->lists);
    g_array_unref(ranges->shifts);
    map64_clear(&ranges->cells);
    g_free(ranges);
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

/* Adds the newest range. */
static void add_to_cell(struct load_ranges *ranges, uint64_t key)
{
    uint64_t *first = map64_at(&ranges->cells, key);
    uint64_t from_ns = range_at(ranges, ranges->all->len)->from_ns;
    uint32_t number = (uint32_t)*first;
    while (number && last_of(ranges, number)->until_ns >= from_ns)
        number = list_at(ranges, number)->next;
    if (!number)
        *first = number =
            g_array_append_vals(ranges->lists, &(struct list){.next = (uint32_t)*first}, 1)->len;
    struct list *list = list_at(ranges, number);
    if ((list->count & (list->count - 1)) == 0)
        list->items = g_renew(uint32_t, list->items, MAX(2 * (size_t)list->count, 1));
    list->items[list->count++] = ranges->all->len;
}

static void load(struct load_ranges *ranges, const struct load_range *range)
{
    unsigned shift = shift_for(range->size_bytes);
    uint64_t first = cell_key(range->image, shift, range->start);
    uint64_t last = cell_key(range->image, shift, range->start + range->size_bytes);
    g_array_append_vals(ranges->all, range, 1);
    g_array_index(ranges->shifts, uint64_t, range->image) |= UINT64_C(1) << shift;
    add_to_cell(ranges, first);
    if (last != first)
        add_to_cell(ranges, last);
}

static void unload(struct load_ranges *ranges, const struct load_range *gone)
{
    uint64_t key = cell_key(gone->image, shift_for(gone->size_bytes), gone->start);
    struct load_range *latest = NULL;
    for (uint32_t list = (uint32_t)map64_get(&ranges->cells, key); list; list = list_at(ranges, list)->next) {
        struct load_range *last = last_of(ranges, list);
        if (last->image == gone->image && last->module == gone->module && last->bias == gone->bias &&
            (!latest || last > latest))
            latest = last;
    }
    if (latest)
        latest->until_ns = MIN(latest->until_ns, gone->from_ns);
}

static void take_mapping(struct load_ranges *ranges, const struct mapping *mapping)
{
    const struct module *module = &trace_info(ranges->trace)->modules[mapping->module];
    struct load_range range = {
        .start = module->start + mapping->bias,
        .size_bytes = module->end - module->start,
        .from_ns = trace_time_ns(ranges->trace, mapping->ticks),
        .until_ns = UINT64_MAX,
        .bias = mapping->bias,
        .image = mapping->image,
        .module = mapping->module,
    };
    (mapping->loaded ? load : unload)(ranges, &range);
}

/* A live trace gains images and mappings between calls. */
static void catch_up(struct load_ranges *ranges)
{
    const struct trace_info *info = trace_info(ranges->trace);
    if (ranges->shifts->len < info->image_count)
        g_array_set_size(ranges->shifts, (guint)info->image_count);
    while (ranges->mappings_seen < info->mapping_count)
        take_mapping(ranges, &info->mappings[ranges->mappings_seen++]);
    while (ranges->generated_seen < info->generated_mapping_count)
        take_mapping(ranges, &info->generated_mappings[ranges->generated_seen++]);
}

struct range_search {
    uint32_t image;
    uint64_t time_ns, address;
    bool takes_later;
};

static const struct load_range *search_list(const struct load_ranges *ranges, const struct list *list,
                                            const struct range_search *search)
{
    uint32_t place = 0;
    for (uint32_t high = list->count; place < high;) {
        uint32_t middle = place + (high - place) / 2;
        if (range_at(ranges, list->items[middle])->until_ns < search->time_ns)
            place = middle + 1;
        else
            high = middle;
    }
    for (; place < list->count; place++) {
        const struct load_range *range = range_at(ranges, list->items[place]);
        if (range->from_ns > search->time_ns && !search->takes_later)
            break;
        if (range->image == search->image && search->address - range->start < range->size_bytes)
            return range;
    }
    return NULL;
}

static const struct load_range *find_in_image(const struct load_ranges *ranges,
                                              const struct range_search *search)
{
    const struct load_range *best = NULL;
    for (uint64_t left = g_array_index(ranges->shifts, uint64_t, search->image); left; left &= left - 1) {
        uint64_t key = cell_key(search->image, (unsigned)__builtin_ctzll(left), search->address);
        for (uint32_t list = (uint32_t)map64_get(&ranges->cells, key); list;
             list = list_at(ranges, list)->next) {
            const struct load_range *found = search_list(ranges, list_at(ranges, list), search);
            if (found && (!best || (found < best) == search->takes_later))
                best = found;
        }
    }
    return best;
}

/* Generated functions are not stated again for a forked image. */
static const struct load_range *find(struct load_ranges *ranges, const struct range_search *search)
{
    catch_up(ranges);
    const struct load_range *found = find_in_image(ranges, search);
    if (found || !ranges->generated_seen)
        return found;
    const struct trace_info *info = trace_info(ranges->trace);
    for (const struct image_start *image = &info->images[search->image].start;
         !found && image->origin == ORIGIN_FORK && image->parent != NO_IMAGE;
         image = &info->images[image->parent].start) {
        uint64_t fork_ns = trace_time_ns(ranges->trace, image->ticks);
        found = find_in_image(ranges, &(struct range_search){image->parent, fork_ns, search->address, false});
    }
    return found && info->modules[found->module].is_generated ? found : NULL;
}

const struct load_range *load_ranges_at(struct load_ranges *ranges, uint32_t image, uint64_t time_ns,
                                        uint64_t address)
{
    return find(ranges, &(struct range_search){image, time_ns, address, false});
}

const struct load_range *load_ranges_from(struct load_ranges *ranges, uint32_t image, uint64_t time_ns,
                                          uint64_t address)
{
    return find(ranges, &(struct range_search){image, time_ns, address, true});
}
