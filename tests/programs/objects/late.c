/* Objects that are made long before they are used, for recordings that start in between. */
#include <furrow/markers.h>
#include <stdlib.h>

#include "touch.h"

static char *kept, *reused, *marked, global[16];

static APART char *make_block(void)
{
    return memset(malloc(64), 1, 64);
}

static APART void make_early(void)
{
    kept = make_block();
    reused = make_block();
}

static APART void use(void)
{
    touch("kept", kept, 0);
    touch("reused", reused, 0);
    touch("marked", marked, 0);
    touch("global", global, 0);
}

int main(void)
{
    make_early();
    marked = malloc(32);
    FURROW_WATCH("early", marked, 32);
    for (volatile int i = 0; i < 1000000; i++)
        ;
    free(reused);
    reused = make_block();
    for (volatile int i = 0; i < 1000000; i++)
        ;
    FURROW_BEGIN();
    use();
    FURROW_END();
    return 0;
}
