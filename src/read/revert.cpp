#include "catalog/cache.h"
#include "catalog/rights.h"
#include "catalog/tables.h"
#include "catalog/trackings.h"
#include "pg/visibility.h"
#include "read/edits.h"
#include "read/steps.h"
#include "read/take_back.h"
#include "sources/tracking/recorder.h"

namespace hevo {
namespace {

// Also those that the role may not read, since a transaction that wrote one cannot be reverted.
Span<const History *> audited_histories() {
    Vector<Oid> tables = make_vector<Oid>();
    PrivateScan scan("settings", {}, "settings_pkey");
    while (const PrivateRow *settings = scan.next())
        if (DatumGetBool(settings->find("audit").value_or(BoolGetDatum(false))))
            tables.push(DatumGetObjectId(settings->get("history")));
    scan.close();
    std::sort(tables.begin(), tables.end());

    Vector<const History *> histories = make_vector<const History *>();
    for (const Oid table : tables) {
        LockRelationOid(table, AccessShareLock);
        if (find_history_id(table))
            histories.push(&open_history(table, AccessShareLock));
    }
    return histories;
}

// What one transaction wrote to one history. A tracked change is ingested when its transaction began.
struct Trace {
    const History *history;
    Time ingested_at;
    Time first;
    bool is_at_given_time;
};

Vector<Trace> find_traces(Span<const History *> histories, Datum transaction, std::optional<Time> at) {
    Vector<Trace> traces = make_vector<Trace>();
    for (const History *history : histories) {
        check_rows_are_visible(lappend_oid(lappend_oid(NIL, history->table), history->memo_table));
        each_time_of(*history, transaction, [&](Time time, Time ingested_at) {
            Trace *trace = std::find_if(traces.begin(), traces.end(), [&](const Trace &other) {
                return other.history == history && other.ingested_at == ingested_at;
            });
            if (trace == traces.end())
                trace = &traces.push({history, ingested_at, time, false});
            trace->first = std::min(trace->first, time);
            trace->is_at_given_time |= at && *at >= millisecond_of(time) && *at < millisecond_of(time) + kMillisecond;
        });
    }
    return traces;
}

// Transactions from before and after a restore may share an id. Keeps the traces of the one that `at` picks.
void choose_transaction(Vector<Trace> &traces, std::optional<Time> at, const char *refusal) {
    const Trace *chosen = nullptr;
    for (const Trace &trace : traces) {
        if (at && !trace.is_at_given_time)
            continue;
        if (chosen != nullptr && chosen->ingested_at != trace.ingested_at)
            ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_PARAMETER),
                    errmsg("%s: several transactions have this id", refusal),
                    errhint("Give also the time of the one that you mean, as hevo.trail shows it."));
        chosen = &trace;
    }
    if (chosen == nullptr)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("%s: no audited history has a change of it%s", refusal, at ? " at that time" : ""),
                errhint("Find the transaction's id and time in hevo.trail."));
    const Time ingested_at = chosen->ingested_at;
    traces.remove_if([&](const Trace &trace) { return trace.ingested_at != ingested_at; });
}

PastTable table_to_write(const History &history, const char *refusal) {
    if (!may_read_every_row(history.table))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("%s: permission denied for history %s", refusal, history.name),
                errdetail("The transaction wrote it, and cannot be reverted in part."),
                errhint("Use a role that may read all of its rows."));
    const Span<const Tracking> trackings = trackings_into(history.table);
    if (trackings.empty())
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("%s: it wrote history %s, which tracks no table", refusal, history.name),
                errhint("Call hevo.track for its table. A load is taken back with hevo.unload."));
    LockRelationOid(trackings[0].live, RowExclusiveLock);
    const std::optional<PastTable> table =
        past_of(trackings[0].live, [&](Oid other, bool &is_suitable) { is_suitable = other == history.table; });
    if (!table || table->history->table != history.table)
        ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                errmsg("%s: history %s has just been detached", refusal, history.name));
    return *table;
}

// Turns the steps of one history into the edits that undo them.
class Undoing {
public:
    explicit Undoing(Edits &edits)
        : edits_(edits), history_(edits.history()),
          layout_(lookup_rowtype_tupdesc_copy(get_rel_type_id(history_.table), -1)) {}

    void add(const Step &step) const;
    void check_later(const Step &step, const Step &later) const;

private:
    Span<Datum> key_of(const Step &step) const;
    Cell as_row(const Cell *cells) const;
    void check_has_columns(const Step &step) const;

    Edits &edits_;
    const History &history_;
    TupleDesc layout_;
};

Span<Datum> Undoing::key_of(const Step &step) const {
    const Span<Datum> key = make_array<Datum>(history_.key.size());
    for (int i = 0; i < key.size(); i++)
        key[i] = (step.before != nullptr ? step.before : step.after)[history_.key[i]].value;
    return key;
}

