// What the event triggers ask of sources/tracking/migration.h, and hevo.track_schema.

#include "api/call.h"
#include "catalog/private_call.h"
#include "catalog/tables.h"
#include "pg/owner.h"
#include "schema/evolution.h"
#include "sources/tracking/migration.h"
#include "sources/tracking/pending.h"
#include "sources/tracking/revival.h"
#include "sources/tracking/tracked_schema.h"
#include "sources/tracking/triggers.h"

extern "C" {
#include "catalog/pg_authid.h"
}

namespace hevo {
namespace {

// For a function that only the extension's own privileged functions call.
void check_privileged() {
    if (!superuser())
        refuse_outside_call();
}

// A new index stands for its table, which it may give a key.
Span<const Oid> altered_tables() {
    Vector<Oid> tables = make_vector<Oid>();
    SPI_connect();
    SPI_execute("SELECT classid, objid FROM pg_catalog.pg_event_trigger_ddl_commands() WHERE objid IS NOT NULL", true,
                0);
    for (uint64 i = 0; i < SPI_processed; i++) {
        bool is_null;
        const Oid catalog = DatumGetObjectId(SPI_getbinval(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1, &is_null));
        const Oid object = DatumGetObjectId(SPI_getbinval(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 2, &is_null));
        if (catalog != RelationRelationId)
            continue;
        const Oid indexed = IndexGetRelation(object, true);
        tables.push(OidIsValid(indexed) ? indexed : object);
    }
    SPI_finish();
    return tables;
}

// The catalogs and the objects that a DROP names. For DROP OWNED they are roles.
std::pair<Datum, Datum> objects_to_drop(Node *statement) {
    ArrayBuildState *catalogs = initArrayResult(OIDOID, CurrentMemoryContext, false);
    ArrayBuildState *objects = initArrayResult(OIDOID, CurrentMemoryContext, false);
    const auto *drop = IsA(statement, DropStmt) ? castNode(DropStmt, statement) : nullptr;
    const List *names = drop != nullptr ? drop->objects : castNode(DropOwnedStmt, statement)->roles;
    for (int i = 0; i < list_length(names); i++) {
        auto *name = static_cast<Node *>(list_nth(names, i));
        Relation unused;
        const ObjectAddress address =
            drop != nullptr ? get_object_address(drop->removeType, name, &unused, AccessShareLock, true)
                            : ObjectAddress{AuthIdRelationId, get_rolespec_oid(castNode(RoleSpec, name), true), 0};
        // Two such statements would deadlock, each waiting for the stronger lock.
        if (drop != nullptr && OidIsValid(address.objectId))
            UnlockDatabaseObject(address.classId, address.objectId, 0, AccessShareLock);
        accumArrayResult(catalogs, ObjectIdGetDatum(address.classId), false, OIDOID, CurrentMemoryContext);
        accumArrayResult(objects, ObjectIdGetDatum(address.objectId), false, OIDOID, CurrentMemoryContext);
    }
    return {makeArrayResult(catalogs, CurrentMemoryContext), makeArrayResult(objects, CurrentMemoryContext)};
}

Name name_argument(FunctionCallInfo fcinfo, int number, const char *argument) {
    require_argument(fcinfo, number, argument, "Name a schema.");
    return PG_GETARG_NAME(number);
}

} // namespace

// These two keep their symbols, by which the event triggers of a database that is not yet updated call them.
HEVO_FUNCTION(hevo_follow_migration) {
    const Node *statement = event_trigger_of(fcinfo).parsetree;
    for (const Oid table : altered_tables())
        note_alteration(table);
    // The catalogs no longer have the former name.
    if (const auto *rename = reinterpret_cast<const RenameStmt *>(statement);
        IsA(statement, RenameStmt) && rename->renameType == OBJECT_SCHEMA)
        rename_schema(rename->subname, rename->newname);
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_follow_dropped_columns) {
    check_privileged();
    note_table(PG_GETARG_OID(0));
    PG_RETURN_VOID();
}

// Comes before a statement that may drop a type, which no history must need any longer than its table does.
HEVO_FUNCTION(hevo_before_type_drop) {
    Node *statement = event_trigger_of(fcinfo).parsetree;
    revive_histories_if_none();
    mirror_migrations();
    const DropBehavior behavior = IsA(statement, DropStmt) ? castNode(DropStmt, statement)->behavior
                                                           : castNode(DropOwnedStmt, statement)->behavior;
    const auto [catalogs, objects] = objects_to_drop(statement);
    call_privileged("release_types",
                    {ObjectIdGetDatum(GetUserId()), catalogs, objects, BoolGetDatum(behavior == DROP_CASCADE)});
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_turn_into_text) {
    check_privileged();
    const Oid history = PG_GETARG_OID(0);
    run_as_owner(history, [&] { turn_into_text(history, text_argument(fcinfo, 1)); });
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_align_columns) {
    check_privileged();
    align_columns({PG_GETARG_OID(1), PG_GETARG_OID(0)});
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_reread_at_flush) {
    check_privileged();
    reread_at_flush({PG_GETARG_OID(1), PG_GETARG_OID(0)}, PG_GETARG_OID(2));
    PG_RETURN_VOID();
}

// Like start_tracking(), but the rows count as this transaction's work, and get its actor.
HEVO_FUNCTION(hevo_track_new_table) {
    check_privileged();
    const Tracking tracking{PG_GETARG_OID(1), PG_GETARG_OID(0)};
    create_triggers(tracking);
    reread_at_flush(tracking);
    PendingChanges::of(tracking).note_trigger_change();
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_catch_up_on_columns) {
    const auto *trigger = reinterpret_cast<TriggerData *>(fcinfo->context);
    if (!CALLED_AS_TRIGGER(fcinfo) || RelationGetRelid(trigger->tg_relation) != private_table("settings"))
        refuse_outside_call();
    TupleDesc layout = RelationGetDescr(trigger->tg_relation);
    bool is_null;
    const Datum history = SPI_getbinval(trigger->tg_trigtuple, layout, SPI_fnumber(layout, "history"), &is_null);
    for (const Tracking &tracking : trackings_into(DatumGetObjectId(history)))
        PendingChanges::of(tracking).catch_up(owner_of(tracking.history));
    return 0;
}

HEVO_FUNCTION(hevo_track_schema) {
    check_may_write("hevo.track_schema()");
    return track_schema(name_argument(fcinfo, 0, "live"), name_argument(fcinfo, 1, "histories"),
                        PG_ARGISNULL(2) ? text_array({}) : PG_GETARG_DATUM(2), PG_ARGISNULL(3) || PG_GETARG_BOOL(3));
}

HEVO_FUNCTION(hevo_detach_schema) {
    check_may_write("hevo.detach_schema()");
    detach_schema(name_argument(fcinfo, 0, "live"));
    PG_RETURN_VOID();
}

} // namespace hevo
