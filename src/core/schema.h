// The columns of a history, and what it means for two rows of cells to be the same.
#pragma once

#include "core/event.h"
#include "core/span.h"

namespace hevo {

enum class Role : std::uint8_t {
    Carried,   // the key and the id: a version has those of the event that began it
    Tracked,   // a change begins a version
    Untracked, // a change is written over the version in force
};

class Schema {
public:
    int width() const { return roles_.size(); }
    Role role(int column) const { return roles_[column]; }
    bool has_untracked() const { return has_untracked_; }

    // A total order of one column's values, in which only those that the rules call equal compare as 0.
    virtual int compare_values(int column, Value left, Value right) const = 0;
    // Whether two rows of one record write its key alike. Kim and kim are one key in citext, as are 1.0 and 1.
    virtual bool same_spelling(const Cell *left, const Cell *right) const = 0;
    virtual int compare_annotations(Value left, Value right) const = 0;
    // Whether an update's annotation says that it replaced these cells' value of a column. Empty if it does not say.
    virtual std::optional<bool> replaced(Value annotation, int column, const Cell &cell) const = 0;

    int compare(int column, const Cell &left, const Cell &right) const {
        if (left.state != right.state)
            return left.state < right.state ? -1 : 1;
        return !left.is_set() || left.value == right.value ? 0 : compare_values(column, left.value, right.value);
    }

    int compare(Role role, const Cell *left, const Cell *right) const {
        if (left == right)
            return 0;
        for (const int column : comparison_order_)
            if (roles_[column] == role)
                if (const int order = compare(column, left[column], right[column]))
                    return order;
        return 0;
    }

    bool same_tracked(const Cell *left, const Cell *right) const { return compare(Role::Tracked, left, right) == 0; }
    bool same_untracked(const Cell *left, const Cell *right) const {
        return !has_untracked_ || compare(Role::Untracked, left, right) == 0;
    }

    bool same_row(const Cell *left, const Cell *right) const {
        return left == right ||
               (same_tracked(left, right) && same_untracked(left, right) && same_spelling(left, right));
    }

    bool is_complete(const Cell *cells) const {
        for (int column = 0; column < width(); column++)
            if (cells[column].is_unchanged())
                return false;
        return true;
    }

    // A copy of `base` in which the columns of one role come from `source`.
    const Cell *overlay(Arena &arena, const Cell *base, Role role, const Cell *source) const {
        Cell *cells = arena.array<Cell>(width());
        for (int column = 0; column < width(); column++)
            cells[column] = roles_[column] == role ? source[column] : base[column];
        return cells;
    }

protected:
    // The comparison order breaks ties between events, so it must not depend on which column was added first.
    Schema(Span<const Role> roles, Span<const int> comparison_order)
        : roles_(roles), comparison_order_(comparison_order) {
        for (const Role role : roles)
            has_untracked_ |= role == Role::Untracked;
    }
    ~Schema() = default;

private:
    Span<const Role> roles_;
    Span<const int> comparison_order_;
    bool has_untracked_ = false;
};

} // namespace hevo
