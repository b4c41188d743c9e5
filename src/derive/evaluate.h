// From an operator to SQL that gives its rows: the needed columns, `since` and `until`.
//
// The result is always exactly the operator's rows cut to a region. An operator hands down as much of the region as it
// can, and cuts to the rest itself. So no aggregate sees a part of a group, and no expression sees a row that was never
// there.
#pragma once

#include "derive/stages.h"

namespace hevo::derive {

struct Region {
    Time since = kDawn;
    Time until = kNever;
    // If there are any, only the rows whose `columns` equal those of a key, each within that key's own span.
    const Stage *keys = nullptr; // k0, k1 and so on, since and until; no two have equal values, and none has a NULL
    Span<ColumnId> columns{};
    // The alias of the row that a lateral subquery is run for. Only that row's period counts.
    const char *outer_row = nullptr;

    bool is_all_time() const { return since == kDawn && until == kNever; }
    const char *spans() const; // a FROM item: the keys, or else one row with the span
    Region without_keys() const { return {since, until, nullptr, {}, outer_row}; }
};

// Columns of some rows, and the columns that they are compared with.
struct Correspondence {
    Vector<const char *> from = make_vector<const char *>();
    Vector<ColumnId> to = make_vector<ColumnId>();

    void add(const char *name, ColumnId column) {
        from.push(name);
        to.push(column);
    }
    static Correspondence of(ColumnSet columns);
    // From one side of a join to the other, as far as the rows have the columns.
    static Correspondence across(const Join &join, ColumnSet columns);
};

class Evaluator {
public:
    Evaluator(const Columns &columns, Stages &stages) : columns_(columns), stages_(stages) {}

    // May run stages, which the SQL then reads.
    const char *rows(const Operator &rows, const Region &region);

    // The least region that holds all of these rows, but for those with a NULL, which equals nothing.
    Region region_of(const char *rows, const Correspondence &columns);
    // The same where NULL is a value like any other. If there is one, the region has no keys.
    Region region_of_groups(const Stage &rows, ColumnSet columns);
    // The part of a region that is not before a time.
    Region from(const Region &region, Time since);

    // A scan's columns from a relation of noted rows, which have the history's columns, `__since` and `__until`.
    const char *noted_rows(const Scan &scan, const char *relation, ColumnSet columns) const;
    const char *equals(ColumnId column, const char *left, const char *right) const;
    // Pairs of rows that match and overlap.
    const char *inner_join(const char *left, const char *right, ColumnSet columns, const char *condition) const;

private:
    const char *within(const Operator &rows, const Region &region);
    const char *clipped(const char *rows, ColumnSet columns, const Region &region) const;
    Region narrowed(const Region &region, ColumnSet columns);
    Region whole_partitions(const Window &window, const Region &region);

    const char *scan(const Scan &scan, const Region &region) const;
    const char *extend(const Extend &extend, const Region &region);
    const char *join(const Join &join, const Region &region);
    const char *join_text(const Join &join, const char *left, const char *right, const char *alias);
    const char *all_of(const Union &all, const Region &region);
    const char *group(const Group &group, const Region &region);
    const char *swept_group(const Group &group, const char *input, const Region &region);
    const char *window(const Window &window, const Region &region);
    const char *first_rows(const Window &window, const char *input);

    const Columns &columns_;
    Stages &stages_;
};

// The start of a select list, as "__c1, __c2, ". The period's two columns come after it.
const char *leading(ColumnSet columns);

// The region's span as the period's two columns.
const char *span_of(const Region &region);

// Selects the attributes from a row `h` of the history, in the same form.
const char *scanned(const Scan &scan, ColumnSet columns);

// When a stored version `h` begins, and when it no longer holds.
std::pair<const char *, const char *> version_bounds(const History &history);

} // namespace hevo::derive
