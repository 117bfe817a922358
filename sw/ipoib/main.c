// hca-ipoib: joins a Linux network interface to a function of an adapter.
#include <ctype.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "sw/ipoib/ethernet.h"
#include "sw/ipoib/gateway.h"

enum { EXIT_USAGE = 2, LEAST_MTU = 1280, USUAL_MTU = 1500 };

static const char help[] =
    "usage: hca-ipoib DEVICE IFNAME [--mode datagram|connected] [--defer-checksums]\n"
    "       hca-ipoib --gateway DEVICE=ADDRESSES DEVICE=ADDRESSES [--mode ...] [--mtu BYTES]\n\n"
    "Makes the network interface IFNAME on DEVICE, such as hca0, and carries its packets until it\n"
    "is stopped. The adapter makes their checksums. On InfiniBand it is a TUN device for IPoIB, "
    "and\n"
    "on Ethernet a TAP device. This needs CAP_NET_ADMIN, which `unshare -Urn` gives.\n\n"
    "  --mode MODE        datagram (the default), or connected, with an MTU of 65,520\n"
    "  --defer-checksums  leave checksums unfinished between IPoIB peers that both say so\n"
    "  --gateway          route between a device on InfiniBand and one on Ethernet, which "
    "finishes\n"
    "                     deferred checksums. ADDRESSES are like 10.1.0.1/24,fd01::1/64\n"
    "  --mtu BYTES        of the gateway's Ethernet side (default 1500)\n"
    "  --help\n"
    "  --version\n";

struct call {
    struct ipoib_options ipoib;
    bool is_gateway;
    unsigned mtu; // 0 if it is not given.
};

__attribute__((format(printf, 1, 2), noreturn)) static void refuse(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    verrx(EXIT_USAGE, format, arguments);
}

static unsigned parse_mtu(const char *text)
{
    char *end;
    const unsigned long mtu = strtoul(text, &end, 10);

    if (!isdigit((unsigned char)*text) || *end || mtu < LEAST_MTU || mtu > UINT16_MAX)
        refuse("the MTU '%s' is not a number from %d to %d", text, LEAST_MTU, UINT16_MAX);
    return mtu;
}

static struct call parse_options(int argc, char **argv)
{
    static const struct option options[] = {{"mode", required_argument, NULL, 'm'},
                                            {"defer-checksums", no_argument, NULL, 'd'},
                                            {"gateway", no_argument, NULL, 'g'},
                                            {"mtu", required_argument, NULL, 'u'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'v'},
                                            {0}};
    struct call call = {0};

    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (option) {
        case 'm':
            call.ipoib.connected = !strcasecmp(optarg, "connected");
            if (!call.ipoib.connected && strcasecmp(optarg, "datagram") != 0)
                refuse("the mode '%s' is neither datagram nor connected", optarg);
            break;
        case 'd':
            call.ipoib.defers = true;
            break;
        case 'g':
            call.is_gateway = true;
            break;
        case 'u':
            call.mtu = parse_mtu(optarg);
            break;
        case 'h':
        case 'v':
            fputs(option == 'h' ? help : "hca-ipoib " HCA_VERSION "\n", stdout);
            exit(EXIT_SUCCESS);
        default:
            refuse("see hca-ipoib --help");
        }
    }
    if (argc - optind != 2)
        refuse("expected %s; see hca-ipoib --help",
               call.is_gateway ? "two of DEVICE=ADDRESS/PREFIX" : "DEVICE and IFNAME");
    return call;
}

static void start_gateway(const struct call *call, char **operands)
{
    static struct side sides[2];

    for (int i = 0; i < 2; i++) {
        const char *problem = gateway_parse_side(operands[i], &sides[i]);

        if (problem)
            refuse("the side '%s': %s", operands[i], problem);
    }
    for (int i = 0; i < 2; i++)
        adapter_find(&sides[i].adapter, operands[i]);
    gateway_start(sides, call->ipoib.connected, call->mtu ? call->mtu : USUAL_MTU);
}

static void start_interface(const struct call *call, const char *device, const char *name)
{
    struct adapter adapter = {0};

    if (call->mtu)
        refuse("--mtu is for a gateway; set an interface's with `ip link`");
    if (!*name || strlen(name) >= IFNAMSIZ)
        refuse("an interface's name has 1 to %d characters", IFNAMSIZ - 1);
    adapter_find(&adapter, device);
    if (adapter.function.infiniband)
        ipoib_start(&adapter, name, call->ipoib);
    else if (call->ipoib.connected || call->ipoib.defers)
        errx(EXIT_FAILURE, "%s is on Ethernet, which has no connected mode or deferred checksums",
             device);
    else
        ethernet_start(&adapter, name);
}

int main(int argc, char **argv)
{
    const struct call call = parse_options(argc, argv);

    if (call.is_gateway)
        start_gateway(&call, &argv[optind]);
    else
        start_interface(&call, argv[optind], argv[optind + 1]);
    loop_run();
    ipoib_stop();
    return EXIT_SUCCESS;
}
