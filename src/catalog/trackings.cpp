#include "catalog/trackings.h"

#include "catalog/history.h"
#include "catalog/tables.h"

extern "C" {
#include "catalog/partition.h"
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

// With no index, all of them.
void scan_triggers(Oid index, AttrNumber column, Oid value, Snapshot snapshot,
                   Callback<const TrackingTrigger &> visit) {
    const Oid function = tracking_function();
    Relation catalog = table_open(TriggerRelationId, AccessShareLock);
    ScanKeyData key;
    ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
    SysScanDesc scan = systable_beginscan(catalog, index, OidIsValid(index), snapshot, OidIsValid(index) ? 1 : 0, &key);
    while (HeapTuple row = systable_getnext(scan)) {
        const auto &form = *reinterpret_cast<Form_pg_trigger>(GETSTRUCT(row));
        if (form.tgfoid != function || form.tgnargs != 1)
            continue;
        bool is_null;
        const Datum argument = heap_getattr(row, Anum_pg_trigger_tgargs, RelationGetDescr(catalog), &is_null);
        visit({row, form, *DatumGetUUIDP(DirectFunctionCall1(uuid_in, CStringGetDatum(c_string(view_of(argument)))))});
    }
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
}

const TrackingTrigger *copy_of(const TrackingTrigger &trigger) {
    HeapTuple row = heap_copytuple(trigger.row);
    return make<TrackingTrigger>(
        TrackingTrigger{row, *reinterpret_cast<Form_pg_trigger>(GETSTRUCT(row)), trigger.history_id});
}

template <typename Test> Span<const Tracking> trackings_of_triggers(Oid table, Test is_wanted) {
    Vector<Tracking> trackings = make_vector<Tracking>();
    each_tracking_trigger(table, [&](const TrackingTrigger &trigger) {
        if (OidIsValid(trigger.form.tgparentid) || !is_wanted(trigger))
            return;
        const Tracking found{trigger.form.tgrelid, find_history(trigger.history_id)};
        if (OidIsValid(found.history) && std::count(trackings.begin(), trackings.end(), found) == 0 &&
            tracked_root(found.live, trigger.history_id) == found.live)
            trackings.push(found);
    });
    return trackings;
}

bool is_made_of(Oid table, Oid type) {
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
    if (!HeapTupleIsValid(row))
        return false;
    const bool is_of_type = reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->reloftype == type;
    ReleaseSysCache(row);
    return is_of_type;
}

bool same_id(const pg_uuid_t &left, const pg_uuid_t &right) {
    return memcmp(left.data, right.data, UUID_LEN) == 0;
}

Span<const Oid> oids_in(const List *list) {
    const Span<Oid> oids = make_array<Oid>(list_length(list));
    for (int i = 0; i < oids.size(); i++)
        oids[i] = list_nth_oid(list, i);
    return oids;
}

// The table, and then those that it is a partition of, upwards.
Span<const Oid> lineage_of(Oid table) {
    return oids_in(lcons_oid(table, get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL));
}

} // namespace

Oid tracking_function() {
    return private_function("record_changes");
}

void each_tracking_trigger(Oid table, Callback<const TrackingTrigger &> visit) {
    scan_triggers(OidIsValid(table) ? TriggerRelidNameIndexId : InvalidOid, Anum_pg_trigger_tgrelid, table, nullptr,
                  visit);
}

void each_tracking_trigger(Oid table, const pg_uuid_t &history_id, Callback<const TrackingTrigger &> visit) {
    each_tracking_trigger(table, [&](const TrackingTrigger &trigger) {
        if (same_id(trigger.history_id, history_id))
            visit(trigger);
    });
}

const TrackingTrigger *find_tracking_trigger(Oid trigger) {
    const TrackingTrigger *found = nullptr;
    scan_triggers(TriggerOidIndexId, Anum_pg_trigger_oid, trigger, nullptr,
                  [&](const TrackingTrigger &one) { found = copy_of(one); });
    return found;
}

const TrackingTrigger *find_dropped_tracking_trigger(Oid trigger) {
    const TrackingTrigger *found = nullptr;
    scan_triggers(TriggerOidIndexId, Anum_pg_trigger_oid, trigger, SnapshotAny, [&](const TrackingTrigger &one) {
        if (TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmax(one.row->t_data)))
            found = copy_of(one);
    });
    return found;
}

Oid tracked_root(Oid table, const pg_uuid_t &history_id) {
    Oid root = table;
    const Span<const Oid> lineage = lineage_of(table);
    for (const Oid ancestor : lineage.part(1, lineage.size()))
        each_tracking_trigger(ancestor, history_id, [&](const TrackingTrigger & /*trigger*/) { root = ancestor; });
    return root;
}

Span<const Oid> table_tree(Oid table, LOCKMODE mode) {
    return oids_in(get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE ? find_all_inheritors(table, mode, nullptr)
                                                                       : lappend_oid(NIL, table));
}

Span<const Tracking> trackings_of_table(Oid live) {
    if (!OidIsValid(live))
        return {};
    const bool is_type = get_rel_relkind(live) == RELKIND_COMPOSITE_TYPE;
    return trackings_of_triggers(is_type ? InvalidOid : live, [&](const TrackingTrigger &trigger) {
        return !is_type || is_made_of(trigger.form.tgrelid, get_rel_type_id(live));
    });
}

Span<const Tracking> trackings_into(Oid history) {
    const std::optional<pg_uuid_t> id = find_history_id(history);
    if (!id)
        return {};
    return trackings_of_triggers(InvalidOid,
                                 [&](const TrackingTrigger &trigger) { return same_id(trigger.history_id, *id); });
}

Span<const Tracking> trackings_over(Oid table) {
    Vector<Tracking> trackings = make_vector<Tracking>();
    for (const Oid member : lineage_of(table))
        for (const Tracking &tracking : trackings_of_table(member))
            trackings.push(tracking);
    return trackings;
}

Span<const Tracking> trackings_around(Oid table) {
    Vector<Tracking> trackings = make_vector<Tracking>();
    for (const Tracking &tracking : trackings_over(table))
        trackings.push(tracking);
    for (const Oid member : table_tree(table, NoLock))
        for (const Tracking &tracking : member != table ? trackings_of_table(member) : Span<const Tracking>())
            trackings.push(tracking);
    return trackings;
}

bool are_triggers_on(const Tracking &tracking) {
    constexpr int kAllEvents = TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE | TRIGGER_TYPE_TRUNCATE;
    const std::optional<pg_uuid_t> id = find_history_id(tracking.history);
    const Span<const Oid> tree = table_tree(tracking.live, NoLock);
    return id && std::all_of(tree.begin(), tree.end(), [&](Oid member) {
               int events = 0;
               each_tracking_trigger(member, *id, [&](const TrackingTrigger &trigger) {
                   if (trigger.form.tgenabled == TRIGGER_FIRES_ALWAYS ||
                       trigger.form.tgenabled == TRIGGER_FIRES_ON_ORIGIN)
                       events |= trigger.form.tgtype;
               });
               return (events & kAllEvents) == kAllEvents;
           });
}

} // namespace hevo
