// Where staged rows come from.
#pragma once

#include "pg/memory.h"
#include "pg/scan.h"

namespace hevo {

// A stored row has NULL for a virtual generated column. A query computes the value, but we read rows without one.
// The expression of a virtual generated column, else nullptr. `layout` is a table's own.
Node *virtual_expression(TupleDesc layout, int position);

class VirtualColumns {
public:
    VirtualColumns() = default;
    VirtualColumns(Oid table, TupleDesc layout);

    // The row with all its values, valid until the next call. It is the row itself where there is nothing to compute.
    TupleTableSlot *complete(TupleTableSlot *row) const { return columns_.empty() ? row : compute(row); }
    void close() const;

private:
    struct Computed {
        int position;
        ExprState *value;
    };

    TupleTableSlot *compute(TupleTableSlot *row) const;

    Oid table_ = InvalidOid;
    Span<Computed> columns_;
    EState *executor_ = nullptr;
    TupleTableSlot *completed_ = nullptr;
};

class Source {
public:
    const char *name() const { return name_; } // for messages
    TupleDesc layout() const { return layout_; }
    // The visitor's allocations last until the next row.
    virtual void scan(RowVisitor visit) = 0;
    // Whether the scan can run in parallel mode.
    virtual bool is_parallel_safe() const { return false; }

    // The tracked table whose rows these are, if any. Its history may know its columns by other names.
    Oid tracked_table() const { return tracked_table_; }
    void set_tracked_table(Oid table) { tracked_table_ = table; }

protected:
    Source(const char *name, TupleDesc layout) : name_(name), layout_(layout) {}
    ~Source() = default;

private:
    const char *name_;
    TupleDesc layout_;
    Oid tracked_table_ = InvalidOid;
};

// Runs with the rights and under the policies of the present role.
class QuerySource final : public Source {
public:
    // The query can name the `given` rows as a table.
    QuerySource(const char *name, const char *query, bool read_only, EphemeralNamedRelation given = nullptr);
    void scan(RowVisitor visit) override;
    bool is_parallel_safe() const override;

private:
    const char *query_;
    bool read_only_;
    EphemeralNamedRelation given_;
};

// Rows that can be read more than once: a trigger's transition table, or a copy of another source.
class StoredSource final : public Source {
public:
    StoredSource(const char *name, Relation table, Tuplestorestate *rows)
        : Source(name, RelationGetDescr(table)), table_(RelationGetRelid(table)), rows_(rows) {}
    StoredSource(const char *name, TupleDesc layout, Tuplestorestate *rows) : Source(name, layout), rows_(rows) {}
    explicit StoredSource(Source &original);

    void scan(RowVisitor visit) override;
    // For reading two sources in step. Any other reader of the same rows keeps its place.
    void open();
    TupleTableSlot *next();
    void close();
    void discard() { tuplestore_end(rows_); }

private:
    Oid table_ = InvalidOid;
    Tuplestorestate *rows_;
    VirtualColumns virtual_columns_;
    TupleTableSlot *row_ = nullptr;
    int reader_ = 0;
};

// A tracked table as of the latest commit, at any isolation level.
class LiveSource final : public Source {
public:
    explicit LiveSource(Relation table);
    void scan(RowVisitor visit) override;

private:
    Oid table_;
};

// Runs attempt() on each row. Where the row's data makes it fail, it is rolled back and fail() gets the error.
// settle() runs before the allocations of the attempts so far are freed, and outside their subtransaction.
void scan_forgivingly(Source &source, RowVisitor attempt, Callback<TupleTableSlot *, ErrorData *> fail,
                      Callback<> settle);

} // namespace hevo
