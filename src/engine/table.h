// A table that may be partitioned, opened as the executor opens the target of a statement.
#pragma once

#include "catalog/history.h"
#include "core/store.h"
#include "pg/leaf_reader.h"
#include "pg/scan.h"

namespace hevo {

// Reads one record's rows through a primary key that is its identity followed by a time.
//
// A load asks for a row or two of each record, in the order of the key. So they are first looked for next to their
// place in a leaf, usually that of the last record. An index scan takes over where that does not tell.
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
    void aim(const Cell *key, Time time, const ScanKeyData &bound, ScanDirection direction);
    void read_leaf();
    bool fetch_from_run();
    void start_scan();
    bool fetch_from_scan();

    const History &history_;
    Relation table_;
    const ReadView &view_;
    MemoryContext context_ = CurrentMemoryContext;
    Relation index_ = nullptr; // none if there is nothing to find
    TupleTableSlot *found_ = nullptr;
    TupleTableSlot *copy_ = nullptr;
    Span<ScanKeyData> keys_;
    ScanKeyData before_{};
    ScanKeyData from_{};
    ScanDirection direction_ = ForwardScanDirection;
    bool exhausted_ = true;

    LeafReader *leaves_ = nullptr;
    BTScanInsert leaf_key_ = nullptr;
    IndexFetchTableData *heap_ = nullptr;
    LeafReader::Run run_;
    int tried_ = 0; // of the run's rows
    int given_ = 0; // those that were visible, which the scan will find again
    IndexScanDesc scan_ = nullptr;
    bool is_scanning_ = false;
};

// A table that holds rows: the table itself, or a partition of it.
struct Leaf {
    ResultRelInfo *info;
    Cursor *cursor = nullptr;
    TupleTableSlot *fetched = nullptr; // a row as it is stored
    TupleTableSlot *written = nullptr; // a row on its way in
    // Rows that wait to be inserted together.
    Vector<TupleTableSlot *> waiting;
    int waiting_count = 0;

    Relation relation() const { return info->ri_RelationDesc; }
};

class Table {
public:
    // The caller has the table locked.
    Table(const History &history, Oid table, const ReadView &view);

    bool is_partitioned() const { return routing_ != nullptr; }
    // Makes the partition of the record's rows the present leaf.
    void route(const Cell *key);
    Leaf &leaf() const { return *leaf_; }
    Span<Leaf *> leaves() const { return leaves_; }
    Cursor &cursor(); // on the present leaf

    // These rows have the layout of the table itself. Each call overwrites the one before.
    TupleTableSlot *blank_row();
    TupleTableSlot *stored_row(RowHandle handle);
    TupleTableSlot *from_leaf(TupleTableSlot *row) { return from_leaf(row, row_); }
    // The same, with `spare` for the row that is overwritten.
    TupleTableSlot *from_leaf(TupleTableSlot *row, TupleTableSlot *spare);

    // These have the layout of the present leaf.
    TupleTableSlot *fetch(RowHandle handle);

    TupleTableSlot *to_leaf(TupleTableSlot *row);

    const History &history() const { return history_; }
    ResultRelInfo *root() const { return root_; }
    EState *executor() const { return executor_; }
    Bitmapset *&updated_columns() const { return *updated_columns_; }
    void close();

    static RowHandle handle_of(const ItemPointerData &tid);
    static RowHandle handle_of(const TupleTableSlot &row) { return handle_of(row.tts_tid); }
    static ItemPointerData tid_of(RowHandle handle);

private:
    Leaf *open_leaf(ResultRelInfo *info);

    const History &history_;
    const ReadView &view_;
    EState *executor_;
    ResultRelInfo *root_ = nullptr;
    Bitmapset **updated_columns_ = nullptr;
    ModifyTableState *statement_ = nullptr;
    PartitionTupleRouting *routing_ = nullptr;
    TupleTableSlot *row_ = nullptr;
    Vector<Leaf *> leaves_;
    Leaf *leaf_ = nullptr;
};

// Where the changes to a table's present leaf go.
class Output {
public:
    virtual void insert(TupleTableSlot *row) = 0;
    virtual void update(RowHandle handle, TupleTableSlot *row) = 0; // `row` began as stored_row(handle)
    virtual void remove(RowHandle handle) = 0;
    // Whether no trigger, constraint or subscriber could tell if an update came after later inserts.
    virtual bool takes_any_order() { return false; }
    // Must come before anything that parallel mode forbids.
    virtual void work_alone() {}
    virtual void finish() = 0;

protected:
    ~Output() = default;
};

} // namespace hevo
