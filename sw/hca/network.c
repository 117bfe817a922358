// `hca set`, and the addresses that `hca info` shows.
#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "sw/hca/commands.h"
#include "sw/link/cm_link.h"
#include "sw/rfdts/rfdts.h"

enum { MAC_BYTES = 6, MAX_VLAN = 4094, IPV4_BITS = 32, IPV6_BITS = 128, MAX_PORT = 32767 };

// The addresses of an hca_network, as bits.
enum { MAC = 1, VLAN = 2, IPV4 = 4, IPV6 = 8, IPV4_GATEWAY = 16, IPV6_GATEWAY = 32 };
enum { SERVER = 64, PKEYS = 128, SHARE = 256 }; // And what is beside them.

bool parse_decimal(const char *text, unsigned least, unsigned most, unsigned *value)
{
    char *end;
    unsigned long long wide = strtoull(text, &end, 10);

    *value = (unsigned)wide;
    return isdigit((unsigned char)*text) && !*end && wide >= least && wide <= most;
}

static bool parse_ipv4(const char *text, uint32_t *number)
{
    struct in_addr address;

    if (inet_pton(AF_INET, text, &address) != 1)
        return false;
    *number = ntohl(address.s_addr);
    return true;
}

// Each of these gives the parts that it changed, or 0 for bad text.

static unsigned set_ip(const char *text, struct hca_network *network)
{
    char address[INET6_ADDRSTRLEN] = {0};
    size_t length = strcspn(text, "/");
    bool is_v6 = strchr(text, ':');
    unsigned prefix = is_v6 ? network->ipv6_prefix : network->ipv4_prefix;

    if (length >= sizeof(address) ||
        (text[length] &&
         !parse_decimal(&text[length + 1], 1, is_v6 ? IPV6_BITS : IPV4_BITS, &prefix)))
        return 0;
    memcpy(address, text, length);
    if (is_v6) {
        network->ipv6_prefix = prefix;
        return inet_pton(AF_INET6, address, network->ipv6) == 1 ? IPV6 : 0;
    }
    network->ipv4_prefix = prefix;
    return parse_ipv4(address, &network->ipv4) ? IPV4 : 0;
}

static unsigned set_gateway(const char *text, struct hca_network *network)
{
    if (!strcmp(text, "none")) {
        network->ipv4_gateway = 0;
        memset(network->ipv6_gateway, 0, sizeof(network->ipv6_gateway));
        return IPV4_GATEWAY | IPV6_GATEWAY;
    }
    if (parse_ipv4(text, &network->ipv4_gateway))
        return IPV4_GATEWAY;
    return inet_pton(AF_INET6, text, network->ipv6_gateway) == 1 ? IPV6_GATEWAY : 0;
}

static unsigned set_mac(const char *text, struct hca_network *network)
{
    uint64_t mac = 0;

    for (int i = 0; i < MAC_BYTES; i++, text += 3) {
        if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1]) ||
            text[2] != (i < MAC_BYTES - 1 ? ':' : '\0'))
            return 0;
        mac = mac << 8 | strtoul(text, NULL, 16);
    }
    network->mac = mac;
    return MAC;
}

static unsigned set_vlan(const char *text, struct hca_network *network)
{
    unsigned vlan = 0;

    if (strcmp(text, "none") != 0 && !parse_decimal(text, 0, MAX_VLAN, &vlan))
        return 0;
    network->vlan = vlan;
    return VLAN;
}

static unsigned set_server(const char *text, struct hca_network *network)
{
    char address[INET_ADDRSTRLEN] = {0};
    const size_t length = strcspn(text, ":");
    unsigned port = RFDTS_PORT;

    network->server = network->server_port = 0;
    if (!strcmp(text, "none"))
        return SERVER;
    if (length >= sizeof(address) ||
        (text[length] && !parse_decimal(&text[length + 1], 1, MAX_PORT, &port)))
        return 0;
    memcpy(address, text, length);
    network->server_port = port;
    return parse_ipv4(address, &network->server) && network->server ? SERVER : 0;
}

static unsigned check_pkeys(const char *text, struct hca_network *network)
{
    uint16_t pkeys[HCA_VF_PKEYS];

    (void)network;
    return parse_pkeys(text, pkeys) ? PKEYS : 0;
}

