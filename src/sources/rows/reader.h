// Reads a batch: its good rows become events, and a bad one stops the load or is set aside.
#pragma once

#include "catalog/load_log.h"
#include "pg/progress.h"
#include "sources/rows/builder.h"
#include "sources/rows/decoder.h"

namespace hevo {

enum class OnError { Stop, Reject };

using EventSink = Callback<const Event &>;

// An event's arrival is its row's number, and below that its place in the row's message.
constexpr int kPlaceBits = 24;

inline int64 row_number_of(const Event &event) {
    return event.arrival >> kPlaceBits;
}

class Reader {
public:
    // Counts rows in `entry`. Rejects are stored only if the batch has a load id.
    Reader(const History &history, const Batch &batch, OnError on_error, Source &source, Decoder &decoder,
           LoadEntry &entry, Progress &progress);

    // Whether read() can run in parallel mode, which allows no write, no subtransaction, and only some of users' code.
    bool is_parallel_safe() const;
    // For a snapshot's rejected row, the sink gets an event of Origin::Rejected, which keeps its record open.
    void read(EventSink sink);
    // For a row of a snapshot that differs from another of its key.
    void refuse_rival(const Event &row, int64 other_row_number);

    std::optional<Control> lacking_control() const { return builder_.lacking_control(); }
    const char *first_reason() const { return first_reason_; } // of the rejected rows
    // How many rejected rows have a key that cannot be read, and so stand for no record.
    int64 unreadable_keys() const { return unreadable_keys_; }
    const char *first_unreadable_reason() const { return first_unreadable_reason_; }

private:
    void decode(TupleTableSlot *row, Vector<Event> &events);
    void reject(TupleTableSlot *row, const ErrorData &error, EventSink sink);
    Datum storable(TupleTableSlot *row) const;
    void set_aside(int64 row_number, const char *reason, Datum row, Span<const Event> records);

    const History &history_;
    EventBuilder builder_;
    OnError on_error_;
    Source &source_;
    Decoder &decoder_;
    LoadEntry &entry_;
    Progress &progress_;
    MemoryContext context_ = CurrentMemoryContext;
    Bitmapset *rivals_ = nullptr;
    const char *first_reason_ = nullptr;
    int64 unreadable_keys_ = 0;
    const char *first_unreadable_reason_ = nullptr;
};

} // namespace hevo
