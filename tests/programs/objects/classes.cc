// C++ globals, and blocks from every form of new, from a container, and from a pool behind new.
#include <cstdlib>
#include <new>
#include <vector>

#include "touch.h"

#ifdef OWN_NEW
static char *pool = static_cast<char *>(malloc(1 << 20));

APART void *operator new(size_t size)
{
    return (pool += size) - size;
}

APART void operator delete(void *) noexcept
{
}

APART void operator delete(void *, size_t) noexcept
{
}
#endif

namespace shapes
{
long cells[8];

struct alignas(128) Wide {
    char bytes[128];
};

APART void plain()
{
    long *volatile one = new long[1]{};
    touch("array", one, 0);
    delete[] one;
    Wide *wide = new Wide;
    touch("aligned", wide, 126);
    delete wide;
    auto *pair = new (std::nothrow) std::pair<long, long>[2];
    touch("nothrow", pair, 0);
    char *volatile stale = reinterpret_cast<char *>(pair);
    delete[] pair;
    touch("deleted", stale, 24);
}

APART void contained(int count)
{
    std::vector<int> numbers(count);
    touch("vector", numbers.data(), 0);
}
} // namespace shapes

int main()
{
    touch("cells", shapes::cells, 8);
    shapes::plain();
    shapes::contained(100);
}
