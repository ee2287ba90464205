/* copies.c: calls memcpy and memmove, which the C library may give one implementation. */
#include <string.h>

char from[64], copied[64], moved[64];
volatile size_t size = 40;

int main(void)
{
    memcpy(copied, from, size);
    memmove(moved, from, size);
    memmove(moved, from, size);
    return 0;
}
