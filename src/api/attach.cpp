// The triggers of hevo.attach, and the event trigger that gives them to later partitions.

#include "api/call.h"
#include "catalog/cache.h"
#include "catalog/feeders.h"
#include "catalog/rights.h"
#include "pg/nodes.h"
#include "sources/feeds/feed_decoder.h"
#include "sources/loading/attachment.h"
#include "sources/loading/changes.h"
#include "sources/rows/row_decoder.h"
#include "sources/tracking/revival.h"

namespace hevo {
namespace {

TriggerData &attachment_trigger(FunctionCallInfo fcinfo) {
    auto *trigger = reinterpret_cast<TriggerData *>(fcinfo->context);
    if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_STATEMENT(trigger->tg_event) ||
        trigger->tg_trigger->tgnargs != kAttachmentArguments || trigger->tg_newtable == nullptr)
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("this function serves only the triggers that hevo.attach makes"),
                errhint("Drop the trigger, and call hevo.attach."));
    return *trigger;
}

Oid history_fed_by(const Trigger &trigger) {
    return find_history(*DatumGetUUIDP(parsed(trigger.tgargs[kHistoryId], UUIDOID)));
}

// A dump of the schema alone has the triggers, and only a copy of the settings.
Oid revive_history(const Trigger &trigger, const char *staged) {
    revive_histories();
    const Oid history = history_fed_by(trigger);
    if (!OidIsValid(history))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE), errmsg("cannot load the rows of %s", staged),
                errdetail("Its triggers feed a history that this database lacks, as after a restore of the table "
                          "alone."),
                errhint("Drop the table's triggers whose first argument is '%s'. hevo.attach makes new ones.",
                        trigger.tgargs[kHistoryId]));
    return history;
}

void finish_attaching(Oid table, const char *trigger_name) {
    if (const Trigger *trigger = complete_attachment(table, trigger_name))
        if (const Oid history = history_fed_by(*trigger); OidIsValid(history))
            copy_settings(history);
}

// `history` is InvalidOid if this database has no settings for it.
void load_attached(Oid history, const Trigger &trigger, Relation staged, Source &rows) {
    if (!OidIsValid(history))
        history = revive_history(trigger, rows.name());
    char *const *arguments = trigger.tgargs;
    Request request{history, &rows,
                    reading_of(arguments[kAttachedOnError], arguments[kAttachedFormat], arguments[kAttachedObject])};
    request.reading.is_attached = true;
    request.logged_source = rows.name();
    run_as_feeder(history, staged, [&] { load_changes(request); });
}

// The rows that a partition brings are as new to the table as inserted ones.
void load_partition(Oid partition, const Trigger &trigger) {
    const char *name = qualified_name(partition);
    const Oid history = history_fed_by(trigger);
    QuerySource rows(name, psprintf("SELECT * FROM %s", name), false);
    Relation staged = table_open(partition, AccessShareLock);
    load_attached(history, trigger, staged, rows);
    table_close(staged, NoLock);
}

Oid table_named(const RangeVar *name) {
    return RangeVarGetRelid(name, NoLock, true);
}

void keep_partitions_attached(const AlterTableStmt &statement) {
    // These subcommands always come alone.
    const AlterTableCmd &command = *linitial_node(AlterTableCmd, statement.cmds);
    const bool attaches = command.subtype == AT_AttachPartition;
    if (!attaches && command.subtype != AT_DetachPartition && command.subtype != AT_DetachPartitionFinalize)
        return;
    const Oid parent = table_named(statement.relation);
    if (get_rel_relkind(parent) != RELKIND_PARTITIONED_TABLE)
        return;
    const Oid partition = table_named(castNode(PartitionCmd, command.def)->name);
    if (attaches)
        attach_partition(partition, [&](const Trigger &trigger) { load_partition(partition, trigger); });
    else
        detach_partition(partition, parent);
}

// After the statement has run.
void keep_attached(Node *statement) {
    if (IsA(statement, AlterTableStmt)) {
        keep_partitions_attached(*castNode(AlterTableStmt, statement));
    } else if (IsA(statement, CreateStmt) && castNode(CreateStmt, statement)->partbound != nullptr) {
        if (const Oid table = table_named(castNode(CreateStmt, statement)->relation); get_rel_relispartition(table))
            attach_partition(table, [](const Trigger & /*trigger*/) {});
    } else if (IsA(statement, CreateTrigStmt)) {
        if (const CreateTrigStmt &trigger = *castNode(CreateTrigStmt, statement); is_incomplete_attachment(trigger))
            finish_attaching(table_named(trigger.relation), trigger.trigname);
    } else if (IsA(statement, CreateSchemaStmt)) {
        for (Node *element : items(castNode(CreateSchemaStmt, statement)->schemaElts))
            keep_attached(element);
    }
}

} // namespace

HEVO_FUNCTION(hevo_load_inserted) {
    const TriggerData &trigger = attachment_trigger(fcinfo);
    // An upsert or a MERGE fires this for UPDATE even if it has only inserted.
    if (TRIGGER_FIRED_BY_UPDATE(trigger.tg_event) && (tuplestore_tuple_count(trigger.tg_newtable) == 0 ||
                                                      is_attachment_disabled(trigger.tg_relation, *trigger.tg_trigger)))
        return 0;
    const Feeder feeder = feeder_of(trigger);
    StoredSource rows(feeder.source, trigger.tg_relation, trigger.tg_newtable);
    load_attached(feeder.history, *trigger.tg_trigger, trigger.tg_relation, rows);
    return 0;
}

// Finds now what would otherwise fail the first INSERT.
HEVO_FUNCTION(hevo_check_attachment) {
    const Oid table = history_argument(fcinfo);
    check_owns(table, "feed it by trigger");
    check_not_derived(table);
    const Reading reading = reading_of(text_argument(fcinfo, 2), text_argument(fcinfo, 3), text_argument(fcinfo, 4));
    const char *name = qualified_name(PG_ARGISNULL(1) ? InvalidOid : PG_GETARG_OID(1));
    const QuerySource staged(name, psprintf("SELECT * FROM %s", name), true);
    if (reading.format != nullptr) {
        message_column(name, staged.layout());
    } else {
        check_holds_no_versions(staged);
        RowDecoder(staged).new_columns(open_history(table, AccessShareLock));
    }
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_complete_attachment) {
    finish_attaching(PG_GETARG_OID(0), NameStr(*PG_GETARG_NAME(1)));
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_keep_attached) {
    keep_attached(event_trigger_of(fcinfo).parsetree);
    PG_RETURN_VOID();
}

} // namespace hevo
