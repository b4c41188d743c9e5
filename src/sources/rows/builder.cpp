#include "sources/rows/builder.h"

#include "catalog/ids.h"
#include "sources/rows/controls.h"
#include "sources/rows/times.h"

extern "C" {
#include "port/pg_bitutils.h"
}

namespace hevo {
namespace {

const char *control_name(const History &history, Control control) {
    const std::array own = history.own_controls();
    const auto place = static_cast<std::size_t>(control);
    return place < own.size() ? own[place] : name_of(control);
}

const char *setting_for(Control control) {
    constexpr std::array kSettings{"time_column", "op_column", "sequence_column"};
    const auto place = static_cast<std::size_t>(control);
    return place < kSettings.size() ? kSettings[place] : nullptr;
}

const char *how_to_give_a_time(const History &history, const Draft &draft) {
    if (history.time_column != nullptr)
        return psprintf("Give one in column \"%s\".", history.time_column);
    if (draft.op)
        return "Have the feed send it, as wal2json does under its option include-timestamp.";
    return psprintf("Give one in column \"%s\", or name your own with hevo.alter_history(%s, time_column => ...).",
                    name_of(Control::Time), quote_literal_cstr(history.name));
}

// The history may come from a server that knows other zones.
pg_tz *zone_of(const History &history) {
    pg_tz *zone = pg_tzset(history.time_zone);
    if (zone == nullptr)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("time zone \"%s\" of history %s is unknown to this server", history.time_zone, history.name),
                errhint("Give its name in pg_timezone_names to hevo.alter_history."));
    return zone;
}

// What a B-tree entry can hold, less its header and the other columns of the memo table's key.
constexpr Size kLongestIdentity = 2664;

// TOAST moves any longer value out of its row.
constexpr Size kLongestInline = MAXALIGN(TOAST_POINTER_SIZE);

// What a page can hold, less a row's header and its metadata, which is at most that of a memo with a mask.
Size longest_row(const History &history) {
    constexpr Size kMetadata = 160;
    return MaxHeapTupleSize - kMetadata - 2 * BITMAPLEN(history.columns_known);
}

Size after_value(Size offset, const Column &column, const Cell *cell) {
    if (column.length > 0)
        return TYPEALIGN(std::min<Size>(pg_prevpower2_32(column.length), MAXIMUM_ALIGNOF), offset) + column.length;
    if (cell == nullptr)
        return offset + kLongestInline;
    const Size packed = toast_raw_datum_size(cell->value) - VARHDRSZ + VARHDRSZ_SHORT;
    return offset + (packed <= kLongestInline ? packed : TOAST_POINTER_SIZE);
}

// This and check_row_size() find the rows that PostgreSQL could not store, while each can still be set aside.
void check_identity_size(const History &history, const Cell *cells) {
    Size size = 0;
    for (const IdentityColumn &identity : history.identity) {
        const Column &column = history.columns[identity.column];
        const Datum value = cells[identity.column].value;
        size += MAXALIGN(column.length == -1 ? toast_raw_datum_size(value)
                                             : datumGetSize(value, column.by_value, column.length));
    }
    if (size > kLongestIdentity)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("its key takes %zu bytes, and an index can hold %zu", size, kLongestIdentity),
                history.key.empty() ? errhint("Stage a shorter id.")
                                    : errhint("Allow any length with hevo.alter_history(%s, long_key => true).",
                                              quote_literal_cstr(history.name)));
}

// For all but very wide histories, no row needs check_row_size().
bool can_outgrow_page(const History &history) {
    Size size = 0;
    for (const Column &column : history.columns)
        size = after_value(size, column, nullptr);
    return size > longest_row(history);
}

void check_row_size(const History &history, const Cell *cells) {
    Size size = 0;
    for (int i = 0; i < history.columns.size(); i++)
        if (cells[i].is_set())
            size = after_value(size, history.columns[i], &cells[i]);
    if (size > longest_row(history))
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("its values take %zu bytes of a row, which can hold %zu", size, longest_row(history)),
                errhint("Exclude some columns with hevo.alter_history, or gather them in one of type jsonb."));
}

} // namespace

