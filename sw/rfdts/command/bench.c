// `rfdts bench`.
#include "sw/rfdts/command/bench.h"

#include <arpa/inet.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <string.h>

#include "sw/rfdts/command/command.h"

enum { MOST_TRIALS = 48, SIMULATED_RECORDS = 16384, REAL_RECORDS = 1 << 20 };
enum { SHORT_BYTES = 64, MIDDLING_BYTES = 496 /* With its trailer, whole cache lines. */ };

struct plan {
    const char *only;
    size_t count;
    struct trial trials[MOST_TRIALS];
};

static void add(struct plan *plan, const char *group, const char *name, struct trial trial)
{
    if (plan->only && strcmp(plan->only, group) != 0)
        return;
    trial.group = group;
    trial.clients = trial.clients ?: 1;
    snprintf(trial.name, sizeof(trial.name), "%s", name);
    plan->trials[plan->count++] = trial;
}

static void make_plan(struct plan *plan)
{
    static const char methods[] = "methods", memory[] = "memory", posts[] = "posts",
                      slots[] = "slots", clients[] = "clients";
    static const uint32_t sizes[] = {32, 64, 256, 1024, 4096, 16384, 65536};

    for (enum rfdts_method method = RFDTS_SEND; method <= RFDTS_READ; method++) {
        for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++)
            add(plan, methods, rfdts_method_name(method),
                (struct trial){.method = method, .record_bytes = sizes[i]});
    }
    add(plan, memory, "pooled", (struct trial){.record_bytes = MIDDLING_BYTES});
    add(plan, memory, "per message",
        (struct trial){.record_bytes = MIDDLING_BYTES, .unpooled = true});
    add(plan, posts, "batched", (struct trial){.record_bytes = SHORT_BYTES});
    add(plan, posts, "single", (struct trial){.record_bytes = SHORT_BYTES, .batch = 1});
    add(plan, slots, "aligned", (struct trial){.record_bytes = MIDDLING_BYTES});
    add(plan, slots, "unaligned",
        (struct trial){.record_bytes = MIDDLING_BYTES, .misalignment = 24});
    for (unsigned count = 1; count <= BENCH_MOST_CLIENTS; count *= 2) {
        char name[8];

        snprintf(name, sizeof(name), "%u", count);
        add(plan, clients, name, (struct trial){.record_bytes = SHORT_BYTES, .clients = count});
    }
}

static bool address_of(struct ibv_device *device, char text[INET_ADDRSTRLEN])
{
    struct ibv_context *context = ibv_open_device(device);
    struct ibv_port_attr port = {0};
    bool found = false;

    if (context)
        ibv_query_port(context, 1, &port);
    for (int index = 0; index < port.gid_tbl_len && !found; index++) {
        union ibv_gid gid;

        found = !ibv_query_gid(context, 1, index, &gid) &&
                IN6_IS_ADDR_V4MAPPED((struct in6_addr *)&gid) &&
                inet_ntop(AF_INET, &gid.raw[12], text, INET_ADDRSTRLEN);
    }
    if (context)
        ibv_close_device(context);
    return found;
}

// The server gets the first device, and the senders the last.
static bool find_addresses(struct site *site)
{
    static char first[INET_ADDRSTRLEN], last[INET_ADDRSTRLEN];
    int count = 0;
    struct ibv_device **devices = ibv_get_device_list(&count);

    for (int i = 0; devices && i < count; i++) {
        if (!site->server && address_of(devices[i], first))
            site->server = first;
        if (!site->client && address_of(devices[count - 1 - i], last))
            site->client = last;
    }
    if (devices)
        ibv_free_device_list(devices);
    return site->server;
}

