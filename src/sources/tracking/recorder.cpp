#include "sources/tracking/recorder.h"

#include "engine/safe_time.h"
#include "sources/tracking/migration.h"
#include "sources/tracking/recording.h"

namespace hevo {
namespace {

bool is_flush_expected = false;
bool is_flushing = false;
bool has_flushed_last = false;

// Only a trigger on a history that writes a tracked table takes a second round.
constexpr int kMostRounds = 100;

void check_round(int round) {
    if (round == kMostRounds)
        ereport(ERROR, errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
                errmsg("recording the changes to tracked tables keeps making new ones"),
                errhint("A trigger on a history must not write the table that the history tracks."));
}

bool exists(Oid table) {
    return SearchSysCacheExists1(RELOID, ObjectIdGetDatum(table));
}

// The transaction may have dropped the history, or the extension.
bool has_history(const PendingChanges &changes) {
    const Oid history = changes.tracking().history;
    return !changes.may_be_outdated() || (exists(history) && OidIsValid(get_extension_oid("hevo_history", true)) &&
                                          find_history_id(history).has_value());
}

// InvalidOid stands for all histories. The result is in the order of their OIDs.
Span<PendingChanges *> due_for(Oid history) {
    Vector<PendingChanges *> due = make_vector<PendingChanges *>();
    for (PendingChanges *changes : PendingChanges::all())
        if (changes->due().is_any() && (!OidIsValid(history) || changes->tracking().history == history) &&
            has_history(*changes))
            due.push(changes);
    std::sort(due.begin(), due.end(), [](const PendingChanges *left, const PendingChanges *right) {
        return std::pair(left->tracking().history, left->tracking().live) <
               std::pair(right->tracking().history, right->tracking().live);
    });
    return due;
}

// Later rounds keep the time of the first.
void record(Span<PendingChanges *> due, std::optional<Time> &moment) {
    Vector<Recording *> recordings = make_vector<Recording *>();
    for (int from = 0, to = 1; from < due.size(); from = to++) {
        while (to < due.size() && due[to]->tracking().history == due[from]->tracking().history)
            to++;
        recordings.push(make<Recording>(due.part(from, to)));
    }
    // All their sorts are open at once.
    const auto large = static_cast<int>(
        std::count_if(recordings.begin(), recordings.end(), [](const Recording *one) { return one->is_large(); }));
    Vector<const History *> histories = make_vector<const History *>();
    for (Recording *recording : recordings)
        if (const History *history = recording->read_and_lock(large))
            histories.push(history);

    if (!moment)
        moment = wait_for_safe_time(histories);
    for (Recording *recording : recordings)
        recording->write(*moment);
    finish_migrations(*moment);
}

void flush_rounds(Oid history, std::optional<Time> &moment) {
    if (is_flushing)
        return;
    is_flushing = true;
    // The changes were made before any SET TRANSACTION READ ONLY.
    const bool was_read_only = std::exchange(XactReadOnly, false);
    MemoryContext context = new_context("hevo flush");
    const auto run_rounds = [&] {
        for (int round = 0;; round++) {
            mirror_migrations();
            const Span<PendingChanges *> due = due_for(history);
            if (due.empty())
                return;
            check_round(round);
            record(due, moment);
        }
    };
    run_then([&] { in_context(context, run_rounds); },
             [&] {
                 is_flushing = false;
                 XactReadOnly = was_read_only;
             });
    MemoryContextDelete(context);
}

// Deferred triggers have fired by now, so those that writing the histories queues are ours to fire.
void flush_last() {
    std::optional<Time> moment;
    for (int round = 0; std::exchange(is_flush_expected, false) || !due_for(InvalidOid).empty(); round++) {
        check_round(round);
        PushActiveSnapshot(GetTransactionSnapshot());
        flush_rounds(InvalidOid, moment);
        PopActiveSnapshot();
        AfterTriggerFireDeferred();
    }
    for (PendingChanges *changes : PendingChanges::all())
        changes->close();
}

void on_transaction_event(XactEvent event, void * /*unused*/) {
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
        if (is_flush_expected || !PendingChanges::all().empty())
            in_context(TopTransactionContext, flush_last);
        has_flushed_last = true;
    } else if (event != XACT_EVENT_PARALLEL_PRE_COMMIT) {
        PendingChanges::forget_all();
        is_flush_expected = has_flushed_last = false;
    }
}

void on_subtransaction_event(SubXactEvent event, SubTransactionId ended, SubTransactionId parent, void * /*unused*/) {
    if (event == SUBXACT_EVENT_COMMIT_SUB || event == SUBXACT_EVENT_ABORT_SUB)
        for (PendingChanges *changes : PendingChanges::all())
            changes->end_subtransaction(ended, parent, event == SUBXACT_EVENT_COMMIT_SUB);
}

} // namespace

void flush() {
    flush_history(InvalidOid);
}

void flush_history(Oid history) {
    std::optional<Time> moment;
    flush_rounds(history, moment);
}

void expect_flush() {
    static bool is_listening = false;
    if (!std::exchange(is_listening, true)) {
        RegisterXactCallback(on_transaction_event, nullptr);
        RegisterSubXactCallback(on_subtransaction_event, nullptr);
    }
    is_flush_expected = true;
}

void check_flush_is_ahead() {
    if (has_flushed_last)
        ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
                errmsg("cannot write a tracked table after the transaction's changes have been recorded"),
                errhint("Write it before the commit, or in a deferred trigger."));
}

} // namespace hevo
