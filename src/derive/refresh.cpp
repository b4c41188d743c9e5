#include "derive/refresh.h"

#include "catalog/cache.h"
#include "catalog/coverage.h"
#include "catalog/rights.h"
#include "catalog/statistics.h"
#include "derive/difference.h"
#include "derive/trace.h"
#include "derive/translate.h"
#include "engine/locks.h"
#include "pg/owner.h"
#include "pg/scan.h"

namespace hevo::derive {
namespace {

template <typename T> bool contains(Span<T> list, Oid table) {
    return std::find(list.begin(), list.end(), table) != list.end();
}

// The tables and the derived histories that they read, each once, with inputs first. The order is the same for
// everyone, so that two refreshes cannot wait for each other.
class Lineage {
public:
    struct Member {
        int depth;
        Oid table;
        bool is_stale;
    };

    Member add(Oid table);
    Span<Member> in_order();

private:
    Vector<Member> members_ = make_vector<Member>();
};

Lineage::Member Lineage::add(Oid table) {
    check_stack_depth();
    for (const Member &member : members_)
        if (member.table == table)
            return member;
    // It is a member while its inputs are added, in case a replaced view has made a circle.
    const int place = members_.size();
    Member member = members_.push({0, table, has_notes(table) || !has_query(table)});
    for (const Oid input : inputs_of(table)) {
        if (!is_derived(input))
            continue;
        const Member other = add(input);
        member.depth = std::max(member.depth, other.depth + 1);
        member.is_stale = member.is_stale || other.is_stale;
    }
    return members_[place] = member;
}

Span<Lineage::Member> Lineage::in_order() {
    std::sort(members_.begin(), members_.end(), [](const Member &left, const Member &right) {
        return std::pair(left.depth, left.table) < std::pair(right.depth, right.table);
    });
    return members_;
}

void lock_for_refresh(const History &history) {
    lock_whole_history(history);
    check_sees_last_refresh(history);
}

void add_history_to_error(void *name) {
    errcontext("refreshing derived history %s", static_cast<const char *>(name));
}

// The refresh of one history.
class Refresh {
public:
    explicit Refresh(Oid table) : table_(table) {}

    Oid table() const { return table_; }
    Span<Input *> inputs() const { return plan_->inputs; }
    // Does all that must come before the snapshot.
    void prepare();
    // Reads with the active snapshot.
    LoadEntry run(bool rebuild);

private:
    void as_owner(Work work) const;
    ColumnSet key() const;
    Time pruned_inputs_before() const;
    std::optional<Region> changed_region(const Notes &notes, Evaluator &evaluator, Stages &stages) const;
    Outcome compute(const Notes &notes, bool rebuild, Time horizon, Stages &stages) const;
    void name_bad_period(const Scan &scan, Stages &stages) const;

