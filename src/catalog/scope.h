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
    // Scopes are not looked at before the first search. Searches also cover `others`, whose markers win a tie.
    ScopeIndex(const History &history, Span<const Marker> markers, ScopeIndex *others = nullptr);

    // The marker must stay where it is. Of those that hold a row at one time, the one that was added first is found.
    void add(const Marker &marker);
    bool is_empty() const { return members_.empty() && (others_ == nullptr || others_->is_empty()); }

    const Marker *first_holding(const Cell *row, Time millisecond) override;
    // Visits at least those of that time which may overlap the scope, or equal it. With nullptr, all of that time.
    void visit_near(const Scope *scope, Time at, Callback<const Marker &, const Scope &> visit);

private:
    struct Member {
        const Marker *marker;
        const Scope *scope; // nullptr until it is listed
    };
    // A scope is listed under each value of one of its columns or, if it lists no value, under kNoColumn.
    static constexpr int kNoColumn = -1;
    struct Listing {
        int column;
        uint32 hash;
        Time at;
        int member;

        bool operator<(const Listing &other) const {
            return std::tie(column, hash, at, member) < std::tie(other.column, other.hash, other.at, other.member);
        }
    };

    void list_new_members();
    void list_under(int member, const Scope::Entry &entry);
    void list_under_best_column(int member);
    void count_distinct_values();
    Span<const Listing> listings_from(int column, uint32 hash, Time at) const;
    void each_hash(const Scope::Entry &entry, Callback<uint32> visit) const;
    uint32 hash_of(int column, const Cell &cell) const;

    const History &history_;
    ScopeIndex *others_;
    MemoryContext context_ = CurrentMemoryContext;
    ContextArena arena_;
    Vector<Member> members_{arena_};
    int listed_count_ = 0;
    Vector<Listing> listings_{arena_}; // in order
    Vector<int> columns_{arena_};      // that have listings
    Span<int> distinct_values_;        // of each column, among the first counted_for_ members
    int counted_for_ = 0;
};

} // namespace hevo
