// The trigger of hevo.attach, and the check that comes before it is made.

#include "api/call.h"
#include "catalog/cache.h"
#include "catalog/feeders.h"
#include "catalog/rights.h"
#include "sources/feeds/feed_decoder.h"
#include "sources/loading/changes.h"
#include "sources/rows/row_decoder.h"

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

HEVO_FUNCTION(hevo_load_inserted) {
    const TriggerData &trigger = statement_trigger(fcinfo, 4, "hevo.attach");
    if (trigger.tg_newtable == nullptr)
        refuse_call("hevo.attach");
    char *const *arguments = trigger.tg_trigger->tgargs;
    Relation staged = trigger.tg_relation;
    const Feeder feeder = feeder_of(trigger);
    if (!has_history(feeder, trigger))
        return 0;
    StoredSource rows(feeder.source, staged, trigger.tg_newtable);
    Request request{feeder.history, &rows, reading_of(arguments[1], arguments[2], arguments[3])};
    request.reading.is_attached = true;
    request.logged_source = rows.name();
    run_as_feeder(request.history, staged, [&] { load_changes(request); });
    return 0;
}

// Finds now what would otherwise fail the first INSERT.
HEVO_FUNCTION(hevo_check_attachment) {
    const Oid table = history_argument(fcinfo);
    check_owns(table, "feed it by trigger");
    const Reading reading = reading_of(text_argument(fcinfo, 2), text_argument(fcinfo, 3), text_argument(fcinfo, 4));
    const char *name = qualified_name(PG_ARGISNULL(1) ? InvalidOid : PG_GETARG_OID(1));
    const QuerySource staged(name, psprintf("SELECT * FROM %s", name), true);
    if (reading.format != nullptr)
        message_column(name, staged.layout());
    else
        RowDecoder(staged).new_columns(open_history(table, AccessShareLock));
    PG_RETURN_VOID();
}

} // namespace hevo
