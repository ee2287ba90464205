/* linux_names.c: the names of signals and of errors. They are held in place, like those of system calls. */
#include "arch/x86_64/x86_64_private.h"

#include <glib.h>

// clang-format off
static const char signals[][10] = {
    /*   0 */ "", "SIGHUP", "SIGINT", "SIGQUIT", "SIGILL",
    /*   5 */ "SIGTRAP", "SIGABRT", "SIGBUS", "SIGFPE", "SIGKILL",
    /*  10 */ "SIGUSR1", "SIGSEGV", "SIGUSR2", "SIGPIPE", "SIGALRM",
    /*  15 */ "SIGTERM", "SIGSTKFLT", "SIGCHLD", "SIGCONT", "SIGSTOP",
    /*  20 */ "SIGTSTP", "SIGTTIN", "SIGTTOU", "SIGURG", "SIGXCPU",
    /*  25 */ "SIGXFSZ", "SIGVTALRM", "SIGPROF", "SIGWINCH", "SIGPOLL",
    /*  30 */ "SIGPWR", "SIGSYS",
};

static const char errors[][16] = {
    /*   0 */ "", "EPERM", "ENOENT", "ESRCH", "EINTR",
    /*   5 */ "EIO", "ENXIO", "E2BIG", "ENOEXEC", "EBADF",
    /*  10 */ "ECHILD", "EAGAIN", "ENOMEM", "EACCES", "EFAULT",
    /*  15 */ "ENOTBLK", "EBUSY", "EEXIST", "EXDEV", "ENODEV",
    /*  20 */ "ENOTDIR", "EISDIR", "EINVAL", "ENFILE", "EMFILE",
    /*  25 */ "ENOTTY", "ETXTBSY", "EFBIG", "ENOSPC", "ESPIPE",
    /*  30 */ "EROFS", "EMLINK", "EPIPE", "EDOM", "ERANGE",
    /*  35 */ "EDEADLK", "ENAMETOOLONG", "ENOLCK", "ENOSYS", "ENOTEMPTY",
    /*  40 */ "ELOOP", "", "ENOMSG", "EIDRM", "ECHRNG",
    /*  45 */ "EL2NSYNC", "EL3HLT", "EL3RST", "ELNRNG", "EUNATCH",
    /*  50 */ "ENOCSI", "EL2HLT", "EBADE", "EBADR", "EXFULL",
    /*  55 */ "ENOANO", "EBADRQC", "EBADSLT", "", "EBFONT",
    /*  60 */ "ENOSTR", "ENODATA", "ETIME", "ENOSR", "ENONET",
    /*  65 */ "ENOPKG", "EREMOTE", "ENOLINK", "EADV", "ESRMNT",
    /*  70 */ "ECOMM", "EPROTO", "EMULTIHOP", "EDOTDOT", "EBADMSG",
    /*  75 */ "EOVERFLOW", "ENOTUNIQ", "EBADFD", "EREMCHG", "ELIBACC",
    /*  80 */ "ELIBBAD", "ELIBSCN", "ELIBMAX", "ELIBEXEC", "EILSEQ",
    /*  85 */ "ERESTART", "ESTRPIPE", "EUSERS", "ENOTSOCK", "EDESTADDRREQ",
    /*  90 */ "EMSGSIZE", "EPROTOTYPE", "ENOPROTOOPT", "EPROTONOSUPPORT", "ESOCKTNOSUPPORT",
    /*  95 */ "EOPNOTSUPP", "EPFNOSUPPORT", "EAFNOSUPPORT", "EADDRINUSE", "EADDRNOTAVAIL",
    /* 100 */ "ENETDOWN", "ENETUNREACH", "ENETRESET", "ECONNABORTED", "ECONNRESET",
    /* 105 */ "ENOBUFS", "EISCONN", "ENOTCONN", "ESHUTDOWN", "ETOOMANYREFS",
    /* 110 */ "ETIMEDOUT", "ECONNREFUSED", "EHOSTDOWN", "EHOSTUNREACH", "EALREADY",
    /* 115 */ "EINPROGRESS", "ESTALE", "EUCLEAN", "ENOTNAM", "ENAVAIL",
    /* 120 */ "EISNAM", "EREMOTEIO", "EDQUOT", "ENOMEDIUM", "EMEDIUMTYPE",
    /* 125 */ "ECANCELED", "ENOKEY", "EKEYEXPIRED", "EKEYREVOKED", "EKEYREJECTED",
    /* 130 */ "EOWNERDEAD", "ENOTRECOVERABLE", "ERFKILL", "EHWPOISON",
};
// clang-format on

const char *x86_signal_name(int number)
{
    return (size_t)number < G_N_ELEMENTS(signals) && signals[number][0] ? signals[number] : NULL;
}

const char *x86_error_name(int number)
{
    return (size_t)number < G_N_ELEMENTS(errors) && errors[number][0] ? errors[number] : NULL;
}
