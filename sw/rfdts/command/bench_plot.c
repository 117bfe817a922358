// The plot of `rfdts bench`: a panel for each comparison that was run.
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sw/rfdts/command/bench.h"
#include "sw/rfdts/command/command.h"

static const char script[] =
    "set terminal svg size 960,(320 * rows) font 'sans,12' background 'white'\n"
    "set multiplot layout rows,2\n"
    "set grid ytics\n"
    "set style data linespoints\n"
    "set style fill solid 0.8 noborder\n"
    "set boxwidth 0.8 relative\n"
    "if (exists('$methods')) {\n"
    "  set logscale x 2; set xlabel 'Bytes in a record'; set xtics 64,4; set xrange [32:65536]\n"
    "  names = 'send write-imm write-poll read'\n"
    "  of(name, n) = strcol(1) eq name ? column(n) : NaN\n"
    "  set datafile missing NaN\n"
    "  set title 'Throughput'; set ylabel 'Gb/s'; set key bottom right; set yrange [0:*]\n"
    "  plot for [name in names] $methods using 2:(of(name, 5)) title name\n"
    "  set title 'Latency'; set ylabel 'µs'; set key top left\n"
    "  plot for [name in names] $methods using 2:(of(name, 3)) title name\n"
    "}\n"
    "unset logscale; unset xlabel; set xtics auto nomirror; set xrange [*:*]; set yrange [0:*]\n"
    "set ylabel 'Million records a second'; set offsets 0.5, 0.5, graph 0.1, 0\n";

static void write_script(FILE *out, const struct trial *trials, size_t count)
{
    unsigned panels = 0;

    for (size_t i = 0; i < count; i++) {
        const struct trial *trial = &trials[i];

        if (!i || trial->group != trial[-1].group) {
            fprintf(out, "$%s << END\n", trial->group);
            panels += strcmp(trial->group, "methods") ? 1 : 2;
        }
        fprintf(out, "\"%s\" %" PRIu32 " %g %g %g\n", trial->name, trial->record_bytes,
                trial->latency_ns / 1e3, trial->per_second / 1e6, trial_gigabits(trial));
        if (i + 1 == count || trial->group != trial[1].group)
            fputs("END\n", out);
    }
    fprintf(out, "rows = %u\n%s", (panels + 1) / 2, script);
    for (const struct trial *trial = trials; trial < trials + count; trial++) {
        if ((trial == trials || trial->group != trial[-1].group) &&
            strcmp(trial->group, "methods") != 0)
            fprintf(out,
                    "set title 'By %s, with records of %" PRIu32 " bytes'\n"
                    "plot $%s using 0:4:xtic(1) with boxes notitle\n",
                    trial->group, trial->record_bytes, trial->group);
    }
}

bool bench_plot(const struct trial *trials, size_t count, int file)
{
    posix_spawn_file_actions_t actions;
    int ends[2], status = -1;
    pid_t gnuplot;

    if (pipe2(ends, O_CLOEXEC))
        return fail(false, "cannot make a pipe for gnuplot");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, file, STDOUT_FILENO);
    const int error = posix_spawnp(&gnuplot, "gnuplot", &actions, NULL,
                                   (char *[]){"gnuplot", "/dev/stdin", NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);

    signal(SIGPIPE, SIG_IGN);
    FILE *out = fdopen(ends[1], "w");
    if (out) {
        write_script(out, trials, count);
        fclose(out);
    }
    if (error)
        return fail(false, "cannot run gnuplot, which draws the plot: %s", strerror(error));
    waitpid(gnuplot, &status, 0);
    return !status || fail(false, "gnuplot has failed");
}
