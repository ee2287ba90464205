// folded.cc: functions with the same code, for a linker or a compiler to fold. Its comments are as in
// twins.cc. It is compiled twice, the second time with -DOTHER.
extern volatile int sink;
extern volatile bool no;

template <typename T> [[gnu::noinline]] void instance(T *)
{
    sink = 1; // ran
}

#ifdef OTHER
volatile int sink;
volatile bool no;

void far_twin()
{
    sink = 2; // never
}

void use_instance()
{
    instance((int *)nullptr); // ran
}
#else
void far_twin();
void use_instance();

[[gnu::noinline]] void near_twin()
{
    sink = 2; // ran
}

[[gnu::noinline]] static void idle_local()
{
    sink = 3; // never
}

[[gnu::noinline]] static void busy_local()
{
    sink = 3; // ran
}

[[gnu::noinline]] void neither()
{
    sink = 4; // never
}

[[gnu::noinline]] void nor()
{
    sink = 4; // never
}

#define MUCH                                                                                                 \
    for (int i = 0; i < 9; i++)                                                                              \
    sink = sink * i, sink = sink % 7, sink = sink / 3, instance(&i)

void idle_large()
{
    MUCH; // never
}

void busy_large()
{
    MUCH; // ran
}

void (*volatile large[])() = {idle_large, busy_large};

int main()
{
    if (no) {
        far_twin();                // never
        idle_local();              // never
        neither();                 // never
        nor();                     // never
        instance((long *)nullptr); // never
    }
    near_twin(); // ran
    busy_local();
    large[1]();
    use_instance();
}
#endif
