// Reads one record's rows through a primary key that is its identity followed by a time.
#pragma once

#include "catalog/history.h"
#include "pg/scan.h"

namespace hevo {

class Cursor {
public:
    // Must be made before the load writes to the table.
    Cursor(const History &history, Relation table, const ReadView &view);

    void seek_before(const Cell *key, Time time); // newest first
    void seek_from(const Cell *key, Time time);   // oldest first
    // The row's values are copied into the present context.
    TupleTableSlot *next();
    // Asks for the page of the row that seek_before() would find, and does not wait for it. Ends the present search.
    void prefetch_before(const Cell *key, Time time);
    void close();

private:
    void seek(const Cell *key, Time time, const ScanKeyData &bound, ScanDirection direction);

    const History &history_;
    Relation table_;
    const ReadView &view_;
    Relation index_ = nullptr;
    IndexScanDesc scan_ = nullptr; // none if there is nothing to find
    TupleTableSlot *found_ = nullptr;
    TupleTableSlot *copy_ = nullptr;
    Span<ScanKeyData> keys_;
    ScanKeyData before_{};
    ScanKeyData from_{};
    ScanDirection direction_ = ForwardScanDirection;
    bool exhausted_ = true;
};

} // namespace hevo
