// A table that may be partitioned, opened as the executor opens the target of a statement.
#pragma once

#include "core/store.h"
#include "store/cursor.h"

namespace hevo {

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
    // Makes the row's partition the present leaf.
    void route(TupleTableSlot *row);
    Leaf &leaf() const { return *leaf_; }
    Span<Leaf *> leaves() const { return leaves_; }
    Cursor &cursor(); // on the present leaf

    // These rows have the layout of the table itself. Each call overwrites the one before.
    TupleTableSlot *blank_row();
    TupleTableSlot *stored_row(RowHandle handle);
    TupleTableSlot *from_leaf(TupleTableSlot *row);

    TupleTableSlot *to_leaf(TupleTableSlot *row);

    ResultRelInfo *root() const { return root_; }
    EState *executor() const { return executor_; }
    Bitmapset *&updated_columns() const { return *updated_columns_; }
    void close();

    static RowHandle handle_of(const TupleTableSlot &row);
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
