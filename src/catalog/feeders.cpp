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

void run_as_feeder(Oid history, Relation source, Work work) {
    const Oid feeder = source->rd_rel->relowner;
    if (feeder == GetUserId() || feeder != owner_of(history)) {
        work();
        return;
    }
    ErrorContextCallback censor{error_context_stack, hide_failing_row, nullptr};
    if (!may_read_every_row(history))
        error_context_stack = &censor;
    run_as_owner(history, work);
    error_context_stack = censor.previous;
}

} // namespace hevo
