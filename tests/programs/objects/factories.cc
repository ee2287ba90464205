// factories.cc: functions that are called through pointers, and end in a tail call that allocates. It prints
// each block's address with the function that the block must be named after.
#include <cstdio>
#include <cstdlib>

#define APART __attribute__((noinline))

extern "C" {
APART void *checked(size_t bytes)
{
    void *block = malloc(bytes);
    if (!block)
        abort();
    return block;
}

APART void *make_small()
{
    return malloc(40);
}

APART void *make_large()
{
    return calloc(10, 80);
}

APART void *make_checked()
{
    return checked(56);
}
}

struct Factory {
    virtual void *make() = 0;
};

struct Boxes : Factory {
    APART void *make() override
    {
        return new char[72];
    }
};

void *(*volatile makers[])() = {make_small, make_large, make_checked};
void *(*volatile hook)(size_t) = malloc;
Factory *volatile factory;

int main()
{
    const char *const names[] = {"make_small", "make_large", "make_checked"};
    for (volatile int i = 0; i < 6; i = i + 1)
        printf("%lu %s\n", (unsigned long)makers[i % 3](), names[i % 3]);
    Boxes boxes;
    factory = &boxes;
    printf("%lu Boxes::make()\n", (unsigned long)factory->make());
    printf("%lu main\n", (unsigned long)hook(24));
}
