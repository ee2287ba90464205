/* Hot loops over memory whose objects keep changing: bytes that share a word, heap blocks of odd sizes that
 * take each other's places, and mappings. Two threads do that, and then a forked child and its parent. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 400, BLOCKS = 37, MAPPED_BYTES = 3 * 4096 };

static volatile char first, second, third[3];
static volatile short fourth;

static __attribute__((noinline)) char *make_small(size_t size)
{
    return memset(malloc(size + 1), 1, size);
}

static __attribute__((noinline)) char *make_large(size_t size)
{
    return memset(malloc(size + 1), 2, size);
}

/* It reads past the block's end, within the word. */
static __attribute__((noinline)) void read_words(const volatile char *block, size_t size)
{
    for (size_t i = 0; i < (size | 7); i += 1 + i / 16)
        (void)block[i];
}

static __attribute__((noinline)) void copy_over_objects(const volatile char *from, size_t size)
{
    char copy[64], *to = copy;
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static void use_mapping(void)
{
    char *pages = mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    read_words(pages, MAPPED_BYTES - 1);
    munmap(pages + 4096, 4096);
    read_words(pages, 4095);
    munmap(pages, 4096);
    munmap(pages + MAPPED_BYTES - 4096, 4096);
}

static void *churn(void *unused)
{
    char *blocks[BLOCKS] = {0};
    unsigned seed = 1;
    for (int i = 0; i < ROUNDS; i++) {
        char **block = &blocks[rand_r(&seed) % BLOCKS];
        size_t size = (size_t)rand_r(&seed) % (i % 50 ? 60 : 20000);
        free(*block);
        *block = i % 3 ? make_small(size) : make_large(size);
        read_words(*block, size);
        copy_over_objects(i % 2 ? *block - 8 : &second, i % 2 ? 32 : 6);
        fourth = (short)(first++ + second++ + third[i % 3]++);
        if (i % 100 == 0)
            use_mapping();
    }
    for (int i = 0; i < BLOCKS; i++)
        free(blocks[i]);
    return unused;
}

int main(void)
{
    pthread_t other;
    pthread_create(&other, NULL, churn, NULL);
    churn(NULL);
    pthread_join(other, NULL);
    pid_t child = fork();
    churn(NULL);
    if (child == 0)
        _exit(0);
    waitpid(child, NULL, 0);
    return 0;
}
