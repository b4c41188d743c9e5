// The second time axis: what a history held at an earlier moment.
//
// Every event is remembered with its load, and an unload retires what it takes out. So an earlier state is the preview
// of one merge, which takes out the later loads and brings back the events of those that were unloaded since.
#pragma once

#include "catalog/history.h"
#include "catalog/load_log.h"
#include "pg/guard.h"

namespace hevo {

// `layout` is that of the history's table.
void write_as_known(const History &history, Time moment, TupleDesc layout, Tuplestorestate *rows);

// The records that may have lost a version since with no write to another: its event was unloaded, or moved by the log.
void each_shortened_record(const History &history, Time moment, Callback<const Cell *> visit);

// What a history's log says has happened since a moment. The lists are in order of id, and leave out the loads that
// brought no event.
struct LaterLoads {
    Vector<LoadId> loaded = make_vector<LoadId>();   // ended after the moment
    Vector<LoadId> unloaded = make_vector<LoadId>(); // counted then, and have been taken back since
    Time oldest_loaded = kNever;                     // the time of their oldest event
    bool has_adoption = false;
    bool has_passing_load = false; // one that both came and was taken back since

    // Raises an error if the log, or the events of those that were taken back, are gone.
    LaterLoads(const History &history, Time moment);

    bool was_unloaded(LoadId load) const { return std::binary_search(unloaded.begin(), unloaded.end(), load); }
};

[[noreturn]] void refuse_moment(const History &history, Time moment, const char *reason);

} // namespace hevo