EventBuilder::EventBuilder(const History &history, const Batch &batch)
    : history_(history), batch_(batch), exclusions_(history.excluded),
      converters_(make_array<Vector<Converter *> *>(history.columns.size())),
      id_needs_values_(history.key.empty() &&
                       (history.id_strategy == IdStrategy::Payload || history.id_strategy == IdStrategy::MongoDb)),
      is_wide_(can_outgrow_page(history)) {
    if (history.time_zone != nullptr && !batch.is_live)
        zone_ = zone_of(history);
}

Event EventBuilder::blank_event() const {
    Event event;
    event.load = batch_.load;
    event.ingested_at = batch_.started_at;
    event.fresh = true;
    return event;
}

Event EventBuilder::identify(const Draft &draft) {
    Event event = blank_event();
    event.cells = key_cells(draft);
    return event;
}

Event EventBuilder::truncate(const Draft &draft) {
    if (batch_.purpose == Purpose::Snapshot || history_.identity.empty())
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errmsg("a truncate needs hevo.load and a history with a key"));
    Event event = blank_event();
    event.origin = Origin::Truncate;
    event.time = time_of(draft);
    add_position(draft, event);
    check_seal(event.time);
    return event;
}

std::optional<Event> EventBuilder::build(const Draft &draft) {
    Event event = blank_event();
    Cell *cells = key_cells(draft);
    event.cells = cells;

    if (batch_.purpose == Purpose::Snapshot) {
        event.time = time_of(draft);
        if (is_erased(cells, *batch_.at) || op_of(draft) == Op::Delete)
            return {};
        event.op = Op::Read;
        event.origin = Origin::Snapshot;
    } else if (batch_.purpose == Purpose::Changes) {
        event.time = time_of(draft);
        if (is_erased(cells, event.time))
            return {};
        check_seal(event.time);
    }
    // Only now, or an erased record's row with a bad operation would come back as a reject.
    if (batch_.purpose != Purpose::Snapshot)
        event.op = op_of(draft);
    if (history_.audit)
        add_audit(draft, cells);
    add_stamp(draft, event);

    if (event.is_delete() && history_.identity.empty())
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errmsg("a delete needs a history with a key or an id"));
    event.names_row = event.is_delete() && draft.names_row && !id_needs_values_;
    if (!id_needs_values_ && (!event.is_delete() || event.names_row))
        add_values(draft, cells);
    if (event.is_delete())
        return event;
    if (history_.id_column >= 0 && !history_.is_identified_by_id())
        cells[history_.id_column] = id_of(draft, cells, history_.id_strategy == IdStrategy::MongoDb);
    mark_unchanged(draft, cells);
    if (batch_.scope != nullptr)
        check_scope(cells);
    if (is_wide_)
        check_row_size(history_, cells);
    return event;
}

std::optional<Control> EventBuilder::lacking_control() const {
    if (batch_.purpose != Purpose::Changes || batch_.is_live)
        return {};
    if (history_.op_column != nullptr && !saw_op_)
        return Control::OwnOp;
    if (history_.sequence_column != nullptr && !saw_sequence_)
        return Control::OwnSequence;
    return {};
}

inline const Given *EventBuilder::control(const Draft &draft, Control which) {
    const Given &given = draft.control(which);
    return given.is_set() ? blame_unless_blank(given, which) : nullptr;
}

const Given *EventBuilder::blame_unless_blank(const Given &given, Control which) {
    if (given.is_blank())
        return nullptr;
    blame = {control_name(history_, which), &given};
    blame.setting = setting_for(which);
    return &given;
}

Op EventBuilder::op_of(const Draft &draft) {
    if (draft.op)
        return *draft.op;
    const Given *given = control(draft, Control::OwnOp);
    if (given == nullptr)
        given = control(draft, Control::Op);
    const Op op = given != nullptr ? read_op(*given) : Op::Update;
    const Given *deleted = control(draft, Control::MarkedDeleted);
    return deleted != nullptr && read_flag(*deleted) ? Op::Delete : op;
}

Time EventBuilder::time_of(const Draft &draft) {
    blame = {};
    const Given *given = control(draft, Control::OwnTime);
    pg_tz *zone = given != nullptr ? zone_ : nullptr;
    if (given == nullptr)
        given = control(draft, Control::Time);
    const std::optional<Time> time = given != nullptr ? read_time(given->value, given->type, zone)
                                     : draft.time     ? draft.time
                                                      : batch_.at;
    if (!time)
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("it has no time"),
                errhint("%s With hevo.load, at => gives the time of all rows that have none.",
                        how_to_give_a_time(history_, draft)));
    check_event_time(*time);
    return *time;
}

