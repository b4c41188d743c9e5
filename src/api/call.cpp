#include "api/call.h"

#include "catalog/cache.h"
#include "catalog/rights.h"

namespace hevo {
namespace {

OnError on_error_named(const char *name) {
    if (name == nullptr || same_ignoring_case(name, "stop"))
        return OnError::Stop;
    if (same_ignoring_case(name, "reject"))
        return OnError::Reject;
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unknown on_error \"%s\"", abridged(name)),
            errhint("Use 'stop' or 'reject'."));
}

std::pair<const char *, const Format *> format_named(const char *name) {
    const std::array<std::pair<const char *, const Format *>, 5> formats{{{"rows", nullptr},
                                                                          {"stripe", &stripe_format()},
                                                                          {"debezium", &debezium_format()},
                                                                          {"wal2json", &wal2json_format()},
                                                                          {"json", &flat_json_format()}}};
    for (const auto &format : formats)
        if (name == nullptr || same_ignoring_case(name, format.first))
            return format;
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unknown format \"%s\"", abridged(name)),
            errhint("Use 'rows', 'stripe', 'debezium', 'wal2json' or 'json'."));
}

} // namespace

void require_argument(FunctionCallInfo fcinfo, int number, const char *name, const char *hint) {
    if (PG_ARGISNULL(number))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("argument \"%s\" must not be null", name),
                errhint("%s", hint));
}

Oid history_argument(FunctionCallInfo fcinfo) {
    if (PG_ARGISNULL(0))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("history must not be null"),
                errhint("Name a table from hevo.histories."));
    return PG_GETARG_OID(0);
}

Oid history_type_argument(FunctionCallInfo fcinfo, const char *example) {
    const Oid type = get_fn_expr_argtype(fcinfo->flinfo, 0);
    const Oid history = get_typ_typrelid(type);
    if (!OidIsValid(history))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("%s is not the row type of a history", format_type_be(type)),
                errhint("Name the history as a type: %s.", example));
    return history;
}

const char *text_argument(FunctionCallInfo fcinfo, int number) {
    return PG_ARGISNULL(number) ? nullptr : TextDatumGetCString(PG_GETARG_DATUM(number));
}

bool flag_argument(FunctionCallInfo fcinfo, int number) {
    return !PG_ARGISNULL(number) && PG_GETARG_BOOL(number);
}

Reading reading_of(const char *on_error, const char *format, const char *object) {
    const auto [name, feed] = format_named(format);
    const Reading reading{on_error_named(on_error), name, feed,
                          object != nullptr && *object != '\0' ? object : nullptr};
    if (reading.object != nullptr && (feed == nullptr || feed == &flat_json_format()))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("format '%s' has no objects to pick from", name),
                errhint("Name the feed in format, or pick rows with a query."));
    return reading;
}

void check_may_write(const char *function) {
    PreventCommandIfReadOnly(function);
    PreventCommandIfParallelMode(function);
}

const History &history_to_change(FunctionCallInfo fcinfo) {
    const Oid table = history_argument(fcinfo);
    check_may_write("upkeep of a history");
    check_owns(table, "change it");
    return open_history(table, ExclusiveLock);
}

void refuse_outside_call() {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("this function is for the use of hevo_history alone"));
}

const EventTriggerData &event_trigger_of(FunctionCallInfo fcinfo) {
    if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
        refuse_outside_call();
    return *reinterpret_cast<EventTriggerData *>(fcinfo->context);
}

ReturnSetInfo &materialize_result(FunctionCallInfo fcinfo, bits32 flags) {
    InitMaterializedSRF(fcinfo, flags);
    return *reinterpret_cast<ReturnSetInfo *>(fcinfo->resultinfo);
}

Datum return_results(FunctionCallInfo fcinfo, Span<const LoadEntry> entries) {
    const ReturnSetInfo &result = materialize_result(fcinfo);
    for (const LoadEntry &entry : entries) {
        auto values = entry.result();
        std::array<bool, values.size()> nulls{entry.id == kNoLoad};
        tuplestore_putvalues(result.setResult, result.setDesc, values.data(), nulls.data());
    }
    return 0;
}

} // namespace hevo
