// A batch's events by key and time. What does not fit in memory goes to disk.
#pragma once

#include "catalog/history.h"
#include "core/timeline.h"
#include "pg/guard.h"

namespace hevo {

// Events as tuples, for sorting.
class EventCodec {
public:
    // A number that orders most text keys on its own, so that the sort seldom has to look into a tuple.
    static constexpr AttrNumber kAbbreviationAttribute = 1;
    static constexpr AttrNumber kTimeAttribute = 2;
    static constexpr AttrNumber kFirstIdentityAttribute = 3;

    explicit EventCodec(const History &history);

    TupleDesc layout() const { return layout_; }
    bool abbreviates() const { return abbreviated_column_ >= 0; }
    // Valid until the next call.
    TupleTableSlot *pack(const Event &event);
    // The cells point into the tuple.
    Event unpack(MinimalTuple tuple, Cell *cells);

private:
    void learn_from(const Event &event);
    int64 abbreviation_of(const Event &event) const;
    Cell body_of(const Event &event);

    const History &history_;
    int trailer_; // its position
    TupleDesc layout_;
    TupleTableSlot *row_;
    Span<Cell> body_cells_;
    StringInfoData body_{};
    int abbreviated_column_ = -1;

    // Taken from the first event. Most of the others share them, and then need not store them.
    bool has_learnt_ = false;
    Time usual_ingestion_ = 0;
    LoadId usual_load_ = kNoLoad;
    Log usual_log_;
    std::array<char, 126> first_key_{};
    std::size_t first_key_size_ = 0;
};

class SortedEvents final : public Arrivals {
public:
    explicit SortedEvents(const History &history);

    // Must come before the second event. The default is maintenance_work_mem.
    void limit_memory(int kilobytes) { kilobytes_ = kilobytes; }
    void add(const Event &event);
    int64 size() const { return count_; }
    Time oldest() const { return oldest_; }
    void sort();

    bool is_exhausted() const { return !has_next_; }
    // The identity of the next key, valid until the next call. nullptr after the last.
    const Cell *next_key();
    Time next_millisecond() override { return has_next_of_key_ ? millisecond_of(next_.time) : kNever; }
    Event *take() override; // as one allocation
    // Without a copy: valid until skip() or take().
    const Event *peek() const { return has_next_of_key_ ? &next_ : nullptr; }
    void skip();

    // A sort in memory is read a few events ahead. This tells whether it has read further since the last call.
    bool has_new_lookahead() { return std::exchange(has_read_ahead_, false) && !unread_.empty(); }
    void visit_lookahead(Callback<const Event &> visit);

    void close();

private:
    void begin_sort();
    void read_ahead();
    void fetch();
    void check_instant_size();

    const History &history_;
    MemoryContext context_;
    MemoryContext key_context_;
    int kilobytes_ = maintenance_work_mem;
    int64 count_ = 0;
    Time oldest_ = kNever;
    // A lone event needs neither, and waits in next_.
    EventCodec *codec_ = nullptr;
    Tuplesortstate *sort_ = nullptr;

    std::array<MinimalTuple, 32> ahead_{};
    int most_ahead_ = 1;
    int64 read_count_ = 0;
    Span<MinimalTuple> unread_;
    bool has_read_ahead_ = false;
    MinimalTuple tuple_ = nullptr;
    Event next_;
    Span<Cell> next_cells_;
    Span<Cell> lookahead_cells_;
    Span<Cell> key_;
    bool has_next_ = false;
    bool has_next_of_key_ = false;
    Time instant_ = kNever;
    int64 instant_events_ = 0;
    int64 instant_bytes_ = 0;
};

} // namespace hevo
