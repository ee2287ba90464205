/* code_file.c [native|setuid]: prints the inode of the file that holds its translated code. Then it goes on
 * natively, or gives up root, if it is told to. */
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512], inode[32] = "";
    while (fgets(line, sizeof line, maps) &&
           !(strstr(line, "/memfd:") && sscanf(line, "%*s r-xs %*s %*s %31s", inode) == 1))
        continue;
    dprintf(STDOUT_FILENO, "%s\n", inode);
    if (strcmp(argv[argc - 1], "native") == 0)
        return prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    return strcmp(argv[argc - 1], "setuid") == 0 ? setuid(65534) : 0;
}
