/* Uses each marker, in what is both C89 and C++98. It fails if an argument is not evaluated exactly once. */
#include <furrow/markers.h>

static int table[4];

int main(int argc, char **argv)
{
    int count = 0;
    FURROW_BEGIN();
    FURROW_WATCH("table", table, sizeof table);
    FURROW_WATCH(argv[0], &table[count++], 4);
    if (argc > 0)
        FURROW_VALUE("count", count++);
    else
        FURROW_END();
    FURROW_EVENT("negative", -count++);
    return count != 3;
}
