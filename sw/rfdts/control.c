#include "sw/rfdts/control.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "sw/rfdts/pool_requests.h"

enum { BATCH = 32, SPIN_US = 200, ACK_TIMEOUT = 17, MAX_ACK_TIMEOUT = 31 };

#define FORMAT_INTO(text, format)                                                                  \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(text, RFDTS_TEXT_BYTES, format, arguments);                                      \
        va_end(arguments);                                                                         \
    } while (0)

const char *rfdts_method_name(enum rfdts_method method)
{
    static const char *const names[] = {"", "send", "write-imm", "write-poll", "read"};

    return (unsigned)method <= RFDTS_READ ? names[method ?: DEFAULT_METHOD] : NULL;
}

bool rfdts_explain(char *text, const char *format, ...)
{
    FORMAT_INTO(text, format);
    return false;
}

void rfdts_notice(struct rfdts *end, const char *format, ...)
{
    char text[RFDTS_TEXT_BYTES];

    FORMAT_INTO(text, format);
    if (end->notice)
        end->notice(end->user, text);
}

void rfdts_decide(struct rfdts *end, enum rfdts_outcome outcome)
{
    enum rfdts_outcome running = RFDTS_RUNNING;

    atomic_compare_exchange_strong(&end->outcome, &running, outcome);
    eventfd_write(end->bell, 1);
}

void rfdts_fail(struct rfdts *end, const char *format, ...)
{
    if (atomic_exchange(&end->failing, true))
        return;
    FORMAT_INTO(end->error, format);
    end->outcome = RFDTS_FAILED;
    eventfd_write(end->bell, 1);
}

static bool set_up(struct rfdts *end, unsigned workers, unsigned tasks, char *error)
{
    static const struct rfdts_experiment none;
    struct rfdts_tuning *tuning = &end->tuning;

    end->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    end->finished = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (end->bell < 0 || end->finished < 0)
        return rfdts_explain(error, "cannot make an eventfd: %s", strerror(errno));
    if (tuning->batch > MAX_BATCH)
        return rfdts_explain(error, "a batch has 1 to %d requests", MAX_BATCH);
    if (tuning->ack_timeout > MAX_ACK_TIMEOUT)
        return rfdts_explain(error, "the ACK timeout is 1 to %d", MAX_ACK_TIMEOUT);
    *tuning =
        (struct rfdts_tuning){tuning->batch ?: BATCH, tuning->spin_us ?: SPIN_US,
                              tuning->ack_timeout ?: ACK_TIMEOUT, tuning->experiment ?: &none};

    end->events = rdma_create_event_channel();
    if (!end->events || fcntl(end->events->fd, F_SETFL, O_NONBLOCK))
        return rfdts_explain(error, "there is no RDMA device with a connection manager: %s",
                             strerror(errno));
    end->pool = rfdts_pool_open(workers, tasks, tuning, end->bell);
    return end->pool || rfdts_explain(error, "cannot start the workers: %s", strerror(errno));
}

struct rfdts *rfdts_end_open(size_t bytes, const struct rfdts_tuning *tuning, unsigned workers,
                             unsigned tasks, char *error)
{
    void *memory = NULL;

    if (posix_memalign(&memory, CACHE_LINE_BYTES, bytes)) {
        rfdts_explain(error, "out of memory");
        return NULL;
    }
    struct rfdts *end = memset(memory, 0, bytes);
    end->tuning = *tuning;
    if (set_up(end, workers, tasks, error))
        return end;
    rfdts_close(end);
    return NULL;
}

static void *control(void *argument)
{
    struct rfdts *end = argument;

    end->run(end);
    eventfd_write(end->finished, 1);
    return NULL;
}

struct rfdts *rfdts_end_start(struct rfdts *end, bool ready, char *error)
{
    end->started = ready && rfdts_start_thread(&end->thread, control, end);
    if (end->started)
        return end;
    if (ready)
        rfdts_explain(error, "cannot start a thread: %s", strerror(errno));
    rfdts_close(end);
    return NULL;
}

bool rfdts_next_event(struct rfdts *end, int milliseconds, struct event *event)
{
    struct pollfd files[] = {{end->bell, POLLIN, 0}, {end->events->fd, POLLIN, 0}};
    struct rdma_cm_event *original;
    eventfd_t rings;

    if (poll(files, 2, milliseconds) <= 0 || !eventfd_read(end->bell, &rings))
        return false;
    if (rdma_get_cm_event(end->events, &original)) {
        if (errno != EAGAIN && errno != EINTR) {
            rfdts_fail(end, "the connection manager has gone: %s", strerror(errno));
            nap(MILLISECOND);
        }
        return false;
    }
    const struct rdma_conn_param *terms = &original->param.conn;
    *event = (struct event){original->event, original->status, original->id,
                            .read_depth = terms->initiator_depth};
    if (terms->private_data)
        memcpy(event->data, terms->private_data, terms->private_data_len);
    rdma_ack_cm_event(original);
    return true;
}

enum rfdts_outcome rfdts_wait(struct rfdts *end, int milliseconds)
{
    struct pollfd file = {end->finished, POLLIN, 0};
    int ready;

    do
        ready = poll(&file, 1, milliseconds);
    while (ready < 0 && errno == EINTR && milliseconds < 0);
    return ready > 0 ? end->outcome : RFDTS_RUNNING;
}

const char *rfdts_error(const struct rfdts *end)
{
    return end->outcome == RFDTS_FAILED ? end->error : "";
}

void rfdts_status(struct rfdts *end, struct rfdts_status *status)
{
    const uint64_t records = end->records, acquired = end->acquired;

    *status = (struct rfdts_status){.records = records,
                                    .bytes = end->bytes,
                                    .pending = acquired > records ? acquired - records : 0,
                                    .dropped = end->dropped,
                                    .lost = end->lost,
                                    .connected = end->connected,
                                    .connections = end->connections};
    rfdts_histogram_read(&end->latency, &status->latency, &status->recent);
}

void rfdts_stop(struct rfdts *end)
{
    const int before = errno;

    end->stopping = true;
    eventfd_write(end->bell, 1);
    errno = before;
}

void rfdts_close(struct rfdts *end)
{
    rfdts_stop(end);
    if (end->started)
        pthread_join(end->thread, NULL);
    if (end->release)
        end->release(end);
    if (end->pool)
        rfdts_pool_close(end->pool);
    if (end->events)
        rdma_destroy_event_channel(end->events);
    close(end->bell);
    close(end->finished);
    free(end);
}
