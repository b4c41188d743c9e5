#include "sources/tracking/migration.h"

#include "catalog/cache.h"
#include "catalog/coverage.h"
#include "catalog/renames.h"
#include "catalog/tables.h"
#include "pg/owner.h"
#include "pg/settings.h"
#include "pg/visibility.h"
#include "schema/definition.h"
#include "schema/evolution.h"
#include "schema/widening.h"
#include "sources/tracking/pending.h"
#include "sources/tracking/recorder.h"
#include "sources/tracking/revival.h"
#include "sources/tracking/tracked_schema.h"
#include "sources/tracking/triggers.h"

extern "C" {
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

using Kind = ColumnStep::Kind;
using Obstacle = ColumnPlan::Obstacle;

// A point of the transaction up to which the histories have followed.
struct Mark {
    SubTransactionId made_in;
    CommandId command;
    int tables; // how many had been noted
};

// A column that has taken the place of one with _former, and gets its values when the table is read again.
struct Successor {
    SubTransactionId made_in;
    Oid history;
    const char *name;
};

struct Notes {
    Vector<Oid> tables = make_vector<Oid>(); // a rollback leaves these, as they then show no difference
    Vector<Mark> marks = make_vector<Mark>();
    Vector<Successor> successors = make_vector<Successor>();
    bool is_mirroring = false;
    bool has_renamed_columns = false;

    Mark last_mark() const { return marks.empty() ? Mark{InvalidSubTransactionId, FirstCommandId, 0} : marks.back(); }
};

Notes *notes = nullptr; // of this transaction

void forget_rolled_back(SubXactEvent event, SubTransactionId aborted, SubTransactionId /*parent*/, void * /*unused*/) {
    if (event != SUBXACT_EVENT_ABORT_SUB || notes == nullptr)
        return;
    notes->marks.remove_if([&](const Mark &mark) { return mark.made_in >= aborted; });
    notes->successors.remove_if([&](const Successor &successor) { return successor.made_in >= aborted; });
}

Notes &open_notes() {
    static bool is_listening = false;
    if (!std::exchange(is_listening, true))
        RegisterSubXactCallback(forget_rolled_back, nullptr);
    if (notes == nullptr)
        in_context(TopTransactionContext, [] {
            auto *reset = make<MemoryContextCallback>();
            reset->func = [](void * /*unused*/) { notes = nullptr; };
            MemoryContextRegisterResetCallback(TopTransactionContext, reset);
            notes = make<Notes>();
        });
    return *notes;
}

const char *detach_call(const Tracking &tracking) {
    return psprintf("SELECT hevo.detach(%s, %s)", quote_literal_cstr(qualified_name(tracking.history)),
                    quote_literal_cstr(qualified_name(tracking.live)));
}

[[noreturn]] void refuse(const Tracking &tracking, const char *what, const char *reason) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot %s table %s, which history %s tracks", what, qualified_name(tracking.live),
                   qualified_name(tracking.history)),
            errdetail_internal("%s", reason), errhint("First run %s.", detach_call(tracking)));
}

// A table's columns before a migration and after it. Those that it added are only in `after`.
struct Columns {
    Attributes before;
    Attributes after;

    template <typename Predicate> bool any_pair(Predicate holds) const {
        for (int i = 0; i < after.size(); i++)
            if (holds(i < before.size() ? before[i] : Attribute{}, after[i]))
                return true;
        return false;
    }

    bool has_renames() const {
        return any_pair([](const Attribute &was, const Attribute &is) {
            return was.name != nullptr && is.name != nullptr && !same_name(was.name, is.name);
        });
    }

    bool differ() const {
        return has_renames() || any_pair([](const Attribute &was, const Attribute &is) {
                   return !is_same_type(was.type, is.type) || (was.is_not_null && !is.is_not_null);
               });
    }

    Names added() const {
        Vector<const char *> names = make_vector<const char *>();
        for (int i = before.size(); i < after.size(); i++)
            if (after[i].name != nullptr)
                names.push(after[i].name);
        return names;
    }
};

Columns columns_of(Oid table, Snapshot earlier) {
    return {attributes_of(table, earlier), attributes_of(table)};
}

