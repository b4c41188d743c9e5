// A query as a tree of operators on rows that have periods. This is the account of how derived histories work.
//
// Every operator yields rows with a half-open period [since, until), which is never empty. The invariant is that, at
// any instant, the rows whose periods hold it are the bag that the plain operator gives on its inputs' rows of that
// instant. How a row's time is split into periods means nothing. (Dignös and others prove such a rewriting right, in
// "Snapshot Semantics for Temporal Multiset Relations".)
//
//   translate.h   makes the plan from PostgreSQL's tree. Only it knows what SQL can say.
//   evaluate.h    turns an operator back into SQL, for all of time or for a region: some keys, each with a span.
//   notes.h       is what writes to the inputs leave behind, and trace.h finds from that the region that may differ.
//   difference.h  joins equal neighbours into versions, and writes those that differ from the stored ones.
//   refresh.h     does all of this in order, under one snapshot.
//
// A column has one number throughout a plan, so it passes through operators without being renamed, and a subquery that
// refers to an outer row needs no special form. Expressions are SQL text, in which $7 stands for column 7.
#pragma once

#include "catalog/history.h"
#include "pg/memory.h"

namespace hevo {
struct PastTable;
}

namespace hevo::derive {

using ColumnId = int;
constexpr ColumnId kNoColumn = 0;

class ColumnSet {
public:
    ColumnSet() = default;
    static ColumnSet of(int column) { return ColumnSet(bms_make_singleton(column)); }
    static ColumnSet of(Span<const int> columns);

    bool empty() const { return bms_is_empty(members_); }
    bool has(int column) const { return bms_is_member(column, members_); }
    bool is_within(ColumnSet other) const { return bms_is_subset(members_, other.members_); }
    bool overlaps(ColumnSet other) const { return bms_overlap(members_, other.members_); }
    Span<int> list() const; // ascending

    ColumnSet operator|(ColumnSet other) const { return ColumnSet(bms_union(members_, other.members_)); }
    ColumnSet operator&(ColumnSet other) const { return ColumnSet(bms_intersect(members_, other.members_)); }
    ColumnSet operator-(ColumnSet other) const { return ColumnSet(bms_difference(members_, other.members_)); }
    void operator|=(ColumnSet other) { *this = *this | other; }
    void add(int column) { *this |= of(column); }

private:
    explicit ColumnSet(const Bitmapset *members) : members_(members) {}

    const Bitmapset *members_ = nullptr;
};

struct PlanColumn {
    ColumnType type;
    bool is_metadata = false; // it is a history's own bookkeeping, only passed on
};

class Columns {
public:
    ColumnId add(ColumnType type, bool is_metadata = false);
    const PlanColumn &operator[](ColumnId column) const { return all_[column - 1]; }

private:
    Vector<PlanColumn> all_ = make_vector<PlanColumn>();
};

struct Expression {
    const char *sql = nullptr;
    ColumnSet uses{};
    bool can_fail = false;
    ColumnId column = kNoColumn; // if it is that column and nothing more

    static Expression of(ColumnId column);
};

struct Condition {
    Expression test;
    // If the test says that these two are equal, as GROUP BY would have it. Otherwise they have no SQL.
    std::array<Expression, 2> sides{};
    std::array<ColumnType, 2> types{};

    // The side that is about the first set of columns alone, while the other is about the second.
    std::optional<int> side_within(ColumnSet first, ColumnSet second) const;
};

struct Definition {
    ColumnId column;
    Expression value;
};

// A history that the query reads, in any number of places.
struct Input {
    const History *history;
    bool has_periods;
    ColumnSet traced{};    // the places in History::columns that tracing a change can use
    ColumnSet read_live{}; // those that the query reads by way of a tracked table
    bool is_tracked = false;
};

struct Operator {
    enum class Kind { Scan, Source, Filter, Extend, Join, Union, Group, Window };

    Kind kind;
    Span<Operator *> inputs;
    ColumnSet columns; // all that it can give
    ColumnSet outer;   // those of an outer row that it refers to
    ColumnSet needed;  // those that it gives, once the plan is settled

    Operator &input() const { return *inputs[0]; }
    bool is_correlated() const { return !outer.empty(); }
    template <typename T> const T &as() const { return static_cast<const T &>(*this); }
};

struct Scan : Operator {
    struct Attribute {
        ColumnId column;
        const char *sql; // on a row `h` of the history
        int place;       // in History::columns, or -1
        const PastTable *table;
        AttrNumber number; // in that table
    };

