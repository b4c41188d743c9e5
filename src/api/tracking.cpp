// What SQL calls to track a table: its triggers, the event triggers, and the steps of hevo.track and hevo.detach.

#include "api/call.h"
#include "catalog/cache.h"
#include "catalog/coverage.h"
#include "catalog/feeders.h"
#include "catalog/rights.h"
#include "catalog/tables.h"
#include "engine/safe_time.h"
#include "pg/owner.h"
#include "pg/sql.h"
#include "sources/rows/times.h"
#include "sources/snapshots/snapshot.h"
#include "sources/tracking/capture.h"
#include "sources/tracking/live_table.h"
#include "sources/tracking/recorder.h"
#include "sources/tracking/revival.h"
#include "sources/tracking/triggers.h"

namespace hevo {
namespace {

[[noreturn]] void refuse_call() {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("this function serves only the triggers that hevo.track makes"),
            errhint("Drop the trigger, and call hevo.track."));
}

Tracking find_tracking(const TriggerData &trigger) {
    check_catalog_version();
    const char *id_text = trigger.tg_trigger->tgargs[0];
    const pg_uuid_t id = *DatumGetUUIDP(parsed(id_text, UUIDOID));
    if (!OidIsValid(find_history(id)))
        revive_histories();
    const Tracking tracking{tracked_root(RelationGetRelid(trigger.tg_relation), id), find_history(id)};
    if (!OidIsValid(tracking.history))
        ereport(
            ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("cannot record the changes to %s", qualified_name(tracking.live)),
            errdetail("Its triggers feed a history that this database lacks, as after a restore of the table alone."),
            errhint("Drop the table's triggers whose argument is '%s'. hevo.track makes new ones.", id_text));
    return tracking;
}

Tracking tracking_of(const TriggerData &trigger) {
    static std::array<Cached<Tracking>, 61> recent;
    const Oid id = trigger.tg_trigger->tgoid;
    return recent[id % recent.size()].get([&] { return find_tracking(trigger); }, id);
}

// For a role that may feed the history from the table.
Tracking tracking_to_start(FunctionCallInfo fcinfo) {
    const Tracking tracking{PG_GETARG_OID(1), PG_GETARG_OID(0)};
    check_may_write("hevo.track()");
    check_owns(tracking.history, "feed it by trigger");
    check_not_derived(tracking.history);
    check_may_read(tracking.live);
    check_no_row_security(tracking.live);
    return tracking;
}

// Returns nothing unless the history tracks the table, which the role then has the right to end.
std::optional<Tracking> tracking_to_end(FunctionCallInfo fcinfo) {
    const Tracking tracking{PG_GETARG_OID(1), PG_GETARG_OID(0)};
    check_may_write("hevo.detach()");
    check_owns(tracking.history, "detach it");
    const Span<const Tracking> trackings = trackings_of_table(tracking.live);
    return std::count(trackings.begin(), trackings.end(), tracking) > 0 ? std::optional(tracking) : std::nullopt;
}

} // namespace

HEVO_FUNCTION(hevo_record_changes) {
    const auto *trigger = reinterpret_cast<TriggerData *>(fcinfo->context);
    if (!CALLED_AS_TRIGGER(fcinfo) || trigger->tg_trigger->tgnargs != 1)
        refuse_call();
    Relation table = trigger->tg_relation;
    auto *capture = static_cast<Capture *>(fcinfo->flinfo->fn_extra);
    if (capture == nullptr) {
        if (is_partition_being_restored(table))
            return 0;
        check_not_restoring_data(table);
        const Tracking tracking = tracking_of(*trigger);
        fcinfo->flinfo->fn_extra = capture =
            in_context(fcinfo->flinfo->fn_mcxt, [&] { return make<Capture>(tracking, table); });
    }

    const TriggerEvent event = trigger->tg_event;
    const bool is_truncate = TRIGGER_FIRED_BY_TRUNCATE(event) && TRIGGER_FIRED_BEFORE(event);
    if (TRIGGER_FIRED_FOR_ROW(event) && TRIGGER_FIRED_AFTER(event) && table->rd_rel->relkind == RELKIND_RELATION)
        capture->add_change(*trigger);
    else if (!is_truncate)
        refuse_call();
    else if (table->rd_rel->relkind == RELKIND_RELATION) // each partition has a trigger of its own
        capture->add_all_departures();
    return 0;
}

