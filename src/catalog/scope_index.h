// Finds the scoped snapshots that hold a row without trying them all, as there may be one for each tenant and night.
#pragma once

#include "catalog/scope.h"
#include "core/marker.h"

namespace hevo {

class ScopeIndex final : public ScopedSnapshots {
public:
    // The markers are in order of time, and are not looked at before the first search.
    ScopeIndex(const History &history, Span<const Marker> markers) : history_(history), markers_(markers) {}

    const Marker *first_holding(const Cell *row, Time millisecond) override;

private:
    // A scope is listed under each value of one of its columns or, if it has only ranges, under kNoColumn.
    static constexpr int kNoColumn = -1;
    struct Listing {
        int column;
        uint32 hash;
        const Marker *marker;
        const Scope *scope;
    };

    void build();
    void keep_most_selective();
    uint32 hash_of(int column, const Cell &cell) const;

    const History &history_;
    Span<const Marker> markers_;
    MemoryContext context_ = CurrentMemoryContext; // to build in; nullptr once that is done
    ContextArena arena_;
    Vector<Listing> listings_{arena_}; // by column, hash and time
    Vector<int> columns_{arena_};
};

} // namespace hevo