void EventBuilder::check_scope(const Cell *cells) {
    const Scope::Entry *unmet = batch_.scope->first_unmet(cells);
    if (unmet == nullptr)
        return;
    const Cell &cell = cells[unmet->index];
    ereport(
        ERROR, errcode(ERRCODE_CHECK_VIOLATION),
        errmsg("column \"%s\" has %s, which is outside the scope", unmet->column->name,
               cell.is_set() ? psprintf("\"%s\"", abridged(printed(cell.value, unmet->column->base_type))) : "NULL"),
        errhint("Widen the scope, or leave the row out with a query."));
}

void EventBuilder::check_seal(Time time) {
    if (time < history_.sealed_before)
        ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
                errmsg("the event is older than the history's seal at %s",
                       c_string(printed(TimestampTzGetDatum(history_.sealed_before), TIMESTAMPTZOID))),
                errhint("Leave out the events from before the seal."));
}

void EventBuilder::add_position(const Draft &draft, Event &event) {
    // A feed that knows the operation has no use for either column.
    saw_op_ |= draft.op || draft.control(Control::OwnOp).state != Given::State::Absent;
    saw_sequence_ |= draft.op || draft.control(Control::OwnSequence).state != Given::State::Absent;
    const Given *given = control(draft, Control::OwnSequence);
    if (given == nullptr)
        given = control(draft, Control::Sequence);
    if (given != nullptr) {
        event.sequence = read_sequence(*given);
    } else if (draft.sequence) {
        event.sequence = draft.sequence;
        event.subsequence = draft.subsequence;
        event.log = draft.log;
    }
    event.log.skew = event.is_in_a_log() ? history_.skew.value_or(event.log.skew) : 0;
}

void EventBuilder::add_stamp(const Draft &draft, Event &event) {
    if (batch_.purpose == Purpose::Changes)
        add_position(draft, event);
    if (const Given *given = control(draft, Control::IngestedAt)) {
        event.ingested_at = read_time(given->value, given->type);
        check_event_time(event.ingested_at);
    }
    blame = {};
}

// A snapshot has no actor, since most of its rows are never stored.
void EventBuilder::add_audit(const Draft &draft, Cell *cells) {
    const auto [actor, transaction] = *history_.audit;
    if (batch_.purpose == Purpose::Snapshot)
        return;
    for (const int column : {actor, transaction})
        if (draft.columns[column].is_set())
            cells[column] = convert(draft.columns[column], column);
    if (!draft.transaction.empty())
        cells[transaction] = Cell::of(text_datum(draft.transaction));
}

// A conversion between an instant and a local time is in UTC. The time column's must agree with its event's time.
Given EventBuilder::in_time_zone(const Given &given, Oid target) const {
    const bool wants_instant = target == TIMESTAMPTZOID;
    if ((!wants_instant && target != TIMESTAMPOID && target != DATEOID) || given.is_blank() ||
        has_digits_past_microseconds(printed(given.value, given.type)) ||
        is_instant(given.value, given.type) == wants_instant)
        return given;
    const Time time = read_time(given.value, given.type, zone_);
    return wants_instant ? Given::of(TimestampTzGetDatum(time), TIMESTAMPTZOID)
                         : Given::of(TimestampGetDatum(local_time_at(time, zone_)), TIMESTAMPOID);
}

Cell EventBuilder::convert_type(const Given &staged, int column) {
    const Column &target = history_.columns[column];
    blame = {target.name, &staged, nullptr, &target};
    const bool is_local = zone_ != nullptr && same_name(target.name, history_.time_column);
    const Given given = is_local ? in_time_zone(staged, target.base_type) : staged;
    Vector<Converter *> *&known = converters_[column];
    if (known == nullptr)
        known = in_context(context_, [] { return make<Vector<Converter *>>(make_vector<Converter *>()); });
    Converter **found =
        std::find_if(known->begin(), known->end(), [&](const Converter *one) { return one->reads(given); });
    if (found == known->end())
        found = &known->push(in_context(
            context_, [&] { return make<Converter>(given.type, given.typmod, target.type.oid, target.type.typmod); }));
    return (*found)->convert(given.value);
}