HEVO_FUNCTION(hevo_note_late_settings) {
    note_late_settings();
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_flush) {
    flush();
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_create_tracking_triggers) {
    const Tracking tracking = tracking_to_start(fcinfo);
    create_triggers(tracking);
    flush_history(tracking.history);
    PG_RETURN_VOID();
}

// The third argument says that the history has events in the future.
HEVO_FUNCTION(hevo_copy_tracked_table) {
    const Tracking tracking = tracking_to_start(fcinfo);
    Relation live = table_open(tracking.live, AccessShareLock);
    const History *history = &open_history(tracking.history, ExclusiveLock);
    const Time at = next_safe_time(*history, wait_for_safe_time({&history, 1}));

    LiveSource rows(live);
    Request request{tracking.history, &rows, reading_of(nullptr, nullptr, nullptr), at};
    request.is_live = true;
    request.logged_source = rows.name();
    load_snapshot(request, true);
    begin_coverage(tracking.history, millisecond_of(at));

    // A snapshot neither overrules later events, nor minds a row that comes twice.
    const bool is_unique = is_key_unique(open_history(tracking.history, AccessShareLock), live);
    table_close(live, NoLock);
    if (PG_GETARG_BOOL(2) || !is_unique) {
        PendingChanges::of(tracking).catch_up(feeding_role(tracking.history, owner_of(tracking.live)));
        flush_history(tracking.history);
    }
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_detach_tracked_table) {
    const std::optional<Tracking> tracking = tracking_to_end(fcinfo);
    if (!tracking)
        PG_RETURN_BOOL(false);
    drop_triggers(*tracking);
    if (trackings_into(tracking->history).empty())
        end_coverage(tracking->history, Lapse::Cause::Detached, GetCurrentTimestamp());
    PG_RETURN_BOOL(true);
}

HEVO_FUNCTION(hevo_start_tracking) {
    start_tracking(tracking_to_start(fcinfo));
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_stop_tracking) {
    if (const std::optional<Tracking> tracking = tracking_to_end(fcinfo))
        stop_tracking(*tracking, owner_of(tracking->history));
    PG_RETURN_VOID();
}

HEVO_FUNCTION(hevo_next_safe_time) {
    check_may_read(PG_GETARG_OID(0));
    const Time clock = PG_GETARG_TIMESTAMPTZ(1);
    check_event_time(clock);
    PG_RETURN_TIMESTAMPTZ(next_safe_time(open_history(PG_GETARG_OID(0), AccessShareLock), clock));
}

HEVO_FUNCTION(hevo_tracked_root) {
    PG_RETURN_OID(tracked_root(PG_GETARG_OID(0), *PG_GETARG_UUID_P(1)));
}

HEVO_FUNCTION(hevo_are_triggers_on) {
    PG_RETURN_BOOL(are_triggers_on({PG_GETARG_OID(1), PG_GETARG_OID(0)}));
}

// It makes a trigger as it would be had it been made today, and takes the TRIGGER privilege.
HEVO_FUNCTION(hevo_update_tracking_trigger) {
    update_trigger(PG_GETARG_OID(0));
    PG_RETURN_VOID();
}

// It keeps the search_path of the statement, by which a restore is known.
HEVO_FUNCTION(hevo_record_ddl) {
    const EventTriggerData &trigger = event_trigger_of(fcinfo);
    if (same_name(trigger.event, "sql_drop")) {
        for (const Datum dropped : first_column_of("SELECT objid FROM pg_catalog.pg_event_trigger_dropped_objects() "
                                                   "WHERE object_type OPERATOR(pg_catalog.=) 'trigger'"))
            after_trigger_dropped(DatumGetObjectId(dropped));
    } else if (same_name(trigger.event, "ddl_command_end")) {
        for (const Datum command : first_column_of("SELECT command FROM pg_catalog.pg_event_trigger_ddl_commands()"))
            after_command(*reinterpret_cast<const CollectedCommand *>(DatumGetPointer(command)));
    } else {
        revive_histories_if_none();
        if (IsA(trigger.parsetree, DropStmt))
            before_drop(*castNode(DropStmt, trigger.parsetree));
    }
    PG_RETURN_VOID();
}

} // namespace hevo
