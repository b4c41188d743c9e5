#include "sources/feeds/feed_decoder.h"

#include "catalog/values.h"
#include "engine/key_change.h"

namespace hevo {
namespace {

bool leaves_unchanged(const Draft &draft) {
    return std::any_of(draft.columns.begin(), draft.columns.end(),
                       [](const Given &given) { return given.state == Given::State::Unchanged; });
}

} // namespace

int message_column(const char *source, TupleDesc layout) {
    const Names names = column_names_of(layout);
    int count = 0;
    int position = -1;
    for (int i = 0; i < names.size(); i++)
        if (names[i] != nullptr) {
            position = i;
            count++;
        }
    if (count > 1)
        position = find_name(names, "payload");
    const Oid type = position >= 0 ? getBaseType(TupleDescAttr(layout, position)->atttypid) : InvalidOid;
    if (!is_json_type(type) && !is_plain_text(type))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN), errmsg("%s has no column of messages", source),
                errhint("Stage them as json, jsonb or text, in the only column or in one named \"payload\"."));
    return position;
}

bool is_consumed(const Format &format, const Given &message, const char *object) {
    ObjectFilter filter(object);
    bool is_taken = false;
    const auto decode = [&] { is_taken = !decode_message(format, message, filter).empty(); };
    const bool is_bad = catch_to_continue([&] { with_default_formats(decode); }) != nullptr;
    return is_bad || (is_taken && filter.passed_over() == 0);
}

FeedDecoder::FeedDecoder(const Format &format, const char *object, StoredSource &source)
    : format_(format), filter_(object), source_(source), position_(message_column(source.name(), source.layout())),
      type_(getBaseType(TupleDescAttr(source.layout(), position_)->atttypid)) {}

Span<Change> FeedDecoder::changes_in(const TupleTableSlot *row) {
    const Given message = row->tts_isnull[position_] ? Given::null() : Given::of(row->tts_values[position_], type_);
    return decode_message(format_, message, filter_);
}

// Passes over bad messages, which are reported when they are decoded. This may run in the midst of that.
void FeedDecoder::each_change(Callback<Change &> visit) {
    StoredSource messages = source_;
    scan_forgivingly(
        messages,
        [&](TupleTableSlot *row) {
            with_default_formats([&] {
                IntervalStyle = format_.interval_style();
                for (Change &change : changes_in(row))
                    visit(change);
            });
        },
        [](TupleTableSlot * /*row*/, ErrorData * /*error*/) {}, [] {});
}

Span<const NewColumn> FeedDecoder::new_columns(const History &history) {
    filter_.recall(history);
    if (!history.evolve)
        return {};
    const FieldMap map(history, format_);
    NewColumns added(history, format_);
    each_change([&](const Change &change) {
        const Span<Place> places = map.place(change.row);
        if (change.op == Op::Delete || (change.former.empty() && !map.has_key(change.row, places)))
            return;
        added.add(change, change.row, places);
        if (change.replaced)
            added.add(change, *change.replaced, map.place(*change.replaced));
    });
    return added.columns();
}

void FeedDecoder::bind(EventBuilder &builder) {
    builder_ = &builder;
    map_ = make<FieldMap>(builder.history(), format_);
    was_seen_ = make_array<bool>(builder.history().columns.size());
    if (builder.batch().purpose != Purpose::Snapshot)
        return;
    // Otherwise the filter has seen all pages while we looked for new columns.
    if (!builder.history().evolve)
        each_change([](const Change & /*change*/) {});
    if (filter_.lacks_last_page())
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
                errmsg("the snapshot lacks its last page: every page in %s says \"has_more\"", source_.name()),
                errdetail("The records on the missing pages would be deleted."),
                errhint("Stage all pages of the list, or load these as changes with hevo.load."));
}

void FeedDecoder::finish(const LoadEntry &load, bool is_attached) const {
    filter_.report_no_match(is_attached);
    if (load.id != kNoLoad && load.staged > load.skipped + load.rejected)
        filter_.remember(builder_->history(), load.id);
}

Names FeedDecoder::missing_columns() const {
    const History &history = builder_->history();
    Vector<const char *> missing = make_vector<const char *>();
    for (int column = 0; column < history.columns.size(); column++)
        if (!was_seen_[column] && history.roles[column] != Role::Carried &&
            (saw_whole_row_ || (saw_update_ && !history.columns[column].can_be_toasted())))
            missing.push(history.column_names[column]);
    return missing;
}

Json filter_rejected_message(const Format &format, const Json &message, const Exclusions &exclusions) {
    if (!message.is_string())
        return format.filter_message(message, exclusions);
    return Json::string(format.filter_message(Json::parse(message.text()), exclusions).spelled());
}

Json FeedDecoder::filter_reject(std::string_view column, const Json &value, const Exclusions &exclusions) const {
    if (column != NameStr(TupleDescAttr(source_.layout(), position_)->attname))
        return exclusions.excludes(column) ? Json() : exclusions.filter_value(column, value);
    return filter_rejected_message(format_, value, exclusions);
}

