#include "derive/subqueries.h"

#include "derive/stages.h"

namespace hevo::derive {
namespace {

using Kind = Operator::Kind;

// A copy of the tree. It has the same column numbers, so it can serve only as a side of a join that gives no column.
Operator *twin_of(const Operator &rows) {
    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    const auto copy = [&]() -> Operator * {
        switch (rows.kind) {
        case Kind::Scan:
            return make<Scan>(rows.as<Scan>());
        case Kind::Source:
            return make<Source>(rows.as<Source>());
        case Kind::Filter:
            return make<Filter>(rows.as<Filter>());
        case Kind::Extend:
            return make<Extend>(rows.as<Extend>());
        case Kind::Join:
            return make<Join>(rows.as<Join>());
        case Kind::Union:
            return make<Union>(rows.as<Union>());
        case Kind::Group:
            return make<Group>(rows.as<Group>());
        case Kind::Window:
            return make<Window>(rows.as<Window>());
        }
        pg_unreachable();
    };
    Operator *twin = copy();
    twin->inputs = make_array<Operator *>(rows.inputs.size());
    for (int i = 0; i < rows.inputs.size(); i++)
        twin->inputs[i] = twin_of(*rows.inputs[i]);
    return twin;
}

// Without the operators on top that keep every row and add none of these columns.
const Operator &core_of(const Operator &rows, ColumnSet columns) {
    const bool keeps_rows = rows.kind == Kind::Extend
                                ? !rows.as<Extend>().returns_sets
                                : rows.kind == Kind::Join && (rows.as<Join>().type == Join::Type::Left ||
                                                              rows.as<Join>().type == Join::Type::Mark);
    return keeps_rows && (columns & rows.columns).is_within(rows.input().columns) ? core_of(rows.input(), columns)
                                                                                  : rows;
}

int size_of(const Operator &rows) {
    check_stack_depth();
    return std::accumulate(rows.inputs.begin(), rows.inputs.end(), 1,
                           [](int size, const Operator *input) { return size + size_of(*input); });
}

// What some expressions refer to, and whether one can fail.
Expression summary_of(Span<Definition> definitions) {
    Expression all;
    for (const Definition &definition : definitions) {
        all.uses |= definition.value.uses;
        all.can_fail = all.can_fail || definition.value.can_fail;
    }
    return all;
}

Expression summary_of(Span<Aggregate> aggregates) {
    Vector<Definition> calls = make_vector<Definition>();
    for (const Aggregate &aggregate : aggregates)
        calls.push({aggregate.column, aggregate.call});
    return summary_of(calls);
}

class Decorrelation {
public:
    Decorrelation(Columns &columns, Operator *left) : columns_(columns), left_(left) {}

    // The subquery without the conditions that it adds to `taken`.
    Operator *remainder(Operator *rows);
    // Aggregates with no GROUP BY have one row for each outer row. This gives the two together, with any HAVING added
    // to `taken`, or nullptr for another subquery.
    Operator *with_totals(const Operator &right);

    Vector<Condition> taken = make_vector<Condition>();

private:
    Operator *input_for(const Operator &rows, const Expression &work, ColumnSet *groups);

