#include "core/column_plan.h"

#include <algorithm>

namespace hevo {
namespace {

using Kind = ColumnStep::Kind;
using NameUse = ColumnFacts::NameUse;
using Obstacle = ColumnPlan::Obstacle;

constexpr int kNone = -1;

bool same(const char *left, const char *right) {
    return left != nullptr && right != nullptr && std::strcmp(left, right) == 0;
}

// What becomes of a column of the history.
struct Fate {
    const HistoryColumn *column = nullptr;
    const char *name = nullptr;   // after the steps so far
    const char *wanted = nullptr; // after all of them
    int source = kNone;
    bool was_fed = false;
    bool has_other_source = false;
    bool is_retyped = false;
    bool is_set_aside = false;

    bool is_fed() const { return source != kNone; }
};

class Planner {
public:
    Planner(Arena &arena, Span<const HistoryColumn> history, Span<const SourceColumn> source, ColumnRules rules,
            ColumnFacts &facts)
        : source_(source), rules_(rules), facts_(facts), fates_(arena), targets_(arena), homeless_(arena),
          unfed_names_(arena), steps_(arena) {
        for (const HistoryColumn &column : history)
            fates_.push({&column, column.name, column.name});
        for (int i = 0; i < source.size(); i++)
            targets_.push(nullptr);
    }

    ColumnPlan run() {
        keep_pairs();
        pair_by_name();
        choose_names();
        for (Fate &fate : fates_)
            plan_type(fate);
        for (const Fate &fate : fates_)
            plan_nulls(fate);
        plan_renames();
        plan_additions();
        plan_.steps = steps_;
        plan_.targets = targets_;
        return plan_;
    }

private:
    template <typename Predicate> Fate *find(Predicate matches) {
        Fate *found = std::find_if(fates_.begin(), fates_.end(), matches);
        return found != fates_.end() ? found : nullptr;
    }

    Fate *named(const char *name) {
        return find([&](const Fate &fate) { return same(fate.name, name); });
    }

    void block(Obstacle obstacle, const char *column) {
        if (plan_.obstacle == Obstacle::None) {
            plan_.obstacle = obstacle;
            plan_.obstacle_column = column;
        }
    }

    // A column goes on feeding the one that it fed, and one that was kept out stays out under any name.
    void keep_pairs() {
        for (int i = 0; i < source_.size(); i++) {
            const SourceColumn &column = source_[i];
            Fate *fed = named(column.target);
            if (fed != nullptr)
                fed->was_fed = true;
            if (column.name == nullptr)
                continue;
            const NameUse use = facts_.use_of(column.name);
            const NameUse former_use = column.target != nullptr ? facts_.use_of(column.target) : NameUse::Data;
            if (use != NameUse::Excluded && fed != nullptr && !fed->is_fed())
                feed(prefer_new_namesake(*fed, column), i, *fed);
            else if (use != NameUse::Excluded && (former_use == NameUse::Excluded || former_use == NameUse::NotLoaded))
                targets_[i] = column.target;
            else if (use == NameUse::Data)
                homeless_.push(i);
            else if (use != NameUse::Reserved)
                targets_[i] = column.name;
        }
    }

    // A column that a user adds to the history under the very name of one in the source is meant for that one.
    Fate &prefer_new_namesake(Fate &fed, const SourceColumn &column) {
        Fate *namesake = named(column.name);
        return namesake != nullptr && namesake->column->is_new && !fed.column->is_key ? *namesake : fed;
    }

    void feed(Fate &fate, int source, const Fate &formerly) {
        fate.source = source;
        fate.has_other_source = &fate != &formerly;
        if (fate.has_other_source)
            plan_.stale_column = source_[source].name;
    }

    // Exact names go first, so that one which differs only in case cannot take their place.
    void pair_by_name() {
        for (const Fate &fate : fates_)
            unfed_names_.push(fate.is_fed() ? nullptr : fate.name);
        for (const bool exactly : {true, false})
            homeless_.remove_if([&](int source) {
                const char *name = source_[source].name;
                const int found = facts_.find_name(unfed_names_, name);
                if (found == kNone || same(unfed_names_[found], name) != exactly)
                    return false;
                Fate &fate = fates_[found];
                unfed_names_[found] = nullptr;
                fate.source = source;
                fate.has_other_source = true;
                if (!fate.column->is_new || source_[source].former_name != nullptr)
                    plan_.stale_column = name;
                return true;
            });
        if (const Fate *key = find([](const Fate &fate) { return fate.column->is_key && !fate.is_fed(); }))
            block(Obstacle::LostKey, key->name);
    }

    bool wants_source_name(const Fate &fate) {
        const SourceColumn &column = source_[fate.source];
        if (fate.has_other_source || facts_.use_of(column.name) != NameUse::Data)
            return false;
        const bool is_renamed = !same(column.name, column.former_name);
        // Otherwise the source's name would show the values of a column that is gone.
        if (const Fate *holder = named(column.name); holder != nullptr && !holder->is_fed())
            return is_renamed || holder->was_fed;
        // A name that a user gave to the history's column stays.
        return is_renamed && !rules_.keeps_names && same(fate.name, column.former_name);
    }

