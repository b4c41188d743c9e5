// The markers that a snapshot must know of, kept from one snapshot of an instant to the next.
//
// An instant may have a scope for each of thousands of tenants, and each load would otherwise read all the others. A
// snapshot takes its load id under the lock on the whole history, so those that have come since the last look are the
// ones with higher ids. Any other change to the markers ends the history's cached description, and this with it.
#pragma once

#include "catalog/scope.h"

namespace hevo {

class KnownMarkers {
public:
    // Those of at least the milliseconds from `first` to `last`, which include `at`. The caller has the whole history.
    // The result lasts until the next call.
    static KnownMarkers &of(const History &history, Time at, Time first, Time last);
    KnownMarkers(const History &history, Time at, Time first, Time last);

    // Raises an error if a snapshot at that instant may overlap this one. Returns the load of one with the same scope.
    std::optional<LoadId> first_sending(const Scope *scope);
    // Whether a scoped snapshot of that instant rejected a row.
    bool has_rejects() const { return has_rejects_; }

    Vector<Marker> unscoped() const; // a copy, in order of time
    ScopeIndex &scoped() { return scoped_; }

private:
    bool catch_up();
    void add(const Marker &marker);

    const History &history_;
    MemoryContext context_ = CurrentMemoryContext;
    Time at_;
    Time first_;
    Time last_;
    LoadId last_load_;
    Vector<Marker> unscoped_ = make_vector<Marker>();
    ScopeIndex scoped_;
    bool has_rejects_ = false;
    bool is_whole_ = false; // false if an error has interrupted a change
};

} // namespace hevo
