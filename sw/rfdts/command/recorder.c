#include "sw/rfdts/command/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sw/rfdts/clock.h"
#include "sw/rfdts/command/bpm.h"
#include "sw/rfdts/command/command.h"

enum { REPORTS_PER_SECOND = 20 };

bool recorder_fail(struct recorder *recorder, const char *action)
{
    snprintf(recorder->failure, sizeof(recorder->failure), "cannot %s %.150s: %s", action,
             recorder->path, strerror(errno));
    return false;
}

static void close_block(struct recorder *recorder)
{
    uint8_t *header = recorder->buffer + recorder->block_at;

    if (recorder->has_block) {
        block_seal(&recorder->block, header + sizeof(struct block));
        memcpy(header, &recorder->block, sizeof(struct block));
    }
    recorder->has_block = false;
}

static void open_block(struct recorder *recorder, struct block block)
{
    close_block(recorder);
    recorder->block = block;
    recorder->block_at = recorder->used;
    recorder->used += sizeof(block);
    recorder->has_block = true;
}

// All of the buffer goes into the file, or else none of it, and nothing ever after.
static bool flush(struct recorder *recorder)
{
    close_block(recorder);
    for (size_t done = 0; done < recorder->used && !*recorder->failure;) {
        const ssize_t written =
            write(recorder->file, recorder->buffer + done, recorder->used - done);

        if (written >= 0) {
            done += written;
        } else if (errno != EINTR) {
            recorder_fail(recorder, "write");
            if (recorder->is_regular && ftruncate(recorder->file, (off_t)recorder->file_bytes))
                say("%s ends with an unfinished block, which readers pass over", recorder->path);
        }
    }
    if (!*recorder->failure) {
        recorder->file_bytes += recorder->used;
        recorder->stored += recorder->buffered;
    }
    recorder->used = recorder->buffered = 0;
    return !*recorder->failure;
}

static bool may_report(struct recorder *recorder)
{
    const uint64_t second = steady_ns() / SECOND;

    if (recorder->reports_second != second)
        recorder->reports = 0;
    recorder->reports_second = second;
    if (++recorder->reports == REPORTS_PER_SECOND + 1)
        say("more gaps follow than are shown here; `rfdts dump --gaps` lists all");
    return recorder->reports <= REPORTS_PER_SECOND;
}

static void follow(struct recorder *recorder, const struct rfdts_bpm *record)
{
    const uint64_t sequence = record->sequence;
    uint64_t expected;

    switch (ledger_enter(&recorder->ledger, record->source, sequence, &expected)) {
    case ENTRY_AFTER_GAP:
        recorder->gaps++;
        recorder->missing += sequence - expected;
        if (may_report(recorder))
            say("source %" PRIu32 ": a gap of %" PRIu64 " records, from %" PRIu64 " to %" PRIu64,
                record->source, sequence - expected, expected, sequence - 1);
        break;
    case ENTRY_GOES_BACK:
        recorder->setbacks++;
        if (may_report(recorder))
            say("source %" PRIu32 ": its sequence goes back from %" PRIu64 " to %" PRIu64,
                record->source, expected - 1, sequence);
        break;
    case ENTRY_NOT_FOLLOWED:
        if (!recorder->is_overfull)
            say("gaps are found for the first %d sources only", LEDGER_SOURCES);
        recorder->is_overfull = true;
        break;
    default:
        break;
    }
}

const char *recorder_admit(void *recorder, const struct rfdts_stream *stream)
{
    (void)recorder;
    if (is_bpm(stream->format) && stream->record_bytes != bpm_record_bytes(stream->format))
        return "its records are not of the size that their BPM format has";
    return NULL;
}

// Leaves a block of this stream open, with room for one more record.
static void make_room(struct recorder *recorder, const struct rfdts_stream *stream, uint32_t bytes)
{
    const struct block *block = &recorder->block;

    if (recorder->used + sizeof(*block) + bytes > sizeof(recorder->buffer))
        flush(recorder);
    if (!recorder->has_block || block->kind != BLOCK_RECORDS ||
        block->stream != stream->mark.stream || block->run != stream->mark.run)
        open_block(recorder,
                   (struct block){.format = is_bpm(stream->format) ? RFDTS_BPM : stream->format,
                                  .run = stream->mark.run,
                                  .record_bytes = bytes,
                                  .stream = stream->mark.stream});
    recorder->block.dropped = stream->dropped;
}

