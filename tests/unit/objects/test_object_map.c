/* test_object_map.c: random changes to a few maps that are copies of each other, held against plain arrays.
 */
#include "unit.h"

#include <string.h>

#include "objects/object_map.h"

enum { BYTES = 20000, MAPS = 3, STEPS = 60000, STEPS_A_CHECK = 500, STEPS_A_TIDE = 15000 };

struct model {
    struct object_map map;
    uint32_t owners[BYTES]; /* The `thread` of each byte's object, or 0. */
};

static void check(const struct model *model)
{
    for (uint64_t at = 0; at < BYTES;) {
        struct object_span span = object_map_find(&model->map, at);
        uint32_t owner = span.object ? span.object->thread : 0;
        assert_int_equal(span.start, at);
        assert_true(span.end > at && (span.end <= BYTES || span.end == UINT64_MAX));
        while (at < MIN(span.end, BYTES) && model->owners[at] == owner)
            at++;
        assert_int_equal(at, MIN(span.end, BYTES));
        assert_ptr_equal(object_map_find(&model->map, at - 1).object, span.object);
    }
}

static void change(struct model *model, GRand *random, uint32_t owner)
{
    uint64_t start = (uint64_t)g_rand_int_range(random, 0, BYTES);
    uint64_t size = (uint64_t)g_rand_int_range(random, 0, owner ? 6 : g_rand_int(random) % 200 ? 30 : 3000);
    uint64_t end = MIN(start + size, BYTES);
    bool had_any = false;
    for (uint64_t at = start; at < end; at++) {
        had_any |= model->owners[at] != 0;
        model->owners[at] = owner;
    }
    if (owner)
        object_map_put(&model->map, start, end, &(struct object){.thread = owner});
    else
        assert_int_equal(object_map_erase(&model->map, start, end), had_any);
}

TEST(agrees_with_an_array)
{
    static struct model models[MAPS];
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (uint32_t step = 1; step <= STEPS; step++) {
        struct model *model = &models[g_rand_int(random) % MAPS], *other = &models[step % MAPS];
        bool grows = step / STEPS_A_TIDE % 2 == 0;
        change(model, random, g_rand_int(random) % 100 < (grows ? 99U : 10U) ? step : 0);
        if (step % STEPS_A_CHECK != 0)
            continue;
        for (int i = 0; i < MAPS; i++)
            check(&models[i]);
        if (other != model) {
            object_map_clear(&other->map);
            other->map = object_map_copy(&model->map);
            memcpy(other->owners, model->owners, sizeof other->owners);
        }
    }
    for (int i = 0; i < MAPS; i++) {
        object_map_erase(&models[i].map, 0, UINT64_MAX);
        assert_null(models[i].map.root);
    }
}

TEST(holds_the_ends_of_memory)
{
    struct object_map map = {0};
    object_map_put(&map, 0, 1, &(struct object){.thread = 1});
    object_map_put(&map, UINT64_MAX - 1, UINT64_MAX, &(struct object){.thread = 2});
    assert_int_equal(object_map_find(&map, 0).object->thread, 1);
    assert_null(object_map_find(&map, UINT64_MAX - 2).object);
    assert_int_equal(object_map_find(&map, UINT64_MAX - 1).object->thread, 2);
    object_map_clear(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_an_array),
                                       cmocka_unit_test(holds_the_ends_of_memory)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
