// Asking a tracked table itself, where a statement's transition tables do not tell all.
#pragma once

#include "catalog/history.h"
#include "sources/rows/row_decoder.h"
#include "sources/rows/source.h"

namespace hevo {

enum class Uniqueness { AtCommit, Always };

// Whether an index keeps two rows from sharing the history's key.
bool is_key_unique(const History &history, Relation live, Uniqueness when);

// The rows that now have the keys of the trigger's transition tables.
StoredSource &live_rows_touched(const History &history, TriggerData &trigger);

// The rows that a statement inserted into, updated in or deleted from a tracked table.
class LiveDecoder final : public Decoder {
public:
    // `old_rows` are those that an UPDATE replaced, in the same order.
    LiveDecoder(const Source &rows, Op op, StoredSource *old_rows = nullptr)
        : rows_(rows), op_(op), old_rows_(old_rows) {}

    Span<const NewColumn> new_columns(const History &history) override { return rows_.new_columns(history); }
    void bind(EventBuilder &builder) override;
    void decode(TupleTableSlot *row, Vector<Event> &events) override;
    void identify(TupleTableSlot *row, Vector<Event> &events) override { rows_.identify(row, events); }
    Names missing_columns() const override { return rows_.missing_columns(); }
    void close();

private:
    Event event_of(const TupleTableSlot *row, Op op);

    RowDecoder rows_;
    Op op_;
    StoredSource *old_rows_;
    EventBuilder *builder_ = nullptr;
};

} // namespace hevo
