// The operators that look at several rows of one time: groups and windows.
#include "derive/evaluate.h"

#include "derive/sweep.h"

extern "C" {
#include "utils/fmgroids.h"
}

namespace hevo::derive {
namespace {

// Two ORDER BY lists as one. Either may be empty.
const char *then_by(const char *first, const char *second) {
    return psprintf("%s%s%s", first, *first != '\0' && *second != '\0' ? ", " : "", second);
}

const char *row_text(ColumnSet columns) {
    SqlList list;
    add_names(list, columns);
    return psprintf("ROW(%s)::text COLLATE \"C\"", list.sql());
}

// Cuts each row at every start and end in its group. Two of a group's rows then have the same period or share no time,
// so PostgreSQL's own operators apply, with the period as two more columns to group by. The pieces come in the order
// that those need, with ties broken by the rows' text.
const char *cut(const char *rows, ColumnSet columns, ColumnSet groups, const char *order) {
    return psprintf(
        "SELECT %1$sbounds[piece] AS since, bounds[piece + 1] AS until FROM ("
        "WITH numbered AS (SELECT *, dense_rank() OVER (ORDER BY %2$sNULL::integer) AS number, "
        "row_number() OVER (ORDER BY %2$s%3$s) AS place FROM (%4$s) x) "
        "SELECT %1$splace, bounds, generate_series(width_bucket(since, bounds), width_bucket(until, bounds) - 1) piece "
        "FROM numbered JOIN (SELECT number, array_agg(DISTINCT bound ORDER BY bound) AS bounds "
        "FROM numbered, LATERAL (VALUES (since), (until)) edge (bound) GROUP BY number) g USING (number)) x "
        "ORDER BY %2$ssince, until, %5$s",
        leading(columns), leading(groups), row_text(columns), rows, then_by(order, "place"));
}

// The row that an aggregate with no GROUP BY has even while it has no input.
const char *with_blank_row(const char *rows, int width, const Region &region) {
    SqlList blank("");
    for (int i = 0; i < width; i++)
        blank.add("NULL, ");
    if (region.outer_row != nullptr)
        return psprintf("%1$s UNION ALL SELECT %2$s%3$s.since, %3$s.until", rows, blank.sql(), region.outer_row);
    return region.since < region.until ? psprintf("%s UNION ALL SELECT %s%s", rows, blank.sql(), span_of(region))
                                       : rows;
}

// One row for each value that a group has, while it has it. The other measures are NULL there.
const char *distinct_values(Stages &stages, const char *input, ColumnSet groups, const Measure &counted,
                            Span<const Combination> measures) {
    const char *name = name_of(counted.column);
    const char *rows =
        psprintf("SELECT %s%s AS %s, since, until FROM (%s) x", leading(groups), counted.value.sql, name, input);
    SqlList values;
    for (const Combination &measure : measures)
        values.add("%s", same_name(measure.column, name) ? psprintf("num_nonnulls(%s)", name) : "NULL");
    return psprintf("SELECT %s%s, since, until FROM %s", leading(groups), values.sql(),
                    sweep(stages, rows, groups | ColumnSet::of(counted.column), {}).name);
}

} // namespace

const char *Evaluator::group(const Group &group, const Region &region) {
    const char *input = rows(group.input(), region);
    SqlList list;
    add_names(list, group.needed & group.groups);
    bool has_measures = true;
    for (const Aggregate &aggregate : group.aggregates) {
        if (!group.needed.has(aggregate.column))
            continue;
        list.add("%s AS %s", aggregate.call.sql, name_of(aggregate.column));
        has_measures = has_measures && aggregate.from_measures != nullptr;
    }
    // A stage cannot see an outer row.
    if (has_measures && !group.is_correlated())
        return swept_group(group, input, region);

    const ColumnSet columns = group.input().needed;
    if (group.is_real != kNoColumn)
        input = with_blank_row(psprintf("SELECT %ssince, until FROM (%s) x", leading(columns), input),
                               columns.list().size(), region);
    list.add("since, until");
    return psprintf("SELECT %s FROM (%s) x GROUP BY %ssince, until", list.sql(),
                    cut(input, columns, group.groups, group.arrival.sql), leading(group.groups));
}

const char *Evaluator::swept_group(const Group &group, const char *input, const Region &region) {
    Vector<Combination> measures = make_vector<Combination>();
    Vector<Measure> distinct_counts = make_vector<Measure>();
    SqlList values("");
    SqlList results("");
    for (const ColumnId column : (group.needed & group.groups).list()) {
        const ColumnType type = columns_[column].type;
        const Oid base = getBaseType(type.oid);
        // A history tells Kim from kim, though citext does not. So a group has the name of one of its present rows.
        if (has_one_spelling(type) || (base == NUMERICOID && type.typmod >= 0) || base == FLOAT4OID ||
            base == FLOAT8OID || get_typtype(base) == TYPTYPE_PSEUDO) {
            results.add("%s, ", name_of(column));
            continue;
        }
        measures.push({psprintf("spelling_%d", column), F_TEXT_SMALLER});
        values.add("format('%%s', %1$s) COLLATE \"C\" AS spelling_%2$d, ", name_of(column), column);
        results.add("CASE WHEN num_nulls(%1$s) = 0 THEN spelling_%2$d::%3$s%4$s END AS %1$s, ", name_of(column), column,
                    type_name(base), collate_clause(type.collation));
    }
    for (const Aggregate &aggregate : group.aggregates) {
        if (!group.needed.has(aggregate.column))
            continue;
        results.add("%s AS %s, ", aggregate.from_measures, name_of(aggregate.column));
        for (const Measure &measure : aggregate.measures) {
            values.add("%s AS %s, ", measure.counts_distinct ? "0::bigint" : measure.value.sql,
                       measures.push({name_of(measure.column), measure.combine}).column);
            if (measure.counts_distinct)
                distinct_counts.push(measure);
        }
    }
    const char *rows = psprintf("SELECT %s%ssince, until FROM (%s) x", leading(group.groups), values.sql(), input);
    for (const Measure &counted : distinct_counts)
        rows = psprintf("%s UNION ALL %s", rows, distinct_values(stages_, input, group.groups, counted, measures));
    if (group.is_real != kNoColumn)
        rows = with_blank_row(rows, measures.size(), region);
    return psprintf("SELECT %ssince, until FROM %s", results.sql(), sweep(stages_, rows, group.groups, measures).name);
}

const char *Evaluator::window(const Window &window, const Region &region) {
    const char *input = rows(window.input(), region);
    if (window.keeps_first && !window.is_correlated())
        return first_rows(window, input);

    const ColumnSet columns = window.input().needed;
    const char *order = window.order.sql;
    const char *pieces = cut(input, columns, window.partition, then_by(order, window.arrival.sql));
    const char *over = psprintf("OVER (PARTITION BY %ssince, until %s%s %s)", leading(window.partition),
                                *order != '\0' ? "ORDER BY " : "", order, window.frame);
    SqlList list;
    add_names(list, window.needed & columns);
    for (const Definition &function : window.functions)
        if (window.needed.has(function.column))
            list.add("%s %s AS %s", function.value.sql, over, name_of(function.column));
    list.add("since, until");
    if (!window.keeps_first)
        return psprintf("SELECT %s FROM (%s) x", list.sql(), pieces);
    return psprintf("SELECT %1$s FROM (SELECT %1$s, row_number() %2$s AS place FROM (%3$s) x) x WHERE place = 1",
                    list.sql(), over, pieces);
}

// Ranks the rows of all times together, and finds the least rank that is in force.
const char *Evaluator::first_rows(const Window &window, const char *input) {
    const char *order = then_by(then_by(window.order.sql, window.arrival.sql), row_text(window.input().needed));
    const Stage &ranked =
        stages_.keep(psprintf("SELECT *, row_number() OVER (ORDER BY %s) AS place FROM (%s) x", order, input));
    const Combination least_place{"place", F_INT8SMALLER};
    const Stage &first =
        sweep(stages_, psprintf("SELECT %splace, since, until FROM %s", leading(window.partition), ranked.name),
              window.partition, {&least_place, 1});
    return psprintf("SELECT %sf.since, f.until FROM (SELECT place, since, until FROM %s) f JOIN %s USING (place)",
                    leading(window.needed), first.name, ranked.name);
}

} // namespace hevo::derive
