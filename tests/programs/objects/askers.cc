// askers.cc: prints the address of each block with the function that it must be named after.
#include <cstdio>
#include <map>
#include <memory>
#include <string>
#include <vector>

#define APART __attribute__((noinline))

volatile size_t size = 100;

APART void grow(std::vector<long> &numbers, size_t count)
{
    numbers.resize(count);
}

APART std::string text(size_t length)
{
    return std::string(length, 'x');
}

APART void *raw(size_t bytes)
{
    return operator new(bytes);
}

APART void put(std::map<int, int> &map, char *)
{
    map[1] = 2;
}

APART void put(std::map<int, int> &map, char **)
{
    map[2] = 3;
}

APART std::unique_ptr<long[]> owned(size_t count)
{
    return std::make_unique<long[]>(count);
}

static void expect(const char *name, const void *block)
{
    printf("%lu %s\n", (unsigned long)block, name);
}

int main()
{
    auto &numbers = *new std::vector<long>;
    grow(numbers, size);
    expect("grow", numbers.data());
    expect("text", (new std::string(text(size)))->data());
    expect("main", raw(size));
    auto &map = *new std::map<int, int>;
    put(map, (char *)nullptr);
    put(map, (char **)nullptr);
    expect("put", &map[1]);
    expect("owned", owned(size).release());
}
