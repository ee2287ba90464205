#include "cli/input/record_report.h"

#include "cli/print/message.h"
#include "text/text.h"
#include "text/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static GMutex lock;
static bool progress_is_shown;
static pid_t job; /* The process group that the user started. */

static void erase_progress(void)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (progress_is_shown)
        (void)fputs(ERASE_LINE, stderr);
    progress_is_shown = false;
}

static void show_error(const GError *error)
{
    erase_progress();
    message_fail(error);
}

static void show_warning(const char *text)
{
    erase_progress();
    message_warning("%s", text);
}

static void show_notice(const char *text)
{
    erase_progress();
    message_note("%s", text);
}

static char *describe(const struct record_figures *figures)
{
    return g_strdup_printf("%s instruction%s, %" PRIu64 " thread%s, %" PRIu64 " process%s",
                           units_count(figures->instructions).text, units_plural(figures->instructions),
                           figures->threads, units_plural(figures->threads), figures->processes,
                           figures->processes == 1 ? "" : "es");
}

/* Not in the background, and not while the program has the terminal to itself, as editors and shells do. */
static bool terminal_is_ours(void)
{
    struct termios modes;
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return tcgetattr(STDERR_FILENO, &modes) == 0 && (modes.c_lflag & ICANON) &&
           (foreground == job || foreground <= 0);
}

/* The cursor goes back to the line's start, so that the program's own output takes the line over. */
static void show_progress(const struct record_figures *figures)
{
    if (message_is_quiet() || !terminal_is_ours())
        return;
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    g_autofree char *counts = describe(figures);
    g_autofree char *line =
        g_strdup_printf("furrow: recording: %s, %s", counts, units_size(figures->size_bytes).text);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    (void)fprintf(stderr, ERASE_LINE "%.*s\r", window.ws_col ? window.ws_col - 1 : INT_MAX, line);
    progress_is_shown = true;
}

static void show_summary(const struct record_figures *figures)
{
    erase_progress();
    g_autofree char *counts = describe(figures), *path = text_shell_word(figures->path);
    g_autofree char *density =
        figures->instructions && !figures->keeps_last
            ? g_strdup_printf(", %.3g bits an instruction",
                              8.0 * (double)figures->size_bytes / (double)figures->instructions)
            : g_strdup("");
    message_note("recorded %s in %s", counts, units_duration(figures->elapsed_ns).text);
    message_note("wrote %s: %s%s", path, units_size(figures->size_bytes).text, density);
    message_note("try: furrow info %s, or furrow dump --count 20 %s", path, path);
}

struct record_listener record_report_listener(void)
{
    job = getpgrp();
    return (struct record_listener){show_error, show_warning, show_notice, show_progress, show_summary};
}

static void show_no_figures(G_GNUC_UNUSED const struct record_figures *figures)
{
    erase_progress();
}

struct record_listener record_report_brief_listener(bool with_progress)
{
    struct record_listener listener = record_report_listener();
    listener.progress = with_progress ? show_progress : show_no_figures;
    listener.summary = show_no_figures;
    return listener;
}
