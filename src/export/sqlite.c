/* sqlite.c: the tables of `furrow sql`, as a database that needs no furrow. SQLite wants a file that it can
 * seek in, so it is made in a temporary one. */
#include "analysis/sql/database.h"
#include "export/export.h"

#include <glib/gstdio.h>
#include <unistd.h>

static const char copy_common[] = "PRAGMA out.journal_mode = OFF; PRAGMA out.synchronous = OFF; BEGIN;"
                                  "CREATE TABLE out.processes AS SELECT * FROM main.processes;"
                                  "CREATE TABLE out.threads AS SELECT * FROM main.threads;"
                                  "CREATE TABLE out.modules AS SELECT * FROM main.modules;"
                                  "CREATE TABLE out.events AS SELECT * FROM main.events;"
                                  "CREATE INDEX out.events_by_place ON events(tid, instr);";

static const char copy_accesses[] =
    "CREATE TABLE out.accesses AS SELECT * FROM main.accesses;"
    "CREATE INDEX out.accesses_by_place ON accesses(tid, instr);"
    "CREATE INDEX out.accesses_by_address ON accesses(address);"
    "CREATE INDEX out.accesses_by_time ON accesses(time_ns);"
    "CREATE TABLE out.code AS SELECT image, pc, module(pc, image) AS module, symbol(pc, image) AS symbol,"
    "    source_line(pc, image) AS source_line FROM (SELECT DISTINCT image, pc FROM out.accesses);"
    "CREATE UNIQUE INDEX out.code_by_pc ON code(pc, image);";

static const char copy_allocations[] = "CREATE TABLE out.allocations AS SELECT * FROM main.allocations;"
                                       "CREATE INDEX out.allocations_by_address ON allocations(address);";

static bool fill(const struct export_job *job, const char *path)
{
    sqlite3 *connection = database_open(job->selection);
    char *script = sqlite3_mprintf("ATTACH %Q AS out; %s %s %s COMMIT;", path, copy_common, copy_accesses,
                                   copy_allocations);
    bool filled = sqlite3_exec(connection, script, NULL, NULL, NULL) == SQLITE_OK;
    if (!filled)
        job->host->error(
            "cannot make the database in %s: %s; select less, or set TMPDIR to a folder with room",
            g_get_tmp_dir(), sqlite3_errmsg(connection));
    sqlite3_free(script);
    sqlite3_close(connection);
    return filled;
}

bool export_sqlite(const struct export_job *job)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *path = NULL;
    int fd = g_file_open_tmp("furrow-XXXXXX", &path, &error);
    bool filled = fd >= 0 && fill(job, path) && export_end_reading(job);
    g_autoptr(GMappedFile) file = filled ? g_mapped_file_new_from_fd(fd, false, &error) : NULL;
    if (fd >= 0) {
        g_unlink(path);
        close(fd);
    }
    if (error)
        job->host->error("%s", error->message);
    if (!file)
        return false;
    size_t count = 0;
    const uint32_t *threads = selection_threads(job->selection, &count);
    g_autofree char *name =
        count ? export_name(job, (struct export_stream){.thread = threads[0]}) : g_strdup(job->pattern);
    return export_save(
        job, name,
        &(GString){.str = g_mapped_file_get_contents(file), .len = g_mapped_file_get_length(file)});
}