    Oid table_;
    const History *history_ = nullptr;
    Derivation derivation_;
    Plan *plan_ = nullptr;
    Span<const Target> targets_;
};

void Refresh::as_owner(Work work) const {
    ErrorContextCallback context{error_context_stack, add_history_to_error, const_cast<char *>(history_->name)};
    error_context_stack = &context;
    const Oid owner = owner_of(table_);
    const auto run = [&] { run_as_deriver(table_, derivation_, work); };
    // The error may show values of inputs that only the owner can read.
    if (has_privs_of_role(GetUserId(), owner))
        run();
    else if (const ErrorData *error = catch_to_reword(run))
        ereport(ERROR, errcode(error->sqlerrcode), errmsg("derived history %s could not be refreshed", history_->name),
                errhint("Its owner, role %s, can learn why with hevo.refresh.",
                        quote_identifier(GetUserNameFromId(owner, false))));
    error_context_stack = context.previous;
}

ColumnSet Refresh::key() const {
    ColumnSet key;
    for (const Target &target : targets_)
        if (history_->is_key_column(target.place))
            key.add(target.column);
    return key;
}

void Refresh::prepare() {
    history_ = &open_history(table_, RowExclusiveLock);
    lock_for_refresh(*history_);
    derivation_ = read_derivation(*history_);
    if (derivation_.query == nullptr)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("derived history %s has lost its query", history_->name),
                errdetail("Something that the query needed was dropped with CASCADE."),
                errhint("Give it a query with hevo.derive and replace => true, or drop it."));
    as_owner([&] {
        check_no_row_security(table_);
        plan_ = &translate(derivation_.query, derivation_.periods);
        targets_ = targets_of(*history_, derivation_, *plan_);
        choose_traced_columns(*plan_, key());
        const bool has_other_inputs = set_inputs(*history_, plan_->inputs);
        if (has_other_inputs) {
            check_is_not_own_input(table_, *plan_);
            guard_tracked_inputs(table_, *plan_);
        }
        if (follow_types(*history_, targets_, *plan_) || has_other_inputs)
            make_stale(table_);
    });
    history_ = &open_history(table_, RowExclusiveLock);
}

Time Refresh::pruned_inputs_before() const {
    Time before = kDawn;
    for (const Input *input : plan_->inputs)
        if (!input->has_periods)
            before = std::max(before, pruned_before(input->history->table));
    return before;
}

// Empty if tracing fails, and then everything is computed again.
std::optional<Region> Refresh::changed_region(const Notes &notes, Evaluator &evaluator, Stages &stages) const {
    Region region;
    const ErrorData *error = catch_to_continue(
        [&] { region = derive::changed_region(*plan_, key(), notes.read(plan_->inputs, stages), evaluator, stages); });
    if (error == nullptr)
        return region;
    ereport(DEBUG1, errmsg_internal("rebuilding, as the changes cannot be traced: %s", error->message));
    return std::nullopt;
}

// Raises an error that names the record whose period cannot be made, if there is one. The query gives each row twice,
// first without its range, so the last key received is that of the row that failed.
void Refresh::name_bad_period(const Scan &scan, Stages &stages) const {
    const History &input = *scan.source->history;
    SqlList key;
    for (const IdentityColumn &identity : input.identity)
        key.add("h.%s", quote_identifier(input.column_names[identity.column]));
    const char *sql = psprintf("SELECT key::text, CASE WHEN turn = 2 THEN %s END FROM (SELECT %sROW(%s) AS key, "
                               "generate_series(1, 2) AS turn FROM %s h WHERE h.__hevo__is_active) x",
                               scan.period->sql, scanned(scan, scan.period->uses), key.sql(), input.name);
    std::array<char, 256> last{};
    const ErrorData *error = catch_to_reword([&] {
        stages.each_row(sql, [&](TupleTableSlot &row) {
            const std::string_view text = view_of(row.tts_values[0]);
            const int length = pg_mbcliplen(text.data(), static_cast<int>(text.size()), last.size() - 1);
            *std::copy_n(text.data(), length, last.data()) = '\0';
        });
    });
    SqlList names;
    for (const IdentityColumn &identity : input.identity)
        names.add("%s", input.column_names[identity.column]);
    if (error != nullptr)
        ereport(ERROR, errcode(error->sqlerrcode),
                errmsg("record (%s)=%s of history %s has no valid period: %s", names.sql(), last.data(), input.name,
                       error->message),
                errhint("Load a correction of that record, or have the period's expression allow for it."));
}

Outcome Refresh::compute(const Notes &notes, bool rebuild, Time horizon, Stages &stages) const {
    Evaluator evaluator(plan_->columns, stages);
    const std::optional<Region> changed = rebuild ? std::nullopt : changed_region(notes, evaluator, stages);
    const Region region = evaluator.from(changed.value_or(Region{}), horizon);
    if (region.keys == nullptr)
        stages.avoid_nested_loops();
    Outcome outcome{};
    const auto evaluate = [&] {
        outcome =
            compare(*history_, targets_, evaluator.rows(*plan_->root, region), region, !changed, evaluator, stages);
    };
    if (derivation_.periods == NIL) {
        evaluate();
    } else if (ErrorData *error = catch_to_continue(evaluate)) {
        for (const Scan *scan : plan_->scans)
            if (scan->period)
                name_bad_period(*scan, stages);
        ReThrowError(error);
    }
    return outcome;
}

LoadEntry Refresh::run(bool rebuild) {
    LoadEntry entry = LoadEntry::begin(LoadKind::Refresh);
    CommandCounterIncrement();
    UpdateActiveSnapshotCommandId();
    const Notes notes(*history_);
    const Time pruned = pruned_inputs_before();
    const bool has_other_prune = pruned != pruned_before(table_);
    if (notes.empty() && !rebuild && !has_other_prune) {
        entry.finish({});
        return entry;
    }

    // The inputs still have the versions that were in force just before a prune, and nothing true of earlier times.
    const Time horizon = pruned == kDawn ? kDawn : pruned - kMillisecond;
    entry.id = next_load_id(*history_);
    MemoryContext memory = new_context("hevo refresh");
    Tally tally;
    const auto write = [&] {
        Progress progress(table_, entry.id);
        progress.enter(Progress::Phase::Reading);
        Stages stages(progress);
        const Outcome outcome = compute(notes, rebuild || has_other_prune || notes.ask_for_rebuild(), horizon, stages);
        notes.remove();
        progress.enter(Progress::Phase::Writing);
        tally = write_difference(*history_, targets_, outcome, horizon, entry.id, progress);
        stages.close();
        progress.finish();
    };
    in_context(memory, [&] { as_owner([&] { keep_in_use(*history_, write); }); });
    MemoryContextDelete(memory);

    if (has_other_prune)
        replace_prune(table_, pruned);
    record_refresh(*history_, entry.id);
    // This transaction's snapshot may lack writes from before the inputs left notes.
    if (IsolationUsesXactSnapshot() && has_new_inputs(*history_))
        make_stale(table_);
    entry.finish(tally);
    log_load(*history_, entry);
    CommandCounterIncrement();
    return entry;
}

void with_new_snapshot(Work work) {
    CommandCounterIncrement();
    PushCopiedSnapshot(GetTransactionSnapshot());
    work();
    PopActiveSnapshot();
}

// Prepares the history, after any stale input that a new query or a replaced view has given it.
void prepare(Oid table, Vector<Refresh *> &prepared) {
    check_stack_depth();
    const auto is_prepared = [&](Oid other) {
        return std::any_of(prepared.begin(), prepared.end(), [&](const Refresh *one) { return one->table() == other; });
    };
    if (is_prepared(table))
        return;
    auto *refresh = make<Refresh>(table);
    refresh->prepare();
    const int count = prepared.size();
    for (const Input *input : refresh->inputs())
        if (const Oid other = input->history->table; input->history->is_derived && is_stale(other))
            prepare(other, prepared);
    // Preparing an input may have changed the types of its columns.
    if (prepared.size() > count)
        refresh->prepare();
    prepared.push(refresh);
}

} // namespace

