#include "derive/plan.h"

namespace hevo::derive {

ColumnSet ColumnSet::of(Span<const int> columns) {
    Bitmapset *members = nullptr;
    for (const int column : columns)
        members = bms_add_member(members, column);
    return ColumnSet(members);
}

Span<int> ColumnSet::list() const {
    const Span<int> columns = make_array<int>(bms_num_members(members_));
    int member = -1;
    for (int &column : columns)
        column = member = bms_next_member(members_, member);
    return columns;
}

ColumnId Columns::add(ColumnType type, bool is_metadata) {
    // A view or a CTE counts once for each use, so a short query can be very large.
    constexpr int kMostColumns = 50000;
    if (all_.size() == kMostColumns)
        ereport(ERROR, errcode(ERRCODE_STATEMENT_TOO_COMPLEX), errmsg("the query is too large to be derived"),
                errdetail("With its views and CTEs written out, it has over %d columns.", kMostColumns),
                errhint("Derive a history from a part of it, and read that one in its place."));
    all_.push({type, is_metadata});
    return all_.size();
}

Expression Expression::of(ColumnId column) {
    return {psprintf("$%d", column), ColumnSet::of(column), false, column};
}

std::optional<int> Condition::side_within(ColumnSet first, ColumnSet second) const {
    const auto is_about = [&](int side, ColumnSet columns) {
        return !sides[side].uses.empty() && sides[side].uses.is_within(columns);
    };
    for (const int side : {0, 1})
        if (is_about(side, first) && is_about(1 - side, second))
            return side;
    return std::nullopt;
}

ColumnSet Join::compared() const {
    ColumnSet both;
    for (const Equality &equality : equalities)
        both |= ColumnSet::of(equality.left) | ColumnSet::of(equality.right);
    return both;
}

namespace {

using Kind = Operator::Kind;

// An operator that passes on its inputs' columns, and itself refers to `uses`.
template <typename T>
T *make_operator(Kind kind, Span<Operator *const> inputs, ColumnSet uses, const T &prototype = {}) {
    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    T *result = make<T>(prototype);
    result->kind = kind;
    result->inputs = make_array<Operator *>(inputs.size());
    result->columns = {};
    for (int i = 0; i < inputs.size(); i++) {
        result->inputs[i] = inputs[i];
        result->columns |= inputs[i]->columns;
        uses |= inputs[i]->outer;
    }
    result->outer = uses - result->columns;
    return result;
}

template <typename T> Span<T> with_another(Span<T> list, const T &item) {
    const Span<T> longer = make_array<T>(list.size() + 1, item);
    std::copy(list.begin(), list.end(), longer.begin());
    return longer;
}

ColumnSet uses_of(const Join &join) {
    ColumnSet uses = join.compared();
    for (const Expression &test : join.tests)
        uses |= test.uses;
    return uses;
}

Join *rejoined(const Join &prototype, Operator *left, Operator *right) {
    const std::array inputs{left, right};
    Join *join = make_operator(Kind::Join, {inputs.data(), 2}, uses_of(prototype), prototype);
    if (!join->gives_right())
        join->columns = left->columns;
    if (join->mark != kNoColumn)
        join->columns.add(join->mark);
    for (const Join::Equality &equality : join->equalities)
        if (equality.either != kNoColumn)
            join->columns.add(equality.either);
    return join;
}

Join *with_condition(Columns &columns, Join join, const Condition &condition) {
    Operator *left = &join.left();
    Operator *right = &join.right();
    if (const std::optional<int> side = condition.side_within(left->columns, right->columns)) {
        Join::Equality equality{define(columns, left, condition.sides[*side], condition.types[*side]),
                                define(columns, right, condition.sides[1 - *side], condition.types[1 - *side])};
        if (join.type == Join::Type::Full && columns[equality.left].type.oid == columns[equality.right].type.oid)
            equality.either = columns.add(columns[equality.left].type);
        join.equalities = with_another(join.equalities, equality);
    } else {
        join.tests = with_another(join.tests, condition.test);
    }
    return rejoined(join, left, right);
}

} // namespace

Operator *scan(const Scan &prototype) {
    Scan *result = make_operator(Kind::Scan, {}, {}, prototype);
    for (const Scan::Attribute &attribute : result->attributes)
        result->columns.add(attribute.column);
    return result;
}

Operator *source(const char *from_item, ColumnSet columns, ColumnSet uses) {
    auto *result = make_operator<Source>(Kind::Source, {}, uses);
    result->from_item = from_item;
    result->columns = columns;
    return result;
}

Operator *filter_on_top(Operator *input, const Condition &condition) {
    auto *filter = make_operator<Filter>(Kind::Filter, {&input, 1}, condition.test.uses);
    filter->condition = condition;
    return filter;
}

Operator *filtered(Columns &columns, Operator *input, const Condition &condition) {
    check_stack_depth();
    const ColumnSet uses = condition.test.uses;
    // One that refers to an outer row stays on top, where joined() looks for it.
    if (uses.empty() || !uses.is_within(input->columns))
        return filter_on_top(input, condition);
    if (input->kind == Kind::Filter) {
        // Conditions on the same rows keep their order, as the first may be what makes the second safe.
        Operator *below = filtered(columns, &input->input(), condition);
        const bool has_sunk = below->kind != Kind::Filter || &below->input() != &input->input();
        return has_sunk || input->is_correlated() ? filter_on_top(below, input->as<Filter>().condition)
                                                  : filter_on_top(input, condition);
    }
    if (input->kind == Kind::Extend && uses.is_within(input->input().columns))
        return extended(filtered(columns, &input->input(), condition), input->as<Extend>().definitions,
                        input->as<Extend>().returns_sets);
    if (input->kind != Kind::Join || input->as<Join>().type == Join::Type::Full)
        return filter_on_top(input, condition);

    const auto &join = input->as<Join>();
    if (uses.is_within(join.left().columns))
        return rejoined(join, filtered(columns, &join.left(), condition), &join.right());
    if (join.type != Join::Type::Inner)
        return filter_on_top(input, condition);
    if (uses.is_within(join.right().columns))
        return rejoined(join, &join.left(), filtered(columns, &join.right(), condition));
    return with_condition(columns, join, condition);
}

Operator *extended(Operator *input, Span<Definition> definitions, bool returns_sets) {
    if (definitions.empty())
        return input;
    ColumnSet uses;
    for (const Definition &definition : definitions)
        uses |= definition.value.uses;
    auto *extend = make_operator<Extend>(Kind::Extend, {&input, 1}, uses);
    extend->definitions = definitions;
    extend->returns_sets = returns_sets;
    for (const Definition &definition : definitions)
        extend->columns.add(definition.column);
    return extend;
}

ColumnId define(Columns &columns, Operator *&rows, const Expression &value, ColumnType type) {
    if (rows->columns.has(value.column))
        return value.column;
    const ColumnId column = columns.add(type);
    rows = extended(rows, make_array<Definition>(1, Definition{column, value}));
    return column;
}

Operator *joined(Columns &columns, Join::Type type, Operator *left, Operator *right, Span<const Condition> conditions,
                 ColumnId mark) {
    Join prototype{};
    prototype.type = type;
    prototype.mark = mark;
    Join *join = rejoined(prototype, left, right);
    const auto is_about_right = [&](const Condition &condition) {
        return type != Join::Type::Full && condition.test.uses.is_within(right->columns);
    };
    for (const Condition &condition : conditions)
        if (is_about_right(condition))
            join = rejoined(*join, left, filtered(columns, &join->right(), condition));
    for (const Condition &condition : conditions)
        if (!is_about_right(condition))
            join = with_condition(columns, *join, condition);

    // Where only a match counts, each left row should meet one right row at a time, however many share the value.
    if (join->gives_right() || !join->tests.empty() || right->is_correlated())
        return join;
    return rejoined(*join, &join->left(), distinct(&join->right(), uses_of(*join) & join->right().columns));
}

Operator *united(Span<Operator *> inputs, Span<Span<ColumnId>> sources, Span<ColumnId> outputs) {
    auto *result = make_operator<Union>(Kind::Union, inputs, {});
    result->sources = sources;
    result->outputs = outputs;
    result->columns = ColumnSet::of(outputs);
    return result;
}

Operator *grouped(Operator *input, const Group &prototype) {
    ColumnSet uses;
    for (const Aggregate &aggregate : prototype.aggregates)
        uses |= aggregate.call.uses;
    Group *group = make_operator(Kind::Group, {&input, 1}, uses, prototype);
    group->columns = group->groups;
    for (const Aggregate &aggregate : group->aggregates)
        group->columns.add(aggregate.column);
    return group;
}

Operator *distinct(Operator *input, ColumnSet columns) {
    Group group{};
    group.groups = columns;
    return grouped(input, group);
}

Operator *windowed(Operator *input, const Window &prototype) {
    ColumnSet uses = prototype.order.uses;
    for (const Definition &function : prototype.functions)
        uses |= function.value.uses;
    Window *window = make_operator(Kind::Window, {&input, 1}, uses, prototype);
    for (const Definition &function : prototype.functions)
        window->columns.add(function.column);
    return window;
}

namespace {

// The columns that an operator needs in order to give its own.
ColumnSet needs_of(const Operator &rows) {
    ColumnSet needs = rows.needed;
    switch (rows.kind) {
    case Kind::Scan:
    case Kind::Source:
        break;
    case Kind::Filter:
        needs |= rows.as<Filter>().condition.test.uses;
        break;
    case Kind::Extend:
        for (const Definition &definition : rows.as<Extend>().definitions)
            if (rows.needed.has(definition.column))
                needs |= definition.value.uses;
        break;
    case Kind::Join:
        needs |= uses_of(rows.as<Join>()) | rows.as<Join>().right().outer;
        break;
    case Kind::Union:
        for (const Span<ColumnId> sources : rows.as<Union>().sources)
            for (int i = 0; i < sources.size(); i++)
                if (rows.needed.has(rows.as<Union>().outputs[i]))
                    needs.add(sources[i]);
        break;
    case Kind::Group:
        needs |= rows.as<Group>().groups | rows.as<Group>().arrival.uses;
        for (const Aggregate &aggregate : rows.as<Group>().aggregates)
            if (rows.needed.has(aggregate.column))
                needs |= aggregate.call.uses;
        break;
    case Kind::Window:
        needs |= rows.as<Window>().partition | rows.as<Window>().order.uses | rows.as<Window>().arrival.uses;
        for (const Definition &function : rows.as<Window>().functions)
            if (rows.needed.has(function.column))
                needs |= function.value.uses;
        break;
    }
    return needs;
}

} // namespace

void settle(Operator &rows, ColumnSet wanted) {
    check_stack_depth();
    rows.needed = wanted & rows.columns;
    // A function that returns a set decides how many rows there are, even if nothing reads it.
    if (rows.kind == Kind::Extend && rows.as<Extend>().returns_sets)
        rows.needed |= rows.columns - rows.input().columns;
    const ColumnSet needs = needs_of(rows);
    for (Operator *input : rows.inputs)
        settle(*input, needs);
}

bool has_one_spelling(ColumnType type) {
    const TypeCacheEntry *entry = lookup_type_cache(getBaseType(type.oid), TYPECACHE_BTREE_OPFAMILY);
    const Oid test =
        get_opfamily_proc(entry->btree_opf, entry->btree_opintype, entry->btree_opintype, BTEQUALIMAGE_PROC);
    // The padding of a char(n) is part of its value, but not of its comparison.
    return OidIsValid(test) && (entry->type_id != BPCHAROID || type.typmod >= 0) &&
           (OidIsValid(type.collation) || !type_is_collatable(type.oid)) &&
           DatumGetBool(OidFunctionCall1Coll(test, type.collation, ObjectIdGetDatum(entry->btree_opintype)));
}

} // namespace hevo::derive
