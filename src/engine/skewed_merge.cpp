#include "engine/skewed_merge.h"

#include "core/skew.h"

namespace hevo {
namespace {

const char *spelled_time(const Event &event) {
    return c_string(printed(TimestampTzGetDatum(event.own_time()), TIMESTAMPTZOID));
}

const char *described(const Event &event) {
    const char *kind = event.origin == Origin::Truncate ? "truncate"
                       : event.is_snapshot_row()        ? "snapshot row"
                                                        : "change";
    return psprintf("%s of %s (%s)", kind, spelled_time(event),
                    event.fresh ? "in this batch" : psprintf("from load %lld", static_cast<long long>(event.load)));
}

[[noreturn]] void refuse_odds(const History &history, const Cell *key, const SkewedArrivals::Odds &odds) {
    const auto &[first, second] = odds;
    const bool is_truncate = second.origin == Origin::Truncate;
    const long long seconds = (first.own_time() - second.own_time() + USECS_PER_SEC - 1) / USECS_PER_SEC;
    const char *remedy = is_truncate
                             ? psprintf("give the truncate the time %s", spelled_time(first))
                             : psprintf("set a skew of at least '%lld seconds' with hevo.alter_history", seconds);
    // An event keeps the time and the skew that it was loaded with.
    if (!second.fresh)
        remedy =
            psprintf("unload load %lld, %s, and send that load again", static_cast<long long>(second.load), remedy);
    ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
            is_truncate ? errmsg("a truncate is earlier by the clock than an event of record %s that it follows",
                                 spelled_identity(history, key))
                        : errmsg("the log and the clock disagree about record %s, by more than its skew",
                                 spelled_identity(history, key)),
            errdetail("The %s is later in the log than the %s.", described(second), described(first)),
            errhint("If the log has begun again, load what came before that, and seal the history at that time with "
                    "hevo.seal. Otherwise %s.",
                    remedy));
}

} // namespace

void SkewedMerge::merge_key(SortedEvents &events, Timeline &timeline, HistoryStore &store) {
    // The events wait in memory. Batching does not change a history, so a load may take them some at a time. A preview
    // would not see the earlier ones, and an unload must know all that it takes out.
    constexpr Size kMostBytes = 8 << 20;
    const bool may_pause = merge_.preview == nullptr && !merge_.unloading.is_any();
    MemoryContext lasting = store.lasting_context();
    SkewedArrivals arrivals(timeline, {merge_.widest_skew, merge_.history.sealed_before});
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
    // An earlier state is made of events that were all accepted once.
    if (const auto &odds = arrivals.odds(); odds && !merge_.unloading.is_rewind())
        refuse_odds(merge_.history, key, *odds);
    moved_ += arrivals.moved();
    farthest_move_ = std::max(farthest_move_, arrivals.farthest_move());
    timeline.merge(arrivals);
}

void SkewedMerge::finish() const {
    if (farthest_move_ > merge_.widest_skew && merge_.load != kNoLoad)
        log_wider_skew(merge_.history, merge_.load, farthest_move_);
    if (moved_ > 0 && !merge_.unloading.is_rewind())
        ereport(NOTICE, errmsg_plural("moved %lld event in time, to follow the order of the log",
                                      "moved %lld events in time, to follow the order of the log", moved_,
                                      static_cast<long long>(moved_)));
}

} // namespace hevo