Span<LoadEntry> refresh(Span<const Oid> tables, bool rebuild) {
    Lineage lineage;
    for (const Oid table : tables)
        lineage.add(table);
    Vector<Refresh *> prepared = make_vector<Refresh *>();
    for (const Lineage::Member &member : lineage.in_order())
        if (member.is_stale || contains(tables, member.table))
            prepare(member.table, prepared);

    Vector<LoadEntry> entries = make_vector<LoadEntry>();
    with_new_snapshot([&] {
        for (Refresh *one : prepared) {
            const bool is_wanted = contains(tables, one->table());
            if (const LoadEntry entry = one->run(rebuild && is_wanted); is_wanted)
                entries.push(entry);
        }
    });
    return entries;
}

bool is_stale(Oid table) {
    return Lineage().add(table).is_stale;
}

namespace {

// Enough to lock and empty a history, even one that its owner has damaged.
const History &outline_of(Oid table) {
    auto &history = *make<History>();
    history.table = table;
    history.name = qualified_name(table);
    history.id = find_history_id(table).value_or(pg_uuid_t{});
    const Oid memos = find_memo_table(table);
    history.memo_table = OidIsValid(memos) ? memos : table;
    return history;
}

// Below the executor, as none of its owner's triggers or constraints may stand in the way.
void empty(const History &history) {
    const ReadView view = ReadView::latest();
    each_leaf(history.table, [&](Relation leaf) {
        scan_table(
            RelationGetRelid(leaf), view,
            [&](TupleTableSlot *row) { simple_table_tuple_delete(leaf, &row->tts_tid, view.snapshot()); }, 0);
    });
    view.close();
    for (const Oid dependent : dependents_of(history.table, true))
        make_stale(dependent);
    drop_notes(history);
    make_stale(history.table);
}

} // namespace

void pass_on(const History &input, Removal removal) {
    Vector<Oid> reached = make_vector<Oid>();
    reached.push(input.table);
    Lineage lineage;
    for (int i = 0; i < reached.size(); i++) {
        for (const Oid dependent : dependents_of(reached[i], removal == Removal::Erasure))
            if (!contains<Oid>(reached, dependent))
                lineage.add(reached.push(dependent));
    }
    drop_unclaimed_notes(input);

    for (const Lineage::Member &member : lineage.in_order()) {
        if (!contains<Oid>(reached, member.table))
            continue;
        LockRelationOid(member.table, RowExclusiveLock);
        if (!is_derived(member.table))
            continue; // it was dropped while we waited
        const History &history = outline_of(member.table);
        lock_for_refresh(history);
        const ErrorData *error = catch_all_to_continue([&] {
            Refresh refresh(member.table);
            refresh.prepare();
            with_new_snapshot([&] { refresh.run(false); });
        });
        if (error != nullptr) {
            empty(history);
            ereport(WARNING, errmsg("derived history %s could not be refreshed, and has been emptied", history.name),
                    errhint("Its owner can learn why, and fill it again, with hevo.refresh."));
        }
        if (removal == Removal::Erasure)
            forget_sampled_values(history);
    }
}

} // namespace hevo::derive
