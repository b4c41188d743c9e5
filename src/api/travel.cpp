// hevo.travel_to, hevo.revert and hevo.restore.

#include "read/travel.h"
#include "api/call.h"
#include "catalog/tables.h"
#include "catalog/values.h"
#include "read/take_back.h"

namespace hevo {
namespace {

std::optional<Time> time_argument(FunctionCallInfo fcinfo, int number) {
    return PG_ARGISNULL(number) ? std::nullopt : std::optional(PG_GETARG_TIMESTAMPTZ(number));
}

Cell cell_argument(FunctionCallInfo fcinfo, int number) {
    return PG_ARGISNULL(number) ? Cell{} : Cell::of(PG_GETARG_DATUM(number));
}

} // namespace

HEVO_FUNCTION(hevo_travel_to) {
    check_catalog_version();
    travel_to(time_argument(fcinfo, 0));
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_revert) {
    require_argument(fcinfo, 0, "transaction", "Give a transaction's id, as hevo.trail shows it.");
    check_may_write("hevo.revert()");
    check_catalog_version();
    PG_RETURN_INT64(revert(PointerGetDatum(PG_GETARG_TEXT_P(0)), time_argument(fcinfo, 1)));
}

HEVO_FUNCTION(hevo_restore) {
    require_argument(fcinfo, 0, "live", "Name a tracked table.");
    require_argument(fcinfo, 1, "at", "Give the instant to go back to.");
    check_may_write("hevo.restore()");
    check_catalog_version();
    PG_RETURN_INT64(restore(PG_GETARG_OID(0), PG_GETARG_TIMESTAMPTZ(1), cell_argument(fcinfo, 2).value));
}

HEVO_FUNCTION(hevo_same_value) {
    if (fcinfo->flinfo->fn_extra == nullptr)
        fcinfo->flinfo->fn_extra = in_context(fcinfo->flinfo->fn_mcxt, [&] {
            return make<Column>(column_of_type(get_fn_expr_argtype(fcinfo->flinfo, 0)));
        });
    PG_RETURN_BOOL(same_cell(*static_cast<Column *>(fcinfo->flinfo->fn_extra), cell_argument(fcinfo, 0),
                             cell_argument(fcinfo, 1)));
}

} // namespace hevo