const char *recorder_take(void *user, const struct rfdts_stream *stream, const void *records,
                          size_t count)
{
    struct recorder *recorder = user;
    const uint32_t bytes =
        is_bpm(stream->format) ? sizeof(struct bpm_reading) : stream->record_bytes;

    pthread_mutex_lock(&recorder->lock);
    if (!count)
        make_room(recorder, stream, bytes);
    for (size_t i = 0; i < count && !*recorder->failure; i++) {
        const void *record = (const uint8_t *)records + i * stream->record_bytes;
        struct bpm_reading reading;

        if (is_bpm(stream->format)) {
            reading = bpm_read(stream, record);
            follow(recorder, &reading.record);
            record = &reading;
        }
        make_room(recorder, stream, bytes);
        memcpy(recorder->buffer + recorder->used, record, bytes);
        recorder->used += bytes;
        recorder->buffered++;
        recorder->block.count++;
        recorder->block.position = stream->mark.position - count + i + 1;
    }
    recorder->block.position = stream->mark.position;
    recorder->block.ended = stream->mark.ended;
    const char *failure = *recorder->failure ? recorder->failure : NULL;
    pthread_mutex_unlock(&recorder->lock);
    return failure;
}

const char *recorder_commit(void *user)
{
    struct recorder *recorder = user;

    pthread_mutex_lock(&recorder->lock);
    const char *failure = flush(recorder) ? NULL : recorder->failure;
    pthread_mutex_unlock(&recorder->lock);
    return failure;
}

static bool open_file(struct recorder *recorder)
{
    const int flags = O_WRONLY | O_APPEND | O_CLOEXEC;
    struct stat file;

    recorder->file = open(recorder->path, flags | O_CREAT | O_EXCL, 0666);
    recorder->is_new = recorder->file >= 0;
    if (!recorder->is_new && errno == EEXIST)
        recorder->file = open(recorder->path, flags | O_CREAT, 0666);
    if (recorder->file < 0 || fstat(recorder->file, &file))
        return recorder_fail(recorder, "open");
    recorder->is_regular = S_ISREG(file.st_mode);
    recorder->file_bytes = recorder->is_regular ? file.st_size : 0;
    if (!recorder->is_regular || !flock(recorder->file, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK)
        return true;
    snprintf(recorder->failure, sizeof(recorder->failure), "another server is writing %.200s",
             recorder->path);
    return false;
}

bool recorder_open(struct recorder *recorder, const char *path, uint64_t limit)
{
    struct recording_header header = {.version = RECORDING_VERSION};
    bool goes_on = false;

    recorder->path = path;
    pthread_mutex_init(&recorder->lock, NULL);
    if (!open_file(recorder) ||
        (recorder->file_bytes && !recorder_recover(recorder, limit, &goes_on)))
        return false;
    if (!recorder->file_bytes) {
        memcpy(header.magic, RECORDING_MAGIC, sizeof(header.magic));
        memcpy(recorder->buffer, &header, recorder->used = sizeof(header));
        if (!flush(recorder)) {
            recorder_abandon(recorder);
            return false;
        }
    }
    if (!goes_on)
        open_block(recorder, (struct block){.kind = BLOCK_RUN_BEGINS, .position = limit});
    return true;
}

void recorder_abandon(struct recorder *recorder)
{
    if (recorder->is_new)
        unlink(recorder->path);
    close(recorder->file);
}

bool recorder_close(struct recorder *recorder, bool run_has_ended)
{
    if (flush(recorder) && run_has_ended)
        open_block(recorder, (struct block){.kind = BLOCK_RUN_ENDS});
    if (flush(recorder) &&
        ((recorder->is_regular && fsync(recorder->file)) || close(recorder->file)))
        recorder_fail(recorder, "write");
    return !*recorder->failure;
}
