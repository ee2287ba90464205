/* Two threads, one after the other, run `touch`. The program prints the addresses there that are shared. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

/* Neighbours in one word. */
static volatile struct {
    char own[2], only_read, handed_over, both_write;
} __attribute__((aligned(8))) bytes;

static volatile char *block, *mapping;
static void *stack_places[2];

__attribute__((noipa)) static void touch(long number)
{
    volatile char local = bytes.only_read;
    bytes.own[number] = local;
    bytes.both_write = 1;
    if (number == 0)
        bytes.handed_over = 1;
    else
        local = bytes.handed_over;
    stack_places[number] = (void *)&local; // NOLINT(clang-analyzer-core.StackAddressEscape): only compared
}

__attribute__((noipa)) static void touch_memory(volatile char *memory)
{
    memory[100] = 1;
}

static void *work(void *number)
{
    touch((long)number);
    touch_memory(block);
    touch_memory(mapping);
    return NULL;
}

static void run_thread(long number)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, (void *)number) == 0 && pthread_join(thread, NULL) == 0);
}

static char *map(void *address)
{
    return mmap(address, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

int main(void)
{
    void *first_block = malloc(200), *first_mapping = map(NULL);
    block = first_block;
    mapping = first_mapping;
    run_thread(0);
    unsigned long old_address = (unsigned long)first_block;
    free(first_block);
    munmap(first_mapping, 4096);
    block = malloc(200);
    mapping = map(first_mapping);
    run_thread(1);
    CHECK((unsigned long)block == old_address && mapping == first_mapping &&
          stack_places[0] == stack_places[1]);
    touch_memory(block); /* So only the block's second life is shared. */

    if (fork() == 0) {
        touch_memory(mapping);
        _exit(0);
    }
    wait(NULL);
    printf("%p %p %p\n", (void *)&bytes.handed_over, (void *)&bytes.both_write, (void *)&block[100]);
    return 0;
}