// Whether rows got values that no trigger saw: from a rewrite, a new column's default, or a new expression.
bool has_new_values(Oid table, Snapshot earlier, Names added) {
    for (const Oid member : table_tree(table, NoLock)) {
        const std::optional<Definition> before = Definition::of(member, earlier);
        const std::optional<Definition> after = Definition::of(member);
        if (before && after && before->storage != after->storage)
            return true;
        if (columns_of(member, earlier).any_pair([&](const Attribute &was, const Attribute &is) {
                return is.name != nullptr && ((before && was.generation != is.generation) ||
                                              (is.has_missing_value && find_name(added, is.name) >= 0));
            }))
            return true;
    }
    return false;
}

// What one migration does to one tracking.
class Migration {
public:
    Migration(const Tracking &tracking, Columns live, Columns stored, Snapshot earlier)
        : tracking_(tracking), live_name_(qualified_name(tracking.live)),
          history_(open_history(tracking.history, AccessShareLock)), live_(live), added_by_hand_(stored.added()),
          columns_(make_array<ChangedColumn>(live.after.size())) {
        for (int i = 0; i < columns_.size(); i++) {
            const Attribute was = i < live.before.size() ? live.before[i] : Attribute{};
            const Attribute &is = live.after[i];
            columns_[i] = {is.name, is.type, was.name, was.type, nullptr, was.is_not_null && !is.is_not_null};
        }
        if (!live.before.empty())
            find_targets(stored, earlier);
    }

    // Keeps each column feeding the one that it fed, and changes nothing else.
    void keep_targets() const {
        const Names targets = make_array<const char *>(columns_.size());
        std::transform(columns_.begin(), columns_.end(), targets.begin(), [](const auto &one) { return one.target; });
        store_renames(history_, tracking_.live, names_of(live_.after), targets);
    }

    // Returns whether it has altered the history. See PendingChanges::reread() for the requester.
    bool run(Oid requester) const;

private:
    void find_targets(Columns stored, Snapshot earlier);
    void check_local_columns(const ColumnPlan &plan) const;
    void report(const ColumnPlan &plan, bool keeps_names) const;
    void date_columns(const Evolution &evolution) const;

    Tracking tracking_;
    const char *live_name_;
    const History &history_;
    Columns live_;
    Names added_by_hand_;
    Span<ChangedColumn> columns_;
};

// They were not if they have been revived since, after a restore of the schema alone.
bool were_settings_there(const History &history, Snapshot earlier) {
    PrivateScan scan("settings", {{"id", F_UUID_EQ, history.id_datum()}}, nullptr, earlier);
    const bool found = scan.next() != nullptr;
    scan.close();
    return found;
}

// The history's columns are paired by attribute number too, as the migration may have renamed them by hand.
void Migration::find_targets(Columns stored, Snapshot earlier) {
    const Names names = recorded_names(history_, tracking_.live, names_of(live_.before),
                                       were_settings_there(history_, earlier) ? earlier : nullptr);
    const Names stored_names = names_of(stored.before);
    for (int i = 0; i < names.size(); i++) {
        if (names[i] == nullptr)
            continue;
        const int fed = position_fed_by(stored_names, names, i);
        // A column that the history had yet to gain has been NULL so far, like the one that was added for it.
        const bool was_awaited = fed < 0 && find_name(added_by_hand_, names[i]) >= 0;
        if (fed >= 0 && stored.after[fed].name != nullptr)
            columns_[i].target = stored.after[fed].name;
        else if (was_awaited || find_name(history_.ignored, names[i]) >= 0)
            columns_[i].target = names[i];
    }
}

// A default such as now() makes a column the history's own, which nothing else sets.
void Migration::check_local_columns(const ColumnPlan &plan) const {
    for (int i = 0; i < columns_.size(); i++) {
        const char *name = plan.targets[i];
        if (name == nullptr || find_name(history_.ignored, name) < 0 || find_name(history_.excluded, name) >= 0 ||
            get_attnum(history_.table, name) <= 0)
            continue;
        if (columns_[i].former_name == nullptr || find_name(added_by_hand_, name) >= 0)
            ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
                    errmsg("history %s fills column \"%s\" itself, and could not record that of %s", history_.name,
                           name, live_name_),
                    errdetail("The history's column has a default that can vary, or is an identity."),
                    errhint("Add it to the history with no default. If it is there already, first run ALTER TABLE %s "
                            "RENAME %s TO %s.",
                            history_.name, quote_identifier(name),
                            quote_identifier(name_with_suffix(name, "_own", 0))));
    }
}

