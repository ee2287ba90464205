/* classes.c: a miss is cold if the cache never held the line, of coherence if another core's write took it
 * away, of conflict if a fully associative LRU cache of the same size would have hit, and else of capacity.
 */
#include "analysis/cache/plain/hierarchy.h"

enum history { NEVER_HELD, HELD, LOST_TO_WRITER };

struct classifier {
    struct map64 history;
    size_t left_count; /* In it, when some lines were last forgotten. */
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
        store_use(&classifier->ideal, way, &classifier->clock);
        return;
    }
    store_put(&classifier->ideal, store_victim(&classifier->ideal, line), line, &classifier->clock);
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

void classifier_forget(struct classifier *classifier, const struct ended_spaces *ended)
{
    struct map64 *history = &classifier->history;
    if (!is_worth_dropping(history, classifier->left_count))
        return;
    for (size_t i = 0; i < history->capacity; i++) {
        while (history->entries[i].value && ended_spaces_hold(ended, history->entries[i].key))
            map64_remove(history, history->entries[i].key);
    }
    classifier->left_count = history->count;
}

enum miss_class classifier_judge(const struct classifier *classifier, uint64_t line)
{
    if (store_find(&classifier->ideal, line))
        return MISS_CONFLICT;
    uint64_t history = map64_get(&classifier->history, line);
    return history == NEVER_HELD ? MISS_COLD : history == LOST_TO_WRITER ? MISS_COHERENCE : MISS_CAPACITY;
}