static int run_trials(const struct site *site, struct plan *plan, FILE *csv)
{
    char error[RFDTS_TEXT_BYTES];

    printf("From %s to %s, one record a message, by %s unless a method is named.\n%s\n\n",
           site->client ?: "any device", site->server, rfdts_method_name(RFDTS_DEFAULT),
           site->simulated
               ? "Latency and rates are in simulated time: host CPU time is not in them.\n"
                 "The CPU time includes a system call for each simulated doorbell."
               : "Latency and rates are in real time.");
    puts("                           Latency    Million             CPU ns a record\n"
         "                     Bytes      us   a second     Gb/s    sender    server");
    if (csv)
        fputs("group,name,bytes,latency_ns,per_second,gigabits,sender_cpu_ns,server_cpu_ns\n", csv);
    for (struct trial *trial = plan->trials; trial < plan->trials + plan->count; trial++) {
        if (!bench_measure(site, trial, error))
            return fail(EXIT_FAILURE, "%s, %s: %s", trial->group, trial->name, error);
        printf("%-8s%-12s%6" PRIu32 "%8.2f%11.3f%9.2f%10.0f%10.0f\n", trial->group, trial->name,
               trial->record_bytes, trial->latency_ns / 1e3, trial->per_second / 1e6,
               trial_gigabits(trial), trial->sender_cpu_ns, trial->server_cpu_ns);
        fflush(stdout);
        if (csv)
            fprintf(csv, "%s,%s,%" PRIu32 ",%.0f,%.0f,%.3f,%.1f,%.1f\n", trial->group, trial->name,
                    trial->record_bytes, trial->latency_ns, trial->per_second,
                    trial_gigabits(trial), trial->sender_cpu_ns, trial->server_cpu_ns);
    }
    return EXIT_SUCCESS;
}

static FILE *create(const char *path)
{
    FILE *file = path ? fopen(path, "we") : NULL;

    if (path && !file)
        exit(fail(EXIT_FAILURE, "cannot write %s: %s", path, strerror(errno)));
    return file;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"listen", required_argument, NULL, 'l'},
                                            {"bind", required_argument, NULL, 'b'},
                                            {"only", required_argument, NULL, 'o'},
                                            {"records", required_argument, NULL, 'n'},
                                            {"csv", required_argument, NULL, 'c'},
                                            {"plot", required_argument, NULL, 'p'},
                                            COMMON_OPTIONS};
    static struct plan plan;
    const char *clock = getenv("HCA_CLOCK"), *csv_path = NULL, *plot_path = NULL;
    struct site site = {.simulated = getenv("HCA_SIM") && !(clock && !strcmp(clock, "wall"))};

    site.records = getenv("HCA_SIM") ? SIMULATED_RECORDS : REAL_RECORDS;
    for (int key; (key = next_option(argc, argv, options)) != -1;) {
        if (key == 'n')
            site.records = option_number(64, UINT32_MAX);
        else if (key == 'l' || key == 'b')
            *(key == 'l' ? &site.server : &site.client) = optarg;
        else
            *(key == 'o' ? &plan.only : key == 'c' ? &csv_path : &plot_path) = optarg;
    }
    sole_operand(argc, argv, false);
    make_plan(&plan);
    if (!plan.count)
        return fail(EXIT_USAGE, "--only takes methods, memory, posts, slots or clients");
    if (!find_addresses(&site))
        return fail(EXIT_FAILURE,
                    "no RDMA device has an IPv4 GID: give --listen and --bind, or run "
                    "`hca-sim -- rfdts bench`");

    FILE *csv = create(csv_path), *plot = create(plot_path);
    int status = run_trials(&site, &plan, csv);
    if (csv && fclose(csv))
        status = fail(EXIT_FAILURE, "cannot write %s: %s", csv_path, strerror(errno));
    if (plot && !status && !bench_plot(plan.trials, plan.count, fileno(plot)))
        status = EXIT_FAILURE;
    if (plot)
        fclose(plot);
    return status;
}

const struct subcommand bench_command = {
    "bench", "[--plot FILE.svg] [OPTION...]",
    "Measures the methods, and what each choice of the design is worth, on this computer's devices",
    "  --plot FILE         draw the results as SVG, with gnuplot\n"
    "  --csv FILE          write them as CSV\n"
    "  --only GROUP        methods, memory, posts, slots or clients\n"
    "  --records N         in a trial; fewer above 512 bytes (default 1048576, or 16384 in "
    "hca-sim)\n"
    "  --listen ADDRESS    the server's (default: the first device's)\n"
    "  --bind ADDRESS      the senders' (default: the last device's)\n",
    run};