void Migration::report(const ColumnPlan &plan, bool keeps_names) const {
    const auto is_fed = [&](const char *name) { return find_name(plan.targets, name) >= 0; };
    for (int i = 0; i < columns_.size(); i++) {
        const ChangedColumn &column = columns_[i];
        const char *target = plan.targets[i];
        if (column.target != nullptr && find_name(history_.column_names, column.target) >= 0 &&
            (target == nullptr || find_name(history_.excluded, target) >= 0) && !is_fed(column.target))
            ereport(NOTICE, errmsg("history %s keeps column \"%s\", which %s no longer feeds", history_.name,
                                   column.target, live_name_));
        if (column.name == nullptr || (column.former_name != nullptr && same_name(column.name, column.former_name)))
            continue;
        if (target == nullptr)
            ereport(NOTICE,
                    errmsg("column \"%s\" of %s is not data to history %s", column.name, live_name_, history_.name),
                    errdetail("That name is reserved."));
        else if (keeps_names && !same_ignoring_case(target, column.name) && find_name(history_.ignored, target) < 0)
            ereport(NOTICE,
                    errmsg("column \"%s\" of %s feeds column \"%s\" of history %s", column.name, live_name_, target,
                           history_.name),
                    is_reserved(column.name) || is_fed(column.name)
                        ? 0
                        : errhint("To rename that too, run ALTER TABLE %s RENAME %s TO %s.", history_.name,
                                  quote_identifier(target), quote_identifier(column.name)));
    }
}

// Tells catalog/coverage.h from when the table has had each new column.
void Migration::date_columns(const Evolution &evolution) const {
    const ColumnPlan &plan = evolution.plan();
    const Names successors = evolution.successors();
    const Names additions = evolution.additions();
    for (int i = 0; i < columns_.size(); i++) {
        const char *name = plan.targets[i];
        if (name == nullptr || find_name(history_.ignored, name) >= 0)
            continue;
        const ChangedColumn &column = columns_[i];
        const bool is_addition = find_name(additions, name) >= 0 && find_name(successors, name) < 0;
        // A table that takes another's place has no earlier columns. One that the history awaits is known by its name.
        if (column.former_name == nullptr ? is_addition || !live_.before.empty()
                                          : is_addition && !same_name(column.name, column.former_name))
            record_added_column(history_.table, name, GetCurrentTimestamp());
    }
    for (const char *name : plan.stale_column != nullptr ? successors : Names())
        open_notes().successors.push(
            {GetCurrentSubTransactionId(), history_.table, MemoryContextStrdup(TopTransactionContext, name)});
}

// The history's owner does the work, as that may run its indexes and checks. A type can bring code too, so a role that
// lacks the owner's rights can only have columns widened.
bool Migration::run(Oid requester) const {
    const Oid owner = owner_of(history_.table);
    const Oid live_owner = owner_of(tracking_.live);
    const bool is_of_schema = is_schema_history(history_) && owner == live_owner;
    Evolution::Source source{live_name_, columns_, !is_of_schema, added_by_hand_};
    source.way_out = psprintf("First run %s.", detach_call(tracking_));
    source.is_trusted = has_privs_of_role(live_owner, owner) || has_privs_of_role(GetUserId(), owner);

    const Evolution *evolution = nullptr;
    run_as_owner(history_.table, [&] { evolution = make<Evolution>(history_, source); });
    const ColumnPlan &plan = evolution->plan();
    const bool has_new_key = plan.obstacle == Obstacle::LostKey || plan.obstacle == Obstacle::KeyDoesNotConvert;
    if (has_new_key && is_of_schema && begin_new_history(tracking_.live))
        return false;
    evolution->check();
    check_local_columns(plan);
    if (!source.is_trusted && !evolution->only_has({Kind::Widen}))
        ereport(
            ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("permission denied: history %s must be altered for this migration of %s", history_.name, live_name_),
            errdetail("The two have different owners."),
            errhint("First have role %s run %s;", quote_identifier(GetUserNameFromId(owner, false)),
                    evolution->script()));

    // The next write adds a column to a history that a user declared. Doing it now would break a migration that goes
    // on to do so in another transaction.
    const bool can_wait = evolution->only_has({Kind::Add}) && !is_of_schema && owner == live_owner;
    if (!can_wait)
        run_as_owner(history_.table, [&] { evolution->run(); });
    store_renames(history_, tracking_.live, names_of(live_.after), plan.targets);
    copy_settings(history_.table);
    report(plan, source.keeps_names);
    date_columns(*evolution);
    if (plan.stale_column != nullptr)
        reread_at_flush(tracking_, requester);
    return !can_wait && !plan.steps.empty();
}

