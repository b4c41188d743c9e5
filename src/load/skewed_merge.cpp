#include "load/skewed_merge.h"

#include "core/skew.h"

namespace hevo {

void SkewReport::add(const Cell *key, int moved, bool is_at_odds) {
    moved_ += moved;
    if (is_at_odds && records_at_odds_++ == 0)
        first_at_odds_ = MemoryContextStrdup(context_, spelled_identity(history_, key));
}

void SkewReport::raise() const {
    if (moved_ > 0)
        ereport(NOTICE, errmsg_plural("moved %lld event in time, to follow the order of the log",
                                      "moved %lld events in time, to follow the order of the log", moved_,
                                      static_cast<long long>(moved_)));
    if (records_at_odds_ > 0)
        ereport(WARNING,
                errmsg("the log and the clock disagree about record %s, by more than its skew or around a truncate",
                       first_at_odds_),
                errdetail_plural("The clock has decided, for %lld record.", "The clock has decided, for %lld records.",
                                 records_at_odds_, static_cast<long long>(records_at_odds_)),
                errhint("If the log has started again, that is right. Otherwise take the loads back, set a wider skew "
                        "with hevo.alter_history, and send them again; or load a snapshot."));
}

void merge_skewed(const Merge &merge, SortedEvents &events, Timeline &timeline, HistoryStore &store,
                  SkewReport &report) {
    // The events wait in memory. Batching does not change a history, so a load may take them some at a time. A preview
    // would not see the earlier ones, and an unload must know all that it takes out.
    constexpr Size kMostBytes = 8 << 20;
    const bool may_pause = merge.preview == nullptr && !merge.unloading.is_any();
    MemoryContext lasting = store.lasting_context();
    SkewedArrivals arrivals(timeline, {merge.widest_skew, merge.history.sealed_before});
    const Cell *key = nullptr;
    do {
        const Time millisecond = events.next_millisecond();
        while (events.next_millisecond() == millisecond) {
            Event *event = in_context(lasting, [&] { return events.take(); });
            key = event->cells;
            arrivals.add(event);
        }
    } while (events.peek() != nullptr && !(may_pause && lasting->mem_allocated > kMostBytes));

    arrivals.place();
    report.add(key, arrivals.moved(), arrivals.is_at_odds());
    timeline.merge(arrivals);
}

void visit_if_at_odds(const Event &event, Span<const Marker> truncates, Time skew, SortedEvents &events) {
    if (!event.sequence)
        return;
    for (const Marker &truncate : markers_between(truncates, event.own_time() - skew, event.own_time() + skew))
        if (truncate.sequence && (truncate.time > event.own_time() ? truncate.sequence <= event.sequence
                                                                   : truncate.sequence >= event.sequence)) {
            events.add(visit_to(event.cells, millisecond_of(truncate.time)));
            return;
        }
}

} // namespace hevo
