#include "weir/proto/bridge.h"
#include "weir/proto/judge.h"
#include "weir/proto/secret.h"
#include "weir/proto/service.h"
#include "weir/proto/terminal.h"
#include "weir/proto/vm.h"

const struct protocol *const all_protocols[] = {
    &service_requests, &service_reports,
    &control_requests, &control_reports,
    &gateway_orders,   &gateway_reports,
    &judge_orders,     &judge_reports,
    &keeper_orders,    &init_orders,
    &init_reports,     &writer_orders,
    &writer_reports,   &reader_orders,
    &reader_reports,   &term_orders,
    &term_reports,     &viewer_input,
    &viewer_output,    &secret_orders,
    &bridge_messages,  &vm_messages,
    &link_requests,    &link_reports,
    &log_events,       NULL,
};
