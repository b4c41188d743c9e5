// Reading a tracked table's rows, to record them.
#pragma once

#include "sources/rows/row_decoder.h"
#include "sources/tracking/pending.h"

namespace hevo {

// The positions of the history's key columns in the layout of the table, or of one of its partitions.
Span<const int> key_positions(const History &history, Oid live, TupleDesc layout);
// The same, with -1 in place of an error for a column that the table lacks.
Span<const int> find_key(const History &history, Oid live, TupleDesc layout);

// Whether an index keeps two rows from sharing the history's key, after every statement.
bool is_key_unique(const History &history, Relation live);
// The same for an index that is older than this transaction, and so has seen all its writes.
bool has_key_been_unique(const History &history, Relation live);

// What is known of a row besides its values.
struct Write {
    bool is_departure = false;   // then only the key is set
    const char *actor = nullptr; // nullptr if the present transaction may not have made the write
};

// The rows that pending changes have left in the table, and the keys that rows have departed from. All have the table's
// present layout.
class ChangedRows final : public Source {
public:
    ChangedRows(Relation live, PendingChanges &changes, const Due &due);

    void scan(RowVisitor visit) override;
    // These come before the scan.
    void set_key(Span<const int> positions) { key_ = positions; }
    void copy_rows_to(Tuplestorestate *rows, bool only_departures);

    const Write &write() const { return write_; } // of the row being visited; after the scan, the last actor
    // Whether DDL has moved rows or changed the key's type since they were set aside, so that the scan left some out.
    bool is_incomplete() const { return is_incomplete_; }

private:
    struct OpenLeaf {
        PendingChange::Leaf leaf;
        Relation table; // nullptr if it no longer has that storage
        BlockNumber blocks;
        TupleTableSlot *row;
        TupleConversionMap *to_root;
    };

    OpenLeaf open(const PendingChange::Leaf &leaf) const;
    void turn_to(const PendingChange::Leaf &leaf);
    TupleTableSlot *row_at(const PendingChange &change);
    TupleTableSlot *key_row(const PendingChange &change);

    Relation live_;
    PendingChanges &changes_;
    Due due_;
    Span<const int> key_;
    Tuplestorestate *copies_ = nullptr;
    bool copies_only_departures_ = false;
    Write write_;
    bool is_incomplete_ = false;

    MemoryContext context_ = CurrentMemoryContext;
    Vector<OpenLeaf> leaves_ = make_vector<OpenLeaf>();
    OpenLeaf *present_ = nullptr;
    TupleTableSlot *root_row_ = nullptr;
    VirtualColumns virtual_columns_;
};

// The rows that now have the keys of `wanted`, which have the table's layout. They are read past its policies.
StoredSource &rows_with_keys_of(const History &history, Relation live, Tuplestorestate *wanted);

// Makes an event of each row, as part of the present transaction.
class LiveDecoder final : public Decoder {
public:
    LiveDecoder(const Source &rows, const Write &write) : rows_(rows), write_(write) {}

    Span<const NewColumn> new_columns(const History &history) override { return rows_.new_columns(history); }
    void bind(EventBuilder &builder) override;
    void decode(TupleTableSlot *row, Vector<Event> &events) override;
    void identify(TupleTableSlot *row, Vector<Event> &events) override { rows_.identify(row, events); }
    Names missing_columns() const override { return rows_.missing_columns(); }

private:
    RowDecoder rows_;
    const Write &write_;
    EventBuilder *builder_ = nullptr;
    Datum transaction_ = 0;
};

// As pg_current_xact_id() prints it.
Datum transaction_text();

} // namespace hevo
