// Streams a thousand numbers from one device to another with librfdts, and adds them up.
//
//   hca-sim -- rfdts-example 198.18.0.1
#include <inttypes.h>
#include <rfdts.h>
#include <stdio.h>
#include <string.h>

static const char *count_up(void *user, struct rfdts_batch *batch)
{
    uint64_t *last = user, *records = batch->records;

    while (batch->count < batch->room && *last < 1000)
        records[batch->count++] = ++*last;
    batch->last = *last == 1000;
    return NULL;
}

static const char *add_up(void *user, const struct rfdts_stream *stream, const void *records,
                          size_t count)
{
    uint64_t *sum = user, number;

    if (stream->record_bytes != sizeof(number))
        return "these are not numbers";
    for (size_t i = 0; i < count; i++) {
        memcpy(&number, (const char *)records + i * sizeof(number), sizeof(number));
        *sum += number;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    char error[RFDTS_TEXT_BYTES];
    uint64_t last = 0, sum = 0;

    if (argc != 2 || *argv[1] == '-') {
        fputs("usage: rfdts-example ADDRESS\n", stderr);
        return 2;
    }
    const struct rfdts_server serving = {.address = argv[1], .user = &sum, .take = add_up};
    const struct rfdts_sender sending = {
        .address = argv[1], .record_bytes = sizeof(last), .user = &last, .source = count_up};
    struct rfdts *server = rfdts_serve(&serving, error);
    struct rfdts *sender = server ? rfdts_send(&sending, error) : NULL;

    if (!sender || rfdts_wait(sender, -1) != RFDTS_DONE) {
        fprintf(stderr, "rfdts-example: %s\n", sender ? rfdts_error(sender) : error);
        return 1;
    }
    rfdts_close(sender);
    rfdts_close(server);
    printf("The sum is %" PRIu64 "\n", sum);
    return 0;
}
