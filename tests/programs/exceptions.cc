// Throws through frames that have destructors, in two threads.
#include <cstdio>
#include <stdexcept>
#include <thread>

namespace
{
thread_local int unwound;

struct Guard {
    ~Guard()
    {
        unwound++;
    }
};

[[gnu::noinline]] void descend(int depth)
{
    Guard guard;
    if (depth == 1)
        throw std::runtime_error("bottom");
    if (depth > 1)
        descend(depth - 1);
}

void throw_and_catch()
{
    int caught = 0;
    for (int depth = 1; depth <= 20; depth++) {
        try {
            descend(depth);
        } catch (const std::exception &) {
            caught++;
        }
    }
    std::printf("%d caught, %d unwound\n", caught, unwound);
}
} // namespace

int main()
{
    std::thread other(throw_and_catch);
    throw_and_catch();
    other.join();
}