static const struct key {
    const char *name; // With its `=`.
    const char *takes;
    unsigned (*set)(const char *text, struct hca_network *network);
} keys[] = {
    {"ip=", "an IPv4 or IPv6 address, with or without /PREFIX", set_ip},
    {"gateway=", "an IPv4 or IPv6 address, or none", set_gateway},
    {"mac=", "six pairs of hex digits, joined by colons", set_mac},
    {"vlan=", "a number from 1 to 4094, or none", set_vlan},
    {"server=", "an IPv4 address, with or without a :PORT up to 32767, or none", set_server},
    {"pkeys=", "one to eight P_Keys in hex, joined by commas, such as 0xffff,0x8001", check_pkeys},
    {0},
};

static int apply(const struct invocation *call, struct hca_network *network, unsigned *changed)
{
    struct hca_share share;
    unsigned of_share = 0;

    *changed = 0;
    for (char *const *word = call->settings; *word; word++) {
        const struct key *key = keys;

        if (is_share_setting(*word)) {
            if (call->keep)
                return fail(EXIT_USAGE, "--keep keeps only addresses, not '%s'", *word);
            if (apply_share_setting(*word, &share, &of_share))
                return EXIT_USAGE;
            *changed |= SHARE;
            continue;
        }
        while (key->name && strncmp(*word, key->name, strlen(key->name)) != 0)
            key++;
        if (!key->name)
            return fail(EXIT_USAGE, "'%s' has no key that `hca --help` lists", *word);
        const char *text = *word + strlen(key->name);
        unsigned parts = key->set(text, network);
        if (!parts)
            return fail(EXIT_USAGE, "%s takes %s, not '%s'", key->name, key->takes, text);
        if (parts & *changed)
            return fail(EXIT_USAGE, "'%s' sets what an earlier %s has set", *word, key->name);
        *changed |= parts;
    }
    return EXIT_SUCCESS;
}

int check_settings(const struct invocation *call)
{
    struct hca_network network = {0};
    unsigned changed;

    return apply(call, &network, &changed);
}

static int refuse(const struct invocation *call, const char *cause)
{
    return fail(EXIT_FAILURE, "cannot set %s: %s", call->name, cause);
}

static int set_partitions(struct hca_device *pf, const struct invocation *call)
{
    uint16_t pkeys[HCA_VF_PKEYS];

    if (call->settings[1])
        return fail(EXIT_USAGE, "pkeys= is set by itself");
    if (!hca_query_device(pf)->infiniband || call->function->number == 0)
        return refuse(call,
                      "pkeys= is for a VF on InfiniBand, whose port's the subnet manager sets");
    parse_pkeys(strchr(call->settings[0], '=') + 1, pkeys);
    cm_link_release(call->function->node, call->function->number);
    json_t *result = json_object();
    enum hca_status status = hca_set_partitions(pf, call->function->number, pkeys);
    if (status == HCA_STATUS_OK)
        status = add_port(result, pf, call->function->number);
    if (status == HCA_STATUS_OK && call->json)
        return print_result(call, result);
    json_decref(result);
    return status == HCA_STATUS_OK ? EXIT_SUCCESS : refuse(call, hca_status_text(status));
}

static int set_through(struct hca_device *pf, const struct invocation *call)
{
    static const uint8_t none[HCA_GID_BYTES];
    const struct hca_device_info *info = hca_query_device(pf);
    struct hca_network network;
    unsigned changed;
    enum hca_status status = hca_query_network(pf, call->function->number, &network);

    if (status != HCA_STATUS_OK)
        return refuse(call, hca_status_text(status));
    const struct hca_network was = network;
    apply(call, &network, &changed);
    if (changed & PKEYS)
        return set_partitions(pf, call);
    if (!info->has_ipv6 &&
        (changed & IPV6 || memcmp(network.ipv6_gateway, none, sizeof(none)) != 0))
        return refuse(call, "this adapter is built without IPv6");
    if (!info->has_vlan && network.vlan)
        return refuse(call, "this adapter is built without VLANs");
    if (changed & SERVER && call->link && !link_identity(call->link)->on_axi)
        return refuse(call, "server= is for an adapter on AXI, with an on-chip host");

    if (changed & SHARE && check_share(pf, call))
        return EXIT_FAILURE;

    network.keep = call->keep;
    if (call->link &&
        (network.mac != was.mac || network.vlan != was.vlan || network.ipv4 != was.ipv4 ||
         memcmp(network.ipv6, was.ipv6, sizeof(none)) != 0))
        cm_link_release(call->function->node, call->function->number);
    if (changed != SHARE)
        status = hca_set_network(pf, call->function->number, &network);
    if (status == HCA_STATUS_OK && changed & SHARE)
        status = set_share(pf, call);
    if (status != HCA_STATUS_OK)
        return refuse(call, hca_status_text(status));

    json_t *result = json_object();
    add_network(result, &network);
    add_share(result, pf, call->function->number);
    if (call->json)
        return print_result(call, result);
    json_decref(result);
    return EXIT_SUCCESS;
}

