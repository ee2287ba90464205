/* generated_secret.c rwx|x NUMBER: runs generated code that holds the number, under that protection. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

int main(int argc, char **argv)
{
    uint64_t number = strtoull(argv[argc - 1], NULL, 16);
    uint8_t code[11] = {0x48, 0xb8, [10] = 0xc3}; /* mov rax, NUMBER ; ret */
    memcpy(code + 2, &number, sizeof number);
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    mprotect(page, 4096, strcmp(argv[1], "x") == 0 ? PROT_EXEC : PROT_READ | PROT_WRITE | PROT_EXEC);
    return ((uint64_t(*)(void))page)() != number;
}
