#include "analysis/phases/phases.h"

static void choose_representatives(struct phases *phases, const struct clustering *clustering)
{
    double least[MAX_CLUSTERS] = {0};
    for (size_t i = 0; i < phases->interval_count; i++) {
        const struct interval *interval = &phases->intervals[i];
        uint32_t label = phases->labels[i];
        struct program_phase *phase = &phases->all[label];
        double distance = point_distance_squared(&interval->point, &clustering->centres[label]);
        bool is_short = interval->instructions < phases->source->length;
        bool meets_short = phases->intervals[phase->representative].instructions < phases->source->length;
        if (phase->intervals++ == 0 || (is_short == meets_short ? distance < least[label] : meets_short)) {
            phase->representative = i;
            least[label] = distance;
        }
        phase->instructions += interval->instructions;
        phases->instructions += interval->instructions;
    }
}

struct phases *phases_find(const struct intervals *source, size_t first, size_t count, unsigned max_phases)
{
    struct phases *phases = g_malloc0(sizeof *phases + count * sizeof *phases->labels);
    phases->source = source;
    phases->intervals = source->all + first;
    phases->interval_count = count;
    g_autofree struct point *points = g_new(struct point, count);
    g_autofree struct clustering *clustering = g_new0(struct clustering, 1);
    for (size_t i = 0; i < count; i++)
        points[i] = phases->intervals[i].point;
    clustering_find(clustering, points, count, max_phases, phases->labels);
    phases->count = clustering->count;
    choose_representatives(phases, clustering);
    return phases;
}

static int compare_shares(const void *a, const void *b)
{
    const struct item_share *left = a, *right = b;
    return (left->share < right->share) - (left->share > right->share);
}

GArray *phases_rank(const struct phases *phases, uint32_t phase, bool paths, size_t top)
{
    size_t item_count =
        paths ? phases->source->profile->paths.paths->len : phases->source->function_names->len;
    g_autofree double *sums = g_new0(double, item_count + 1);
    for (size_t i = 0; i < phases->interval_count; i++) {
        const struct interval *interval = &phases->intervals[i];
        struct share_range range = paths ? interval->paths : interval->functions;
        for (guint k = 0; k < range.count && (phase == ALL_PHASES || phase == phases->labels[i]); k++) {
            const struct item_share *main_item = intervals_share(phases->source, range, k);
            sums[main_item->item] += main_item->share * (double)interval->instructions;
        }
    }
    double total = (double)(phase == ALL_PHASES ? phases->instructions : phases->all[phase].instructions);
    GArray *ranking = g_array_new(FALSE, FALSE, sizeof(struct item_share));
    for (uint32_t item = 0; item < item_count; item++) {
        if (sums[item] > 0)
            g_array_append_vals(ranking, &(struct item_share){item, (float)(sums[item] / total)}, 1);
    }
    g_array_sort(ranking, compare_shares);
    return g_array_set_size(ranking, (guint)MIN(ranking->len, top));
}
