// Control: addresses as text.
#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sw/rfdts/control.h"

bool rfdts_parse_address(const char *text, uint16_t default_port, struct sockaddr_storage *address,
                         char *error)
{
    const bool bracketed = text && *text == '[';
    char host[NI_MAXHOST], port[sizeof("65535")];

    if (!text || !*text || strlen(text) >= sizeof(host))
        return rfdts_explain(error, "an address takes 1 to %zu characters", sizeof(host) - 1);

    // A bare IPv6 address has several colons, and no port.
    const bool has_port = strchr(text, ':') == strrchr(text, ':');
    const size_t length = strcspn(text + bracketed, bracketed ? "]" : has_port ? ":" : "");
    const char *rest = text + bracketed + length;
    unsigned long number = default_port;

    if (bracketed && *rest++ != ']')
        return rfdts_explain(error, "the address '%.100s' lacks its ]", text);
    if (*rest) {
        const bool digits = *rest == ':' && !rest[1 + strspn(rest + 1, "0123456789")];

        number = digits ? strtoul(rest + 1, NULL, 10) : 0;
        if (!number || number > UINT16_MAX)
            return rfdts_explain(error, "the port of '%.100s' is not 1 to 65535", text);
    }
    snprintf(host, sizeof(host), "%.*s", (int)length, text + bracketed);
    snprintf(port, sizeof(port), "%u", (uint16_t)number);

    // With one type asked for, an address comes once, so glibc has no list to sort by connecting.
    const struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    const int status = getaddrinfo(host, port, &hints, &found);

    if (status)
        return rfdts_explain(error, "cannot find the address '%.100s': %s", host,
                             gai_strerror(status));
    memcpy(address, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

void rfdts_print_address(const struct sockaddr *address, char *text, size_t bytes)
{
    char host[INET6_ADDRSTRLEN] = "?", port[sizeof("65535")] = "?";

    getnameinfo(address, sizeof(struct sockaddr_in6), host, sizeof(host), port, sizeof(port),
                NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(text, bytes, address->sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}
