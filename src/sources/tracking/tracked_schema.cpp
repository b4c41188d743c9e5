#include "sources/tracking/tracked_schema.h"

#include "catalog/cache.h"
#include "catalog/private_call.h"
#include "catalog/tables.h"
#include "pg/settings.h"
#include "pg/visibility.h"
#include "schema/definition.h"
#include "sources/tracking/live_table.h"
#include "sources/tracking/migration.h"
#include "sources/tracking/recorder.h"
#include "sources/tracking/revival.h"

extern "C" {
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

// Above READ COMMITTED, the SQL that comes next would not see a row that is newer than the transaction.
bool has_row(const char *table, const PrivateScan::Condition &condition, const char *index = nullptr) {
    PrivateScan scan(table, {condition}, index);
    const bool found = scan.next() != nullptr;
    if (found && IsolationUsesXactSnapshot() && !sees_catalog_row(GetTransactionSnapshot(), scan.current()))
        ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                errmsg("could not serialize access due to a concurrent change of a tracked schema"),
                errhint("Retry the transaction."));
    scan.close();
    return found;
}

Datum name_datum(const char *name) {
    return DirectFunctionCall1(namein, CStringGetDatum(name));
}

bool is_tracked_schema(Oid schema) {
    const char *name = get_namespace_name(schema);
    return name != nullptr && has_row("tracked_schemas", {"live", F_NAMEEQ, name_datum(name)});
}

// The catalog of an earlier release, until it is updated, has no tracked schemas.
bool may_have_tracked_schemas() {
    return OidIsValid(private_table("tracked_schemas")) && !settings::is_restoring();
}

void mirror_table(const Definition &before, Snapshot earlier) {
    const Names columns = names_of(attributes_of(before.table, earlier));
    for (const char *&name : columns)
        name = name != nullptr ? name : "";
    const char *schema = get_namespace_name(before.schema);
    call_privileged("mirror_schema_table",
                    {ObjectIdGetDatum(before.table), name_datum(schema != nullptr ? schema : ""),
                     name_datum(before.name), ObjectIdGetDatum(before.owner), text_array(columns)});
}

// Whoever makes a table in a schema, or moves one there, holds a weak lock on it. So each table is either seen by this
// transaction, or made by one that sees the declaration.
void lock_schema(Name live) {
    call_private("check_may_track_schema", {NameGetDatum(live)});
    LockDatabaseObject(NamespaceRelationId, get_namespace_oid(NameStr(*live), false), 0, AccessExclusiveLock);
    call_private("check_may_track_schema", {NameGetDatum(live)});
}

} // namespace

Datum track_schema(Name live, Name histories, Datum exclude, bool audit) {
    if (IsolationUsesXactSnapshot())
        ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
                errmsg("hevo.track_schema() needs isolation level READ COMMITTED"),
                errdetail("It must see the tables that were made since the transaction began."),
                errhint("Run it after BEGIN ISOLATION LEVEL READ COMMITTED."));
    revive_histories_if_none();
    flush();
    lock_schema(live);
    const Datum owns_histories =
        call_private("prepare_histories_schema", {NameGetDatum(live), NameGetDatum(histories)});
    Datum tables = 0;
    without_mirroring([&] {
        tables = call_privileged("declare_schema", {NameGetDatum(live), NameGetDatum(histories), exclude,
                                                    BoolGetDatum(audit), owns_histories});
    });
    flush();
    return tables;
}

void detach_schema(Name live) {
    revive_histories_if_none();
    flush();
    lock_schema(live);
    call_privileged("end_schema", {NameGetDatum(live)});
}

void rename_schema(const char *former, const char *present) {
    if (may_have_tracked_schemas())
        call_privileged("rename_schema", {CStringGetTextDatum(former), CStringGetTextDatum(present)});
}

bool is_schema_history(const History &history) {
    return has_row("schema_histories", {"history", F_UUID_EQ, history.id_datum()});
}

bool has_schema_history(Oid table) {
    return may_have_tracked_schemas() &&
           has_row("schema_histories", {"live", F_OIDEQ, ObjectIdGetDatum(table)}, "schema_histories_live");
}

void mirror_tracked_schemas(Span<const Oid> tables, Snapshot earlier) {
    if (!may_have_tracked_schemas())
        return;
    ArrayBuildState *concerned = initArrayResult(REGCLASSOID, CurrentMemoryContext, false);
    ArrayBuildState *made = initArrayResult(REGCLASSOID, CurrentMemoryContext, false);
    ArrayBuildState *arrived = initArrayResult(REGCLASSOID, CurrentMemoryContext, false);
    for (const Oid table : tables) {
        const std::optional<Definition> now = Definition::of(table);
        if (!now || (now->kind != RELKIND_RELATION && now->kind != RELKIND_PARTITIONED_TABLE) ||
            !(is_tracked_schema(now->schema) || has_schema_history(table)))
            continue;
        const auto add_to = [&](ArrayBuildState *array) {
            accumArrayResult(array, ObjectIdGetDatum(table), false, REGCLASSOID, CurrentMemoryContext);
        };
        const std::optional<Definition> before = Definition::of(table, earlier);
        add_to(concerned);
        if (before)
            mirror_table(*before, earlier);
        else
            add_to(made);
        if (!before || before->schema != now->schema || !same_name(before->name, now->name))
            add_to(arrived);
    }
    const auto as_array = [](ArrayBuildState *array) { return makeArrayResult(array, CurrentMemoryContext); };
    if (concerned->nelems > 0)
        call_privileged("settle_schema_tables", {as_array(concerned), as_array(arrived), as_array(made)});
}

void note_attached_partition(Oid root, Oid partition) {
    if (has_schema_history(partition))
        call_privileged("absorb_partition", {ObjectIdGetDatum(root), ObjectIdGetDatum(partition)});
}

void note_detached_partition(Oid parent, Oid partition) {
    if (!may_have_tracked_schemas() || !is_tracked_schema(get_rel_namespace(partition)))
        return;
    call_privileged("release_partition", {ObjectIdGetDatum(parent), ObjectIdGetDatum(partition)});
    note_table(partition);
}

bool begin_new_history(Oid live) {
    return DatumGetBool(call_privileged("begin_new_history", {ObjectIdGetDatum(live)}));
}

// Just any unique index is no new key: a migration may drop the primary key now, and add it again later.
void mirror_key(const Tracking &tracking) {
    // Whoever has the table locked is altering it, and will come here too.
    if (!has_schema_history(tracking.live) || !ConditionalLockRelationOid(tracking.live, AccessShareLock))
        return;
    const History &history = open_history(tracking.history, AccessShareLock);
    if (!is_schema_history(history))
        return;
    Relation live = table_open(tracking.live, NoLock);
    const Span<const int> key = key_positions(history, tracking.live, RelationGetDescr(live));
    const bool is_key = is_key_unique(history, live) && std::all_of(key.begin(), key.end(), [&](int position) {
                            return TupleDescAttr(RelationGetDescr(live), position)->attnotnull;
                        });
    const bool has_primary_key = OidIsValid(compat::primary_key_index(live));
    table_close(live, NoLock);
    if (!is_key &&
        (has_primary_key || DatumGetBool(call_privileged("has_wider_key", {ObjectIdGetDatum(tracking.history),
                                                                           ObjectIdGetDatum(tracking.live)}))))
        begin_new_history(tracking.live);
}

} // namespace hevo