void FeedDecoder::decode(TupleTableSlot *row, Vector<Event> &events) {
    IntervalStyle = format_.interval_style(); // until the caller leaves the default formats
    for (Change &change : changes_in(row))
        add_events(change, events);
}

void FeedDecoder::identify(TupleTableSlot *row, Vector<Event> &events) {
    IntervalStyle = format_.interval_style();
    for (const Change &change : changes_in(row))
        catch_to_continue([&] { events.push(builder_->identify(draft_of(change, change.row, true))); });
}

// With no position in the log, what follows a truncate in its instant would be put before it.
void FeedDecoder::order_around_truncates(Change &change) {
    if (change.sequence)
        return;
    const std::optional<Time> time = change.time ? change.time : builder_->batch().at;
    if (time != truncated_at_)
        truncates_ = 0;
    if (truncates_ > 0) {
        change.sequence = truncates_;
        change.log.id = Log::kNone;
    }
    if (change.is_truncate) {
        truncated_at_ = time;
        truncates_++;
    }
}

void FeedDecoder::add_events(Change &change, Vector<Event> &events) {
    const History &history = builder_->history();
    format_.read_stamp(change);
    warn_of_connector(change.unknown_connector);
    order_around_truncates(change);
    std::optional<Event> former = former_record(change);
    Draft &draft = draft_of(change, change.row, change.op == Op::Delete);
    if (change.is_truncate) {
        events.push(builder_->truncate(draft));
        return;
    }
    add_omitted(change, draft);
    std::optional<Event> event = event_of(change, draft);

    if (event && change.may_end_key_change && !former && leaves_unchanged(draft))
        former = changed_keys().delete_before(*event);
    if (former && !(event && same_identity(history, former->cells, event->cells))) {
        Event &deletion = events.push(*former);
        if (!change.may_end_key_change)
            name_row(change, change.former, deletion);
        if (event) {
            event->op = Op::Insert;
            annotate_with_new_key(history, deletion, event->cells);
        }
        // The feed has sent this delete already, and a copy adds nothing unless it is annotated with the new key.
        if (change.may_end_key_change && deletion.annotation == 0)
            events.shrink(events.size() - 1);
    }
    if (!event)
        return;
    events.push(*event);
    if (event->is_delete() && event->sequence) {
        last_delete_.reset();
        MemoryContextReset(last_delete_context_);
        in_context(last_delete_context_, [&] { copy_contents(history, *event); });
        last_delete_ = event;
    }
}

std::optional<Event> FeedDecoder::event_of(const Change &change, const Draft &draft) {
    std::optional<Event> event = builder_->build(draft);
    if (event && change.replaced && builder_->batch().purpose == Purpose::Changes)
        event->annotation = annotation_of(*change.replaced);
    if (event && event->is_delete())
        name_row(change, change.row, *event);
    return event;
}

// Gives a delete the values of its row, in case another row has the same key for a moment. They may be fillers that
// do not convert, and the delete is good without them.
void FeedDecoder::name_row(const Change &change, Fields old_row, Event &deletion) {
    if (!format_.sends_old_rows() || builder_->batch().purpose != Purpose::Changes)
        return;
    const History &history = builder_->history();
    Draft &draft = draft_of(change, old_row, true);
    draft.op = Op::Delete;
    draft.names_row = true;
    catch_to_continue([&] {
        add_absent(old_row, draft);
        // A row that has more than its key is whole, so the source has dropped the columns that it lacks.
        for (int column = 0; old_row.size() > history.key.size() && column < history.columns.size(); column++)
            if (draft.columns[column].state == Given::State::Absent && history.roles[column] != Role::Carried)
                draft.columns[column] = Given::unchanged();
        deletion = builder_->build(draft).value_or(deletion);
    });
    builder_->blame = {};
}

void FeedDecoder::add_absent(Fields fields, Draft &draft) {
    const Span<Place> places = map_->place(fields);
    for (int i = 0; i < places.size(); i++)
        if (const int column = places[i].column; column >= 0 && draft.columns[column].state == Given::State::Absent)
            draft.columns[column] = read(fields[i], builder_->history().columns[column]);
}

void FeedDecoder::warn_of_connector(std::string_view connector) {
    if (!connector.empty() && !std::exchange(has_warned_of_connector_, true))
        ereport(WARNING,
                errmsg("the positions of connector \"%s\" cannot be read, so its changes are ordered by time",
                       abridged(connector)),
                errdetail("Changes to one record at one time are taken in the order in which they arrive."),
                errhint("Load the messages in the order of their topic."));
}

// Reads the batch twice more, and the history's memos, so it waits until a key change needs it.
const ChangedKeys &FeedDecoder::changed_keys() {
    if (changed_keys_ != nullptr)
        return *changed_keys_;
    ChangedKeys &keys = *in_context(context_, [&] { return make<ChangedKeys>(builder_->history()); });
    const auto each_event = [&](Op op, Callback<const Draft &, const Event &> visit) {
        each_change([&](Change &change) {
            if (change.op != op)
                return;
            format_.read_stamp(change);
            const Draft &draft = draft_of(change, change.row, op == Op::Delete);
            if (const std::optional<Event> event = event_of(change, draft))
                visit(draft, *event);
        });
    };
    each_event(Op::Insert, [&](const Draft &draft, const Event &insert) {
        if (leaves_unchanged(draft))
            keys.add_insert(insert);
    });
    keys.search_history();
    each_event(Op::Delete, [&](const Draft & /*draft*/, const Event &deletion) { keys.add_delete(deletion); });
    builder_->blame = {};
    return *(changed_keys_ = &keys);
}

