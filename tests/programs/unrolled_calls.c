/* Each function but the last is called 1,000 times, and that one 4 times. Compilers unroll those loops. */
volatile int cells[1001], count = 1000;
int squares[1001];

static inline void store(int index)
{
    cells[index] = index;
}

static inline int square(int number)
{
    return number * number;
}

static inline void choose(int index)
{
    if (cells[index] & 1)
        cells[index] = 0;
    else
        cells[index + 1] = 3;
}

static inline void few(int index)
{
    cells[index] = index;
}

int main(void)
{
    int end = count;
    for (int i = 0; i < end; i++)
        store(i);
    for (int i = 0; i < end; i++)
        squares[i] = square(i);
    for (int i = 0; i < end; i++)
        choose(i);
    for (int i = 0; i < 4; i++)
        few(i);
    return squares[end];
}