static int open_and_set(const struct invocation *on_pf, const struct invocation *call)
{
    struct hca_device *device = open_driver(on_pf);

    if (!device)
        return EXIT_FAILURE;
    const int status = set_through(device, call);
    close_driver(on_pf, device);
    return status;
}

static int set_through_pf(const struct link_function *pf, const struct invocation *call)
{
    const struct invocation on_pf = {.name = pf->name, .function = pf, .link = link_open(pf)};

    if (!on_pf.link)
        return fail(EXIT_FAILURE, "cannot open %s: %s", pf->name, strerror(errno));
    const int status = open_and_set(&on_pf, call);
    link_close(on_pf.link);
    return status;
}

// Addresses cannot change under the host's QPs, and a board has nobody to set them at each boot.
static int set_on_board(const struct invocation *call)
{
    struct invocation kept = *call;

    for (char *const *word = call->settings; *word; word++) {
        if (is_share_setting(*word))
            return refuse(call, "a board's adapter has one function, and nothing to share");
    }
    kept.keep = true;
    return remote_pause_host(call->board) ? open_and_set(&kept, &kept) : EXIT_FAILURE;
}

int set_network(const struct invocation *call)
{
    if (call->board)
        return set_on_board(call);
    if (call->keep && call->function->number != 0)
        return fail(EXIT_USAGE, "--keep is for a PF");

    size_t count, i = 0;
    struct link_function *functions = link_list_functions(&count);
    if (!functions)
        return refuse(call, strerror(errno));
    while (i < count && (functions[i].node != call->function->node || functions[i].number != 0))
        i++;
    int status = i < count ? set_through_pf(&functions[i], call)
                           : refuse(call, "a VF is set through its PF, which HCA_DEVICES hides");
    free(functions);
    return status;
}

static json_t *ipv4_text(uint32_t number)
{
    return json_string(number ? inet_ntoa((struct in_addr){htonl(number)}) : "none");
}

static json_t *ipv6_text(const uint8_t *bytes)
{
    char text[INET6_ADDRSTRLEN];

    inet_ntop(AF_INET6, bytes, text, sizeof(text));
    return json_string(strcmp(text, "::") != 0 ? text : "none");
}

void add_network(json_t *result, const struct hca_network *network)
{
    const uint64_t mac = network->mac;

    json_object_set_new(result, "mac",
                        json_sprintf("%02x:%02x:%02x:%02x:%02x:%02x", byte_of(mac, 5),
                                     byte_of(mac, 4), byte_of(mac, 3), byte_of(mac, 2),
                                     byte_of(mac, 1), byte_of(mac, 0)));
    json_object_set_new(result, "vlan", json_integer(network->vlan));
    json_object_set_new(result, "ip", ipv4_text(network->ipv4));
    json_object_set_new(result, "ip_prefix", json_integer(network->ipv4_prefix));
    json_object_set_new(result, "gateway", ipv4_text(network->ipv4_gateway));
    if (network->server)
        json_object_set_new(result, "server",
                            json_sprintf("%s:%u",
                                         inet_ntoa((struct in_addr){htonl(network->server)}),
                                         network->server_port));
    if (!network->ipv6_prefix)
        return;
    json_object_set_new(result, "ipv6", ipv6_text(network->ipv6));
    json_object_set_new(result, "ipv6_prefix", json_integer(network->ipv6_prefix));
    json_object_set_new(result, "ipv6_gateway", ipv6_text(network->ipv6_gateway));
}