void add_trackings(Vector<Tracking> &trackings, Span<const Tracking> more) {
    for (const Tracking &added : more)
        if (std::find(trackings.begin(), trackings.end(), added) == trackings.end())
            trackings.push(added);
}

bool is_tracking(const Tracking &tracking) {
    const Span<const Tracking> present = trackings_of_table(tracking.live);
    return std::find(present.begin(), present.end(), tracking) != present.end();
}

// The owner of a migrated table that feeds the history. If there is none, the history's owner has altered it alone.
Oid requester_for(Oid history, Span<const Tracking> migrated) {
    const Tracking *found =
        std::find_if(migrated.begin(), migrated.end(), [&](const Tracking &one) { return one.history == history; });
    return owner_of(found != migrated.end() ? found->live : history);
}

// A restore alters both tables while the history is incomplete, so nothing opens it unless there is a difference.
// `altered` are the tables of the migration. Returns whether it has altered the history.
bool mirror(const Tracking &tracking, Snapshot earlier, Span<const Oid> altered, Span<const Tracking> migrated) {
    // What another transaction does to the history while we wait counts as done by hand in this migration.
    LockRelationOid(tracking.history, AccessShareLock);
    const std::optional<Definition> live = Definition::of(tracking.live, earlier);
    const std::optional<Definition> history = Definition::of(tracking.history, earlier);
    if (!live || !history || !is_tracking(tracking))
        return false;
    if (live->owner != owner_of(tracking.live) || history->owner != owner_of(tracking.history))
        check_owner_can_write(tracking);
    if (!same_name(live->name, get_rel_name(tracking.live)) && !has_schema_history(tracking.live))
        ereport(NOTICE,
                errmsg("history %s goes on tracking its table, as %s", qualified_name(tracking.history),
                       qualified_name(tracking.live)),
                errhint("If another table is to take its place, use hevo.detach and hevo.track."));

    const Oid requester = requester_for(tracking.history, migrated);
    const Columns live_columns = columns_of(tracking.live, earlier);
    const Columns stored = columns_of(tracking.history, earlier);
    // Another transaction may have given the other table a new file meanwhile, as a parallel restore does.
    const bool is_live_altered = std::count(migrated.begin(), migrated.end(), tracking) > 0;
    const bool is_history_altered = std::count(altered.begin(), altered.end(), tracking.history) > 0;
    if ((is_live_altered && has_new_values(tracking.live, earlier, live_columns.added())) ||
        (is_history_altered && has_new_values(tracking.history, earlier, stored.added())))
        reread_at_flush(tracking, requester);
    const bool has_altered =
        (live_columns.differ() || stored.differ()) && Migration(tracking, live_columns, stored, earlier).run(requester);
    if (is_tracking(tracking))
        mirror_key(tracking);
    return has_altered;
}

void remove_repeats(Vector<Oid> &tables) {
    std::sort(tables.begin(), tables.end());
    tables.shrink(static_cast<int>(std::unique(tables.begin(), tables.end()) - tables.begin()));
}

void mirror_all(Vector<Oid> &tables, Snapshot earlier) {
    remove_repeats(tables);
    tables.remove_if([](Oid table) { return !Definition::of(table); });
    Vector<Tracking> trackings = make_vector<Tracking>();
    Vector<Tracking> migrated = make_vector<Tracking>();
    for (const Oid table : tables) {
        CHECK_FOR_INTERRUPTS();
        if (!Definition::of(table, earlier))
            continue;
        const Span<const Tracking> around = trackings_around(table);
        add_trackings(migrated, around);
        add_trackings(trackings, around);
        add_trackings(trackings, trackings_into(table));
    }
    // A statement on a table's type, or on its parent, does not name it.
    for (const Tracking &tracking : trackings)
        tables.push(tracking.live);
    remove_repeats(tables);
    mirror_tracked_schemas(tables, earlier);
    for (int i = 0; i < trackings.size(); i++)
        if (const Tracking tracking = trackings[i]; mirror(tracking, earlier, tables, migrated))
            add_trackings(trackings, trackings_into(tracking.history)); // other tables may feed it too
}

