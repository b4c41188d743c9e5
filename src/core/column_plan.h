// Decides what the changed columns of a source do to its history: a batch, a tracked table or a followed one.
//
// The plan keeps three things true.
//   - Every column of the source that may be stored feeds one column of the history, which can hold all its values.
//   - No past value is lost or rounded. Values that cannot stay where they are move to a name with _former.
//   - A column is the same column through a rename or a change of type. The caller pairs the source's columns before
//     and after by attribute number, so the plan depends on the outcome of a migration and not on its statements.
#pragma once

#include "core/span.h"

namespace hevo {

using TypeId = int; // a type with its modifier and collation; only ColumnFacts can tell more than whether two are equal

// A data column of the history.
struct HistoryColumn {
    const char *name = nullptr;
    TypeId type = 0;
    bool is_key = false;
    bool is_new = false; // the same migration added it, by hand
};

struct SourceColumn {
    const char *name = nullptr; // nullptr if it was dropped
    TypeId type = 0;
    const char *former_name = nullptr; // nullptr if it is new
    TypeId former_type = 0;
    const char *target = nullptr; // the present name of the column that it fed, or the one that kept it out
    bool became_nullable = false;
};

struct ColumnRules {
    bool evolve = true;       // the history may gain columns
    bool keeps_names = false; // it does not take a renamed column's new name, unless a dropped column has that
};

// What the plan must ask of the server.
class ColumnFacts {
public:
    enum class NameUse { Data, Excluded, NotLoaded, Reserved };

    virtual NameUse use_of(const char *name) = 0;
    // As a load matches names: exactly, else ignoring case. Skips nullptr, and returns -1 for none.
    virtual int find_name(Span<const char *> names, const char *name) = 0;
    // Cuts the name if it must. A number of 0 is left out.
    virtual const char *with_suffix(const char *name, const char *suffix, int number) = 0;

    virtual TypeId without_domains(TypeId type) = 0;
    // These three take types without domains.
    virtual bool is_text(TypeId type) = 0;
    virtual bool holds_all_of(TypeId wide, TypeId narrow) = 0;
    virtual bool prints_alike(TypeId wide, TypeId narrow) = 0;

    // Whether every value that the column has ever had converts without loss; for a key, to one of the same text.
    virtual bool all_convert(const HistoryColumn &column, TypeId type) = 0;
    virtual bool forbids_null(const HistoryColumn &column) = 0;

protected:
    ~ColumnFacts() = default;
};

struct ColumnStep {
    enum class Kind { Widen, Convert, AllowNull, SetAside, Rename, Add };

    Kind kind;
    const char *column; // as the steps before leave its name
    TypeId type = 0;    // for Widen, Convert and Add
    const char *new_name = nullptr;
    const char *successor = nullptr; // for SetAside, the name of the column that takes its place
};

struct ColumnPlan {
    enum class Obstacle { None, LostKey, KeyDoesNotConvert, MayNotEvolve };

    Span<ColumnStep> steps;
    // For each column of the source, its name in the history, or the one that keeps it out. Otherwise nullptr.
    Span<const char *> targets;
    // A column in which the active versions may differ from the source after the steps, until it is copied again.
    const char *stale_column = nullptr;

    // With an obstacle the steps must not run. They still tell what a user would have to do.
    Obstacle obstacle = Obstacle::None;
    const char *obstacle_column = nullptr;
};

ColumnPlan plan_columns(Arena &arena, Span<const HistoryColumn> history, Span<const SourceColumn> source,
                        ColumnRules rules, ColumnFacts &facts);

} // namespace hevo
