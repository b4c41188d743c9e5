// Reads the rows about one time through a primary key that is a record's identity followed by a time.
//
// Of each record it gives the last row up to `since`, and then those up to `until`. A record's versions do not overlap,
// so no other can be in force from `since` to `until`. The cost follows the number of records, and not their age.
#pragma once

#include "core/event.h"
#include "pg/leaf_reader.h"
#include "pg/memory.h"
#include "pg/server.h"

namespace hevo {

class SkipScan {
public:
    // The index begins with `width` columns of identity. The scan lives in the present context.
    SkipScan(Relation table, Relation index, int width, Snapshot snapshot);

    // Says that begin() will get a value for the next column, of a type that its operator family can compare it with.
    void bind_column(Oid type);
    // The values must last until the next call.
    void begin(const Datum *bound_values, Time since, Time until);
    // In the order of the index. nullptr at the end.
    TupleTableSlot *next();
    void close();

private:
    enum class Stage { FirstRecord, NextRecord, LaterRows, Done };
    // What the index entries next to a record's place at `since` tell. It spares the index scans that would find
    // nothing.
    struct Glance {
        bool may_have_row = false; // up to `since`
        std::optional<ItemPointerData> likely_row;
        bool may_have_later_rows = false;
    };

    void use_type(int column, Oid type);
    BTScanInsert key_of_columns(int count);
    BTScanInsert key_at(Time time);
    bool find_record(bool is_first);
    bool read_record(bool is_ahead);
    Glance glance_at_leaf(bool is_ahead);
    void scan_between(Time first, Time last);
    bool scan_next(ScanDirection direction);

    Relation index_;
    int width_;
    int bound_ = 0;
    Snapshot snapshot_;
    MemoryContext context_ = CurrentMemoryContext;
    LeafReader leaves_;
    BTScanInsert key_;
    IndexTuple record_;         // a copy of the entry that the key's unbound values point into
    IndexFetchTableData *heap_; // for the usual case, a visible row that is next to the key's place
    Span<ScanKeyData> scan_keys_;
    IndexScanDesc scan_; // for every other
    TupleTableSlot *row_;
    Time since_ = 0;
    Time until_ = 0;
    Stage stage_ = Stage::Done;
};

// What ANALYZE has found out about a table of versions: a history, or one of its partitions.
// `index` is its primary key. None if the table was never analyzed.
std::optional<double> versions_per_record(Relation index);

// The share of its rows whose time, in that column, is after `since` and up to `until`. 1 if there is no telling.
double share_between(Oid table, AttrNumber column, Time since, Time until);

} // namespace hevo
