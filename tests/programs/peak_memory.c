/* peak_memory.c: runs a command, and prints the most KiB that it had resident. A large parent's own memory
 * would count towards that, so a test cannot ask by itself. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc > 1 && fork() == 0)
        _exit(!freopen("/dev/null", "w", stdout) || execv(argv[1], argv + 1));
    int status = 0;
    struct rusage usage;
    if (wait4(-1, &status, 0, &usage) < 0)
        return 1;
    printf("%ld\n", usage.ru_maxrss);
    return status != 0;
}
