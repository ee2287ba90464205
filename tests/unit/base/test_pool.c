/* A pool's pieces are aligned, and lie apart. */
#include "base/pool.h"
#include "unit.h"

#include <string.h>

TEST(pieces_of_any_size_keep_their_contents)
{
    enum { PIECES = 3000, LARGER_THAN_A_SLAB = (1 << 20) + 1 };
    static struct {
        uint8_t *bytes;
        size_t size_bytes;
    } pieces[PIECES];
    struct pool pool = {0};
    for (unsigned use = 0; use < 2; use++) {
        for (unsigned i = 0; i < PIECES; i++) {
            pieces[i].size_bytes = i % 2000 == use * 1000 ? LARGER_THAN_A_SLAB : 1 + i * 37 % 1000;
            pieces[i].bytes = pool_take(&pool, pieces[i].size_bytes);
            assert_int_equal((uintptr_t)pieces[i].bytes % sizeof(uint64_t), 0);
            memset(pieces[i].bytes, (uint8_t)i, pieces[i].size_bytes);
        }
        for (unsigned i = 0; i < PIECES; i++) {
            assert_int_equal(pieces[i].bytes[0], (uint8_t)i);
            assert_memory_equal(pieces[i].bytes, pieces[i].bytes + 1, pieces[i].size_bytes - 1);
        }
        assert_in_range(g_slist_length(pool.slabs), 2, 12);
        pool_clear(&pool);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(pieces_of_any_size_keep_their_contents)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