// A delete of the key that the record had before this change, if the change tells it or the delete came just before.
std::optional<Event> FeedDecoder::former_record(const Change &change) {
    const History &history = builder_->history();
    std::optional<Event> deletion = std::exchange(last_delete_, std::nullopt);
    if (history.key.empty() || builder_->batch().purpose != Purpose::Changes)
        return {};
    if (deletion && change.may_end_key_change && deletion->time == change.time &&
        deletion->sequence == change.sequence && deletion->subsequence == change.subsequence) {
        copy_contents(history, *deletion);
        return deletion;
    }
    if (change.former.empty() || !map_->has_key(change.former, map_->place(change.former)))
        return {};
    Draft &draft = draft_of(change, change.former, true);
    draft.op = Op::Delete;
    return builder_->build(draft);
}

Given FeedDecoder::read(const Field &field, const Column &column) {
    if (field.value.is_null())
        return Given::null();
    // The blame outlives this call if it fails.
    const Exclusions &exclusions = builder_->exclusions();
    const Field &kept =
        exclusions.has_nested()
            ? *make<Field>(Field{field.name, exclusions.filter_value(field.name, field.value), field.type})
            : field;
    builder_->blame = {column.name, nullptr, &kept.value};
    const Given given = format_.read(kept, column);
    check_inferred_type(builder_->history(), format_, kept, column, given);
    builder_->blame = {};
    return given;
}

Draft &FeedDecoder::draft_of(const Change &change, Fields fields, bool key_only) {
    const History &history = builder_->history();
    Draft &draft = *make<Draft>(history);
    draft.op = change.op;
    draft.time = change.time;
    draft.sequence = change.sequence;
    draft.subsequence = change.subsequence;
    draft.log = change.log;
    if (const Json transaction = history.audit ? format_.transaction_of(change) : Json(); !transaction.is_null())
        draft.transaction = transaction.spelled();
    saw_update_ |= change.omits_unchanged;
    saw_whole_row_ |= !key_only && !change.is_truncate && !change.omits_unchanged;

    const Span<Place> places = map_->place(fields);
    for (int i = 0; i < fields.size(); i++) {
        const Place &place = places[i];
        if (place.control)
            draft.control(*place.control) = given_of(fields[i].value, true);
        if (place.column >= 0 && (!key_only || history.key.empty() || history.roles[place.column] == Role::Carried)) {
            draft.columns[place.column] = read(fields[i], history.columns[place.column]);
            was_seen_[place.column] = true;
        }
        if (!key_only && place.is_new() && needs_column(change, fields[i]) &&
            (!change.former.empty() || map_->has_key(fields, places)))
            ereport(ERROR, errcode(history.evolve ? ERRCODE_TOO_MANY_COLUMNS : ERRCODE_UNDEFINED_COLUMN),
                    errmsg("the history has no column for field \"%s\"", place.name),
                    history.evolve ? errdetail("Messages can widen a history to %d columns.", kMostFeedColumns)
                                   : errdetail("It was declared with evolve => false."),
                    errhint("Add the column with ALTER TABLE, or exclude the field with hevo.alter_history."));
    }
    return draft;
}

// Under REPLICA IDENTITY FULL, the old row has the values that an update leaves out. Else they are unchanged if they
// may have been TOASTed, and otherwise their columns are gone from the source.
void FeedDecoder::add_omitted(const Change &change, Draft &draft) {
    if (!change.omits_unchanged)
        return;
    const History &history = builder_->history();
    add_absent(change.former, draft);
    for (int column = 0; column < history.columns.size(); column++)
        if (draft.columns[column].state == Given::State::Absent && history.roles[column] != Role::Carried &&
            history.columns[column].can_be_toasted())
            draft.columns[column] = Given::unchanged();
}

// See HistorySchema::replaced().
Value FeedDecoder::annotation_of(Fields replaced) {
    const Span<Place> places = map_->place(replaced);
    JsonObjectBuilder annotation;
    for (int i = 0; i < places.size(); i++) {
        Json value = builder_->exclusions().filter_value(replaced[i].name, replaced[i].value);
        if (places[i].column < 0) {
            if (value.is_null() && !places[i].is_ignored)
                annotation.add(places[i].name, value);
            continue;
        }
        const Column &column = builder_->history().columns[places[i].column];
        if (column.base_type != JSONBOID && !value.is_null()) {
            const Cell cell = builder_->convert(*make<Given>(read(replaced[i], column)), places[i].column);
            value = cell.is_set() ? Json::string(canonical_text(cell.value, column.base_type)) : Json();
        }
        annotation.add(column.first_name, value);
    }
    return annotation.finish();
}

} // namespace hevo
