#include "read/steps.h"

#include "catalog/coverage.h"
#include "engine/rows.h"
#include "read/events.h"

extern "C" {
#include "utils/fmgroids.h"
}

namespace hevo {
namespace {

bool same_text(const Cell &left, const Cell &right) {
    return left.is_set() == right.is_set() && (!left.is_set() || view_of(left.value) == view_of(right.value));
}

bool have_one_author(const History &history, const Event &left, const Event &right) {
    const auto [actor, transaction] = *history.audit;
    return same_text(left.cells[transaction], right.cells[transaction]) &&
           (left.cells[transaction].is_set() || same_text(left.cells[actor], right.cells[actor]));
}

bool changes_anything(const History &history, const Step &step) {
    return step.is_update() ? !HistorySchema(history).same_tracked(step.before, step.after) : step.before != step.after;
}

// Into the present context.
const Cell *copy_of_cells(const History &history, const Cell *cells) {
    Event holder;
    holder.cells = cells;
    copy_contents(history, holder);
    return holder.cells;
}

Step copy_of_step(const History &history, const Step &step) {
    Event last = step.last;
    copy_contents(history, last);
    return {last, copy_of_cells(history, step.before), copy_of_cells(history, step.after)};
}

class NoKeyChanges final : public KeyChanges {
    void transfer(const Event & /*deletion*/, const Cell * /*state*/) override {}
};

// One record's steps, a millisecond at a time, oldest first.
class RecordSteps {
public:
    RecordSteps(const History &history, Timeline &timeline, HistoryStore &store)
        : history_(history), schema_(history), timeline_(timeline), store_(store) {}

    // They last until the next call, and include the updates that changed no tracked column.
    Vector<Step> at(Time millisecond);
    Time next_after(Time millisecond) { return timeline_.first_stored_from(millisecond + kMillisecond); }

private:
    const History &history_;
    HistorySchema schema_;
    Timeline &timeline_;
    HistoryStore &store_;
};

Vector<Step> RecordSteps::at(Time millisecond) {
    const StoredVersion *earlier = timeline_.stored_at(millisecond - kMillisecond).outlasting();
    const Cell *state = earlier != nullptr ? earlier->cells() : nullptr;
    const StoredMillisecond stored = timeline_.stored_at(millisecond);
    const Span<Event *> events = events_in(history_, store_, stored);

    Vector<Step> steps(store_.arena());
    NoKeyChanges none;
    for (int first = 0, end = 1; first < events.size(); first = end++) {
        // Values that come along from a former key belong to the insert after them.
        while (end < events.size() && (events[end - 1]->origin == Origin::Transfer ||
                                       have_one_author(history_, *events[end - 1], *events[end])))
            end++;
        const Shown shown = fold(schema_, store_.arena(), state, events.part(first, end), none);
        const Step step{*events[end - 1], state, shown.deleted ? nullptr : shown.cells};
        if (changes_anything(history_, step))
            state = steps.push(step).after;
        else if (step.is_update())
            steps.push(step);
    }
    return steps;
}

struct Bounds {
    Time first;
    Time until;
};

// Visits the versions or the memos of a transaction, or else those whose millisecond is within the bounds.
void scan_for(const History &history, Oid table, const Cell &transaction, Bounds bounds, RowVisitor visit) {
    const char *time =
        table == history.table ? kMetaNames[kValidFrom] : memo_column::kDefinitions[memo_column::kMillisecond].name;
    const ReadView view = ReadView::of_statement();
    if (transaction.is_set())
        search_table(table, view, kTransactionName, {{BTEqualStrategyNumber, F_TEXTEQ, transaction.value}}, visit);
    else
        search_table(table, view, time,
                     {{BTGreaterEqualStrategyNumber, F_TIMESTAMP_GE, TimestampGetDatum(bounds.first)},
                      {BTLessStrategyNumber, F_TIMESTAMP_LT, TimestampGetDatum(bounds.until)}},
                     visit);
    view.close();
}

using EventVisitor = Callback<const Event &, Time>; // with its millisecond

void each_memo_of(const History &history, const Cell &transaction, Bounds bounds, EventVisitor visit) {
    Cell *cells = make_array<Cell>(history.columns.size()).begin();
    scan_for(history, history.memo_table, transaction, bounds, [&](const TupleTableSlot *row) {
        if (const Memo memo = read_memo(history, *row, cells); memo.millisecond != kRetired)
            visit(memo.event, memo.millisecond);
    });
}

void each_stored_event(const History &history, const Cell &transaction, Bounds bounds, EventVisitor visit) {
    Cell *cells = make_array<Cell>(history.columns.size()).begin();
    scan_for(history, history.table, transaction, bounds, [&](const TupleTableSlot *row) {
        const Version version = read_version(history, *row, cells);
        visit(version.began, version.valid_from);
    });
    each_memo_of(history, transaction, bounds, visit);
}

// Before a prune, a version may have lost the one that it replaced.
Bounds bounds_of(const History &history, Time since, Time until) {
    return {millisecond_of(std::max({since, pruned_before(history.table), Time{MIN_TIMESTAMP}})), until};
}

bool matches(const History &history, const StepFilter &filter, const Event &event) {
    const auto [actor, transaction] = *history.audit;
    return (filter.transaction.is_set() ? same_text(event.cells[transaction], filter.transaction)
                                        : event.cells[transaction].is_set() || event.cells[actor].is_set()) &&
           filter.ingested_at.value_or(event.ingested_at) == event.ingested_at;
}

// The visitor must take all of the record's visits.
void each_record(const History &history, SortedEvents &visits, Callback<SortedEvents &, RecordSteps &> visit) {
    each_timeline(history, visits, [&](SortedEvents &due, Timeline &timeline, HistoryStore &store) {
        RecordSteps record(history, timeline, store);
        visit(due, record);
    });
}

Time take_millisecond(SortedEvents &due) {
    const Time millisecond = due.next_millisecond();
    while (millisecond != kNever && due.next_millisecond() == millisecond)
        due.skip();
    return millisecond;
}

// Joins the parts of a transaction that flushed more than once, and passes on the steps that the filter asks for.
class StepJoiner {
public:
    StepJoiner(const History &history, const StepFilter &filter, Callback<const Step &> visit,
               const Callback<const Step &, const Step &> *visit_later)
        : history_(history), filter_(filter), visit_(visit), visit_later_(visit_later) {}