void check_not_inherited(Oid table) {
    if (get_rel_relispartition(table) || !has_superclass(table))
        return;
    List *family = list_make1_oid(table);
    each_catalog_row(InheritsRelationId, table, nullptr, [&](HeapTuple row) {
        family = lappend_oid(family, reinterpret_cast<Form_pg_inherits>(GETSTRUCT(row))->inhparent);
    });
    for (int i = 0; i < list_length(family); i++)
        for (const Tracking &tracking : trackings_of_table(list_nth_oid(family, i)))
            refuse(tracking, "use inheritance with",
                   "Its triggers would miss the changes made through the other tables.");
}

void check_still_logged(const Definition &table, Snapshot earlier) {
    if (table.persistence != RELPERSISTENCE_UNLOGGED || settings::is_restoring())
        return;
    if (const auto before = Definition::of(table.table, earlier); before && before->persistence == table.persistence)
        return;
    for (const Tracking &tracking : trackings_over(table.table))
        refuse(tracking, "turn off logging of", "A crash would empty it, and the history would not record that.");
}

// The triggers of later statements must find the key under its new name.
void keep_targets_through_renames(Oid table, Snapshot earlier) {
    // A rename that is undone shows no difference, but what was stored for it must be undone too.
    notes->has_renamed_columns |= columns_of(table, earlier).has_renames();
    if (!notes->has_renamed_columns)
        return;
    Vector<Tracking> trackings = make_vector<Tracking>();
    add_trackings(trackings, trackings_around(table));
    add_trackings(trackings, trackings_into(table));
    for (const Tracking &tracking : trackings) {
        LockRelationOid(tracking.history, AccessShareLock);
        Migration(tracking, columns_of(tracking.live, earlier), columns_of(tracking.history, earlier), earlier)
            .keep_targets();
    }
}

} // namespace

void note_table(Oid table) {
    if (open_notes().is_mirroring)
        return;
    notes->tables.push(table);
    expect_flush();
}

void note_alteration(Oid table) {
    const std::optional<Definition> definition = Definition::of(table);
    if (!definition || open_notes().is_mirroring)
        return;
    note_table(table);
    Snapshot earlier = snapshot_before(notes->last_mark().command);
    check_not_inherited(table);
    check_still_logged(*definition, earlier);
    keep_targets_through_renames(table, earlier);
    UnregisterSnapshot(earlier);
}

void without_mirroring(Work work) {
    open_notes().is_mirroring = true;
    run_then(work, [] { notes->is_mirroring = false; });
    CommandCounterIncrement();
    notes->marks.push({GetCurrentSubTransactionId(), GetCurrentCommandId(false), notes->tables.size()});
}

void mirror_migrations() {
    if (notes == nullptr || notes->is_mirroring || notes->last_mark().tables == notes->tables.size())
        return;
    CommandCounterIncrement();
    const Mark last = notes->last_mark();
    Vector<Oid> tables = make_vector<Oid>();
    for (const Oid table : notes->tables.part(last.tables, notes->tables.size()))
        tables.push(table);

    if (!OidIsValid(get_extension_oid("hevo_history", true))) // the transaction has dropped it
        return;
    Snapshot earlier = snapshot_before(last.command);
    without_mirroring([&] { mirror_all(tables, earlier); });
    UnregisterSnapshot(earlier);
}

void finish_migrations(Time moment) {
    if (notes == nullptr)
        return;
    for (const Successor &successor : notes->successors)
        begin_column_coverage(successor.history, successor.name, moment);
    notes->successors.shrink(0);
}

void align_columns(const Tracking &tracking) {
    const Attributes stored = attributes_of(tracking.history);
    Migration(tracking, {{}, attributes_of(tracking.live)}, {stored, stored}, nullptr).run(owner_of(tracking.live));
}

} // namespace hevo
