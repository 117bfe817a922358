#include "sw/ipoib/netdev.h"

#include <errno.h>
#include <fcntl.h>
#include <libmnl/libmnl.h>
#include <linux/if_tun.h>
#include <linux/virtio_net.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { LINE_BYTES = 256 };

static void follow(struct netdev *netdev)
{
    const int namespace = ioctl(netdev->device.file, TUNGETDEVNETNS);
    struct stat identity;

    if (namespace < 0 && errno == EBADFD)
        errx(EXIT_FAILURE, "%s has been deleted", netdev->name);
    if (namespace < 0 || fstat(namespace, &identity))
        err(EXIT_FAILURE, "cannot find the namespace of %s", netdev->name);
    if (identity.st_ino != netdev->namespace) {
        if (netdev->news && setns(namespace, CLONE_NEWNET))
            err(EXIT_FAILURE, "cannot follow %s to its new namespace", netdev->name);
        if (netdev->news)
            mnl_socket_close(netdev->news);
        netdev->news = netlink_open_news();
        netdev->changes.file = mnl_socket_get_fd(netdev->news);
        netdev->namespace = identity.st_ino;
    }
    close(namespace);
}

static void report(struct watch *watch)
{
    const struct netdev *netdev = OWNER(watch, struct netdev, changes);

    if (netdev->running)
        netdev->changed();
}

static void serve_changes(struct watch *watch)
{
    struct netdev *netdev = OWNER(watch, struct netdev, changes);
    struct ifreq request = {0};

    if (netdev->news)
        netlink_drain(netdev->news);
    follow(netdev);
    if (ioctl(netdev->device.file, TUNGETIFF, &request) == 0)
        memcpy(netdev->name, request.ifr_name, sizeof(netdev->name));
    netdev->index = if_nametoindex(netdev->name);
    netdev->address_count = netlink_addresses(netdev->index, netdev->addresses, MOST_ADDRESSES);
    if (netdev->address_count == MOST_ADDRESSES)
        WARN_ONCE("only %d addresses of %s are used", MOST_ADDRESSES, netdev->name);
    netdev->generation++;
    report(watch);
}

static bool wants_packets(struct watch *watch)
{
    const struct netdev *netdev = OWNER(watch, struct netdev, device);

    return netdev->running && adapter_has_room(netdev->adapter);
}

static bool read_packet(const struct netdev *netdev, struct packet *packet)
{
    struct virtio_net_hdr header;
    const struct iovec parts[] = {{&header, sizeof(header)}, {packet->data, sizeof(packet->data)}};
    const ssize_t bytes = readv(netdev->device.file, parts, 2);

    if (bytes < (ssize_t)sizeof(header))
        return false;
    packet->bytes = bytes - sizeof(header);
    packet->what = (struct encapsulation){.checksum = {header.flags & VIRTIO_NET_HDR_F_NEEDS_CSUM,
                                                       header.csum_start, header.csum_offset}};
    return !packet->what.checksum.unfinished ||
           header.csum_start + header.csum_offset + 2U <= packet->bytes;
}

static bool reports_groups(const struct netdev *netdev, const struct packet *packet)
{
    if (!netdev->is_ethernet)
        return wire_reports_groups(packet->data, packet->bytes);
    return packet->bytes > ETH_HLEN && packet->data[0] & 1 &&
           wire_reports_groups(packet->data + ETH_HLEN, packet->bytes - ETH_HLEN);
}

static void serve_device(struct watch *watch)
{
    struct netdev *netdev = OWNER(watch, struct netdev, device);
    unsigned count = 0;

    for (; count < PACKETS && wants_packets(watch); count++) {
        struct packet *packet = packet_take(netdev->adapter);

        if (!read_packet(netdev, packet)) {
            packet_free(packet);
            break;
        }
        if (reports_groups(netdev, packet))
            netdev->changed();
        netdev->transmit(packet);
    }
    if (count == 0) // The device has an error to report.
        follow(netdev);
}

