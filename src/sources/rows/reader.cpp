#include "sources/rows/reader.h"

#include "catalog/ids.h"
#include "catalog/values.h"
#include "sources/rows/times.h"

namespace hevo {
namespace {

constexpr const char *kRejectHint = "Or pass on_error => 'reject' to set bad rows aside.";

// Converting from or to any other type may run a user's cast or check.
bool is_built_in(Oid type) {
    return type < FirstGenbkiObjectId && type != RECORDOID && type != RECORDARRAYOID;
}

bool is_integer(Oid type) {
    return type == INT2OID || type == INT4OID || type == INT8OID;
}

// A type that would take the value, and keep those that the column has.
Oid wider_type(const Given &given, const Column &target) {
    const Oid present = target.base_type;
    if (given.type == present)
        return present;
    if (TypeCategory(present) == TYPCATEGORY_NUMERIC) {
        if (is_integer(present) && is_integer(given.type))
            return INT8OID;
        const bool is_number = TypeCategory(given.type) == TYPCATEGORY_NUMERIC ||
                               is_plain_number(trimmed(printed(given.value, given.type)));
        return is_number ? NUMERICOID : TEXTOID;
    }
    const bool widens = TypeCategory(given.type) == TypeCategory(present) &&
                        can_coerce_type(1, &present, &given.type, COERCION_IMPLICIT);
    if (widens)
        return given.type;
    return type_is_array(present) && type_is_array(given.type) ? TEXTARRAYOID : TEXTOID;
}

// Casts would round a float, and put a time with no zone in the connection's.
const char *using_clause(const char *column, Oid present, Oid wider) {
    if (wider == NUMERICOID && (present == FLOAT4OID || present == FLOAT8OID))
        return psprintf(" USING %s::text::numeric", column);
    if (wider == TIMESTAMPTZOID && present != TIMESTAMPTZOID)
        return psprintf(" USING %s::timestamp AT TIME ZONE 'UTC'", column);
    return "";
}

const char *widening_hint(const History &history, const Blame &blame) {
    const char *column = quote_identifier(blame.target->name);
    const Oid type = wider_type(*blame.given, *blame.target);
    return psprintf(
        "Correct the value or, if the source's type has changed, run ALTER TABLE %s ALTER COLUMN %s TYPE %s%s.",
        history.name, column, format_type_with_typemod(type, -1), using_clause(column, blame.target->base_type, type));
}

// For an error that brings no hint of its own.
const char *hint_for(const History &history, const Blame &blame) {
    if (blame.target != nullptr)
        return widening_hint(history, blame);
    if (blame.setting != nullptr)
        return psprintf("Correct the value, or name another %s with hevo.alter_history.", blame.setting);
    return "Correct the row.";
}

Json as_json(Datum value, Oid type, bool as_text) {
    return as_text ? Json::string(printed(value, getBaseType(type))) : Json::of(value_as_jsonb(value, type));
}

Datum build_row(TupleTableSlot *row, const Bitmapset *withheld, bool as_text) {
    JsonObjectBuilder object;
    for (int i = 0; i < row->tts_tupleDescriptor->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(row->tts_tupleDescriptor, i);
        if (!attribute->attisdropped && !bms_is_member(i, withheld))
            object.add(NameStr(attribute->attname),
                       row->tts_isnull[i] ? Json() : as_json(row->tts_values[i], attribute->atttypid, as_text));
    }
    return object.finish();
}

// Whether the column's text is neither JSON nor plain, as with a composite or an hstore. No path leads into such text.
bool has_own_syntax(const History &history, std::string_view name) {
    const int column = find_name(history.column_names, c_string(name));
    const Oid type = column >= 0 ? history.columns[column].base_type : TEXTOID;
    return type != JSONOID && type != JSONBOID && TypeCategory(type) != TYPCATEGORY_STRING;
}

// The column, the value and what is wrong with it.
const char *reason_for(const ErrorData &error, const Blame &blame) {
    constexpr int kLongestProblem = 500;
    const char *problem = error.detail != nullptr ? psprintf("%s (%s)", error.message, error.detail) : error.message;
    problem = pnstrdup(problem, pg_mbcliplen(problem, static_cast<int>(strlen(problem)), kLongestProblem));
    // Some input functions report bad values this way. If it is a fault of ours instead, it must not pass unnoticed.
    if (error.sqlerrcode == ERRCODE_INTERNAL_ERROR)
        problem = psprintf("unexpected error: %s", problem);
    if (blame.column == nullptr)
        return problem;
    const std::string_view value =
        blame.given != nullptr ? printed(blame.given->value, blame.given->type) : blame.json->spelled();
    return psprintf("column \"%s\" has \"%s\": %s", blame.column, abridged(value), problem);
}

// A reason is stored, so it must not quote what is excluded. Nor may the error's own text, which often has the value,
// or the token at which a message was cut short.
const char *storable_reason(ErrorData error, const Blame &blame, const Exclusions &exclusions) {
    if (blame.column != nullptr && exclusions.excludes_part_of(blame.column))
        return psprintf("column \"%s\" has a bad value, which is not shown as a part of it is excluded", blame.column);
    if (blame.column == nullptr && !exclusions.empty() && error.sqlerrcode == ERRCODE_INVALID_TEXT_REPRESENTATION)
        error.detail = nullptr;
    return reason_for(error, blame);
}

// `way_out` is what the caller offers besides correcting the row, or nullptr.
[[noreturn]] void raise_bad_row(const History &history, const char *source, int64 row_number, const ErrorData &error,
                                const Blame &blame, const char *way_out) {
    const char *hint = error.hint != nullptr ? error.hint : hint_for(history, blame);
    ereport(
        ERROR, errcode(error.sqlerrcode == ERRCODE_INTERNAL_ERROR ? ERRCODE_DATA_EXCEPTION : error.sqlerrcode),
        errmsg("cannot load row %lld of %s: %s", static_cast<long long>(row_number), source, reason_for(error, blame)),
        way_out != nullptr ? errhint("%s %s", hint, way_out) : errhint("%s", hint));
}

// Leaves out the columns at the `withheld` positions.
Datum row_as_jsonb(TupleTableSlot *row, const Bitmapset *withheld) {
    Datum result = 0;
    // Type json can hold what jsonb cannot, such as \u0000.
    if (catch_to_continue([&] { result = build_row(row, withheld, false); }) != nullptr)
        result = build_row(row, withheld, true);
    return result;
}

Datum cells_as_jsonb(const History &history, const Cell *cells) {
    JsonObjectBuilder object;
    for (int i = 0; i < history.columns.size(); i++) {
        const Column &column = history.columns[i];
        if (i != history.id_column || cells[i].is_set())
            object.add(column.name, cells[i].is_set()
                                        ? as_json(cells[i].value, column.base_type, column.base_type == JSONOID)
                                        : Json());
    }
    return object.finish();
}

} // namespace

Reader::Reader(const History &history, const Batch &batch, OnError on_error, Source &source, Decoder &decoder,
               LoadEntry &entry, Progress &progress)
    : history_(history), builder_(history, batch), on_error_(on_error), source_(source), decoder_(decoder),
      entry_(entry), progress_(progress) {
    decoder.bind(builder_);
    entry.columns_excluded = decoder.excluded_columns();
}

bool Reader::is_parallel_safe() const {
    for (int i = 0; i < source_.layout()->natts; i++)
        if (!is_built_in(TupleDescAttr(source_.layout(), i)->atttypid))
            return false;
    return on_error_ == OnError::Stop && source_.is_parallel_safe() &&
           std::all_of(history_.columns.begin(), history_.columns.end(),
                       [](const Column &column) { return is_built_in(column.type.oid); });
}

void Reader::decode(TupleTableSlot *row, Vector<Event> &events) {
    const int64 number = ++entry_.staged;
    progress_.count_row();
    builder_.blame = {};
    const int first = events.size();
    with_default_formats([&] { decoder_.decode(row, events); });
    for (int i = first; i < events.size(); i++)
        events[i].arrival = (number << kPlaceBits) + (i - first);
    entry_.skipped += static_cast<int>(events.size() == first);
}

void Reader::read(EventSink sink) {
    progress_.enter(Progress::Phase::Reading);
    Vector<Event> events = make_vector<Event>();
    int good = 0; // a message may fail after some of its changes
    const auto attempt = [&](TupleTableSlot *row) {
        decode(row, events);
        good = events.size();
    };
    const auto settle = [&] {
        for (const Event &event : events.part(0, std::exchange(good, 0)))
            sink(event);
        events.shrink(0);
    };

    with_default_zone_names([&] {
        if (on_error_ == OnError::Reject)
            scan_forgivingly(
                source_, attempt, [&](TupleTableSlot *row, ErrorData *error) { reject(row, *error, sink); }, settle);
        else
            source_.scan([&](TupleTableSlot *row) {
                if (const ErrorData *error = catch_to_reword([&] { attempt(row); }))
                    raise_bad_row(history_, source_.name(), entry_.staged, *error, builder_.blame,
                                  builder_.batch().is_live ? nullptr : kRejectHint);
                settle();
            });
    });
    entry_.gave_ids = builder_.gave_ids();
    entry_.columns_missing = decoder_.missing_columns();
}

void Reader::reject(TupleTableSlot *row, const ErrorData &error, EventSink sink) {
    const char *reason = storable_reason(error, builder_.blame, builder_.exclusions());
    Vector<Event> records = make_vector<Event>();
    const ErrorData *key_error = nullptr;
    if (!history_.identity.empty())
        key_error = catch_to_continue([&] { with_default_formats([&] { decoder_.identify(row, records); }); });
    const bool lacks_key = (key_error != nullptr ? *key_error : error).sqlerrcode == ERRCODE_NOT_NULL_VIOLATION;
    if (records.empty() && !lacks_key && unreadable_keys_++ == 0)
        first_unreadable_reason_ = MemoryContextStrdup(context_, reason);
    set_aside(entry_.staged, reason, storable(row), records);
    progress_.enter(Progress::Phase::Reading);

    for (Event &record : records)
        if (builder_.batch().purpose == Purpose::Snapshot && !builder_.is_erased(record.cells, *builder_.batch().at)) {
            record.origin = Origin::Rejected;
            record.op = Op::Delete;
            record.arrival = entry_.staged << kPlaceBits;
            record.time = *builder_.batch().at;
            sink(record);
        }
}

// A rejected row, less all that is excluded.
Datum Reader::storable(TupleTableSlot *row) const {
    const Datum columns = row_as_jsonb(row, decoder_.excluded_positions());
    const Exclusions &exclusions = builder_.exclusions();
    if (exclusions.empty())
        return columns;
    const auto filter = [&](std::string_view column, const Json &value) {
        if (value.is_string() && exclusions.excludes_part_of(column) && has_own_syntax(history_, column))
            return Json();
        return exclusions.filter_unreadable(value, [&] { return decoder_.filter_reject(column, value, exclusions); });
    };
    return map_members(Json::of(columns), filter).jsonb();
}

void Reader::refuse_rival(const Event &row, int64 other_row_number) {
    const int64 number = row_number_of(row);
    const char *reason = psprintf("row %lld has the same key %s and other values",
                                  static_cast<long long>(other_row_number), spelled_identity(history_, row.cells));
    if (on_error_ == OnError::Stop)
        ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
                errmsg("cannot load row %lld of %s: %s", static_cast<long long>(number), source_.name(), reason),
                builder_.batch().is_live
                    ? errhint("Track the table in a history whose key is unique in it.")
                    : errhint("A snapshot has one row for each key. Load changes with hevo.load. %s", kRejectHint));
    // One message may hold several.
    if (bms_is_member(static_cast<int>(number), rivals_))
        return;
    rivals_ = in_context(context_, [&] { return bms_add_member(rivals_, static_cast<int>(number)); });
    set_aside(number, reason, cells_as_jsonb(history_, row.cells), {&row, 1});
}

void Reader::set_aside(int64 row_number, const char *reason, Datum row, Span<const Event> records) {
    if (entry_.rejected++ == 0)
        first_reason_ = MemoryContextStrdup(context_, reason);
    if (builder_.batch().load != kNoLoad)
        log_reject(history_, builder_.batch().load, row_number, reason, row,
                   records.size() == 1 ? record_digest(history_, records[0].cells) : 0);
}

} // namespace hevo
