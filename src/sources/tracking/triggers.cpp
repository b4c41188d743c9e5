#include "sources/tracking/triggers.h"

#include "catalog/cache.h"
#include "catalog/feeders.h"
#include "catalog/rights.h"
#include "pg/nodes.h"
#include "pg/owner.h"
#include "pg/scan.h"
#include "pg/settings.h"
#include "sources/tracking/capture.h"
#include "sources/tracking/revival.h"
#include "sources/tracking/tracked_schema.h"

extern "C" {
#include "catalog/dependency.h"
#include "catalog/partition.h"
}

namespace hevo {
namespace {

struct Watched {
    int16 event;
    const char *word;
};

constexpr std::array<Watched, 3> kRowEvents{
    {{TRIGGER_TYPE_INSERT, "insert"}, {TRIGGER_TYPE_UPDATE, "update"}, {TRIGGER_TYPE_DELETE, "delete"}}};
constexpr Watched kTruncate{TRIGGER_TYPE_TRUNCATE, "truncate"};

pg_uuid_t id_of(const Tracking &tracking) {
    const std::optional<pg_uuid_t> id = find_history_id(tracking.history);
    if (!id)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("%s is not a history", qualified_name(tracking.history)));
    return *id;
}

// That of the table's present trigger, if it has one, which its owner may have renamed.
const char *trigger_name(Oid table, const Watched &watched, const pg_uuid_t &id) {
    const char *name = psprintf("hevo_%s_%s", watched.word,
                                c_string(view_of(hex_text({reinterpret_cast<const char *>(id.data), UUID_LEN}))));
    each_tracking_trigger(table, id, [&](const TrackingTrigger &trigger) {
        if ((trigger.form.tgtype & watched.event) != 0)
            name = pstrdup(NameStr(trigger.form.tgname));
    });
    return name;
}

// Not by SQL, where only the table's owner can make a trigger fire in a replica's session too. PostgreSQL copies a row
// trigger to the partitions, and checks the TRIGGER privilege.
void create_trigger(Oid table, const char *name, int16 event, const pg_uuid_t &id, char fires = TRIGGER_FIRES_ALWAYS) {
    CreateTrigStmt *statement = makeNode(CreateTrigStmt);
    statement->replace = true;
    statement->trigname = pstrdup(name);
    statement->args = list_of({makeString(DatumGetCString(DirectFunctionCall1(uuid_out, PointerGetDatum(&id))))});
    statement->row = event != TRIGGER_TYPE_TRUNCATE;
    statement->timing = statement->row ? TRIGGER_TYPE_AFTER : TRIGGER_TYPE_BEFORE;
    statement->events = event;
    CreateTriggerFiringOn(statement, "", table, InvalidOid, InvalidOid, InvalidOid, tracking_function(), InvalidOid,
                          nullptr, false, false, fires);
    CommandCounterIncrement();
}

void check_can_hold_rows(const Tracking &tracking, Oid member) {
    const char *name = qualified_name(member);
    if (get_rel_relkind(member) == RELKIND_FOREIGN_TABLE)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("history %s cannot track foreign table %s", qualified_name(tracking.history), name),
                errdetail("Its rows can change without a trigger."),
                errhint("Keep it out of %s, or take snapshots of that with hevo.load_snapshot.",
                        qualified_name(tracking.live)));
    const char persistence = get_rel_persistence(member);
    if (persistence == RELPERSISTENCE_TEMP)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("history %s cannot track temporary table %s", qualified_name(tracking.history), name),
                errdetail("It would lose its rows unrecorded."), errhint("Track an ordinary, logged table."));
    if (persistence == RELPERSISTENCE_UNLOGGED && get_rel_relkind(member) == RELKIND_RELATION)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("history %s cannot track unlogged table %s", qualified_name(tracking.history), name),
                errdetail("A crash would empty it unrecorded."),
                errhint("Make it a logged table, as ALTER TABLE %s SET LOGGED does.", name));
}

// For the table, or a partition that joins it. A statement trigger is not copied to partitions.
void watch_truncation(const Tracking &tracking, Oid table) {
    const pg_uuid_t id = id_of(tracking);
    for (const Oid member : table_tree(table, ShareRowExclusiveLock)) {
        check_can_hold_rows(tracking, member);
        create_trigger(member, trigger_name(member, kTruncate, id), kTruncate.event, id);
    }
}

