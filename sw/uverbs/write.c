// The write() interface of ib_uverbs.
#include <errno.h>
#include <rdma/ib_user_verbs.h>
#include <string.h>
#include <unistd.h>

#include "sw/uverbs/uverbs.h"

enum { LONGEST_REQUEST = 256, WORD = 4, EXTENDED_WORD = 8 };

// Once the kernel has taken the device away, every command gives EIO.
static int send_request(struct link *link, const void *header, size_t header_bytes,
                        const void *request, size_t request_bytes)
{
    uint64_t message[LONGEST_REQUEST / sizeof(uint64_t)];

    memcpy(message, header, header_bytes);
    memcpy((char *)message + header_bytes, request, request_bytes);
    if (write(link->commands, message, header_bytes + request_bytes) >= 0)
        return 0;
    if (errno == EIO)
        link->broken = true;
    return errno;
}

int uverbs_write(struct link *link, uint32_t command, void *request, size_t request_bytes,
                 void *response, size_t response_bytes)
{
    const struct ib_uverbs_cmd_hdr header = {command, (sizeof(header) + request_bytes) / WORD,
                                             response_bytes / WORD};
    const uint64_t address = (uintptr_t)response;

    if (response)
        memcpy(request, &address, sizeof(address));
    return send_request(link, &header, sizeof(header), request, request_bytes);
}

// The kernel's own part of the response is at most a word, and comes before the driver's.
int uverbs_write_extended(struct link *link, uint32_t command, const void *request, size_t bytes,
                          struct openhca_result *result)
{
    struct {
        struct ib_uverbs_ex_modify_qp_resp base;
        struct openhca_result own;
    } response = {0};
    const struct {
        struct ib_uverbs_cmd_hdr base;
        struct ib_uverbs_ex_cmd_hdr extension;
    } header = {{IB_USER_VERBS_CMD_FLAG_EXTENDED | command, bytes / EXTENDED_WORD, result ? 1 : 0},
                {result ? (uintptr_t)&response : 0, .provider_out_words = result ? 1 : 0}};
    int error = send_request(link, &header, sizeof(header), request, bytes);

    if (result)
        *result = response.own;
    return error;
}
