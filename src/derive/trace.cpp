#include "derive/trace.h"

namespace hevo::derive {
namespace {

using Kind = Operator::Kind;

// A group takes its spelling from any of its rows, so an expression that could tell two spellings apart is not traced.
bool is_traceable(const Columns &columns, const Extend &extend, const Definition &definition) {
    const Span<ColumnId> uses = definition.value.uses.list();
    return !extend.returns_sets && definition.value.uses.is_within(extend.input().columns) &&
           std::all_of(uses.begin(), uses.end(), [&](ColumnId use) { return has_one_spelling(columns[use].type); });
}

// The columns of its inputs that may help to trace these of an operator.
ColumnSet sources_of(const Columns &columns, const Operator &rows, ColumnSet wanted) {
    ColumnSet sources = wanted;
    if (rows.kind == Kind::Extend) {
        for (const Definition &definition : rows.as<Extend>().definitions)
            if (wanted.has(definition.column) && is_traceable(columns, rows.as<Extend>(), definition))
                sources |= definition.value.uses;
    } else if (rows.kind == Kind::Union) {
        for (const Span<ColumnId> arm : rows.as<Union>().sources)
            for (int i = 0; i < arm.size(); i++)
                if (wanted.has(rows.as<Union>().outputs[i]))
                    sources.add(arm[i]);
    } else if (rows.kind == Kind::Window && !wanted.empty()) {
        sources |= rows.as<Window>().partition;
    } else if (rows.kind == Kind::Join && !wanted.empty()) {
        sources |= rows.as<Join>().compared();
    }
    return sources;
}

void mark_traced(const Columns &columns, const Operator &rows, ColumnSet wanted) {
    check_stack_depth();
    for (const Operator *input : rows.inputs)
        mark_traced(columns, *input, sources_of(columns, rows, wanted) & input->columns);
    if (rows.kind != Kind::Scan)
        return;
    const auto &scan = rows.as<Scan>();
    for (const Scan::Attribute &attribute : scan.attributes)
        if (attribute.place >= 0 &&
            (wanted.has(attribute.column) || (scan.period && scan.period->uses.has(attribute.column))))
            scan.source->traced.add(attribute.place);
}

struct Changes {
    const char *sql = nullptr; // nullptr if nothing has changed
    ColumnSet columns;

    explicit operator bool() const { return sql != nullptr; }
    const char *select(ColumnSet wanted) const {
        return psprintf("SELECT %ssince, until FROM (%s) x", leading(wanted), sql);
    }
    Changes only(ColumnSet wanted) const {
        return *this ? Changes{select(columns & wanted), columns & wanted} : Changes{};
    }
    Changes operator|(const Changes &other) const {
        if (!*this || !other)
            return *this ? *this : other;
        const ColumnSet common = columns & other.columns;
        return {psprintf("%s UNION ALL %s", select(common), other.select(common)), common};
    }
};

class Tracer {
public:
    Tracer(const Columns &columns, Span<const InputChanges> changes, Evaluator &evaluator, Stages &stages)
        : columns_(columns), changes_(changes), evaluator_(evaluator), stages_(stages) {}

    Changes trace(const Operator &rows, ColumnSet wanted);

private:
    Changes scan(const Scan &scan, ColumnSet wanted) const;
    Changes extend(const Extend &extend, ColumnSet wanted);
    Changes all_of(const Union &all, ColumnSet wanted);
    Changes window(const Window &window, ColumnSet wanted);
    Changes join(const Join &join, ColumnSet wanted);
    Changes full_join(const Join &join, ColumnSet wanted);
    Changes with_matches(const Join &join, const Changes &changes, const Operator &other, ColumnSet wanted);
    Changes paired(const Join &join, const Changes &one, const Changes &other, ColumnSet wanted);
    Changes kept(const Changes &changes) {
        return changes ? Changes{stages_.keep(changes.sql).sql(), changes.columns} : changes;
    }

