// The interface's management datagrams, and its way to the broadcast group.
#include <stdlib.h>
#include <string.h>

#include "sw/ipoib/ipoib.h"

enum { ONLY_PORT = 1, CM_CLASS_VERSION = 2, PATIENCE_MS = 10 * SECOND_MS };

static int port_id, queries, connections; // The last two are agents.
static uint32_t alias_transaction;
static bool is_known; // To the administrator.
static uint64_t started_ms, introduced_ms;

static void put(int agent, ib_user_mad_t *mad)
{
    if (umad_send(port_id, agent, mad, CM_MAD_BYTES, (int)mad->timeout_ms, (int)mad->retries) < 0)
        err(EXIT_FAILURE, "cannot send a management datagram");
}

uint32_t management_ask(union sa_query *query)
{
    put(queries, &query->mad);
    return sa_transaction(&query->mad);
}

void management_tell(const ib_mad_addr_t *to, const uint8_t mad[CM_MAD_BYTES])
{
    union sa_query message = {.mad.addr = *to};

    memcpy(&message.bytes[sizeof(message.mad)], mad, CM_MAD_BYTES);
    put(connections, &message.mad);
}

// Finds the administrator, and makes a VF known to it.
static void introduce(void)
{
    const uint32_t function = ipoib.adapter.function.number;
    union sa_query query;

    if (is_known || now_ms() - introduced_ms < (alias_transaction ? ANSWER_MS : TICK_MS))
        return;
    introduced_ms = now_ms();
    adapter_require(&ipoib.adapter, "query its port",
                    hca_query_port(ipoib.adapter.driver, 0, &ipoib.port));
    hca_port_gid(&ipoib.port, ipoib.own.gid);
    if (ipoib.port.state != PORT_ACTIVE || !hca_port_pkey(&ipoib.port, 0))
        return;
    is_known = function == 0;
    if (!is_known) {
        sa_register_alias(&query, &ipoib.port, function);
        alias_transaction = management_ask(&query);
    }
}

// A group that nobody has made is refused too, so this is not believed often.
void management_doubt(void)
{
    if (now_ms() - introduced_ms > PATIENCE_MS)
        is_known = false;
}

static void join_broadcast(void)
{
    if (ipoib.netdev.running)
        return;
    if (is_known)
        peers_set_groups(NULL, 0);
    if (now_ms() - started_ms > PATIENCE_MS)
        WARN_ONCE("%s is waiting for %s", ipoib.netdev.name,
                  ipoib.port.state != PORT_ACTIVE ? "a subnet manager to make the port active"
                  : !hca_port_pkey(&ipoib.port, 0)
                      ? "the port to be in its partition"
                      : "the subnet administrator to let it join the broadcast group");
}

static void serve(struct watch *watch)
{
    union sa_query message;
    int bytes = CM_MAD_BYTES;
    const int agent = umad_recv(port_id, &message, &bytes, 0);

    (void)watch;
    if (agent < 0)
        errx(EXIT_FAILURE, "the management port of %s has gone", ipoib.adapter.function.name);
    if (agent != queries) {
        connections_take_mad(&message.mad, bytes);
    } else if (alias_transaction && sa_transaction(&message.mad) == alias_transaction) {
        alias_transaction = 0;
        is_known = sa_record(&message.mad, bytes) != NULL;
        join_broadcast();
    } else {
        peers_take_answer(&message.mad, bytes);
    }
}

static void tick(struct watch *watch)
{
    (void)watch;
    introduce();
    join_broadcast();
    neighbours_tick();
    peers_tick();
    connections_tick();
}

void management_start(bool connected)
{
    static struct watch watch = {.serve = serve, .tick = tick};
    long sends[16 / sizeof(long)] = {1 << UMAD_METHOD_SEND};

    port_id = umad_open_port(ipoib.adapter.function.name, ONLY_PORT);
    if (port_id >= 0)
        queries = umad_register(port_id, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 0, NULL);
    if (port_id >= 0 && connected)
        connections = umad_register(port_id, UMAD_CLASS_CM, CM_CLASS_VERSION, 0, sends);
    if (port_id < 0 || queries < 0 || connections < 0)
        err(EXIT_FAILURE, "cannot open the management port of %s", ipoib.adapter.function.name);
    started_ms = now_ms();
    watch.file = umad_get_fd(port_id);
    loop_add(&watch);
}
