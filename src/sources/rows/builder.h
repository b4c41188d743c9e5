// Makes an event of what a staged row or a message says. This is where a row is found to be bad.
#pragma once

#include "catalog/erasures.h"
#include "catalog/history.h"
#include "catalog/scope.h"
#include "sources/rows/converter.h"
#include "sources/rows/exclusions.h"

namespace hevo {

enum class Purpose { Changes, Snapshot, Tracking };

// What is the same for all events of a batch.
struct Batch {
    Purpose purpose = Purpose::Changes;
    LoadId load = kNoLoad;
    Time started_at = 0;
    std::optional<Time> at;
    bool is_live = false; // the rows are those of a tracked or followed table
    const Scope *scope = nullptr;
};

struct Draft {
    Span<Given> columns; // in the order of the history's, but for __hevo_id
    std::array<Given, kControlCount> controls{};
    // A feed knows these without control columns.
    std::optional<Op> op;
    std::optional<Time> time;
    Sequence sequence;
    std::string_view subsequence;
    Log log;
    std::string_view transaction;
    bool names_row = false; // a delete whose columns are the row that it removes

    explicit Draft(const History &history) : columns(make_array<Given>(history.columns.size())) {}
    Given &control(Control which) { return controls[static_cast<int>(which)]; }
    const Given &control(Control which) const { return controls[static_cast<int>(which)]; }
};

// What was being read when an error came.
struct Blame {
    const char *column = nullptr;
    const Given *given = nullptr;
    const Json *json = nullptr;
    const Column *target = nullptr; // if the value was being converted for it
    const char *setting = nullptr;  // if it was read because that setting names the column
};

// Runs under the default formats, and allocates events in the present context.
class EventBuilder {
public:
    EventBuilder(const History &history, const Batch &batch);

    // Empty if the event is to be skipped. A snapshot's row has its own time, if it carries one.
    std::optional<Event> build(const Draft &draft);
    // An event with nothing but the record's identity.
    Event identify(const Draft &draft);
    Event truncate(const Draft &draft);
    Cell convert(const Given &given, int column);

    const History &history() const { return history_; }
    const Batch &batch() const { return batch_; }
    bool is_erased(const Cell *record, Time time) { return erasures_.cover(record, time); }
    const Exclusions &exclusions() const { return exclusions_; }
    bool gave_ids() const { return gave_ids_; }
    // The history's op_column or sequence_column, if it has one that no change so far has had, even as NULL.
    std::optional<Control> lacking_control() const;
    Blame blame;

private:
    Event blank_event() const;
    const Given *control(const Draft &draft, Control which);
    const Given *blame_unless_blank(const Given &given, Control which);
    Op op_of(const Draft &draft);
    Time time_of(const Draft &draft);
    void check_scope(const Cell *cells);
    void check_seal(Time time);
    void add_position(const Draft &draft, Event &event);
    void add_stamp(const Draft &draft, Event &event);
    void add_audit(const Draft &draft, Cell *cells);

    Given in_time_zone(const Given &given, Oid target) const;
    Cell convert_type(const Given &staged, int column);
    Cell *key_cells(const Draft &draft);
    void add_values(const Draft &draft, Cell *cells);
    void mark_unchanged(const Draft &draft, Cell *cells);
    Cell id_of(const Draft &draft, const Cell *cells, bool is_needed);

    const History &history_;
    Batch batch_;
    Erasures erasures_{history_};
    Exclusions exclusions_;
    MemoryContext context_ = CurrentMemoryContext;
    Span<Vector<Converter *> *> converters_;
    pg_tz *zone_ = nullptr; // of the history's time column; nullptr is UTC
    bool id_needs_values_;
    bool is_wide_;
    bool gave_ids_ = false;
    bool saw_op_ = false;
    bool saw_sequence_ = false;
};

inline Cell EventBuilder::convert(const Given &given, int column) {
    if (!given.is_set())
        return given.state == Given::State::Unchanged ? Cell::unchanged() : Cell{};
    const Column &target = history_.columns[column];
    const bool fits = given.type == target.type.oid && target.type.typmod < 0;
    Cell cell = fits ? Cell::of(given.value) : convert_type(given, column);
    // A value that is stored out of line may be gone by the time it is written.
    if (cell.is_set() && target.length == -1 && VARATT_IS_EXTERNAL(DatumGetPointer(cell.value)))
        cell.value = PointerGetDatum(detoast_external_attr(reinterpret_cast<varlena *>(DatumGetPointer(cell.value))));
    return cell;
}

} // namespace hevo