// From the table, or a partition that leaves it. The copies of a row trigger go with their original.
void drop_triggers_of(const Tracking &tracking, Oid table) {
    const pg_uuid_t id = id_of(tracking);
    ObjectAddresses *triggers = new_object_addresses();
    LockRelationOid(table, AccessExclusiveLock);
    for (const Oid member : table_tree(table, AccessExclusiveLock))
        each_tracking_trigger(member, id, [&](const TrackingTrigger &trigger) {
            const ObjectAddress address{TriggerRelationId, trigger.form.oid, 0};
            if (!OidIsValid(trigger.form.tgparentid))
                add_exact_object_address(&address, triggers);
        });
    performMultipleDeletions(triggers, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
    CommandCounterIncrement();
}

void check_has_no_heirs(Oid live) {
    const bool inherits = !get_rel_relispartition(live) && has_superclass(live);
    if (inherits || (get_rel_relkind(live) == RELKIND_RELATION && find_inheritance_children(live, NoLock) != NIL))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot track %s, which takes part in inheritance", qualified_name(live)),
                errdetail("A parent shows its children's rows, and no key holds across them."),
                errhint("Take snapshots of it with hevo.load_snapshot, or use declarative partitioning."));
}

} // namespace

void check_owner_can_write(const Tracking &tracking) {
    constexpr AclMode kToLoad = ACL_SELECT | ACL_INSERT | ACL_UPDATE | ACL_DELETE;
    const Oid history = tracking.history;
    const Oid owner = owner_of(tracking.live);
    bool can_write = false;
    run_as_owner(tracking.live, [&] {
        can_write = may_read_every_row(history) && pg_class_aclmask(history, owner, kToLoad, ACLMASK_ALL) == kToLoad;
    });
    if (can_write)
        return;
    const char *role = quote_identifier(GetUserNameFromId(owner, false));
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("role %s, as the owner of %s, could not write its history %s", role, qualified_name(tracking.live),
                   qualified_name(history)),
            errdetail("It needs USAGE on the history's schema, and SELECT, INSERT, UPDATE and DELETE on the history, "
                      "with no row-level security that applies to it."),
            errhint("Give both tables one owner, as with ALTER TABLE %s OWNER TO %s, or grant those rights.",
                    qualified_name(history), role));
}

void create_triggers(const Tracking &tracking) {
    LockRelationOid(tracking.live, ShareRowExclusiveLock);
    check_has_no_heirs(tracking.live);
    check_owner_can_write(tracking);
    watch_truncation(tracking, tracking.live);
    const pg_uuid_t id = id_of(tracking);
    for (const Watched &watched : kRowEvents)
        create_trigger(tracking.live, trigger_name(tracking.live, watched, id), watched.event, id);
    copy_settings(tracking.history);
}

void drop_triggers(const Tracking &tracking) {
    drop_triggers_of(tracking, tracking.live);
}

void start_tracking(const Tracking &tracking) {
    create_triggers(tracking);
    PendingChanges::of(tracking).catch_up(feeding_role(tracking.history, owner_of(tracking.live)));
    PendingChanges::of(tracking).note_trigger_change();
}

void stop_tracking(const Tracking &tracking, Oid requester) {
    drop_triggers(tracking);
    retire_at_flush(tracking, requester);
}

void update_trigger(Oid trigger) {
    const TrackingTrigger *found = find_tracking_trigger(trigger);
    if (found == nullptr || TRIGGER_FOR_ROW(found->form.tgtype))
        return;
    const FormData_pg_trigger &form = found->form;
    create_trigger(form.tgrelid, NameStr(form.tgname), static_cast<int16>(form.tgtype & TRIGGER_TYPE_EVENT_MASK),
                   found->history_id,
                   form.tgenabled == TRIGGER_FIRES_ON_ORIGIN ? TRIGGER_FIRES_ALWAYS : form.tgenabled);
    // That for TRUNCATE is still a statement trigger, in a dump that may go on to bring its own copy.
    if (const Oid history = find_history(found->history_id); OidIsValid(history) && !TRIGGER_FOR_TRUNCATE(form.tgtype))
        copy_settings(history);
}

