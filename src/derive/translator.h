// The translation's own parts: translate_from.cpp reads FROM, and translate_select.cpp all that is done to its rows.
#pragma once

#include "derive/expressions.h"

namespace hevo::derive {

// What a query or a FROM item gives.
struct Result {
    Operator *rows;
    Span<ColumnId> columns{};
    Expression order{""}; // a subquery's ORDER BY list
};

// One level of a query, and the columns that its Vars stand for.
struct Scope {
    struct Entry {
        Span<ColumnId> columns; // by attribute number, from 1 at place 0
        ColumnId whole_row = kNoColumn;
    };

    const Query *query;
    const Scope *parent;
    Oid reader; // whose rights count for what it names: in a view, those of its owner
    Span<Entry> entries = make_array<Entry>(list_length(query->rtable));
};

class Translator {
public:
    Translator(Plan &plan, const List *periods) : plan_(plan), columns_(plan.columns), periods_(periods) {}

    Result query(const Query *query, const Scope *parent, Oid reader);

private:
    // With the plan's columns in place of Vars. A subquery that reads a history is left as it is.
    Node *resolved(Node *expression, const Scope &scope) const;
    Node *column_of(const Var &variable, const Scope &scope) const;
    Node *reference_to(ColumnId column) const { return reference(column, columns_[column].type); }

    Result from_list(const FromExpr &from, Scope &scope);
    Result from_item(Node *item, Scope &scope);
    Operator *join(const JoinExpr &join, Scope &scope);
    Result entry(const RangeTblEntry &entry, const Scope &scope);
    Result relation(const RangeTblEntry &entry, const Scope &scope);
    Span<ColumnId> add_attributes(const PastTable &table, Vector<Scan::Attribute> &attributes);
    Result view(Oid view);
    Result common_table(const RangeTblEntry &entry, const Scope &scope);
    Result constant_rows(const RangeTblEntry &entry, const Scope &scope);
    Result source_of(const char *call, Span<ColumnType> types, ColumnSet uses);
    ColumnId whole_row(Result &result, const RangeTblEntry &entry);
    Result set_operation(Node *node, const Scope &scope);
    Operator *counted_set(const SetOperationStmt &operation, Operator *both, ColumnSet outputs,
                          std::array<ColumnId, 2> sides);
    ColumnId converted(Operator *&rows, ColumnId column, ColumnType type);

    // These take resolved expressions, and join to `rows` the subqueries in them.
    Node *lowered(Node *expression, Operator *&rows, const Scope &scope);
    Span<ColumnId> defined(Span<Node *> expressions, Operator *&rows, const Scope &scope);
    Operator *where(Operator *rows, Span<Node *> conditions, const Scope &scope);
    Node *value_of_subquery(const SubLink &link, Operator *&rows, const Scope &scope);
    Node *scalar(const SubLink &link, Operator *&rows, const Scope &scope);
    Node *may_match(const SubLink &link, Operator *&rows, const Scope &scope);
    Result subquery(const SubLink &link, const Scope &scope);
    Node *test_of(const SubLink &link, const Result &inner, Operator *&rows, const Scope &scope);
    Node *has_match(Operator *&rows, Operator *inner, Node *test);
    Operator *matching(Join::Type type, Operator *rows, Operator *inner, Node *test, ColumnId mark = kNoColumn);

    Operator *aggregate(Result from, Span<Node *> targets, const Scope &scope);
    Operator *window(Result input, const WindowClause &clause, Span<Node *> targets, const Scope &scope);
    Operator *limited(Result input, const Expression &arrival, const Scope &scope);

    Plan &plan_;
    Columns &columns_;
    const List *periods_;
    Vector<Oid> views_ = make_vector<Oid>(); // those that we are inside
};

// Whether the node is a subquery in an expression that names a table, a view or a CTE. Any other has the same value at
// all times, and stays an expression.
bool is_subquery_over_time(Node *node);

} // namespace hevo::derive
