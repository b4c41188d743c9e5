#include "load/merge.h"

#include "catalog/erasures.h"
#include "catalog/key_change.h"
#include "catalog/markers.h"
#include "catalog/scope_index.h"
#include "core/skew.h"
#include "load/prefetcher.h"
#include "load/skewed_merge.h"
#include "store/locks.h"

namespace hevo {
namespace {

// Collects the values that pass to records' new keys. Those keys may sort earlier, so they take another round.
class PendingTransfers final : public KeyChanges {
public:
    // In a context of its own, which its round then uses and frees.
    static PendingTransfers &create(const History &history) {
        return *in_context(new_context("hevo transfers"), [&] { return make<PendingTransfers>(history); });
    }
    explicit PendingTransfers(const History &history) : history_(history) {}

    void transfer(const Event &deletion, const Cell *state) override {
        const Event event = transfer_event(history_, deletion, state);
        if (erasures_.cover(event.cells, event.time))
            return;
        if (events == nullptr)
            in_context(context, [&] {
                events = make<SortedEvents>(history_);
                events->limit_memory(work_mem);
                locks = make<KeyLocks>(history_, KeyLocks::IfLarge::KeepClaiming);
            });
        events->add(event);
        locks->add(event.cells);
    }

    SortedEvents *events = nullptr;
    KeyLocks *locks = nullptr;
    MemoryContext context = CurrentMemoryContext;

private:
    const History &history_;
    Erasures erasures_{history_};
};

// A store does not see its own writes, so the rest of a key that was left unfinished needs another.
void merge_in_one_store(const Merge &merge, const Markers &markers, SortedEvents &events, Merge::MergeKey merge_key,
                        KeyChanges &key_changes, Tally &tally) {
    const HistorySchema schema(merge.history);
    HistoryStore store(merge.history, schema, merge.loaded_at, merge.preview, key_changes, merge.progress);
    store.expect_events(events.size());
    store.set_running_load(merge.load, merge.log);
    Prefetcher prefetcher;
    while (const Cell *key = events.next_key()) {
        prefetcher.run(events, store);
        store.begin_key(key);
        Timeline timeline(schema, store, markers, merge.unloading, tally);
        merge_key(events, timeline, store);
        if (events.peek() != nullptr)
            break;
        merge.progress.count_record();
    }
    if (events.is_exhausted())
        events.close();
    store.close();
}

void run_round(const Merge &merge, SortedEvents &events, Merge::MergeKey merge_key, KeyChanges &key_changes,
               Tally &tally) {
    merge.progress.enter(Progress::Phase::Sorting);
    events.sort();
    merge.progress.enter(Progress::Phase::Writing);
    const Markers markers =
        Markers::of(merge.markers, *make<ScopeIndex>(merge.history, merge.markers), *make<ContextArena>());
    while (!events.is_exhausted()) {
        MemoryContext context = new_context("hevo store");
        in_context(context, [&] { merge_in_one_store(merge, markers, events, merge_key, key_changes, tally); });
        MemoryContextDelete(context);
    }
}

auto as_they_are(const Merge &merge, SkewReport &report) {
    return [&](SortedEvents &events, Timeline &timeline, HistoryStore &store) {
        if (merge.widest_skew == 0)
            timeline.merge(events);
        else
            merge_skewed(merge, events, timeline, store, report);
    };
}

} // namespace

Tally Merge::run(SortedEvents &events) const {
    SkewReport report(history);
    const Tally tally = run(events, as_they_are(*this, report));
    if (!unloading.is_rewind())
        report.raise();
    return tally;
}

Tally Merge::run(SortedEvents &events, MergeKey merge_key) const {
    // Only two keys that trade places in one instant, again and again, could go on for ever.
    constexpr int kMostRounds = 10000;
    Tally tally;
    if (events.size() == 0)
        return tally;
    PendingTransfers *key_changes = &PendingTransfers::create(history);
    run_round(*this, events, merge_key, *key_changes, tally);
    if (key_changes->events != nullptr && preview != nullptr) {
        std::exchange(key_changes->events, nullptr)->close();
        ereport(WARNING, errmsg("the result may be wrong in values that records bring along from their former keys"));
    }

    // By now this load's own markers are like any other.
    Merge later = *this;
    later.unloading = Unloading();
    SkewReport unused(history); // a transfer moves as its insert has done
    for (int round = 0; key_changes->events != nullptr; round++) {
        if (round == kMostRounds)
            ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                    errmsg("a record changes its key more than %d times in a row", kMostRounds),
                    errhint("Load the changes in smaller batches, oldest first."));
        PendingTransfers &due = *std::exchange(key_changes, &PendingTransfers::create(history));
        due.locks->acquire();
        if (round == 0)
            later.markers = read_markers(history, kDawn);
        in_context(due.context,
                   [&] { run_round(later, *due.events, as_they_are(later, unused), *key_changes, tally); });
        MemoryContextDelete(due.context);
    }
    MemoryContextDelete(key_changes->context);
    return tally;
}

Time first_marker_needed(Time oldest, Time widest_skew) {
    return millisecond_of(widest_skew == 0 ? oldest : oldest - SkewedArrivals::reach(widest_skew));
}

Event visit_to(const Cell *record, Time millisecond) {
    Event visit;
    visit.time = millisecond;
    visit.cells = record;
    visit.origin = Origin::Visit;
    return visit;
}

} // namespace hevo
