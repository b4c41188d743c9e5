// The second time axis: what a history held at an earlier moment.
//
// Every event is remembered with its load, and an unload retires what it takes out. So an earlier state is the preview
// of one merge, which takes out the later loads and brings back the events of those that were unloaded since.
#pragma once

#include "catalog/history.h"
#include "pg/callback.h"

namespace hevo {

// `layout` is that of the history's table.
void write_as_known(const History &history, Time moment, TupleDesc layout, Tuplestorestate *rows);

// The records that may have lost a version since with no write to another: its event was unloaded, or moved by the log.
void each_shortened_record(const History &history, Time moment, Callback<const Cell *> visit);

} // namespace hevo
