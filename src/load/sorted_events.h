// A batch's events by key and time. What does not fit in memory goes to disk.
#pragma once

#include "core/timeline.h"
#include "load/event_codec.h"
#include "pg/callback.h"

namespace hevo {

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
