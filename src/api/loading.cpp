// hevo.load, hevo.load_snapshot, hevo.versions and hevo.unload.

#include "api/call.h"
#include "catalog/rights.h"
#include "catalog/tables.h"
#include "engine/locks.h"
#include "pg/constants.h"
#include "pg/owner.h"
#include "pg/sql.h"
#include "sources/feeds/feed_decoder.h"
#include "sources/loading/changes.h"
#include "sources/loading/unload.h"
#include "sources/snapshots/snapshot.h"

namespace hevo {
namespace {

// The three functions that read a batch begin with the same arguments.
enum Argument {
    kHistory,
    kStaged,
    kAt,
    kQuery,
    kOnError,
    kFormat,
    kObject,
    kLabel,
    kConsume,
    kAllowEmpty = kConsume,
    kScope,
    kMaxDeleted
};

// Messages about other objects stay for their own consumers, and so count as skipped in every load.
const char *consuming_query(Oid staged, const Reading &reading) {
    const char *name = qualified_name(staged);
    if (reading.format == nullptr)
        return psprintf("DELETE FROM %s RETURNING *", name);

    const QuerySource messages(name, psprintf("SELECT * FROM %s", name), true);
    const char *column = column_names_of(messages.layout())[message_column(name, messages.layout())];
    lock_consumption(staged);
    return psprintf("WITH consumed AS (DELETE FROM %s WHERE hevo_internal.is_consumed(%s::pg_catalog.text, %s, %s)) "
                    "SELECT * FROM %s",
                    name, quote_identifier(column), quote_literal_cstr(reading.format_name),
                    quote_literal_cstr(reading.object != nullptr ? reading.object : ""), name);
}

void check_staged(Oid history, Oid staged, const char *query, bool consume) {
    if (OidIsValid(staged) == (query != nullptr))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg(query != nullptr ? "staged and query cannot both be given" : "nothing is staged"),
                errhint("Name a table in staged, or pass a SELECT in query."));
    if (query != nullptr && strpbrk(query, " \t\r\n(*") == nullptr)
        ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("\"%s\" is not a query", abridged(query)),
                errhint("Name a table in staged, or pass a whole SELECT in query."));
    if (consume && query != nullptr)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("consume cannot delete the rows of a query"),
                errhint("Name a table in staged, or make the query a DELETE ... RETURNING *."));
    if (staged == history)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("history %s cannot be loaded from itself", qualified_name(history)),
                errhint("The second argument is the table to load from."));
}

Request request_of(FunctionCallInfo fcinfo, Oid history, bool read_only, bool consume) {
    Request request{history};
    request.reading =
        reading_of(text_argument(fcinfo, kOnError), text_argument(fcinfo, kFormat), text_argument(fcinfo, kObject));
    if (!PG_ARGISNULL(kAt))
        request.at = PG_GETARG_TIMESTAMPTZ(kAt);

    const Oid staged = PG_ARGISNULL(kStaged) ? InvalidOid : PG_GETARG_OID(kStaged);
    const char *query = text_argument(fcinfo, kQuery);
    check_staged(history, staged, query, consume);
    const char *name = query != nullptr ? "the query" : qualified_name(staged);
    if (query == nullptr)
        query = consume ? consuming_query(staged, request.reading) : psprintf("SELECT * FROM %s", name);
    request.source = make<QuerySource>(name, query, read_only);
    request.logged_source = OidIsValid(staged) ? name : without_constants(query);
    return request;
}

Request request_to_load(FunctionCallInfo fcinfo, const char *function, bool consume) {
    const Oid history = history_argument(fcinfo);
    check_catalog_version(); // another version's function may have fewer arguments
    check_may_write(function);
    check_may_load(history);
    check_not_derived(history);
    Request request = request_of(fcinfo, history, false, consume);
    request.label = text_argument(fcinfo, kLabel);
    return request;
}

double share_in(Datum max_deleted) {
    const double share = DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, max_deleted));
    if (!(share >= 0 && share <= 1))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("max_deleted cannot be %s", abridged(printed(max_deleted, NUMERICOID))),
                errhint("Give a share from 0 to 1, such as 0.1 for a tenth of the records."));
    return share;
}

} // namespace

