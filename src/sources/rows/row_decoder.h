// Staged rows whose columns are the history's own, and control columns.
#pragma once

#include "sources/rows/decoder.h"

namespace hevo {

// Which staged column feeds what.
struct Matching {
    Names staged; // nullptr for a dropped one
    Span<int> of_column;
    std::array<int, kControlCount> of_control{};
    Span<bool> is_used;
};

// The renamed columns that a batch has only under the names that they began with. It is read as if it had the new ones.
Vector<const Column *> columns_under_first_names(const History &history, const Source &source);

// Loading a version as an event would lose its end.
void check_holds_no_versions(const Source &source);

class RowDecoder final : public Decoder {
public:
    explicit RowDecoder(const Source &source) : source_(source) {}

    Span<const NewColumn> new_columns(const History &history) override;
    void bind(EventBuilder &builder) override;
    void decode(TupleTableSlot *row, Vector<Event> &events) override;
    void identify(TupleTableSlot *row, Vector<Event> &events) override;
    Names missing_columns() const override { return missing_; }
    Names excluded_columns() const override { return excluded_names_; }
    const Bitmapset *excluded_positions() const override { return excluded_; }

    // Valid until the next row.
    Draft &draft_of(const TupleTableSlot *row);

private:
    struct Wire {
        int position;
        Given *given;
    };

    const Matching &matching_with(const History &history);
    bool is_empty_line(const Draft &draft) const;

    const Source &source_;
    const History *matched_ = nullptr;
    Matching matching_;
    EventBuilder *builder_ = nullptr;
    Draft *draft_ = nullptr;
    Span<Wire> wires_;
    Names missing_;
    Names excluded_names_;
    Bitmapset *excluded_ = nullptr;
};

} // namespace hevo