namespace {

// ENABLE TRIGGER leaves a trigger off in a replica's session. Returns whether any was in that state.
bool make_fire_always(Oid table) {
    bool has_changed = false;
    Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
    for (const Oid member : table_tree(table, NoLock))
        each_tracking_trigger(member, [&](const TrackingTrigger &trigger) {
            if (trigger.form.tgenabled != TRIGGER_FIRES_ON_ORIGIN)
                return;
            HeapTuple row = heap_copytuple(trigger.row);
            reinterpret_cast<Form_pg_trigger>(GETSTRUCT(row))->tgenabled = TRIGGER_FIRES_ALWAYS;
            CatalogTupleUpdate(catalog, &row->t_self, row);
            CacheInvalidateRelcacheByRelid(member);
            has_changed = true;
        });
    table_close(catalog, RowExclusiveLock);
    CommandCounterIncrement();
    return has_changed;
}

bool has_trigger_named(Oid table, const char *name) {
    bool has_one = false;
    each_tracking_trigger(
        table, [&](const TrackingTrigger &trigger) { has_one |= same_name(NameStr(trigger.form.tgname), name); });
    return has_one;
}

// A restore of the data alone disables and enables the triggers around each table's rows, and fills the history
// earlier or later. Only a history that has been filled can be compared with the table, and only a plain table is
// filled in one step.
bool is_still_being_restored(const Tracking &tracking) {
    if (get_rel_relkind(tracking.live) != RELKIND_RELATION || get_rel_relkind(tracking.history) != RELKIND_RELATION)
        return true;
    Relation history = table_open(tracking.history, AccessShareLock);
    TableScanDesc scan = table_beginscan(history, GetActiveSnapshot(), 0, nullptr);
    TupleTableSlot *row = table_slot_create(history, nullptr);
    const bool is_empty = !table_scan_getnextslot(scan, ForwardScanDirection, row);
    ExecDropSingleTupleTableSlot(row);
    table_endscan(scan);
    table_close(history, AccessShareLock);
    return is_empty;
}

void catch_up(const Tracking &tracking, Oid requester) {
    PendingChanges::of(tracking).note_trigger_change();
    if (are_triggers_on(tracking))
        PendingChanges::of(tracking).catch_up(requester);
}

void after_enabling(Oid table, const AlterTableCmd &command, bool has_enabled) {
    // These are the two ways in which a dump enables a trigger.
    const bool is_restore =
        settings::is_restoring() && (command.subtype == AT_EnableAlwaysTrig || command.subtype == AT_EnableTrigAll);
    if (command.name != nullptr ? !has_trigger_named(table, command.name) : !has_enabled)
        return;
    for (const Tracking &tracking : trackings_around(table))
        if (!is_restore)
            catch_up(tracking, owner_of(tracking.live));
        else if (command.subtype == AT_EnableTrigAll && !is_still_being_restored(tracking))
            PendingChanges::of(tracking).catch_up();
}

void after_disabling(Oid table) {
    for (const Tracking &tracking : settings::is_restoring() ? Span<const Tracking>() : trackings_around(table))
        PendingChanges::of(tracking).note_trigger_change();
}

// A dump makes its triggers one by one, and its histories are complete without our help.
void after_trigger_made(Oid trigger) {
    const TrackingTrigger *made = find_tracking_trigger(trigger);
    if (made == nullptr)
        return;
    update_trigger(trigger);
    make_fire_always(made->form.tgrelid);
    const Tracking tracking{tracked_root(made->form.tgrelid, made->history_id), find_history(made->history_id)};
    if (OidIsValid(tracking.history) && !settings::is_restoring())
        catch_up(tracking, feeding_role(tracking.history, owner_of(tracking.live)));
}

void after_attaching(Oid parent, Oid partition) {
    const Span<const Tracking> trackings = trackings_over(parent);
    if (trackings.empty())
        return;
    for (const Tracking &tracking : trackings)
        note_attached_partition(tracking.live, partition);
    for (const Oid member : table_tree(partition, NoLock))
        for (const Tracking &own : trackings_of_table(member))
            stop_tracking(own, owner_of(member));
    for (const Tracking &tracking : trackings) {
        watch_truncation(tracking, partition);
        each_leaf(partition, [&](Relation leaf) { Capture(tracking, leaf).add_all_rows(); });
    }
}

void close_records_of(const Tracking &tracking, Oid partition) {
    each_leaf(partition, [&](Relation leaf) { Capture(tracking, leaf).add_all_departures(); });
    for (const Oid member : table_tree(partition, NoLock))
        if (get_rel_relkind(member) == RELKIND_PARTITIONED_TABLE)
            PendingChanges::of(tracking).note_emptied(member);
}

void after_detaching(Oid parent, Oid partition) {
    for (const Tracking &tracking : trackings_over(parent)) {
        close_records_of(tracking, partition);
        drop_triggers_of(tracking, partition);
    }
    note_detached_partition(parent, partition);
}

// The statement has it locked.
Oid partition_in(const AlterTableCmd &command) {
    return RangeVarGetRelid(castNode(PartitionCmd, command.def)->name, NoLock, false);
}

void after_altering(Oid table, const AlterTableCmd &command) {
    switch (command.subtype) {
    case AT_AttachPartition:
        if (get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE)
            after_attaching(table, partition_in(command));
        break;
    case AT_DetachPartition:
    case AT_DetachPartitionFinalize:
        after_detaching(table, partition_in(command));
        break;
    case AT_EnableTrig:
    case AT_EnableAlwaysTrig:
    case AT_EnableTrigAll:
    case AT_EnableTrigUser:
        after_enabling(table, command, make_fire_always(table));
        break;
    case AT_EnableReplicaTrig:
    case AT_DisableTrig:
    case AT_DisableTrigAll:
    case AT_DisableTrigUser:
        after_disabling(table);
        break;
    default:
        break;
    }
}

} // namespace

