// Plans what the changed columns of a source do to a history (core/column_plan.h), and runs the plan as DDL.
#pragma once

#include "catalog/history.h"
#include "core/column_plan.h"

namespace hevo {

// A SourceColumn with the server's types.
struct ChangedColumn {
    const char *name = nullptr;
    ColumnType type;
    const char *former_name = nullptr;
    ColumnType former_type;
    const char *target = nullptr;
    bool became_nullable = false;
};

// A source that has the history's columns as they are, and these besides.
Span<const ChangedColumn> with_new_columns(const History &history, Span<const NewColumn> added);

class Evolution final : private ColumnFacts {
public:
    struct Source {
        const char *name; // for messages
        Span<const ChangedColumn> columns;
        bool keeps_names = false; // see ColumnRules
        Names added_by_hand = {}; // to the history, by the same migration
        const char *way_out = ""; // a sentence for the hint, where the history cannot follow
        // Converting values may run code that came with a type. If false, they are assumed to convert, and the plan
        // is only fit to be shown.
        bool is_trusted = true;
    };

    // The caller has the history locked. Planning may read its versions, as the present role.
    Evolution(const History &history, const Source &source);

    const ColumnPlan &plan() const { return plan_; }
    // Raises the error for the plan's obstacle, if it has one.
    void check() const;
    bool only_has(std::initializer_list<ColumnStep::Kind> kinds) const;
    // The plan as SQL, for a user to run.
    const char *script() const;
    Names additions() const;
    // The columns that take the place of one that is set aside.
    Names successors() const;

    // Checks the plan, and runs it as the present role. The History is stale afterwards.
    void run() const;

private:
    NameUse use_of(const char *name) override;
    int find_name(Names names, const char *name) override;
    const char *with_suffix(const char *name, const char *suffix, int number) override;
    TypeId without_domains(TypeId type) override;
    bool is_text(TypeId type) override;
    bool holds_all_of(TypeId wide, TypeId narrow) override;
    bool prints_alike(TypeId wide, TypeId narrow) override;
    bool all_convert(const HistoryColumn &column, TypeId type) override;
    bool forbids_null(const HistoryColumn &column) override;

    TypeId id_of(const ColumnType &type);
    const Column &column_named(const char *name) const;
    const char *conversion(const char *column, const ColumnType &type) const;
    const char *clause(const ColumnStep &step) const;
    const char *statement(Span<const ColumnStep> steps) const;
    void each_statement(Callback<Span<const ColumnStep>> visit) const;
    void retype(Span<const ColumnStep> steps) const;
    void set_aside(const ColumnStep &step) const;
    void report(const ColumnStep &step) const;

    const History &history_;
    Source source_;
    Vector<ColumnType> types_; // by TypeId
    ColumnPlan plan_;
};

// Makes a column of a history text, so that its values outlive its type. Runs no cast, which might be another role's.
void turn_into_text(Oid history, const char *column);

// The name and a suffix, cut so that both fit in a name. A number of 0 is left out.
const char *name_with_suffix(const char *name, const char *suffix, int number);

} // namespace hevo
