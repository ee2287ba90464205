/* verbs.h: each verb is a main function, with its own name in argv[0]. */
#ifndef FURROW_CLI_VERBS_H
#define FURROW_CLI_VERBS_H

/* Exit statuses of every verb but `record`, which passes on the program's. */
enum { EXIT_FINDINGS = 1, EXIT_ERROR = 2 };

int verb_record(int argc, char **argv);
int verb_info(int argc, char **argv);
int verb_dump(int argc, char **argv);
int verb_verify(int argc, char **argv);
int verb_values(int argc, char **argv);
int verb_sharing(int argc, char **argv);
int verb_pack(int argc, char **argv);
int verb_phases(int argc, char **argv);
int verb_cache(int argc, char **argv);
int verb_reuse(int argc, char **argv);
int verb_races(int argc, char **argv);
int verb_coverage(int argc, char **argv);
int verb_paths(int argc, char **argv);
int verb_baseline(int argc, char **argv);
int verb_export(int argc, char **argv);
int verb_report(int argc, char **argv);
int verb_sql(int argc, char **argv);

#endif
