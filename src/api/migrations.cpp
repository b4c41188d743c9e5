// The event triggers' way to sources/tracking/migration.h: finds the trackings that a statement concerns.

#include "api/call.h"
#include "sources/tracking/migration.h"

namespace hevo {
namespace {

[[noreturn]] void refuse_call() {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("this function serves only the event triggers of hevo_history"));
}

Oid table_named(const RangeVar *name) {
    return name != nullptr ? RangeVarGetRelid(name, NoLock, true) : InvalidOid;
}

void refuse_inheritance(const RangeVar *table) {
    for (const Tracking &tracking : trackings_of_table(table_named(table)))
        Migration(tracking).refuse("use inheritance with",
                                   "Its triggers would miss the changes made through the other tables.");
}

void follow_rename(const RenameStmt &statement) {
    if (statement.renameType == OBJECT_TABLE) {
        RangeVar renamed = *statement.relation;
        renamed.relname = statement.newname;
        for (const Tracking &tracking : trackings_of_table(table_named(&renamed)))
            Migration(tracking).rename_table();
    } else if (statement.renameType == OBJECT_COLUMN || statement.renameType == OBJECT_ATTRIBUTE) {
        const Oid table = table_named(statement.relation);
        for (const Tracking &tracking : trackings_of_table(table))
            Migration(tracking).rename_column(statement.subname, statement.newname);
        for (const Tracking &tracking : trackings_into(table))
            Migration(tracking).rename_history_column(statement.subname, statement.newname);
    }
}

// A restore alters tables while their histories are incomplete, but in none of the ways that matter here.
void follow_alter_table(const AlterTableStmt &statement) {
    bool changes_columns = false;
    bool concerns_tracking = false;
    for (const AlterTableCmd *command : nodes_in<AlterTableCmd>(statement.cmds))
        switch (command->subtype) {
        case AT_AddInherit:
            refuse_inheritance(statement.relation);
            refuse_inheritance(castNode(RangeVar, command->def));
            break;
        case AT_AddColumn:
        case AT_DropColumn:
            changes_columns = concerns_tracking = true;
            break;
        case AT_AlterColumnType:
            concerns_tracking = true;
            break;
        case AT_DropNotNull:
        case AT_ChangeOwner:
        case AT_SetUnLogged:
            concerns_tracking |= check_function_bodies; // which a dump turns off
            break;
        default:
            concerns_tracking |= compat::sets_expression(*command);
        }
    if (concerns_tracking)
        for (const Tracking &tracking : trackings_of_table(table_named(statement.relation)))
            Migration(tracking).alter_table(statement.cmds);
    if (changes_columns)
        for (const Tracking &tracking : trackings_into(table_named(statement.relation)))
            Migration(tracking).alter_history(statement.cmds);
}

void follow_migration(const Node *statement) {
    switch (nodeTag(statement)) {
    case T_RenameStmt:
        follow_rename(*reinterpret_cast<const RenameStmt *>(statement));
        break;
    case T_AlterTableStmt:
        follow_alter_table(*reinterpret_cast<const AlterTableStmt *>(statement));
        break;
    case T_CreateStmt:
    case T_CreateForeignTableStmt: // which begins with a CreateStmt
        if (const auto *creation = reinterpret_cast<const CreateStmt *>(statement); creation->partbound == nullptr)
            for (const RangeVar *parent : nodes_in<RangeVar>(creation->inhRelations))
                refuse_inheritance(parent);
        break;
    case T_CreateSchemaStmt:
        for (const Node *part : nodes_in<Node>(reinterpret_cast<const CreateSchemaStmt *>(statement)->schemaElts))
            follow_migration(part);
        break;
    default:
        break;
    }
}

} // namespace

HEVO_FUNCTION(hevo_follow_migration) {
    if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
        refuse_call();
    follow_migration(reinterpret_cast<EventTriggerData *>(fcinfo->context)->parsetree);
    PG_RETURN_VOID();
}

// For the event trigger on drops, which runs as a superuser.
HEVO_FUNCTION(hevo_follow_dropped_columns) {
    if (!superuser())
        refuse_call();
    for (const Tracking &tracking : trackings_of_table(PG_GETARG_OID(0)))
        if (tracking.live == PG_GETARG_OID(0))
            Migration(tracking).drop_columns(names_in(PG_GETARG_DATUM(1)));
    PG_RETURN_VOID();
}

} // namespace hevo
