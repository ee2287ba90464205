/* Sorts, hashes and recurses with no library and on a static stack, so that any tracer sees the same
 * addresses. It uses none of the instructions that Valgrind's lackey reports wrongly. */
#include <stddef.h>
#include <stdint.h>

enum { ITEMS = 300, BUCKETS = 16 };

struct item {
    struct item *next;
    double weight;
    uint16_t key;
    uint8_t tag;
};

static struct item items[ITEMS], *buckets[BUCKETS];
static uint32_t keys[ITEMS];

static void sort(uint32_t *values, size_t count)
{
    if (count < 2)
        return;
    size_t smaller = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t value = values[i];
        if (value <= values[count - 1]) {
            values[i] = values[smaller];
            values[smaller++] = value;
        }
    }
    sort(values, smaller - 1);
    sort(values + smaller, count - smaller);
}

static double by_weight(const struct item *item)
{
    return item->weight * item->tag;
}

static double by_key(const struct item *item)
{
    return item->key;
}

int compute(void);

int compute(void)
{
    static double (*const measures[])(const struct item *) = {by_weight, by_key};
    for (uint32_t i = 0; i < ITEMS; i++)
        keys[i] = i * 2654435761U >> 16;
    sort(keys, ITEMS);
    for (size_t i = 0; i < ITEMS; i++) {
        struct item **bucket = &buckets[keys[i] % BUCKETS];
        items[i] = (struct item){*bucket, keys[i] / 3.0, keys[i], i};
        *bucket = &items[i];
    }
    double total = 0;
    for (size_t i = 0; i < BUCKETS; i++)
        for (const struct item *item = buckets[i]; item; item = item->next)
            total += measures[item->tag % 2](item);
    return total > 0 && keys[0] < keys[ITEMS - 1] ? 0 : 1;
}

__asm__(".lcomm stack, 65536\n"
        ".pushsection .text; .globl _start\n"
        "_start: lea stack + 65536(%rip), %rsp; and $-16, %rsp\n"
        "   call compute\n"
        "   mov %eax, %edi; mov $60, %eax; syscall; .popsection\n");
