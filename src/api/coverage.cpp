// Coverage, for the functions that are written in SQL.

#include "catalog/coverage.h"
#include "api/call.h"
#include "catalog/rights.h"
#include "pg/sql.h"
#include "read/past_table.h"

namespace hevo {
namespace {

// A role that may load a history can make it say anything already.
Oid loadable_history(FunctionCallInfo fcinfo) {
    const Oid history = history_argument(fcinfo);
    check_may_write("a change of coverage");
    if (!compat::owns_table(history))
        check_may_load(history);
    return history;
}

Time time_argument(FunctionCallInfo fcinfo, int number) {
    return PG_ARGISNULL(number) ? GetCurrentTimestamp() : PG_GETARG_TIMESTAMPTZ(number);
}

Lapse::Cause cause_named(const char *name) {
    for (const auto &[spelled, cause] :
         {std::pair("detached", Lapse::Cause::Detached), std::pair("disabled", Lapse::Cause::Disabled),
          std::pair("gap", Lapse::Cause::Gap)})
        if (name != nullptr && same_name(name, spelled))
            return cause;
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("the cause must be detached, disabled or gap"));
}

} // namespace

HEVO_FUNCTION(hevo_begin_coverage) {
    begin_coverage(loadable_history(fcinfo), time_argument(fcinfo, 1));
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_end_coverage) {
    end_coverage(loadable_history(fcinfo), cause_named(text_argument(fcinfo, 1)), time_argument(fcinfo, 2));
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_begin_column_coverage) {
    if (const char *column = text_argument(fcinfo, 1))
        begin_column_coverage(loadable_history(fcinfo), column, time_argument(fcinfo, 2));
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_record_added_column) {
    if (const char *column = text_argument(fcinfo, 1))
        record_added_column(loadable_history(fcinfo), column, time_argument(fcinfo, 2));
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_record_prune) {
    record_prune(loadable_history(fcinfo), PG_GETARG_TIMESTAMPTZ(1));
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_record_truncated_partition) {
    record_truncated_partition(loadable_history(fcinfo));
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_coverage) {
    check_may_read(PG_GETARG_OID(0));
    return Coverage(PG_GETARG_OID(0)).as_multirange();
}

HEVO_FUNCTION(hevo_check_not_pruned) {
    SPI_connect();
    const List *relations =
        relations_of(SPI_prepare(psprintf("SELECT FROM %s", qualified_name(PG_GETARG_OID(0))), 0, nullptr));
    for (int i = 0; i < list_length(relations); i++)
        check_not_pruned(partition_root(list_nth_oid(relations, i)), PG_GETARG_TIMESTAMPTZ(1));
    SPI_finish();
    PG_RETURN_VOID();
}

} // namespace hevo
