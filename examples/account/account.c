/* Obeys the commands in its arguments. "rename" has a bug: a long name runs over into the limit. */
#include <stdio.h>
#include <string.h>

static struct {
    char name[8];
    int limit;
    int balance;
} account = {.name = "guest"};

static void withdraw(void)
{
    if (account.balance - 60 >= -account.limit)
        account.balance -= 60;
    else
        puts("refused");
}

static void rename_to(const char *name)
{
    char *bytes = (char *)&account;
    for (size_t i = 0; name[i] && i < sizeof account; i++)
        bytes[i] = name[i];
}

int main(int argc, char **argv)
{
    account.limit = 100;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "withdraw") == 0)
            withdraw();
        else if (strcmp(argv[i], "rename") == 0 && i + 1 < argc)
            rename_to(argv[++i]);
    }
    printf("balance %d, limit %d\n", account.balance, account.limit);
    return 0;
}