    Input *source = nullptr;
    Span<Attribute> attributes;
    std::optional<Expression> period; // the range that an active row states
    bool period_is_of_dates = false;
};

// Rows that always hold, such as those of a function or of VALUES.
struct Source : Operator {
    const char *from_item = nullptr; // it names all the columns; nullptr for one row of none
};

struct Filter : Operator {
    Condition condition;
};

// Adds computed columns.
struct Extend : Operator {
    Span<Definition> definitions;
    bool returns_sets = false;
};

struct Join : Operator {
    // A Mark join gives each left row, and whether it has a match.
    enum class Type { Inner, Left, Full, Semi, Anti, Mark };

    struct Equality {
        ColumnId left;
        ColumnId right;
        ColumnId either = kNoColumn; // of a Full join: whichever of the two is not NULL
    };

    Type type = Type::Inner;
    Span<Equality> equalities;
    Span<Expression> tests; // the other conditions
    ColumnId mark = kNoColumn;

    Operator &left() const { return *inputs[0]; }
    Operator &right() const { return *inputs[1]; }
    ColumnSet compared() const; // both sides of the equalities
    bool gives_right() const { return type == Type::Inner || type == Type::Left || type == Type::Full; }
    bool is_lateral() const { return right().outer.overlaps(left().columns); }
};

// UNION ALL.
struct Union : Operator {
    Span<ColumnId> outputs;
    Span<Span<ColumnId>> sources; // of each input, in the order of the outputs
};

// A value of each row that a function combines two at a time, in any order, passing over NULLs.
struct Measure {
    ColumnId column;
    Expression value;
    Oid combine;
    bool counts_distinct = false; // it is 1 for each value that the group has, however many rows have it
};

struct Aggregate {
    enum class OfNothing { Null, Zero, Unknown }; // its result for no rows

    ColumnId column;
    Expression call;
    // A second way to the same result, for aggregates that have one: see sweep.h.
    Span<Measure> measures{};
    const char *from_measures = nullptr;
    OfNothing of_nothing = OfNothing::Unknown;
};

struct Group : Operator {
    ColumnSet groups;
    Span<Aggregate> aggregates;
    Expression arrival{""}; // the ORDER BY list of the subquery that it reads, on which string_agg may rely
    // Aggregates with no GROUP BY give a row even while there is no input. They get one extra row for all of time, and
    // their calls are filtered by this column, which is NULL only there.
    ColumnId is_real = kNoColumn;
};

// Rows that the order leaves tied are ordered by their text, so that each refresh breaks a tie alike.
struct Window : Operator {
    ColumnSet partition;
    Expression order{""};   // the list after ORDER BY, which is of columns
    Expression arrival{""}; // as in Group
    const char *frame = "";
    Span<Definition> functions; // the calls, without OVER
    bool keeps_first = false;   // it has no functions, and gives only each partition's first row
};

struct OutputColumn {
    const char *name;
    ColumnId column;
    int place; // in the query's select list, of which metadata is left out
};

struct Plan {
    Columns columns;
    Vector<Input *> inputs = make_vector<Input *>();
    Vector<const Scan *> scans = make_vector<const Scan *>();
    Vector<OutputColumn> outputs = make_vector<OutputColumn>();
    Operator *root = nullptr;
};

// These make operators, and change none that they are given.
Operator *scan(const Scan &prototype);
Operator *source(const char *from_item, ColumnSet columns, ColumnSet uses);
Operator *filter_on_top(Operator *input, const Condition &condition);
// The condition goes as far down as it can, so that it joins the tables that it is about.
Operator *filtered(Columns &columns, Operator *input, const Condition &condition);
Operator *extended(Operator *input, Span<Definition> definitions, bool returns_sets = false);
Operator *joined(Columns &columns, Join::Type type, Operator *left, Operator *right, Span<const Condition> conditions,
                 ColumnId mark = kNoColumn);
Operator *united(Span<Operator *> inputs, Span<Span<ColumnId>> sources, Span<ColumnId> outputs);
Operator *grouped(Operator *input, const Group &prototype);
Operator *distinct(Operator *input, ColumnSet columns);
Operator *windowed(Operator *input, const Window &prototype);

// The column that has the value, which is added to `rows` unless they have it.
ColumnId define(Columns &columns, Operator *&rows, const Expression &value, ColumnType type);

// Works out which columns each operator must give.
void settle(Operator &rows, ColumnSet wanted);

// Whether equal values of the type are the same in every way, as 1.0 and 1.00 are not.
bool has_one_spelling(ColumnType type);

} // namespace hevo::derive
