#include "derive/evaluate.h"

namespace hevo::derive {

using Kind = Operator::Kind;

const char *leading(ColumnSet columns) {
    SqlList list;
    add_names(list, columns);
    return list.empty() ? "" : psprintf("%s, ", list.sql());
}

const char *span_of(const Region &region) {
    return psprintf("%s AS since, %s AS until", time_literal(region.since), time_literal(region.until));
}

const char *scanned(const Scan &scan, ColumnSet columns) {
    SqlList list("");
    for (const Scan::Attribute &attribute : scan.attributes)
        if (columns.has(attribute.column))
            list.add("%s AS %s, ", attribute.sql, name_of(attribute.column));
    return list.sql();
}

// The rule of Period::of, as SQL.
std::pair<const char *, const char *> version_bounds(const History &history) {
    const auto instant = [&](const char *value) {
        const bool has_zone = get_atttype(history.table, history.meta[kValidFrom]) == TIMESTAMPTZOID;
        return has_zone ? value : psprintf("timezone(interval '0', %s)", value);
    };
    return {instant("h.__hevo__valid_from"),
            instant("CASE WHEN h.__hevo__is_active THEN 'infinity' WHEN h.__hevo__marked_deleted THEN "
                    "h.__hevo__valid_to ELSE h.__hevo__valid_to + interval '1 ms' END")};
}

namespace {

// PostgreSQL may merge subqueries and test their conditions in any order. This keeps an expression that can fail from
// rows that never held, or never held together.
const char *guarded(const Expression &expression, const char *holds) {
    return expression.can_fail ? psprintf("CASE WHEN %s THEN %s END", holds, expression.sql) : expression.sql;
}

const char *overlap(const char *left, const char *right) {
    return psprintf("greatest(%1$s.since, %2$s.since) < least(%1$s.until, %2$s.until)", left, right);
}

const char *common_period(const char *left, const char *right) {
    return psprintf("greatest(%1$s.since, %2$s.since) AS since, least(%1$s.until, %2$s.until) AS until", left, right);
}

// Gives each row the period that it states, cut to the `since` and `until` that it comes with.
const char *stated_periods(const Scan &scan, const char *rows, ColumnSet columns) {
    const auto instant = [&](const char *bound) {
        return psprintf(scan.period_is_of_dates ? "%s(period)::timestamptz"
                                                : "date_trunc('milliseconds', %s(period)::timestamptz)",
                        bound);
    };
    return psprintf(
        "SELECT * FROM (SELECT %1$sgreatest(since, %2$s) AS since, least(until, CASE "
        "WHEN upper(period) >= '9999-01-01' THEN NULL WHEN %3$s < date '9999-01-01' THEN %3$s END) AS until "
        "FROM (SELECT *, %4$s AS period FROM (%5$s) x OFFSET 0) x WHERE NOT isempty(period) OFFSET 0) x "
        "WHERE since < least(until, %6$s)",
        leading(columns), instant("lower"), instant("upper"), scan.period->sql, rows, time_literal(kEndMarker));
}

// Which of the region's columns an operator can hand down.
ColumnSet restrictable(const Operator &rows, ColumnSet columns) {
    switch (rows.kind) {
    case Kind::Source:
        return {};
    case Kind::Extend:
        return columns & rows.input().columns;
    case Kind::Group:
        return columns & rows.as<Group>().groups;
    case Kind::Window:
        return columns & rows.as<Window>().partition;
    case Kind::Join:
        break;
    default:
        return columns;
    }
    const auto &join = rows.as<Join>();
    if (join.type == Join::Type::Full) {
        ColumnSet merged;
        for (const Join::Equality &equality : join.equalities)
            merged.add(equality.either);
        return columns & merged;
    }
    const bool right_can_lead = join.type == Join::Type::Inner && !join.is_lateral();
    return columns & (right_can_lead && !columns.overlaps(join.left().columns) ? join.right() : join.left()).columns;
}

template <typename Map> Region with_columns(const Region &region, Map map) {
    Region mapped = region;
    mapped.columns = make_array<ColumnId>(region.columns.size());
    std::transform(region.columns.begin(), region.columns.end(), mapped.columns.begin(), map);
    return mapped;
}

} // namespace

const char *Region::spans() const {
    return keys != nullptr ? keys->name : psprintf("(SELECT %s)", span_of(*this));
}

Correspondence Correspondence::of(ColumnSet columns) {
    Correspondence same;
    for (const ColumnId column : columns.list())
        same.add(name_of(column), column);
    return same;
}

Correspondence Correspondence::across(const Join &join, ColumnSet columns) {
    Correspondence across;
    for (const Join::Equality &equality : join.equalities) {
        if (columns.has(equality.left))
            across.add(name_of(equality.left), equality.right);
        else if (columns.has(equality.right))
            across.add(name_of(equality.right), equality.left);
    }
    return across;
}

const char *Evaluator::equals(ColumnId column, const char *left, const char *right) const {
    const ColumnType type = columns_[column].type;
    return psprintf("%s %s %s%s", left, operator_name(lookup_type_cache(type.oid, TYPECACHE_EQ_OPR)->eq_opr), right,
                    collate_clause(type.collation));
}

Region Evaluator::region_of(const char *rows, const Correspondence &columns) {
    Region region;
    if (!columns.to.empty()) {
        SqlList keys("");
        SqlList groups;
        for (int i = 0; i < columns.from.size(); i++) {
            keys.add("%s AS k%d, ", columns.from[i], i);
            groups.add("%s", columns.from[i]);
        }
        region.columns = columns.to;
        region.keys = &stages_.keep(psprintf("SELECT %1$smin(since) AS since, max(until) AS until FROM (%2$s) x "
                                             "WHERE num_nulls(%3$s) = 0 GROUP BY %3$s",
                                             keys.sql(), rows, groups.sql()));
        rows = region.keys->sql();
    }
    stages_.each_row(psprintf("SELECT min(since), max(until) FROM (%s) x", rows), [&](TupleTableSlot &span) {
        region.since = span.tts_isnull[0] ? 0 : DatumGetTimestampTz(span.tts_values[0]);
        region.until = span.tts_isnull[1] ? 0 : DatumGetTimestampTz(span.tts_values[1]);
    });
    return region;
}

Region Evaluator::region_of_groups(const Stage &rows, ColumnSet columns) {
    if (!columns.empty())
        stages_.each_row(psprintf("SELECT FROM %s WHERE num_nulls(%ssince) > 0 LIMIT 1", rows.name, leading(columns)),
                         [&](TupleTableSlot & /*row*/) { columns = {}; });
    return region_of(rows.sql(), Correspondence::of(columns));
}

Region Evaluator::from(const Region &region, Time since) {
    if (since <= region.since)
        return region;
    Correspondence same;
    SqlList keys("");
    for (int i = 0; i < region.columns.size(); i++) {
        same.add(psprintf("k%d", i), region.columns[i]);
        keys.add("k%d, ", i);
    }
    return region_of(psprintf("SELECT %1$sgreatest(since, %2$s) AS since, until FROM %3$s r WHERE until > %2$s",
                              keys.sql(), time_literal(since), region.spans()),
                     same);
}

Region Evaluator::narrowed(const Region &region, ColumnSet columns) {
    Correspondence kept;
    for (int i = 0; i < region.columns.size(); i++)
        if (columns.has(region.columns[i]))
            kept.add(psprintf("k%d", i), region.columns[i]);
    return region.keys == nullptr || kept.to.empty() ? region.without_keys() : region_of(region.keys->sql(), kept);
}

const char *Evaluator::clipped(const char *rows, ColumnSet columns, const Region &region) const {
    if (region.outer_row != nullptr)
        return psprintf("SELECT %s%s FROM (%s) x WHERE %s", leading(columns), common_period("x", region.outer_row),
                        rows, overlap("x", region.outer_row));
    if (region.keys == nullptr)
        return region.is_all_time() ? rows : inner_join(rows, psprintf("SELECT %s", span_of(region)), columns, "true");
    SqlList matches(" AND ");
    for (int i = 0; i < region.columns.size(); i++)
        matches.add("%s", equals(region.columns[i], name_of(region.columns[i]), psprintf("k%d", i)));
    return inner_join(rows, region.keys->sql(), columns, matches.sql());
}

const char *Evaluator::inner_join(const char *left, const char *right, ColumnSet columns, const char *condition) const {
    return psprintf("SELECT %s%s FROM (%s) l, (%s) r WHERE %s AND %s", leading(columns), common_period("l", "r"), left,
                    right, condition, overlap("l", "r"));
}

const char *Evaluator::rows(const Operator &rows, const Region &region) {
    check_stack_depth();
    if (region.outer_row != nullptr && !rows.is_correlated())
        return clipped(this->rows(rows, {region.since, region.until}), rows.needed, region);
    const ColumnSet restricted = ColumnSet::of(region.columns);
    const ColumnSet handed_down = restrictable(rows, restricted);
    if (restricted.is_within(handed_down))
        return within(rows, region);
    const bool can_find_partitions = rows.kind == Kind::Window && handed_down.empty();
    return clipped(
        within(rows, can_find_partitions ? whole_partitions(rows.as<Window>(), region) : narrowed(region, handed_down)),
        rows.needed, region);
}

// The partitions that have rows in the region.
Region Evaluator::whole_partitions(const Window &window, const Region &region) {
    const Region of_input = narrowed(region, window.input().columns);
    if (of_input.keys == nullptr || window.partition.empty())
        return region.without_keys();
    return region_of_groups(stages_.keep(rows(window.input(), of_input)), window.partition);
}

const char *Evaluator::within(const Operator &rows, const Region &region) {
    switch (rows.kind) {
    case Kind::Scan:
        return scan(rows.as<Scan>(), region);
    case Kind::Source: {
        const char *item = rows.as<Source>().from_item;
        return clipped(
            psprintf("SELECT %s%s FROM %s", leading(rows.needed), span_of({}), item != nullptr ? item : "(SELECT) x"),
            rows.needed, region);
    }
    case Kind::Filter:
        return psprintf("SELECT %ssince, until FROM (%s) x WHERE %s", leading(rows.needed),
                        this->rows(rows.input(), region), guarded(rows.as<Filter>().condition.test, "since < until"));
    case Kind::Extend:
        return extend(rows.as<Extend>(), region);
    case Kind::Join:
        return join(rows.as<Join>(), region);
    case Kind::Union:
        return all_of(rows.as<Union>(), region);
    case Kind::Group:
        return group(rows.as<Group>(), region);
    case Kind::Window:
        return window(rows.as<Window>(), region);
    }
    pg_unreachable();
}

const char *Evaluator::scan(const Scan &scan, const Region &region) const {
    const History &history = *scan.source->history;
    const char *spans = region.spans();
    SqlList conditions(" AND ");
    for (int i = 0; i < region.columns.size(); i++)
        for (const Scan::Attribute &attribute : scan.attributes)
            if (attribute.column == region.columns[i])
                conditions.add("%s", equals(attribute.column, attribute.sql, psprintf("r.k%d", i)));
    if (scan.period) {
        conditions.add("h.__hevo__is_active");
        return stated_periods(scan,
                              psprintf("SELECT %sr.since, r.until FROM %s h, %s r WHERE %s",
                                       scanned(scan, scan.needed | scan.period->uses), history.name, spans,
                                       conditions.sql()),
                              scan.needed);
    }

    auto [since, until] = version_bounds(history);
    if (region.is_all_time() && region.keys == nullptr)
        return psprintf("SELECT %s%s AS since, %s AS until FROM %s h "
                        "WHERE NOT (h.__hevo__marked_deleted AND h.__hevo__valid_from = h.__hevo__valid_to)",
                        scanned(scan, scan.needed), since, until, history.name);
    // The first test narrows a scan of the table, and the second a search for one key.
    conditions.add("hevo.valid_during(h.*, %s, %s)", time_literal(region.since), time_literal(region.until));
    if (region.keys != nullptr)
        conditions.add("hevo.valid_during(h.*, r.since, r.until)");
    return psprintf("SELECT %sgreatest(%s, r.since) AS since, least(%s, r.until) AS until FROM %s h, %s r WHERE %s",
                    scanned(scan, scan.needed), since, until, history.name, spans, conditions.sql());
}

const char *Evaluator::noted_rows(const Scan &scan, const char *relation, ColumnSet columns) const {
    if (!scan.period)
        return psprintf("SELECT %s__since AS since, __until AS until FROM %s h", scanned(scan, columns), relation);
    return stated_periods(
        scan, psprintf("SELECT %s%s FROM %s h", scanned(scan, columns | scan.period->uses), span_of({}), relation),
        columns);
}

const char *Evaluator::extend(const Extend &extend, const Region &region) {
    const char *input = rows(extend.input(), region);
    SqlList list;
    add_names(list, extend.needed & extend.input().columns);
    // A query with a set in its select list is never merged into another.
    for (const auto &[column, value] : extend.definitions)
        if (extend.needed.has(column))
            list.add("%s AS %s", extend.returns_sets ? value.sql : guarded(value, "since < until"), name_of(column));
    list.add("since, until");
    return psprintf("SELECT %s FROM (%s) x", list.sql(), input);
}

const char *Evaluator::all_of(const Union &all, const Region &region) {
    SqlList arms(" UNION ALL ");
    for (int arm = 0; arm < all.inputs.size(); arm++) {
        const auto source_of = [&](ColumnId output) {
            return all.sources[arm][static_cast<int>(std::find(all.outputs.begin(), all.outputs.end(), output) -
                                                     all.outputs.begin())];
        };
        SqlList list("");
        for (const ColumnId output : all.needed.list())
            list.add("%s AS %s, ", name_of(source_of(output)), name_of(output));
        arms.add("SELECT %ssince, until FROM (%s) x", list.sql(),
                 rows(*all.inputs[arm], with_columns(region, source_of)));
    }
    return arms.sql();
}

namespace {

// Keeps the planner from merging the rows into a join, where it would compute their periods again for each pair.
// Inner joins stay open, so that it can choose their order.
const char *fenced(const Operator &rows, const char *sql) {
    const Operator *top = &rows;
    while (top->kind == Kind::Extend || top->kind == Kind::Filter)
        top = &top->input();
    return top->kind == Kind::Join ? sql : psprintf("SELECT * FROM (%s) x OFFSET 0", sql);
}

struct Sides {
    const char *left;
    const char *right;
    const char *alias; // of the left
    bool is_lateral;
    ColumnSet left_columns;
    ColumnSet right_columns;
};

// Walks each left row's matches in order of time, to tell the time that they cover from the gaps between them.
// `parts` are rows of (since, until, matched), from a match's `begins` and `ends`, `covered`, which is how far the
// earlier ones reach, and the left row's own `since` and `until`.
const char *parts_of_left(const Sides &sides, const char *condition, const char *parts, const char *select_list) {
    return psprintf(
        "SELECT %1$spart.since, part.until FROM ("
        "SELECT *, greatest(since, max(ends) OVER (w ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) AS covered, "
        "lead(false, 1, true) OVER w AS is_last FROM ("
        "SELECT %2$s%3$s.number, %3$s.since, %3$s.until, "
        "CASE WHEN r.since IS NULL THEN %3$s.since ELSE greatest(%3$s.since, r.since) END AS begins, "
        "CASE WHEN r.since IS NULL THEN %3$s.since ELSE least(%3$s.until, r.until) END AS ends "
        "FROM (SELECT *, row_number() OVER () AS number FROM (%4$s) x) %3$s LEFT JOIN %5$s(%6$s) r ON %7$s) x "
        "WINDOW w AS (PARTITION BY number ORDER BY begins)) x, LATERAL (VALUES %8$s) part (since, until, matched) "
        "WHERE part.since < part.until",
        select_list, leading(sides.left_columns | sides.right_columns), sides.alias, sides.left,
        sides.is_lateral ? "LATERAL " : "", sides.right, condition, parts);
}

constexpr const char *kMatches = "(begins, ends, true)";
constexpr const char *kCovered = "(greatest(begins, covered), ends, true)";
constexpr const char *kGaps =
    "(covered, begins, false), (greatest(covered, ends), CASE WHEN is_last THEN until END, false)";

const char *left_join(const Sides &sides, const char *condition) {
    SqlList list("");
    list.add("%s", leading(sides.left_columns));
    for (const ColumnId column : sides.right_columns.list())
        list.add("CASE WHEN matched THEN %1$s END AS %1$s, ", name_of(column));
    return parts_of_left(sides, condition, psprintf("%s, %s", kMatches, kGaps), list.sql());
}

} // namespace

const char *Evaluator::join(const Join &join, const Region &region) {
    const char *alias = stages_.new_name("l");
    if (join.type == Join::Type::Full) {
        const auto side = [&](const Operator &input, ColumnId Join::Equality::*own) {
            return rows(
                input, with_columns(region, [&](ColumnId either) {
                    return std::find_if(join.equalities.begin(), join.equalities.end(), [&](const auto &equality) {
                               return equality.either == either;
                           })->*own;
                }));
        };
        return join_text(join, side(join.left(), &Join::Equality::left), side(join.right(), &Join::Equality::right),
                         alias);
    }
    if (region.keys == nullptr) {
        const char *left = rows(join.left(), region);
        if (join.is_lateral())
            return join_text(join, left, rows(join.right(), {region.since, region.until, nullptr, {}, alias}), alias);
        return join_text(join, fenced(join.left(), left), fenced(join.right(), rows(join.right(), region)), alias);
    }

    // The side that the region is about comes first, and its rows tell which of the other side's can matter.
    const bool left_leads = join.left().columns.has(region.columns[0]);
    const Operator &leader = left_leads ? join.left() : join.right();
    const Stage &first = stages_.keep(rows(leader, region));
    Region reach =
        region_of(first.sql(), Correspondence::across(join, join.is_lateral() ? ColumnSet() : leader.needed));
    if (join.is_lateral()) {
        reach.outer_row = alias;
        return join_text(join, first.sql(), rows(join.right(), reach), alias);
    }
    const Stage &second = stages_.keep(rows(left_leads ? join.right() : join.left(), reach));
    return join_text(join, (left_leads ? first : second).sql(), (left_leads ? second : first).sql(), alias);
}

const char *Evaluator::join_text(const Join &join, const char *left, const char *right, const char *alias) {
    const char *overlaps = overlap(alias, "r");
    SqlList condition(" AND ");
    for (const Join::Equality &equality : join.equalities)
        condition.add("%s", equals(equality.left, name_of(equality.left), name_of(equality.right)));
    condition.add("%s", overlaps);
    for (const Expression &test : join.tests)
        condition.add("%s", guarded(test, overlaps));

    const ColumnSet of_left = join.needed & join.left().columns;
    const Sides sides{left, right, alias, join.is_lateral(), of_left, join.needed & join.right().columns};
    switch (join.type) {
    case Join::Type::Inner:
        // A function is called for each left row, so those must be final.
        return psprintf("SELECT %s%s FROM (%s) %s, %s(%s) r WHERE %s", leading(join.needed), common_period(alias, "r"),
                        sides.is_lateral ? psprintf("SELECT * FROM (%s) x OFFSET 0", left) : left, alias,
                        sides.is_lateral ? "LATERAL " : "", right, condition.sql());
    case Join::Type::Left:
        return left_join(sides, condition.sql());
    case Join::Type::Semi:
        return parts_of_left(sides, condition.sql(), kCovered, leading(of_left));
    case Join::Type::Anti:
        return parts_of_left(sides, condition.sql(), kGaps, leading(of_left));
    case Join::Type::Mark:
        return parts_of_left(sides, condition.sql(), psprintf("%s, %s", kCovered, kGaps),
                             psprintf("%smatched AS %s, ", leading(of_left), name_of(join.mark)));
    case Join::Type::Full:
        break;
    }

    // A left join, and the right rows while they have no match.
    const Sides both{"TABLE l", "TABLE r", alias, false, join.left().needed, join.right().needed};
    const Sides turned{both.right, both.left, alias, false, both.right_columns, {}};
    SqlList unmatched("");
    for (int i = both.left_columns.list().size(); i > 0; i--)
        unmatched.add("NULL, ");
    SqlList list("");
    list.add("%s", leading(sides.left_columns | sides.right_columns));
    for (const auto &[one, other, either] : join.equalities)
        if (join.needed.has(either))
            list.add("coalesce(%s, %s) AS %s, ", name_of(one), name_of(other), name_of(either));
    return psprintf(
        "SELECT %ssince, until FROM (WITH l AS (%s), r AS (%s) %s UNION ALL %s) x", list.sql(), left, right,
        left_join(both, condition.sql()),
        parts_of_left(turned, condition.sql(), kGaps, psprintf("%s%s", unmatched.sql(), leading(both.right_columns))));
}

} // namespace hevo::derive