    Columns &columns_;
    Operator *left_;
    int applied_ = 0; // how many of the taken conditions the rows are known to meet for some outer row
};

// The input on which an operator can do its work once for all outer rows, or nullptr. A grouping of the rows that equal
// an outer value is a grouping by that value too.
Operator *Decorrelation::input_for(const Operator &rows, const Expression &work, ColumnSet *groups) {
    constexpr int kLargestTwin = 200; // twins of twins would grow exponentially
    Decorrelation inner(columns_, left_);
    Operator *input = inner.remainder(&rows.input());
    if ((input->outer | work.uses).overlaps(left_->columns))
        return nullptr;
    ColumnSet compared;
    for (Condition &condition : inner.taken) {
        compared |= condition.test.uses;
        if (groups == nullptr)
            continue;
        const std::optional<int> side = condition.side_within(input->columns, left_->columns);
        if (!side)
            return nullptr;
        Expression &value = condition.sides[*side];
        value = Expression::of(define(columns_, input, value, condition.types[*side]));
        *groups |= value.uses;
    }
    // Work that can fail must see only the rows that some outer row asks for.
    if (work.can_fail && inner.applied_ < inner.taken.size()) {
        const Operator &asking = core_of(*left_, compared);
        if (size_of(asking) > kLargestTwin)
            return nullptr;
        input = joined(columns_, Join::Type::Semi, input, twin_of(asking), inner.taken);
        inner.applied_ = inner.taken.size();
    }
    taken = inner.taken;
    applied_ = inner.applied_;
    return input;
}

Operator *Decorrelation::remainder(Operator *rows) {
    check_stack_depth();
    if (!rows->outer.overlaps(left_->columns))
        return rows;
    if (rows->kind == Kind::Filter) {
        const Condition &condition = rows->as<Filter>().condition;
        Operator *input = remainder(&rows->input());
        if (!condition.test.uses.overlaps(left_->columns) && (!condition.test.can_fail || applied_ == taken.size()))
            return filter_on_top(input, condition);
        taken.push(condition);
        return input;
    }
    if (rows->kind == Kind::Extend) {
        const auto &extend = rows->as<Extend>();
        const Expression work = summary_of(extend.definitions);
        Operator *input = work.can_fail ? input_for(extend, work, nullptr) : remainder(&rows->input());
        return input != nullptr ? extended(input, extend.definitions, extend.returns_sets) : rows;
    }
    if (rows->kind == Kind::Group && rows->as<Group>().is_real == kNoColumn) {
        Group group = rows->as<Group>();
        Operator *input = input_for(group, summary_of(group.aggregates), &group.groups);
        return input != nullptr ? grouped(input, group) : rows;
    }
    if (rows->kind == Kind::Window) {
        Window window = rows->as<Window>();
        Operator *input = input_for(window, summary_of(window.functions), &window.partition);
        return input != nullptr ? windowed(input, window) : rows;
    }
    return rows;
}

Operator *Decorrelation::with_totals(const Operator &right) {
    check_stack_depth();
    if (right.kind == Kind::Filter) {
        Operator *rows = with_totals(right.input());
        taken.push(right.as<Filter>().condition);
        return rows;
    }
    if (right.kind == Kind::Extend && !right.as<Extend>().returns_sets) {
        Operator *rows = with_totals(right.input());
        const Span<Definition> definitions = right.as<Extend>().definitions;
        return rows != nullptr && (taken.empty() || !summary_of(definitions).can_fail) ? extended(rows, definitions)
                                                                                       : nullptr;
    }
    if (right.kind != Kind::Group || right.as<Group>().is_real == kNoColumn || !right.outer.overlaps(left_->columns))
        return nullptr;
    Group group = right.as<Group>();
    Vector<Aggregate> aggregates = make_vector<Aggregate>();
    Vector<Definition> counts = make_vector<Definition>();
    for (Aggregate aggregate : group.aggregates) {
        if (aggregate.of_nothing == Aggregate::OfNothing::Unknown)
            return nullptr;
        if (aggregate.of_nothing == Aggregate::OfNothing::Zero) {
            const ColumnId found = columns_.add({INT8OID});
            counts.push(
                {std::exchange(aggregate.column, found), {psprintf("coalesce($%d, 0)", found), ColumnSet::of(found)}});
        }
        aggregates.push(aggregate);
    }
    group.aggregates = aggregates;
    group.is_real = kNoColumn;
    Decorrelation inner(columns_, left_);
    Operator *input = inner.input_for(group, summary_of(group.aggregates), &group.groups);
    return input != nullptr
               ? extended(joined(columns_, Join::Type::Left, left_, grouped(input, group), inner.taken), counts)
               : nullptr;
}

// A join whose right side has one row for each left row, when the two are together already. nullptr if it cannot be.
Operator *tested(Operator *rows, Join::Type type, Span<const Condition> conditions, ColumnId mark) {
    SqlList list(" AND ");
    Expression all;
    for (const Condition &condition : conditions) {
        list.add("%s", condition.test.sql);
        all.uses |= condition.test.uses;
        all.can_fail = all.can_fail || condition.test.can_fail;
    }
    all.sql = psprintf("((%s) IS %s)", list.sql("true"), type == Join::Type::Anti ? "NOT TRUE" : "TRUE");
    if (type == Join::Type::Mark)
        return extended(rows, make_array<Definition>(1, Definition{mark, all}));
    if (type == Join::Type::Left)
        return conditions.empty() ? rows : nullptr;
    return filter_on_top(rows, {all});
}

} // namespace

Operator *joined_subquery(Columns &columns, Join::Type type, Operator *left, Operator *right,
                          Span<const Condition> conditions, ColumnId mark) {
    const auto all_conditions = [&](Decorrelation &decorrelation) {
        for (const Condition &condition : conditions)
            decorrelation.taken.push(condition);
        return decorrelation.taken;
    };
    Decorrelation totals(columns, left);
    if (Operator *rows = totals.with_totals(*right))
        if (Operator *result = tested(rows, type, all_conditions(totals), mark))
            return result;
    Decorrelation other(columns, left);
    right = other.remainder(right);
    return joined(columns, type, left, right, all_conditions(other), mark);
}

} // namespace hevo::derive
