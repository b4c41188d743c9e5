// Events as tuples, for sorting.
#pragma once

#include "catalog/history.h"

namespace hevo {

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

} // namespace hevo
