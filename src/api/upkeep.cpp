// What the SQL functions that declare and look after a history need of the module.

#include "api/call.h"
#include "catalog/cache.h"
#include "catalog/markers.h"
#include "catalog/names.h"
#include "catalog/rights.h"
#include "catalog/statistics.h"
#include "catalog/stored_scopes.h"
#include "catalog/tables.h"
#include "derive/notes.h"
#include "engine/writer.h"
#include "pg/nodes.h"
#include "pg/owner.h"
#include "pg/settings.h"
#include "pg/sql.h"
#include "read/past_table.h"
#include "schema/memo_types.h"

extern "C" {
#include "tcop/deparse_utility.h"
#include "utils/varlena.h"
}

namespace hevo {
namespace {

const TriggerData &trigger_of(FunctionCallInfo fcinfo) {
    if (!CALLED_AS_TRIGGER(fcinfo))
        refuse_outside_call();
    return *reinterpret_cast<TriggerData *>(fcinfo->context);
}

// nullptr if the command is not ALTER TYPE ... RENAME VALUE.
const AlterEnumStmt *enum_renaming_argument(FunctionCallInfo fcinfo, int number) {
    Node *statement = reinterpret_cast<CollectedCommand *>(PG_GETARG_POINTER(number))->parsetree;
    const bool is_renaming =
        statement != nullptr && IsA(statement, AlterEnumStmt) && castNode(AlterEnumStmt, statement)->oldVal != nullptr;
    return is_renaming ? castNode(AlterEnumStmt, statement) : nullptr;
}

bool updates_only_local_columns(const History &history, const TriggerData &trigger) {
    if (!TRIGGER_FIRED_BY_UPDATE(trigger.tg_event))
        return false;
    for (int bit = -1; (bit = bms_next_member(trigger.tg_updatedcols, bit)) >= 0;) {
        const auto attribute = static_cast<AttrNumber>(bit + FirstLowInvalidHeapAttributeNumber);
        const char *name = get_attname(RelationGetRelid(trigger.tg_relation), attribute, false);
        if (find_name(history.ignored, name) < 0)
            return false;
    }
    return true;
}

} // namespace

HEVO_FUNCTION(hevo_column_name_for) {
    return CStringGetTextDatum(column_name_for(text_argument(fcinfo, 0)));
}

HEVO_FUNCTION(hevo_is_reserved) {
    PG_RETURN_BOOL(is_reserved(text_argument(fcinfo, 0)));
}

HEVO_FUNCTION(hevo_check_readable) {
    const Oid history = history_argument(fcinfo);
    check_may_read(history);
    open_history(history, AccessShareLock);
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_check_settings_are_visible) {
    check_settings_are_visible(partition_root(PG_GETARG_OID(0)));
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_find_history) {
    const Oid table = find_history(*PG_GETARG_UUID_P(0));
    fcinfo->isnull = !OidIsValid(table);
    PG_RETURN_OID(table);
}

HEVO_FUNCTION(hevo_is_in_a_scope) {
    PG_RETURN_BOOL(is_in_a_scope(*PG_GETARG_UUID_P(0), PG_GETARG_INT32(1)));
}

HEVO_FUNCTION(hevo_erase_from_catalogs) {
    const History &history = history_to_change(fcinfo);
    erase_from_scopes(history);
    forget_sampled_values(history);
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_remove_versions) {
    const History &history = history_to_change(fcinfo);
    check_no_row_security(history.table);
    int64 removed = 0;
    keep_in_use(history, [&] {
        removed = remove_versions(history, text_argument(fcinfo, 1), get_fn_expr_argtype(fcinfo->flinfo, 2),
                                  PG_GETARG_DATUM(2));
    });
    PG_RETURN_INT64(removed);
}

// Upkeep is written in SQL, which above READ COMMITTED would miss the rows of the loads that it has waited for.
HEVO_FUNCTION(hevo_begin_upkeep) {
    const History &history = history_to_change(fcinfo);
    for (const Oid changed : {history.table, history.memo_table, private_table("rejects")})
        check_table_is_current(changed);
    PG_RETURN_VOID();
}

// Above READ COMMITTED, a DELETE would miss the rows of the loads that a TRUNCATE or DROP has waited for.
HEVO_FUNCTION(hevo_forget_log) {
    const pg_uuid_t &id = *PG_GETARG_UUID_P(0);
    check_may_write("upkeep of a history");
    if (!superuser())
        check_owns(find_history(id), "clear its log");
    forget_log(id);
    PG_RETURN_VOID();
}

// Reads a regclass from a dump that may have left the table out, which must not cost the other histories their
// settings.
HEVO_FUNCTION(hevo_table_name_in) {
    const char *name = PG_GETARG_CSTRING(0);
    if (strspn(name, "-0123456789") == strlen(name))
        return DirectFunctionCall1(regclassin, CStringGetDatum(name));
    const Oid table =
        RangeVarGetRelid(makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(name))), NoLock, true);
    if (!OidIsValid(table))
        ereport(WARNING, errmsg("history %s is not in this database, so its settings are ignored", name));
    PG_RETURN_OID(table);
}

