// hevo.derive and hevo.refresh, and what keeps derived histories in step with DDL and upkeep.

#include "api/call.h"
#include "catalog/cache.h"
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

const char *required_text(FunctionCallInfo fcinfo, int number, const char *name, const char *hint) {
    if (PG_ARGISNULL(number))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s must not be null", name),
                errhint("%s", hint));
    return text_argument(fcinfo, number);
}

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
    const Oid table =
        derive::declare({required_text(fcinfo, 0, "name", "Name the history to create."),
                         required_text(fcinfo, 1, "query", "Give a SELECT over histories."),
                         PG_ARGISNULL(2) ? Names() : names_in(PG_GETARG_DATUM(2)),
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

    InitMaterializedSRF(fcinfo, 0);
    const auto *set = reinterpret_cast<ReturnSetInfo *>(fcinfo->resultinfo);
    for (const LoadEntry &entry : entries) {
        auto values = entry.result();
        std::array<bool, values.size()> nulls{entry.id == kNoLoad};
        tuplestore_putvalues(set->setResult, set->setDesc, values.data(), nulls.data());
    }
    return 0;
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
    const Oid table = history_argument(fcinfo);
    check_may_write("upkeep of a history");
    check_owns(table, "change it");
    derive::pass_on(open_history(table, ExclusiveLock),
                    flag_argument(fcinfo, 1) ? derive::Removal::Erasure : derive::Removal::Pruning);
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_retype_derived_inputs) {
    if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("this function serves only the triggers of hevo_history"));
    const auto &trigger = *reinterpret_cast<EventTriggerData *>(fcinfo->context);
    if (!IsA(trigger.parsetree, AlterTableStmt))
        PG_RETURN_VOID();
    if (same_name(trigger.event, "ddl_command_start"))
        derive::release_retyped_columns(*castNode(AlterTableStmt, trigger.parsetree));
    else
        derive::rebind_retyped_columns(*castNode(AlterTableStmt, trigger.parsetree));
    PG_RETURN_VOID();
}

} // namespace hevo
