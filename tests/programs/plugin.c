/* A library that is built twice, with different values of NAME and VALUE. */
#ifndef NAME
#define NAME first_plugin
#define VALUE 1
#endif

int NAME(void);

int NAME(void)
{
    return VALUE;
}
