/* Bytes, the heap, stacks, and the C library's own memory. */
#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <time.h>

#include "cases.h"

static volatile union {
    char bytes[16];
    long words[2];
} mixed;
static char text[256], *volatile block;
static volatile size_t hundred = 100;

THREAD(write_own_byte)
{
    TIMES (100) mixed.bytes[id]++;
}
CLEAN(neighbouring_bytes) { run_many(8, write_own_byte); }
THREAD(write_eleventh) { mixed.bytes[11] = 1; /* byte_in_word */ }
THREAD(read_word) { sink = mixed.words[1]; /* byte_in_word */ }
RACY(byte_in_word) { run_pair(write_eleventh, read_word); }

static volatile struct {
    unsigned low : 4, high : 4;
} bits;
THREAD(set_bits)
{
    if (id == 0)
        bits.low = 1; /* bit_fields */
    else
        bits.high = 1; /* bit_fields */
}
RACY(bit_fields) { run_many(2, set_bits); }

THREAD(write_block) { block[40] = 1; /* heap_block, free_while_used */ }
RACY(heap_block)
{
    block = malloc(64); /* the allocation */
    run_many(2, write_block);
}
enum { SIGN = 100 }; /* A descriptor whose opening tells of the write, and orders nothing. */
THREAD(write_and_tell)
{
    write_block_body(id);
    dup2(STDERR_FILENO, SIGN);
}
RACY(free_while_used)
{
    block = malloc(64);
    pthread_t thread = start(write_and_tell, 0);
    while (fcntl(SIGN, F_GETFD) < 0) nap();
    free(block); /* free_while_used */
    pthread_join(thread, NULL);
}
THREAD(write_local) { *(volatile int *)id = 1; /* stack_variable */ }
RACY(stack_variable)
{
    volatile int local = 0;
    pthread_t thread = start(write_local, (long)&local);
    sink = local; /* stack_variable */
    pthread_join(thread, NULL);
}

THREAD(churn)
{
    usleep(id * 2000);
    TIMES (200) {
        size_t size = turn % 50 ? 24 + turn * 8 : 300000;
        char *volatile own = turn % 2 ? malloc(size) : calloc(1, size);
        own[0] = own[size - 1] = 1;
        own = realloc(own, size * 2);
        own[size]++;
        free(own);
    }
}
CLEAN(reused_heap)
{
    mallopt(M_ARENA_MAX, 1);
    run_many(4, churn);
}
THREAD(map_and_unmap)
{
    TIMES (50) {
        volatile char *page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        page[5000] = 1;
        munmap((void *)page, 8192);
    }
}
CLEAN(reused_mapping) { run_many(3, map_and_unmap); }
THREAD(use_stack)
{
    volatile char local[2000];
    TIMES (2000) local[turn] = 1;
    sink += local[0];
}
CLEAN(reused_stack)
{
    TIMES (8) {
        pthread_detach(start(use_stack, 0));
        nap();
    }
}
CLEAN(thread_locals)
{
    TIMES (3) run_many(3, use_stack);
}

THREAD(fill) { memset(text, 'x', hundred); /* memset_and_memcpy */ }
THREAD(copy)
{
    char own[100];
    memcpy(own, text + 90, hundred); /* memset_and_memcpy */
    sink = (unsigned char)own[id];
}
RACY(memset_and_memcpy) { run_pair(fill, copy); }
THREAD(fill_own_part) { memset(text + id * hundred, 'x', hundred); }
CLEAN(neighbouring_memsets) { run_many(2, fill_own_part); }
THREAD(use_own_string)
{
    char *own = text + id * 7, copied[8];
    TIMES (20) {
        snprintf(own, 7, "%d", turn);
        sink = (long)strlen(own) + (strcmp(own, "13") == 0) + !strchr(own, '7') +
               !memchr(own, '3', hundred / 20);
        sink = *strcpy(copied, own) + !strrchr(own, '1') + (memcmp(own, copied, hundred / 50) == 0);
    }
}
CLEAN(neighbouring_strings) { run_many(8, use_own_string); }
THREAD(format) { snprintf(text, sizeof text, "%ld", id); /* shared_snprintf */ }
RACY(shared_snprintf) { run_many(2, format); }
THREAD(measure) { sink = (long)strlen(text); /* strlen_and_store */ }
THREAD(shorten) { text[0] = '\0'; /* strlen_and_store */ }
RACY(strlen_and_store)
{
    strcpy(text, "abc");
    run_pair(measure, shorten);
}

static FILE *file;
THREAD(use_library)
{
    TIMES (30) {
        struct tm parts;
        time_t now = time(NULL);
        fprintf(file, "%d %s %f\n", rand(), getenv("HOME") ? "yes" : "no", turn / 3.0);
        fputc('0' + localtime_r(&now, &parts)->tm_wday, file);
        flockfile(file);
        putc_unlocked('x', file);
        funlockfile(file);
        fflush(turn % 10 ? stdout : file);
        free(strdup(strerror(turn)));
    }
}
CLEAN(c_library)
{
    file = fopen("/dev/null", "w");
    run_many(3, use_library);
}
CLEAN(own_stream_buffer)
{
    setvbuf(file = fopen("/dev/null", "w"), text, _IOFBF, sizeof text);
    run_many(3, use_library);
}
THREAD(add_around_library)
{
    usleep(id * 5000);
    TIMES (2) {
        fprintf(file, "%d\n", rand());
        void *volatile own = malloc(5000);
        free(own);
        if (turn == 0)
            shared++; /* behind_library_locks */
    }
}
RACY(behind_library_locks)
{
    mallopt(M_ARENA_MAX, 1);
    file = fopen("/dev/null", "w");
    run_many(2, add_around_library);
}
