// bare.cc: inlined functions that have the same name if the DWARF holds only lines.
#define INLINED inline __attribute__((always_inline))

volatile int table[4];

namespace one
{
static INLINED void put()
{
    table[0] = 1;
}
} // namespace one

namespace two
{
static INLINED void put()
{
    table[1] = 1;
    table[1] = 2;
}
} // namespace two

extern "C" __attribute__((used)) INLINED void plain()
{
    table[2] = 1;
}

void (*volatile pointer)() = plain;

int main()
{
    one::put();
    two::put();
    one::put();
    two::put();
    plain();
    pointer();
}