Cell Undoing::as_row(const Cell *cells) const {
    if (cells == nullptr)
        return {};
    const Span<Datum> values = make_array<Datum>(layout_->natts);
    const Span<bool> nulls = make_array<bool>(layout_->natts, true);
    for (const Edits::Target &target : edits_.targets()) {
        values[target.column->history_attribute - 1] = cells[target.place].value;
        nulls[target.column->history_attribute - 1] = !cells[target.place].is_set();
    }
    return Cell::of(HeapTupleGetDatum(heap_form_tuple(layout_, values.begin(), nulls.begin())));
}

// A changed column that the table lacks was dropped, which leaves nothing to undo, or has its values under _former.
void Undoing::check_has_columns(const Step &step) const {
    const Span<const PastColumn> columns = edits_.table().columns;
    for (int changed = 0; changed < history_.columns.size(); changed++)
        if (changes_column(history_, step, changed) &&
            std::none_of(columns.begin(), columns.end(),
                         [&](const PastColumn &past) { return past.column == &history_.columns[changed]; }))
            for (const Edits::Target &target : edits_.targets())
                edits_.coverage().check_column(edits_.table().relation, target.attribute, *target.column,
                                               step.last.time);
}

void Undoing::add(const Step &step) const {
    const Span<const Edits::Target> targets = edits_.targets();
    const Span<bool> changed = make_array<bool>(targets.size());
    int count = 0;
    for (int i = 0; i < targets.size(); i++) {
        changed[i] = changes_column(history_, step, targets[i].place);
        count += static_cast<int>(changed[i]);
    }
    if (step.is_update())
        check_has_columns(step);
    if (!step.is_update() || count > 0)
        edits_.add(step.is_update()        ? Edits::kUpdate
                   : step.after != nullptr ? Edits::kDelete
                                           : Edits::kInsert,
                   key_of(step), changed, as_row(step.after), as_row(step.before));
}

void Undoing::check_later(const Step &step, const Step &later) const {
    const Cell &transaction = later.last.cells[history_.audit->transaction];
    const auto refuse = [&](const char *column, const char *deed) {
        edits_.refuse(key_of(step), column,
                      psprintf("%s %s it later, at %s.",
                               transaction.is_set() ? psprintf("Transaction %s", c_string(view_of(transaction.value)))
                                                    : "Another transaction",
                               deed, timestamptz_to_str(later.last.time)),
                      "To overwrite later work, use hevo.restore.");
    };
    if (!later.is_update())
        refuse(nullptr, later.after != nullptr ? "inserted" : "deleted");
    for (const Edits::Target &target : edits_.targets())
        if (changes_column(history_, later, target.place) &&
            (!step.is_update() || changes_column(history_, step, target.place)))
            refuse(get_attname(edits_.table().relation, target.attribute, false), "changed");
    // An update that shows no change may have changed an untracked or excluded column, which undoing would lose.
    const Span<const PastColumn> columns = edits_.table().columns;
    for (int i = 0; !step.is_update() && transaction.is_set() && i < columns.size(); i++)
        if (columns[i].is_without_past())
            refuse(get_attname(edits_.table().relation, static_cast<AttrNumber>(i + 1), false), "may have changed");
}

} // namespace

int64 revert(Datum transaction, std::optional<Time> at) {
    flush();
    const char *refusal = psprintf("cannot revert transaction %s", abridged(view_of(transaction)));
    const Span<const History *> histories = audited_histories();
    CommandCounterIncrement();
    PushActiveSnapshot(GetTransactionSnapshot());
    Vector<Trace> traces = find_traces(histories, transaction, at);
    choose_transaction(traces, at, refusal);

    // What a prune has removed leaves no trace, so any history that has had one since may lack a part.
    for (const History *history : histories)
        if (const Time pruned = pruned_before(history->table);
            std::any_of(traces.begin(), traces.end(), [&](const Trace &trace) { return trace.first < pruned; }) &&
            !trackings_into(history->table).empty())
            ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                    errmsg("%s: history %s has been pruned of that time", refusal, history->name),
                    errhint("Put back single tables or records with hevo.restore."));

    SPI_connect();
    Vector<Edits *> all = make_vector<Edits *>();
    for (const Trace &trace : traces) {
        const PastTable table = table_to_write(*trace.history, refusal);
        // Of several histories that track one table, the first will do.
        if (std::any_of(all.begin(), all.end(),
                        [&](const Edits *other) { return other->table().relation == table.relation; }))
            continue;
        const Undoing undoing(*all.push(make<Edits>(table, trace.first, refusal, true)));
        each_step(
            *table.history, {kDawn, kNever, Cell::of(transaction), trace.ingested_at},
            [&](const Step &step) { undoing.add(step); },
            [&](const Step &step, const Step &later) { undoing.check_later(step, later); });
    }
    const int64 records = Edits::apply(all);
    for (Edits *edits : all)
        edits->close();
    SPI_finish();
    PopActiveSnapshot();
    return records;
}

} // namespace hevo