void netdev_create(struct netdev *netdev, const char *name, unsigned mtu)
{
    const int file = open("/dev/net/tun", O_RDWR | O_CLOEXEC | O_NONBLOCK);
    struct ifreq request = {.ifr_flags = (short)((netdev->is_ethernet ? IFF_TAP : IFF_TUN) |
                                                 IFF_NO_PI | IFF_VNET_HDR | IFF_TUN_EXCL)};

    if (file < 0)
        err(EXIT_FAILURE, "cannot open /dev/net/tun");
    snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
    if (ioctl(file, TUNSETIFF, &request) || ioctl(file, TUNSETOFFLOAD, TUN_F_CSUM)) {
        errx(EXIT_FAILURE, "cannot make the interface '%s': %s", name,
             errno == EPERM    ? "that needs CAP_NET_ADMIN, which `unshare -Urn` gives"
             : errno == EBUSY  ? "the name is taken"
             : errno == EINVAL ? "an interface cannot have that name"
                               : strerror(errno));
    }
    netdev->device = (struct watch){file, serve_device, .wanted = wants_packets};
    netdev->changes = (struct watch){.serve = serve_changes, .tick = report};
    serve_changes(&netdev->changes);
    if (!netlink_set_mtu(netdev->index, mtu))
        err(EXIT_FAILURE, "cannot set the MTU of %s", netdev->name);
    loop_add(&netdev->changes);
    loop_add(&netdev->device);
}

void netdev_run(struct netdev *netdev)
{
    netdev->running = true;
    serve_changes(&netdev->changes);
    printf("%s is ready on %s\n", netdev->name, netdev->adapter->function.name);
    fflush(stdout);
}

bool netdev_has_address(const struct netdev *netdev, const struct in6_addr *ip)
{
    for (size_t i = 0; i < netdev->address_count; i++) {
        if (IN6_ARE_ADDR_EQUAL(&netdev->addresses[i], ip))
            return true;
    }
    return false;
}

// Takes the word after `skipped` others as hexadecimal bytes, into the end of `group`.
static void read_hex(const char *line, int skipped, struct in6_addr *group)
{
    for (line += strspn(line, " \t"); skipped--; line += strspn(line, " \t"))
        line += strcspn(line, " \t");

    const size_t bytes = strspn(line, "0123456789abcdefABCDEF") / 2;
    *group = in6addr_any;
    for (size_t i = 0; i < bytes && bytes <= sizeof(*group); i++, line += 2)
        group->s6_addr[sizeof(*group) - bytes + i] =
            strtoul((char[]){line[0], line[1], 0}, NULL, 16);
}

// A line starts with its interface's index. In the table of IPv4 that is a line of its own, and the
// groups follow it, indented, as numbers of this machine's byte order.
static size_t read_groups(const char *path, int column, unsigned index, struct in6_addr *groups,
                          size_t count)
{
    FILE *file = fopen(path, "re");
    char line[LINE_BYTES];

    for (bool ours = false; file && fgets(line, sizeof(line), file);) {
        const bool indented = line[0] == '\t';
        struct in6_addr group;

        if (!indented)
            ours = strtoul(line, NULL, 10) == index;
        if (!ours || indented != (column == 0))
            continue;
        if (indented)
            group = wire_map_ipv4(&(uint32_t){strtoul(line, NULL, 16)});
        else
            read_hex(line, column, &group);
        if (count < MOST_GROUPS)
            groups[count] = group;
        count++;
    }
    if (file)
        fclose(file);
    return count;
}

size_t netdev_groups(const struct netdev *netdev, struct in6_addr groups[MOST_GROUPS])
{
    if (netdev->is_ethernet)
        return read_groups("/proc/net/dev_mcast", 4, netdev->index, groups, 0);
    return read_groups("/proc/net/igmp6", 2, netdev->index, groups,
                       read_groups("/proc/net/igmp", 0, netdev->index, groups, 0));
}

void netdev_deliver(const struct netdev *netdev, const uint8_t *data, size_t bytes,
                    struct checksum checksum)
{
    struct virtio_net_hdr header = {.flags = checksum.unfinished ? VIRTIO_NET_HDR_F_NEEDS_CSUM : 0,
                                    .csum_start = checksum.start,
                                    .csum_offset = checksum.offset};
    const struct iovec parts[] = {{&header, sizeof(header)}, {(void *)data, bytes}};

    // The kernel refuses what is malformed, and everything while the interface is down.
    if (writev(netdev->device.file, parts, 2) < 0 && errno != EINVAL && errno != EIO)
        WARN_ONCE("%s does not take a packet: %s", netdev->name, strerror(errno));
}
