// hevo.derive and hevo.refresh, and what keeps derived histories in step with DDL and upkeep.

#include "api/call.h"
#include "catalog/rights.h"
#include "catalog/tables.h"
#include "derive/definition.h"
#include "derive/refresh.h"
#include "derive/retyping.h"
#include "pg/json.h"
#include "pg/owner.h"
#include "sources/tracking/recorder.h"

namespace hevo {
namespace {

void begin(const char *function) {
    check_catalog_version();
    check_may_write(function);
    flush();
}

Span<const Oid> own_derived_histories() {
    Vector<Oid> own = make_vector<Oid>();
    for (const Oid table : derive::all_derived_histories()) {
        if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table)) || !has_privs_of_role(GetUserId(), owner_of(table)))
            continue;
        if (derive::has_query(table))
            own.push(table);
        else
            ereport(WARNING, errmsg("derived history %s has lost its query, and stays stale", qualified_name(table)),
                    errhint("Give it a query with hevo.derive and replace => true, or drop it."));
    }
    return own;
}

} // namespace

HEVO_FUNCTION(hevo_derive) {
    begin("hevo.derive()");
    require_argument(fcinfo, 0, "name", "Name the history to create.");
    require_argument(fcinfo, 1, "query", "Give a SELECT over histories.");
    const Oid table = derive::declare(
        {text_argument(fcinfo, 0), text_argument(fcinfo, 1), PG_ARGISNULL(2) ? Names() : names_in(PG_GETARG_DATUM(2)),
         PG_ARGISNULL(3) ? Json::parse("{}").jsonb() : PG_GETARG_DATUM(3), flag_argument(fcinfo, 4)});
    derive::refresh({&table, 1}, false);
    PG_RETURN_OID(table);
}

HEVO_FUNCTION(hevo_refresh) {
    begin("hevo.refresh()");
    const Oid table = PG_ARGISNULL(0) ? InvalidOid : PG_GETARG_OID(0);
    if (!PG_ARGISNULL(0))
        check_owns(table, "refresh it");
    const Span<LoadEntry> entries = derive::refresh(
        PG_ARGISNULL(0) ? own_derived_histories() : Span<const Oid>(&table, 1), flag_argument(fcinfo, 1));

    return return_results(fcinfo, entries);
}

HEVO_FUNCTION(hevo_is_stale) {
    const Oid table = history_argument(fcinfo);
    check_may_read(table);
    if (!is_derived(table))
        PG_RETURN_NULL();
    PG_RETURN_BOOL(derive::is_stale(table));
}

HEVO_FUNCTION(hevo_check_not_derived) {
    check_not_derived(history_argument(fcinfo));
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_pass_on_removal) {
    derive::pass_on(history_to_change(fcinfo),
                    flag_argument(fcinfo, 1) ? derive::Removal::Erasure : derive::Removal::Pruning);
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_retype_derived_inputs) {
    const EventTriggerData &trigger = event_trigger_of(fcinfo);
    if (!IsA(trigger.parsetree, AlterTableStmt))
        PG_RETURN_VOID();
    if (same_name(trigger.event, "ddl_command_start"))
        derive::release_retyped_columns(*castNode(AlterTableStmt, trigger.parsetree));
    else
        derive::rebind_retyped_columns(*castNode(AlterTableStmt, trigger.parsetree));
    PG_RETURN_VOID();
}

} // namespace hevo