Cell *EventBuilder::key_cells(const Draft &draft) {
    Cell *cells = make_array<Cell>(history_.columns.size()).begin();
    for (const int column : history_.key) {
        cells[column] = convert(draft.columns[column], column);
        if (!cells[column].is_set()) {
            blame = {};
            ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
                    errmsg("its key column \"%s\" is NULL or missing", history_.column_names[column]),
                    errhint("Give every row its key."));
        }
    }
    if (id_needs_values_)
        add_values(draft, cells);
    if (history_.is_identified_by_id())
        cells[history_.id_column] = id_of(draft, cells, true);
    blame = {};
    check_identity_size(history_, cells);
    return cells;
}

void EventBuilder::add_values(const Draft &draft, Cell *cells) {
    const bool is_partial = history_.partial && batch_.purpose == Purpose::Changes;
    for (int column = 0; column < history_.columns.size(); column++) {
        if (history_.roles[column] == Role::Carried)
            continue;
        Cell &cell = cells[column] = convert(draft.columns[column], column);
        if (exclusions_.has_nested() && cell.is_set() && exclusions_.excludes_part_of(history_.column_names[column])) {
            blame = {history_.column_names[column], &draft.columns[column], nullptr, &history_.columns[column]};
            cell = exclusions_.filter_cell(history_.columns[column], cell);
        }
        if (cell.is_set())
            continue;
        if (is_partial)
            cell = Cell::unchanged();
        else if (draft.columns[column].state == Given::State::Absent)
            cell = history_.columns[column].if_absent;
    }
}

void EventBuilder::mark_unchanged(const Draft &draft, Cell *cells) {
    if (const Given *given = control(draft, Control::Unchanged))
        for (const char *name : read_names(*given)) {
            const int column = name != nullptr ? find_name(history_.column_names, name) : -1;
            if (column >= 0 && history_.roles[column] != Role::Carried)
                cells[column] = Cell::unchanged();
            else if (column < 0 && name != nullptr && find_name(history_.ignored, name) < 0)
                ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN), errmsg("the history has no column \"%s\"", name),
                        errhint("List only columns of the history."));
        }
    blame = {};
    for (int column = 0; batch_.purpose == Purpose::Snapshot && column < history_.columns.size(); column++)
        if (cells[column].is_unchanged())
            ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
                    errmsg("it leaves column \"%s\" unchanged, but a snapshot's rows are complete",
                           history_.column_names[column]),
                    errhint("Load changes with hevo.load."));
}

// An id that is not needed yet, and can be computed, is left to the writer: many events never become a version.
Cell EventBuilder::id_of(const Draft &draft, const Cell *cells, bool is_needed) {
    const auto text_of = [&](Control which) {
        const Given *given = control(draft, which);
        if (given == nullptr) {
            blame = {};
            ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
                    errmsg("its id needs column \"%s\", which is NULL or missing", name_of(which)),
                    errhint("Stage that column, or declare the history with another id_strategy."));
        }
        return canonical_text(given->value, given->type);
    };
    const IdStrategy strategy = history_.id_strategy;
    if (strategy == IdStrategy::Given || !draft.control(Control::Id).is_blank()) {
        const std::string_view id = text_of(Control::Id);
        if (history_.long_key && id != view_of(computed_id(history_, cells).value))
            ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errmsg("under long_key the id must be the hash of the key"),
                    errhint("Leave that column out."));
        gave_ids_ = true;
        return Cell::of(text_datum(id));
    }
    if (strategy == IdStrategy::RowNumber)
        return Cell::of(text_datum(trimmed(text_of(Control::RowNumber))));
    if (strategy == IdStrategy::FileRow)
        return Cell::of(text_datum(
            psprintf("%s_%s", c_string(text_of(Control::FileName)), c_string(trimmed(text_of(Control::RowNumber))))));
    if (!is_needed)
        return {};

    blame = {};
    const Cell id = computed_id(history_, cells);
    if (!id.is_set() && history_.is_identified_by_id())
        ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION), errmsg("its column \"_id\" is NULL or missing"),
                errhint("Give every row its MongoDB id."));
    return id;
}

} // namespace hevo
