// hevo.sync and hevo.unfollow, and what their SQL asks of the module.

#include "api/call.h"
#include "sources/following/connection.h"
#include "sources/following/sync.h"

extern "C" {
#include "parser/parse_type.h"
}

namespace hevo {
namespace {

// Lets the work commit.
void run_as_procedure(FunctionCallInfo fcinfo, const char *procedure, Work work) {
    check_may_write(procedure);
    if (fcinfo->context == nullptr || !IsA(fcinfo->context, CallContext) ||
        castNode(CallContext, fcinfo->context)->atomic || IsSubTransaction())
        ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
                errmsg("%s cannot run inside a transaction block", procedure), errdetail("It commits as it goes."),
                errhint("Send the CALL as a statement of its own, with autocommit on."));
    SPI_connect_ext(SPI_OPT_NONATOMIC);
    work();
    SPI_finish();
}

} // namespace

HEVO_FUNCTION(hevo_sync) {
    std::optional<TimestampTz> until;
    if (!PG_ARGISNULL(1))
        until = DatumGetTimestampTz(DirectFunctionCall2(
            timestamptz_pl_interval, TimestampTzGetDatum(GetCurrentTimestamp()), PG_GETARG_DATUM(1)));
    run_as_procedure(fcinfo, "hevo.sync()", [&] { sync(text_argument(fcinfo, 0), until, flag_argument(fcinfo, 2)); });
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_unfollow) {
    run_as_procedure(fcinfo, "hevo.unfollow()", [&] { unfollow(text_argument(fcinfo, 0)); });
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_check_server) {
    check_server(NameStr(*PG_GETARG_NAME(0)));
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_typmod_of) {
    Oid type;
    int32 typmod;
    parseTypeString(text_argument(fcinfo, 0), &type, &typmod, {});
    PG_RETURN_INT32(typmod);
}

} // namespace hevo
