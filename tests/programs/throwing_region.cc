// Exceptions that leave the region of --inside, and that stay within it. The marks are as in regions.c.
#include <furrow/markers.h>
#include <stdexcept>
#include <sys/mman.h>

static volatile unsigned *marks;

namespace work
{
__attribute__((noipa)) void fail()
{
    marks[2] = 1;
    throw std::runtime_error("failed");
}

__attribute__((noipa)) void region(bool catches)
{
    marks[1] = 1;
    FURROW_VALUE("catches", catches);
    FURROW_EVENT("marks", marks);
    if (!catches)
        fail();
    try {
        fail();
    } catch (const std::exception &) {
        marks[3] = 1;
    }
}
} // namespace work

int main()
{
    void *fixed = reinterpret_cast<void *>(0x70000000);
    marks = static_cast<unsigned *>(
        mmap(fixed, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
    for (bool catches : {false, true}) {
        try {
            work::region(catches);
        } catch (const std::exception &) {
            marks[8] = 1;
        }
        marks[9] = 1;
    }
}
