#include "api/call.h"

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

Datum return_result(FunctionCallInfo fcinfo, const LoadEntry &entry) {
    InitMaterializedSRF(fcinfo, 0);
    const auto *set = reinterpret_cast<ReturnSetInfo *>(fcinfo->resultinfo);
    auto values = entry.result();
    std::array<bool, values.size()> nulls{};
    tuplestore_putvalues(set->setResult, set->setDesc, values.data(), nulls.data());
    return 0;
}

} // namespace hevo
