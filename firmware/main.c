// The event loop. Each pass serves one event of each kind, so that none starves another.
#include "command.h"
#include "congestion.h"
#include "frame.h"
#include "hw_boot.h"
#include "log.h"
#include "mad.h"
#include "network.h"
#include "port.h"
#include "share.h"
#include "sma.h"
#include "startup.h"
#include "steering.h"

static void resume_commands(void)
{
    bool answered = false;
    for (struct function *function; (function = neighbour_next_settled(&answered));) {
        if (answered)
            command_serve(function->number);
        else
            hw_mailbox_finish(function->number, HCA_STATUS_NO_ANSWER);
        hw_feed_watchdog(); // Thousands of functions may give up together.
    }
}

static void serve_link(uint32_t events)
{
    if (port_is_infiniband()) {
        if (events & HW_EVENT(ALARM))
            sma_count_down();
        if (events & HW_EVENT(FRAME))
            mad_serve();
        return;
    }
    if (events & HW_EVENT(FRAME))
        frame_serve();
    resume_commands();
}

int main(void)
{
    startup();
    steering_start();
    network_restore();
    hw_wait(HW_EVENT(TABLES_READY));
    port_start();
    share_start();
    for (;;) {
        uint32_t events = hw_wait(HW_EVENT(FUNCTION_RESET) | HW_EVENT(FRAME) | HW_EVENT(ALARM) |
                                  HW_EVENT(MAILBOX) | HW_EVENT(CONGESTION) |
                                  (SKU_CONSOLE ? log_print_event() : 0));
        hw_feed_watchdog();
        if (PROFILE_HAS_CONGESTION_CONTROL && events & HW_EVENT(CONGESTION))
            congestion_serve();
        if (events & HW_EVENT(FUNCTION_RESET)) {
            function_evict(hw_reset_function());
            hw_reset_done();
        }
        if (events & (HW_EVENT(FRAME) | HW_EVENT(ALARM)))
            serve_link(events);
        if (events & HW_EVENT(MAILBOX))
            command_serve(hw_mailbox_next());
        if (SKU_CONSOLE && events & HW_EVENT(CONSOLE_ROOM))
            log_print();
    }
}
