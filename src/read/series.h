// hevo.series: counts and sums at many instants, in time that follows the versions read plus the rows returned.
//
// A query (extension/definitions/48_series.sql) sums the versions by group, and by the span of instants that they
// cover. A span adds to its group at its first instant and subtracts after its last. One sweep through each group's
// edges gives the instants at which its figures change, and a second through all those changes gives the rows.
#pragma once

#include "core/event.h"
#include "pg/memory.h"

namespace hevo {

// The instants from place `first` up to but not including `end`, as one number to group by.
struct InstantSpan {
    // Above the limit on instants. Not 2^32: a bigint's hash is that of its halves XORed, so short spans would collide.
    static constexpr int64 kRadix = 1 << 20;

    int first;
    int end;

    int64 packed() const { return first * kRadix + end; }
    static InstantSpan unpacked(int64 number) {
        return {static_cast<int>(number / kRadix), static_cast<int>(number % kRadix)};
    }
};

struct Series {
    Span<const Time> instants;
    // Gives a group's rows together: its labels in the first of them, a packed span, a count and a sum.
    const char *query;
    ParamListInfo parameters;
    bool has_groups; // otherwise there is one, even if the query has no rows
    bool has_total;
};

// By instant, and then in the query's order of groups: the instant, the labels, the count and the sum.
void write_series(const Series &series, TupleDesc layout, Tuplestorestate *result);

} // namespace hevo