void after_command(const CollectedCommand &command) {
    if (command.type == SCT_AlterTable) {
        for (const CollectedATSubcmd *part : items<CollectedATSubcmd>(command.d.alterTable.subcmds))
            after_altering(command.d.alterTable.objectId, *castNode(AlterTableCmd, part->parsetree));
    } else if (command.type == SCT_Simple) {
        const Oid made = command.d.simple.address.objectId;
        if (IsA(command.parsetree, CreateTrigStmt))
            after_trigger_made(made);
        else if ((IsA(command.parsetree, CreateStmt) || IsA(command.parsetree, CreateForeignTableStmt)) &&
                 get_rel_relispartition(made))
            for (const Tracking &tracking : trackings_over(made))
                watch_truncation(tracking, made);
    }
}

// Spares the usual DROP of a partition the comparison of the whole table that after_trigger_dropped() falls back on.
void before_drop(const DropStmt &statement) {
    for (List *parts : items<List>(statement.objects)) {
        const RangeVar *name = makeRangeVarFromNameList(parts);
        const Oid table = RangeVarGetRelid(name, NoLock, true);
        if (!OidIsValid(table) || !get_rel_relispartition(table) || !compat::owns_table(table))
            continue;
        const Oid parent = get_partition_parent(table, true);
        if (trackings_over(parent).empty())
            continue;
        // In the order in which DROP will lock them.
        LockRelationOid(parent, AccessExclusiveLock);
        if (RangeVarGetRelid(name, AccessExclusiveLock, true) != table || !get_rel_relispartition(table) ||
            get_partition_parent(table, true) != parent)
            continue;
        table_tree(table, AccessExclusiveLock);
        for (const Tracking &tracking : trackings_over(parent))
            close_records_of(tracking, table);
    }
}

// A table that is gone is known by its triggers. Their names would prove nothing, since anyone can use them.
void after_trigger_dropped(Oid trigger) {
    const TrackingTrigger *dropped = find_dropped_tracking_trigger(trigger);
    const Oid history = dropped != nullptr ? find_history(dropped->history_id) : InvalidOid;
    if (!OidIsValid(history))
        return;
    const Oid table = dropped->form.tgrelid;
    const bool is_copy = OidIsValid(dropped->form.tgparentid);
    if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table))) {
        if (!is_copy && !settings::is_restoring())
            PendingChanges::of({tracked_root(table, dropped->history_id), history}).note_trigger_change();
    } else if (!is_copy && TRIGGER_FOR_ROW(dropped->form.tgtype)) {
        retire_at_flush({table, history}, GetUserId());
    } else if (is_copy && TRIGGER_FOR_DELETE(dropped->form.tgtype)) {
        for (const Tracking &tracking : trackings_into(history))
            if (!PendingChanges::of(tracking).ends_emptied(table))
                reread_at_flush(tracking);
    }
}

} // namespace hevo
