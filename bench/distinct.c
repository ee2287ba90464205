/* distinct.c: as many distinct values as its argument says, which is the worst case for `furrow values`. */
#include <furrow/markers.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    for (long left = atol(argv[argc - 1]); left > 0; left--)
        FURROW_EVENT("distinct", (unsigned long)left * 0x9e3779b97f4a7c15);
    return 0;
}
