// The part of the source that a snapshot is a full copy of.
//
// It is stored as jsonb, as users write it, but with each column's number in place of its name, and with values that
// the type's input function reads: {"2": "eu", "3": ["pro", null], "5": {"from": "2025-01-01"}}.
#pragma once

#include "catalog/history.h"
#include "core/marker.h"
#include "pg/json.h"

namespace hevo {

class Scope {
public:
    // A list of values, or a half-open range.
    struct Entry {
        const Column *column;
        int index; // of its cell
        FmgrInfo *order;
        bool is_range = false;
        Span<Datum> values{}; // in order
        bool has_null = false;
        Cell from{};
        Cell until{};

        int compare(Datum left, Datum right) const;
        bool holds(const Cell &cell) const;
        bool may_overlap(const Entry &other) const;
        bool equals(const Entry &other) const;
    };

    Scope(const History &history, Datum stored);

    Datum stored() const { return stored_; }
    Span<const Entry> entries() const { return entries_; }
    bool holds(const Cell *row) const { return first_unmet(row) == nullptr; }
    const Entry *first_unmet(const Cell *row) const;
    bool may_overlap(const Scope &other) const;
    bool equals(const Scope &other) const;

private:
    Datum stored_;
    Span<Entry> entries_;
};

const char *stored_name_of(int column_number);
Json stored_value_of(Datum value, Oid base_type);

// An entry with each of its values or bounds changed. A value that `change` empties is left out.
Json changed_entry(const Json &entry, Callback<std::optional<Json> &> change);

// Finds the scoped snapshots that hold a row without trying them all, as there may be one for each tenant and night.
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
