#include "audit/later_loads.h"

namespace hevo {

void refuse_moment(const History &history, Time moment, const char *reason) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("history %s no longer knows what it held at %s", history.name,
                   c_string(printed(TimestampTzGetDatum(moment), TIMESTAMPTZOID))),
            errdetail_internal("%s", reason),
            errhint("Ask about a later moment, or restore a dump. For all keys, give hevo.touched '-infinity'."));
}

LaterLoads::LaterLoads(const History &history, Time moment) {
    if (moment < history.log_begins_at)
        refuse_moment(history, moment, "Its log has been trimmed since, or the table truncated.");

    Vector<PastLoad> unloads = make_vector<PastLoad>();
    read_loads(history, [&](const PastLoad &load) {
        if (load.unloaded) {
            unloads.push(load);
        } else if (load.ended_at > moment && (load.oldest || load.kind == LoadKind::Adopt)) {
            loaded.push(load.id);
            oldest_loaded = std::min(oldest_loaded, load.oldest.value_or(kNever));
            has_adoption |= load.kind == LoadKind::Adopt;
        }
    });

    // Only the first unload of a load does anything.
    std::sort(unloads.begin(), unloads.end(), [](const PastLoad &left, const PastLoad &right) {
        return std::pair(left.unloaded, left.ended_at) < std::pair(right.unloaded, right.ended_at);
    });
    std::optional<LoadId> previous;
    for (const PastLoad &unload : unloads) {
        if (std::exchange(previous, unload.unloaded) == unload.unloaded || unload.ended_at <= moment)
            continue;
        const std::optional<PastLoad> load = find_load(history, *unload.unloaded);
        if (!load || !load->oldest)
            continue;
        if (load->ended_at > moment) {
            has_passing_load = true;
            continue;
        }
        const auto number = static_cast<long long>(load->id);
        if (!unload.retired_events)
            refuse_moment(history, moment, psprintf("Release 0.1.0 took load %lld back, and kept nothing.", number));
        if (*load->oldest < history.sealed_before)
            refuse_moment(history, moment, psprintf("Load %lld was taken back, and a seal has freed it.", number));
        unloaded.push(load->id);
    }
}

} // namespace hevo
