// choices.cc: the argument, 0 to 2, says which function takes a branch that it otherwise does not.
volatile int choice, sink;

__attribute__((noinline)) void choose(char *)
{
    if (choice == '0')
        sink = 1;
}

__attribute__((noinline)) void choose(char)
{
    if (choice == '1')
        sink = 2;
}

static inline __attribute__((always_inline)) void inlined()
{
    if (choice == '2')
        sink = 3;
    if (choice != 'x')
        sink = 4;
}

int main(int count, char **words)
{
    choice = words[count - 1][0];
    choose(words[0]);
    choose('a');
    inlined();
}
