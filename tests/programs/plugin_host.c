/* plugin_host LIBRARY FUNCTION...: loads, calls and unloads each in turn, and prints result and address. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    for (int i = 1; i + 1 < argc; i += 2) {
        void *library = dlopen(argv[i], RTLD_NOW);
        int (*function)(void) = library ? (int (*)(void))dlsym(library, argv[i + 1]) : NULL;
        if (!function)
            return 1;
        printf("%d %p\n", function(), (void *)function);
        dlclose(library);
    }
    return 0;
}
