// Reading a table below the executor: no rights are checked, and no policy applies.
#pragma once

#include "pg/guard.h"
#include "pg/memory.h"

namespace hevo {

using RowVisitor = Callback<TupleTableSlot *>;

class ReadView {
public:
    // The latest commits and all of our own work so far, but none that follows.
    static ReadView latest();
    static ReadView of_statement() { return {GetActiveSnapshot(), nullptr}; }

    Snapshot snapshot() const { return snapshot_; }
    // Above READ COMMITTED, raises a serialization failure for a row that the transaction cannot see.
    void check_visible(Relation table, TupleTableSlot *row) const;
    void close() const;

private:
    ReadView(Snapshot snapshot, Snapshot transaction)
        : snapshot_(RegisterSnapshot(snapshot)), transaction_(RegisterSnapshot(transaction)) {}

    Snapshot snapshot_;
    Snapshot transaction_;
};

// A page's rows lie from its end downwards, and a scan would wait for each in turn.
pg_attribute_always_inline void prefetch_later_rows(const TupleTableSlot *row) {
    constexpr int kDistance = 768;
    if (!TTS_IS_BUFFERTUPLE(row))
        return;
    if (const HeapTupleData *tuple = reinterpret_cast<const HeapTupleTableSlot *>(row)->tuple)
        prefetch_row(reinterpret_cast<char *>(tuple->t_data) - kDistance);
}

// Whether this transaction wrote the stored row.
bool is_own_row(TupleTableSlot *row);

[[noreturn]] void raise_serialization_failure(Relation table);

// Visits the table, or each of its partitions that can hold rows. The caller has the table locked.
void each_leaf(Oid table, Callback<Relation> visit);

constexpr int kAllColumns = MaxHeapAttributeNumber;

// Visits the rows of the table and of its partitions, in the table's own layout, with `width` columns at hand.
// The visitor's allocations last until the next row.
void scan_table(Oid table, const ReadView &view, RowVisitor visit, int width = kAllColumns);

struct Comparison {
    StrategyNumber strategy;
    RegProcedure function; // of the column's own operator class; text is compared as bytes
    Datum value;
};

// The same, for the rows that pass one or two comparisons of a column. It uses an index on that column if there is one.
void search_table(Oid table, const ReadView &view, const char *column, std::initializer_list<Comparison> comparisons,
                  RowVisitor visit);

// As scan_table(), for the rows of a plain table that fall to this process in a parallel scan.
void scan_share(Oid table, ParallelTableScanDesc shared, RowVisitor visit, int width);

// In bytes, with its partitions but without its indexes and TOAST tables.
uint64 stored_size(Oid table);

// Above READ COMMITTED, raises a serialization failure unless the transaction sees the table as it now is.
void check_table_is_current(Oid table);

} // namespace hevo