HEVO_FUNCTION(hevo_settings_changed) {
    const TriggerData &trigger = trigger_of(fcinfo);
    if (!TRIGGER_FIRED_FOR_ROW(trigger.tg_event) || RelationGetRelid(trigger.tg_relation) != private_table("settings"))
        refuse_outside_call();
    bool is_null;
    const Datum history =
        slot_getattr(trigger.tg_trigslot, get_attnum(RelationGetRelid(trigger.tg_relation), "history"), &is_null);
    if (SearchSysCacheExists1(RELOID, history))
        CacheInvalidateRelcacheByRelid(DatumGetObjectId(history));
    return 0;
}

HEVO_FUNCTION(hevo_markers_changed) {
    if (RelationGetRelid(trigger_of(fcinfo).tg_relation) != private_table("markers"))
        refuse_outside_call();
    announce_marker_change();
    return 0;
}

HEVO_FUNCTION(hevo_truncated) {
    const TriggerData &trigger = trigger_of(fcinfo);
    if (!TRIGGER_FIRED_BY_TRUNCATE(trigger.tg_event) || !TRIGGER_FIRED_AFTER(trigger.tg_event))
        refuse_outside_call();
    const Oid table = RelationGetRelid(trigger.tg_relation);
    const Oid history = partition_root(table);
    check_catalog_version();
    check_settings_are_visible(history);
    if (const Oid memos = find_memo_table(history); table != history && OidIsValid(memos))
        check_table_is_current(memos);
    run_as_owner(history, [&] { run_sql("SELECT hevo_internal.clear_memos($1)", table); });
    if (OidIsValid(find_memo_table(history)))
        report_anything_changed(open_history(history, AccessShareLock));
    if (is_derived(history))
        derive::make_stale(history);
    return 0;
}

// Before each statement that writes to a history or a partition of one. Our own writes leave this trigger out.
HEVO_FUNCTION(hevo_guard_edits) {
    const TriggerData &trigger = trigger_of(fcinfo);
    const Oid table = partition_root(RelationGetRelid(trigger.tg_relation));
    if (settings::is_restoring() || !OidIsValid(find_memo_table(table)))
        return 0;
    const History &history = open_history(table, AccessShareLock);
    const bool edits_versions = !updates_only_local_columns(history, trigger);
    if (edits_versions && history.is_derived) {
        if (!settings::allow_edits)
            check_not_derived(table);
        derive::make_stale(table);
    }
    if (edits_versions && !settings::allow_edits)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("cannot edit history %s by hand", history.name),
                errdetail("Its versions would no longer follow from the events that it remembers."),
                errhint("Load a correction, or use hevo.unload, hevo.erase or hevo.prune. To edit it all the same, "
                        "SET hevo.allow_edits = on, and check the result with hevo.verify."));
    report_anything_changed(history);
    return 0;
}

HEVO_FUNCTION(hevo_refuse_detach) {
    Node *node = event_trigger_of(fcinfo).parsetree;
    const AlterTableStmt *statement = IsA(node, AlterTableStmt) ? castNode(AlterTableStmt, node) : nullptr;
    if (statement == nullptr || item<AlterTableCmd>(statement->cmds, 0)->subtype != AT_DetachPartition)
        PG_RETURN_VOID();
    const Oid parent = RangeVarGetRelid(statement->relation, NoLock, true);
    if (OidIsValid(parent) && find_history_id(partition_root(parent)))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot detach a partition of history %s", qualified_name(partition_root(parent))),
                errhint("To remove its records, TRUNCATE it. To remove old versions, use hevo.prune."));
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_renames_enum_value) {
    PG_RETURN_BOOL(enum_renaming_argument(fcinfo, 0) != nullptr);
}

// Only an event trigger has such a command to pass.
HEVO_FUNCTION(hevo_relabel_scopes) {
    if (const AlterEnumStmt *renaming = enum_renaming_argument(fcinfo, 2))
        relabel_scopes(*PG_GETARG_UUID_P(0), PG_GETARG_INT32(1), *renaming);
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_mirror_type_changes) {
    Node *statement = event_trigger_of(fcinfo).parsetree;
    if (IsA(statement, AlterTableStmt))
        mirror_type_changes(*castNode(AlterTableStmt, statement));
    PG_RETURN_VOID();
}

} // namespace hevo