    void choose_names() {
        for (Fate &fate : fates_)
            if (fate.is_fed() && wants_source_name(fate))
                fate.wanted = source_[fate.source].name;

        // A column that is fed and keeps its name blocks a rename, which may block another.
        const auto is_blocked = [&](const Fate &fate) {
            const Fate *holder = same(fate.name, fate.wanted) ? nullptr : named(fate.wanted);
            return holder != nullptr && holder->is_fed() && same(holder->name, holder->wanted);
        };
        while (Fate *blocked = find(is_blocked))
            blocked->wanted = blocked->name;

        for (const Fate &fate : fates_)
            if (Fate *holder = same(fate.name, fate.wanted) ? nullptr : named(fate.wanted))
                holder->is_set_aside = !holder->is_fed();
    }

    // Whether the column was given a type on purpose, and that takes the source's new values too.
    bool has_own_type(const Fate &fate, TypeId needed) {
        const TypeId had = fate.column->type;
        if (had != facts_.without_domains(had))
            return false;
        if (fate.has_other_source)
            return facts_.holds_all_of(had, needed);
        return had != facts_.without_domains(source_[fate.source].former_type) &&
               (facts_.is_text(had) || facts_.holds_all_of(had, needed));
    }

    void retype(Kind kind, Fate &fate, TypeId type) {
        steps_.push({kind, fate.name, type});
        fate.is_retyped = true;
    }

    // The history never takes a domain, which might forbid a past value or the NULL of earlier versions.
    void plan_type(Fate &fate) {
        if (!fate.is_fed())
            return;
        const HistoryColumn &column = *fate.column;
        const SourceColumn &source = source_[fate.source];
        const TypeId needed = facts_.without_domains(source.type);
        targets_[fate.source] = fate.wanted;
        if ((!fate.has_other_source && source.type == source.former_type) || column.type == source.type ||
            column.type == needed || has_own_type(fate, needed))
            return;

        const TypeId had = facts_.without_domains(column.type);
        if (facts_.holds_all_of(needed, had) && (!column.is_key || facts_.prints_alike(needed, had))) {
            retype(Kind::Widen, fate, needed);
            return;
        }
        plan_.stale_column = source.name;
        if (facts_.all_convert(column, needed))
            retype(Kind::Convert, fate, needed);
        else if (column.is_key)
            block(Obstacle::KeyDoesNotConvert, fate.name);
        else
            fate.is_set_aside = true;
    }

    void plan_nulls(const Fate &fate) {
        const HistoryColumn &column = *fate.column;
        const bool gets_nulls =
            fate.is_set_aside || (fate.is_fed() ? source_[fate.source].became_nullable : fate.was_fed);
        if (!gets_nulls || column.is_key || !facts_.forbids_null(column))
            return;
        const TypeId bare = facts_.without_domains(column.type);
        if (bare != column.type && !fate.is_retyped)
            steps_.push({Kind::Widen, fate.name, bare});
        steps_.push({Kind::AllowNull, fate.name});
    }

    bool is_free(const char *name) {
        return facts_.use_of(name) == NameUse::Data && named(name) == nullptr &&
               std::none_of(targets_.begin(), targets_.end(), [&](const char *other) { return same(other, name); }) &&
               std::none_of(source_.begin(), source_.end(),
                            [&](const SourceColumn &column) { return same(column.name, name); });
    }

    const char *free_name(const char *name, const char *suffix, int first_number) {
        for (int number = first_number;; number = std::max(number + 1, 2))
            if (const char *candidate = facts_.with_suffix(name, suffix, number); is_free(candidate))
                return candidate;
    }

    void rename(Fate &fate, const char *name) {
        steps_.push({Kind::Rename, fate.name, {}, name});
        fate.name = name;
    }

    void set_aside(Fate &fate) {
        const char *name = free_name(fate.wanted, "_former", 0);
        steps_.push({Kind::SetAside, fate.name, {}, name, fate.wanted});
        fate.name = fate.wanted = name;
    }

    void plan_renames() {
        const auto is_pending = [](const Fate &fate) { return !same(fate.name, fate.wanted); };
        const auto can_go = [&](const Fate &fate) { return is_pending(fate) && named(fate.wanted) == nullptr; };
        for (Fate &fate : fates_)
            if (fate.is_set_aside)
                set_aside(fate);
        while (Fate *pending = find(is_pending)) {
            if (Fate *next = find(can_go))
                rename(*next, next->wanted);
            else // columns trade names
                rename(*pending, free_name(pending->name, "_renaming", 0));
        }
    }

    void add(int source) {
        steps_.push({Kind::Add, targets_[source], facts_.without_domains(source_[source].type)});
        if (!rules_.evolve)
            block(Obstacle::MayNotEvolve, targets_[source]);
    }

    void plan_additions() {
        for (const Fate &fate : fates_)
            if (fate.is_set_aside && fate.is_fed())
                add(fate.source);
        for (const int source : homeless_) {
            const char *name = source_[source].name;
            const bool is_taken = named(name) != nullptr || std::any_of(targets_.begin(), targets_.end(),
                                                                        [&](auto other) { return same(other, name); });
            targets_[source] = is_taken ? free_name(name, "_", 2) : name;
            add(source);
        }
    }

    Span<const SourceColumn> source_;
    ColumnRules rules_;
    ColumnFacts &facts_;
    Vector<Fate> fates_;
    Vector<const char *> targets_;
    Vector<int> homeless_; // columns of the source that are to be stored, and feed none
    Vector<const char *> unfed_names_;
    Vector<ColumnStep> steps_;
    ColumnPlan plan_;
};

} // namespace

ColumnPlan plan_columns(Arena &arena, Span<const HistoryColumn> history, Span<const SourceColumn> source,
                        ColumnRules rules, ColumnFacts &facts) {
    return Planner(arena, history, source, rules, facts).run();
}

} // namespace hevo
