#include "catalog/feeders.h"

#include "catalog/rights.h"
#include "pg/owner.h"
#include "pg/settings.h"
#include "pg/text.h"

namespace hevo {
namespace {

bool has_late_settings = false;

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

void note_late_settings() {
    has_late_settings = true;
}

void check_not_restoring_data(Relation source) {
    if (has_late_settings && settings::is_restoring())
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("cannot restore the rows of %s while its triggers feed a history",
                       qualified_name(RelationGetRelid(source))),
                errhint("Restore data alone with --disable-triggers."));
}

// The partition's own triggers, among them ours for TRUNCATE, always come after its rows.
bool is_partition_being_restored(Relation leaf) {
    return leaf->rd_rel->relispartition && !leaf->trigdesc->trig_truncate_before_statement && settings::is_restoring();
}

} // namespace hevo