    const Columns &columns_;
    Span<const InputChanges> changes_;
    Evaluator &evaluator_;
    Stages &stages_;
};

Changes Tracer::trace(const Operator &rows, ColumnSet wanted) {
    check_stack_depth();
    wanted = wanted & rows.columns;
    switch (rows.kind) {
    case Kind::Scan:
        return scan(rows.as<Scan>(), wanted);
    case Kind::Source:
        return {};
    case Kind::Filter:
    case Kind::Group:
        return trace(rows.input(), wanted);
    case Kind::Extend:
        return extend(rows.as<Extend>(), wanted);
    case Kind::Union:
        return all_of(rows.as<Union>(), wanted);
    case Kind::Window:
        return window(rows.as<Window>(), wanted);
    case Kind::Join:
        return rows.as<Join>().type == Join::Type::Full ? full_join(rows.as<Join>(), wanted)
                                                        : join(rows.as<Join>(), wanted);
    }
    pg_unreachable();
}

Changes Tracer::scan(const Scan &scan, ColumnSet wanted) const {
    const InputChanges *changes = std::find_if(changes_.begin(), changes_.end(),
                                               [&](const InputChanges &some) { return some.input == scan.source; });
    if (changes == changes_.end())
        return {};
    ColumnSet noted;
    for (const Scan::Attribute &attribute : scan.attributes)
        if (attribute.place >= 0)
            noted.add(attribute.column);
    if (changes->rows != nullptr && (!scan.period || scan.period->uses.is_within(noted)))
        return {evaluator_.noted_rows(scan, changes->rows->name, wanted & noted), wanted & noted};
    return {psprintf("SELECT %s AS since, %s AS until", time_literal(scan.period ? kDawn : changes->since),
                     time_literal(scan.period ? kNever : changes->until)),
            {}};
}

Changes Tracer::extend(const Extend &extend, ColumnSet wanted) {
    const Changes input = trace(extend.input(), sources_of(columns_, extend, wanted));
    if (!input)
        return {};
    ColumnSet columns = input.columns & wanted;
    SqlList list;
    add_names(list, columns);
    for (const Definition &definition : extend.definitions) {
        if (wanted.has(definition.column) && is_traceable(columns_, extend, definition) &&
            definition.value.uses.is_within(input.columns)) {
            list.add("%s AS %s", definition.value.sql, name_of(definition.column));
            columns.add(definition.column);
        }
    }
    list.add("since, until");
    return {psprintf("SELECT %s FROM (%s) x", list.sql(), input.sql), columns};
}

Changes Tracer::all_of(const Union &all, ColumnSet wanted) {
    Changes result;
    for (int arm = 0; arm < all.inputs.size(); arm++) {
        const Changes changes = trace(*all.inputs[arm], sources_of(columns_, all, wanted));
        if (!changes)
            continue;
        ColumnSet columns;
        SqlList list("");
        for (int i = 0; i < all.outputs.size(); i++) {
            if (wanted.has(all.outputs[i]) && changes.columns.has(all.sources[arm][i])) {
                list.add("%s AS %s, ", name_of(all.sources[arm][i]), name_of(all.outputs[i]));
                columns.add(all.outputs[i]);
            }
        }
        result = result | Changes{psprintf("SELECT %ssince, until FROM (%s) x", list.sql(), changes.sql), columns};
    }
    return result;
}

// A change reaches the other rows of its partition.
Changes Tracer::window(const Window &window, ColumnSet wanted) {
    const Changes input = trace(window.input(), sources_of(columns_, window, wanted));
    const ColumnSet partition = input.columns & window.partition;
    if (partition.empty() || wanted.overlaps(partition) || window.is_correlated())
        return input.only(wanted & partition);
    const Stage &changed = stages_.keep(input.sql);
    const Region partitions = evaluator_.region_of_groups(changed, partition);
    if (partitions.keys == nullptr)
        return input.only({});
    const Changes neighbours{evaluator_.rows(window.input(), partitions), window.input().needed};
    return (Changes{changed.sql(), input.columns} | neighbours).only(wanted);
}

Changes Tracer::paired(const Join &join, const Changes &one, const Changes &other, ColumnSet wanted) {
    if (!one || !other)
        return {};
    const Correspondence compared = Correspondence::across(join, one.columns);
    SqlList condition(" AND ");
    for (int i = 0; i < compared.to.size(); i++)
        if (other.columns.has(compared.to[i]))
            condition.add("%s", evaluator_.equals(compared.to[i], name_of(compared.to[i]), compared.from[i]));
    if (condition.empty())
        return one.only(wanted);
    const ColumnSet columns = (one.columns | other.columns) & wanted;
    return {evaluator_.inner_join(one.sql, other.sql, columns, condition.sql()), columns};
}

// Adds to the changes of one side the wanted columns of the rows that they now meet on the other.
Changes Tracer::with_matches(const Join &join, const Changes &changes, const Operator &other, ColumnSet wanted) {
    const Correspondence compared = Correspondence::across(join, changes.columns);
    if (!wanted.overlaps(other.columns) || compared.to.empty() || other.is_correlated())
        return changes.only(wanted);
    const Changes matches{evaluator_.rows(other, evaluator_.region_of(changes.sql, compared)), other.needed};
    return paired(join, changes, kept(matches), wanted);
}

Changes Tracer::join(const Join &join, ColumnSet wanted) {
    // The right side's values may be the NULLs of a row that has no match, which no change to it would show.
    if (join.type != Join::Type::Inner)
        wanted = wanted & join.left().columns;
    const bool wants_left = wanted.overlaps(join.left().columns);
    const bool wants_right = wanted.overlaps(join.right().columns);
    const ColumnSet compared = join.compared();
    Changes left = trace(join.left(), wants_right ? wanted | compared : wanted);
    Changes right = trace(join.right(), wants_left ? wanted | compared : wanted);
    if (wants_right)
        left = kept(left);
    if (wants_left)
        right = kept(right);
    const Changes each_alone =
        with_matches(join, left, join.right(), wanted) | with_matches(join, right, join.left(), wanted);
    // Two rows that have both gone are met by neither of those.
    return wants_left && wants_right ? each_alone | paired(join, left, right, wanted) : each_alone;
}

Changes Tracer::full_join(const Join &join, ColumnSet wanted) {
    const auto side = [&](const Operator &input, ColumnId Join::Equality::*own) -> Changes {
        const Changes changes = trace(input, wanted.empty() ? wanted : join.compared());
        if (!changes)
            return {};
        ColumnSet columns;
        SqlList list("");
        for (const Join::Equality &equality : join.equalities) {
            if (wanted.has(equality.either) && changes.columns.has(equality.*own)) {
                list.add("%s AS %s, ", name_of(equality.*own), name_of(equality.either));
                columns.add(equality.either);
            }
        }
        return {psprintf("SELECT %ssince, until FROM (%s) x", list.sql(), changes.sql), columns};
    };
    return side(join.left(), &Join::Equality::left) | side(join.right(), &Join::Equality::right);
}

} // namespace

void choose_traced_columns(Plan &plan, ColumnSet key) {
    mark_traced(plan.columns, *plan.root, key);
}

Region changed_region(const Plan &plan, ColumnSet key, Span<const InputChanges> changes, Evaluator &evaluator,
                      Stages &stages) {
    const Changes result = Tracer(plan.columns, changes, evaluator, stages).trace(*plan.root, key);
    // A NULL in the key is an error, which only the query itself can tell from a row that it would not give.
    return result ? evaluator.region_of_groups(stages.keep(result.sql), result.columns) : Region{0, 0};
}

} // namespace hevo::derive
