/* classes.c: a miss is cold if the cache never held the line, of coherence if another core's write took it
 * away, of conflict if a fully associative LRU cache of the same size would have hit, and else of capacity.
 */
#include "analysis/cache/hierarchy.h"

enum history { NEVER_HELD, HELD, LOST_TO_WRITER };

struct classifier {
    struct map64 history;
    struct store ideal;
    uint64_t clock;
};

struct classifier *classifier_new(const struct level_config *config)
{
    struct classifier *classifier = g_new0(struct classifier, 1);
    store_init(&classifier->ideal,
               &(struct level_config){config->lines, config->lines, .line_bytes = config->line_bytes}, NULL,
               false);
    return classifier;
}

void classifier_free(struct classifier *classifier)
{
    if (!classifier)
        return;
    map64_clear(&classifier->history);
    store_clear(&classifier->ideal);
    g_free(classifier);
}

void classifier_use(struct classifier *classifier, uint64_t line)
{
    struct way *way = store_find(&classifier->ideal, line);
    if (way) {
        store_use(&classifier->ideal, way, ++classifier->clock);
        return;
    }
    store_put(&classifier->ideal, store_victim(&classifier->ideal, line), line, ++classifier->clock);
    *map64_at(&classifier->history, line) = HELD;
}

void classifier_drop(struct classifier *classifier, uint64_t line, bool lost_to_writer)
{
    struct way *way = store_find(&classifier->ideal, line);
    if (way)
        store_remove(&classifier->ideal, way);
    if (lost_to_writer)
        *map64_at(&classifier->history, line) = LOST_TO_WRITER;
}

enum miss_class classifier_judge(const struct classifier *classifier, uint64_t line)
{
    if (store_find(&classifier->ideal, line))
        return MISS_CONFLICT;
    uint64_t history = map64_get(&classifier->history, line);
    return history == NEVER_HELD ? MISS_COLD : history == LOST_TO_WRITER ? MISS_COHERENCE : MISS_CAPACITY;
}