HEVO_FUNCTION(hevo_load) {
    return return_result(fcinfo, load_changes(request_to_load(fcinfo, "hevo.load()", flag_argument(fcinfo, kConsume))));
}

HEVO_FUNCTION(hevo_load_snapshot) {
    Request request = request_to_load(fcinfo, "hevo.load_snapshot()", false);
    request.scope = PG_ARGISNULL(kScope) ? 0 : PG_GETARG_DATUM(kScope);
    if (!PG_ARGISNULL(kMaxDeleted))
        request.max_deleted = share_in(PG_GETARG_DATUM(kMaxDeleted));
    if (!request.at)
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("a snapshot needs its time"),
                errhint("Pass the time at which the copy was taken, as in at => '2024-03-01 00:00+00'."));
    return return_result(fcinfo, load_snapshot(request, flag_argument(fcinfo, kAllowEmpty)));
}

HEVO_FUNCTION(hevo_versions) {
    const Oid history = history_type_argument(fcinfo, "hevo.versions(NULL::subscriptions, 'staged')");
    check_may_read(history);
    // Not before the history is locked, or its columns could change under the result's feet.
    LockRelationOid(history, AccessShareLock);
    const ReturnSetInfo &result = materialize_result(fcinfo);
    Request request = request_of(fcinfo, history, true, false);
    request.preview = result.setResult;
    load_changes(request);
    return 0;
}

HEVO_FUNCTION(hevo_unload) {
    const Oid history = history_argument(fcinfo);
    check_catalog_version(); // another version's function may have fewer arguments
    check_may_write("hevo.unload()");
    if (PG_ARGISNULL(1))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("load_id must not be null"),
                errhint("Look it up in hevo.loads."));
    return return_result(fcinfo, unload(history, PG_GETARG_INT64(1), flag_argument(fcinfo, 2)));
}

// A query that was logged under other settings, such as standard_conforming_strings, may not be SQL under these.
HEVO_FUNCTION(hevo_without_constants) {
    const char *query = text_argument(fcinfo, 0);
    if (catch_to_continue([&] { query = without_constants(query); }) != nullptr)
        PG_RETURN_NULL();
    PG_RETURN_DATUM(text_datum(query));
}

HEVO_FUNCTION(hevo_forget_replaced_values) {
    const Oid history = PG_GETARG_OID(0);
    check_owns(history, "exclude its columns");
    const char *names = quote_literal_cstr(c_string(printed(PG_GETARG_DATUM(1), TEXTARRAYOID)));
    run_as_owner(history, [&] { run_sql(psprintf("SELECT hevo_internal.filter_links($1, %s)", names), history); });
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_without_excluded) {
    const Json row = Json::of(PG_GETARG_DATUM(0));
    const Format *format = reading_of(nullptr, text_argument(fcinfo, 1), nullptr).format;
    const Exclusions exclusions(names_in(PG_GETARG_DATUM(2)));
    const Json kept = map_members(row, [&](std::string_view column, const Json &value) -> std::optional<Json> {
        const bool is_message = format != nullptr && (row.size() == 1 || same_ignoring_case(column, "payload"));
        if (!is_message && exclusions.excludes(column))
            return {};
        return exclusions.filter_unreadable(value, [&] {
            return is_message ? filter_rejected_message(*format, value, exclusions)
                              : exclusions.filter_value(column, value);
        });
    });
    PG_RETURN_DATUM(kept.jsonb());
}

HEVO_FUNCTION(hevo_edit_distance) {
    PG_RETURN_INT32(edit_distance(text_argument(fcinfo, 0), text_argument(fcinfo, 1)));
}

HEVO_FUNCTION(hevo_is_consumed) {
    const Reading reading = reading_of(nullptr, text_argument(fcinfo, 1), text_argument(fcinfo, 2));
    const Given message = PG_ARGISNULL(0) ? Given::null() : Given::of(PG_GETARG_DATUM(0), TEXTOID);
    PG_RETURN_BOOL(reading.format == nullptr || is_consumed(*reading.format, message, reading.object));
}

} // namespace hevo
