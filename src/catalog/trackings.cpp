#include "catalog/trackings.h"

#include "catalog/history.h"

extern "C" {
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

// With InvalidOid, those of all tables. The visitor gets the id of the trigger's history.
void each_tracking_trigger(Oid live, Callback<const FormData_pg_trigger &, const pg_uuid_t &> visit) {
    const Oid function = GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("record_changes"),
                                         PointerGetDatum(buildoidvector(nullptr, 0)),
                                         ObjectIdGetDatum(get_namespace_oid("hevo_internal", false)));
    Relation catalog = table_open(TriggerRelationId, AccessShareLock);
    ScanKeyData key;
    ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(live));
    SysScanDesc scan =
        systable_beginscan(catalog, TriggerRelidNameIndexId, OidIsValid(live), nullptr, OidIsValid(live) ? 1 : 0, &key);
    while (HeapTuple row = systable_getnext(scan)) {
        const auto &trigger = *reinterpret_cast<Form_pg_trigger>(GETSTRUCT(row));
        if (trigger.tgfoid != function || trigger.tgnargs != 1)
            continue;
        bool is_null;
        const Datum argument = heap_getattr(row, Anum_pg_trigger_tgargs, RelationGetDescr(catalog), &is_null);
        visit(trigger, *DatumGetUUIDP(DirectFunctionCall1(uuid_in, CStringGetDatum(c_string(view_of(argument))))));
    }
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
}

void add_once(Vector<Tracking> &trackings, Tracking added) {
    if (OidIsValid(added.history) && std::none_of(trackings.begin(), trackings.end(), [&](const Tracking &other) {
            return other.live == added.live && other.history == added.history;
        }))
        trackings.push(added);
}

bool is_made_of(Oid table, Oid type) {
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
    if (!HeapTupleIsValid(row))
        return false;
    const bool is_of_type = reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->reloftype == type;
    ReleaseSysCache(row);
    return is_of_type;
}

} // namespace

Span<const Tracking> trackings_of_table(Oid live) {
    Vector<Tracking> trackings = make_vector<Tracking>();
    const bool is_type = get_rel_relkind(live) == RELKIND_COMPOSITE_TYPE;
    if (OidIsValid(live))
        each_tracking_trigger(is_type ? InvalidOid : live,
                              [&](const FormData_pg_trigger &trigger, const pg_uuid_t &id) {
                                  if (!is_type || is_made_of(trigger.tgrelid, get_rel_type_id(live)))
                                      add_once(trackings, {trigger.tgrelid, find_history(id)});
                              });
    return trackings;
}

Span<const Tracking> trackings_into(Oid history) {
    Vector<Tracking> trackings = make_vector<Tracking>();
    if (const std::optional<pg_uuid_t> wanted = find_history_id(history))
        each_tracking_trigger(InvalidOid, [&](const FormData_pg_trigger &trigger, const pg_uuid_t &id) {
            if (memcmp(id.data, wanted->data, UUID_LEN) == 0)
                add_once(trackings, {trigger.tgrelid, history});
        });
    return trackings;
}

bool are_triggers_enabled(Oid live) {
    bool are_enabled = true;
    each_tracking_trigger(live, [&](const FormData_pg_trigger &trigger, const pg_uuid_t & /*id*/) {
        are_enabled &= trigger.tgenabled == TRIGGER_FIRES_ON_ORIGIN || trigger.tgenabled == TRIGGER_FIRES_ALWAYS;
    });
    return are_enabled;
}

} // namespace hevo