    void run(SortedEvents &due, RecordSteps &record);

private:
    void add(const Step &step);
    void pass_on();
    void hold(const Step &step);

    const History &history_;
    const StepFilter &filter_;
    Callback<const Step &> visit_;
    const Callback<const Step &, const Step &> *visit_later_;
    // The last step that was asked for. Its copies take turns in these two contexts.
    std::optional<Step> held_;
    bool is_passed_on_ = false;
    std::array<MemoryContext, 2> contexts_{new_context("hevo step"), new_context("hevo step")};
};

void StepJoiner::run(SortedEvents &due, RecordSteps &record) {
    held_.reset();
    for (Time millisecond = take_millisecond(due); millisecond != kNever;) {
        for (const Step &step : record.at(millisecond))
            add(step);
        millisecond = visit_later_ != nullptr ? record.next_after(millisecond) : take_millisecond(due);
        if (held_ && millisecond != kNever)
            hold(*held_);
    }
    pass_on();
    while (due.peek() != nullptr)
        due.skip();
}

void StepJoiner::hold(const Step &step) {
    std::swap(contexts_[0], contexts_[1]);
    MemoryContextReset(contexts_[0]);
    held_ = in_context(contexts_[0], [&] { return copy_of_step(history_, step); });
}

void StepJoiner::add(const Step &step) {
    const bool is_wanted =
        matches(history_, filter_, step.last) && step.last.time >= filter_.since && step.last.time < filter_.until;
    if ((is_wanted || visit_later_ == nullptr) && !changes_anything(history_, step))
        return;
    if (is_wanted && held_ && !is_passed_on_ && step.last.cells[history_.audit->transaction].is_set() &&
        have_one_author(history_, held_->last, step.last) && held_->last.ingested_at == step.last.ingested_at) {
        held_ = Step{step.last, held_->before, step.after};
        return;
    }
    pass_on();
    if (is_wanted) {
        held_ = step;
        is_passed_on_ = false;
    } else if (held_ && visit_later_ != nullptr) {
        (*visit_later_)(*held_, step);
    }
}

void StepJoiner::pass_on() {
    if (held_ && !changes_anything(history_, *held_))
        held_.reset();
    if (held_ && !std::exchange(is_passed_on_, true))
        visit_(*held_);
}

void find_steps(const History &history, const StepFilter &filter, Callback<const Step &> visit,
                const Callback<const Step &, const Step &> *visit_later) {
    const Bounds bounds = bounds_of(history, filter.since, filter.until);
    SortedEvents visits(history);
    each_stored_event(history, filter.transaction, bounds, [&](const Event &event, Time millisecond) {
        if (!matches(history, filter, event) || millisecond < bounds.first || millisecond >= bounds.until)
            return;
        if (!history.identity.empty())
            visits.add(visit_to(event.cells, millisecond));
        else if (event.time >= filter.since && event.time < filter.until)
            visit({event, nullptr, event.cells}); // every row is appended
    });
    StepJoiner joiner(history, filter, visit, visit_later);
    each_record(history, visits, [&](SortedEvents &due, RecordSteps &record) { joiner.run(due, record); });
}

} // namespace

bool changes_column(const History &history, const Step &step, int column) {
    return step.is_update() && history.roles[column] == Role::Tracked &&
           HistorySchema(history).compare(column, step.before[column], step.after[column]) != 0;
}

void each_step(const History &history, const StepFilter &filter, Callback<const Step &> visit) {
    find_steps(history, filter, visit, nullptr);
}

void each_step(const History &history, const StepFilter &filter, Callback<const Step &> visit,
               Callback<const Step &, const Step &> visit_later) {
    find_steps(history, filter, visit, &visit_later);
}

// Two steps in a millisecond leave at least one memo.
void each_shared_step(const History &history, const Cell *record, Time since, Time until,
                      Callback<const Step &> visit) {
    const Bounds bounds = bounds_of(history, since, until);
    SortedEvents visits(history);
    const auto add = [&](const Event &event, Time millisecond) {
        if (millisecond >= since && millisecond < until)
            visits.add(visit_to(event.cells, millisecond));
    };
    if (record == nullptr)
        each_memo_of(history, {}, bounds, add);
    else
        each_memo_between(history, record, bounds.first, until,
                          [&](const Memo &memo) { add(memo.event, memo.millisecond); });
    each_record(history, visits, [&](SortedEvents &due, RecordSteps &steps_of) {
        for (Time millisecond = take_millisecond(due); millisecond != kNever; millisecond = take_millisecond(due)) {
            Vector<Step> steps = steps_of.at(millisecond);
            steps.remove_if([&](const Step &step) { return !changes_anything(history, step); });
            if (steps.size() > 1)
                std::for_each(steps.begin(), steps.end(), visit);
        }
    });
}

void each_time_of(const History &history, Datum transaction, Callback<Time, Time> visit) {
    each_stored_event(history, Cell::of(transaction), {kDawn, kNever},
                      [&](const Event &event, Time /*millisecond*/) { visit(event.time, event.ingested_at); });
}

} // namespace hevo
