// Reports of the versions that are written.
//
// Loads, unloads, tracking, prune and erase all write versions through a Writer, which reports each row. TRUNCATE and
// edits by hand do not, and their triggers report that anything may have changed.
#pragma once

#include "catalog/history.h"

namespace hevo {

// The rows have the history's own layout, with all columns at hand, so they give the record's key and values.
struct VersionWrite {
    const TupleTableSlot *former;  // nullptr for an insert
    const TupleTableSlot *present; // nullptr for a delete
    // The record's state is as it was outside [since, until). The span is empty if only bookkeeping changed.
    Time since;
    Time until;

    static VersionWrite of(const History &history, const TupleTableSlot *former, const TupleTableSlot *present);
};

class WriteWatcher {
public:
    // An index worker may be running, so this may insert rows and read, but neither update nor delete.
    virtual void note(const VersionWrite &write) = 0;
    virtual void note_anything_changed() = 0;
    virtual void finish() = 0;

protected:
    ~WriteWatcher() = default;
};

// Set by what lies above the engine. It makes a watcher in the present context, or returns nullptr if it needs none.
extern WriteWatcher *(*write_watcher_hook)(const History &history);

inline WriteWatcher *watcher_for(const History &history) {
    return write_watcher_hook != nullptr ? write_watcher_hook(history) : nullptr;
}

void report_anything_changed(const History &history);

} // namespace hevo
