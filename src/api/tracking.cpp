// The triggers of hevo.track, and its first copy.

#include "api/call.h"
#include "catalog/cache.h"
#include "catalog/feeders.h"
#include "catalog/rights.h"
#include "sources/snapshots/snapshot.h"
#include "sources/tracking/track.h"

namespace hevo {
namespace {

[[noreturn]] void refuse_call(const char *maker) {
    ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
            errmsg("this function serves only the triggers that %s makes", maker),
            errhint("Drop the trigger, and call %s.", maker));
}

TriggerData &statement_trigger(FunctionCallInfo fcinfo, int arguments, const char *maker) {
    auto *trigger = reinterpret_cast<TriggerData *>(fcinfo->context);
    if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_STATEMENT(trigger->tg_event) ||
        trigger->tg_trigger->tgnargs != arguments)
        refuse_call(maker);
    return *trigger;
}

// A dump of the schema alone has the triggers, but not the settings. Its tables must still take writes.
bool has_history(const Feeder &feeder, const TriggerData &trigger) {
    if (!OidIsValid(feeder.history))
        ereport(
            WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("the changes to %s are not recorded", feeder.source),
            errdetail("Trigger \"%s\" feeds a history whose settings this database lacks, as after a restore of the "
                      "schema alone.",
                      trigger.tg_trigger->tgname),
            errhint("Drop the trigger. To record changes again, take the history over with hevo.adopt, and call "
                    "hevo.attach or hevo.track."));
    return OidIsValid(feeder.history);
}

} // namespace

HEVO_FUNCTION(hevo_record_changes) {
    TriggerData &trigger = statement_trigger(fcinfo, 1, "hevo.track");
    const TriggerEvent event = trigger.tg_event;
    const bool needs_old = TRIGGER_FIRED_BY_UPDATE(event) || TRIGGER_FIRED_BY_DELETE(event);
    const bool needs_new = TRIGGER_FIRED_BY_UPDATE(event) || TRIGGER_FIRED_BY_INSERT(event);
    if (needs_old != (trigger.tg_oldtable != nullptr) || needs_new != (trigger.tg_newtable != nullptr))
        refuse_call("hevo.track");
    const Feeder feeder = feeder_of(trigger);
    if (has_history(feeder, trigger))
        run_as_feeder(feeder.history, trigger.tg_relation, [&] { record_statement(feeder, trigger); });
    return 0;
}

HEVO_FUNCTION(hevo_load_live) {
    const Oid history = PG_GETARG_OID(0);
    const Oid table = PG_GETARG_OID(1);
    check_may_write("hevo.track()");
    check_owns(history, "feed it by trigger");
    check_may_read(table);
    Relation live = table_open(table, AccessShareLock);
    check_no_row_security(table);

    LiveSource rows(live);
    Request request{history, &rows, reading_of(nullptr, nullptr, nullptr), PG_GETARG_TIMESTAMPTZ(2)};
    request.is_live = true;
    request.logged_source = rows.name();
    load_snapshot(request, true);
    table_close(live, NoLock);
    PG_RETURN_VOID();
}

} // namespace hevo
