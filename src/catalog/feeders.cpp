#include "catalog/feeders.h"

#include "catalog/rights.h"
#include "pg/owner.h"

namespace hevo {
namespace {

void hide_failing_row(void * /*unused*/) {
    if (ERRCODE_TO_CATEGORY(geterrcode()) == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION)
        errdetail("The row is shown only to a role that may read the history.");
}

} // namespace

Oid feeding_role(Oid history, Oid source_owner) {
    return source_owner == owner_of(history) ? source_owner : GetUserId();
}

void run_as_feeder(Oid history, Oid role, Work work) {
    ErrorContextCallback censor{error_context_stack, hide_failing_row, nullptr};
    if (role != GetUserId() && !may_read_every_row(history))
        error_context_stack = &censor;
    run_as(role, history, work);
    error_context_stack = censor.previous;
}

} // namespace hevo
