// Which column each field of a message belongs to, and which columns its fields add.
#pragma once

#include "sources/feeds/format.h"

namespace hevo {

// Messages cannot widen a history past this, which leaves room under PostgreSQL's own limit.
constexpr int kMostFeedColumns = 1000;

struct Place {
    const char *name = nullptr; // of its column
    int column = -1;
    std::optional<Control> control;
    bool is_ignored = false;

    bool is_new() const { return column < 0 && !control && !is_ignored; }
};

class FieldMap {
public:
    FieldMap(const History &history, const Format &format);

    Span<Place> place(Fields fields) const;
    bool has_key(Fields fields, Span<Place> places) const;

private:
    // The places of one list of fields.
    struct Layout {
        Span<std::string_view> fields;
        Span<Place> places;
    };

    Span<Place> work_out(Fields fields) const;
    void remember(Fields fields, Span<Place> places) const;
    Place place_exactly(std::string_view field) const;
    int column_named(const char *name) const;
    int declared_ignoring_case(const char *name) const;

    const History &history_;
    bool has_control_fields_;
    Span<int> by_name_;
    MemoryContext context_ = CurrentMemoryContext;
    // Most messages have the same few lists.
    mutable std::array<Layout, 8> layouts_{};
    mutable std::size_t layout_count_ = 0;
};

// A column that came after the history's own may have its type from the look of the first values. Raises an error
// for a value of another look which that type would not give back, such as "00501" in a numeric.
void check_inferred_type(const History &history, const Format &format, const Field &field, const Column &column,
                         const Given &given);

// In a change that omits what it left unchanged, even a null says something.
bool needs_column(const Change &change, const Field &field);

class NewColumns {
public:
    NewColumns(const History &history, const Format &format)
        : format_(format), room_(kMostFeedColumns - history.columns.size() + static_cast<int>(history.id_column >= 0)),
          columns_(make_vector<NewColumn>()), was_stated_(make_vector<bool>()), by_name_(make_vector<int>()) {}

    // Adds all that the fields need or, if there is no room, none.
    void add(const Change &change, Fields fields, Span<Place> places);
    Span<const NewColumn> columns() const { return columns_; }

private:
    int *lower_bound(const char *name) const;
    int find(const char *name) const;
    void add_field(const char *name, const Field &field);

    const Format &format_;
    int room_;
    Vector<NewColumn> columns_;
    Vector<bool> was_stated_;
    Vector<int> by_name_;
    MemoryContext context_ = CurrentMemoryContext;
};

} // namespace hevo
