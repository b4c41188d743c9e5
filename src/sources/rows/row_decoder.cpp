#include "sources/rows/row_decoder.h"

#include "catalog/renames.h"
#include "sources/rows/controls.h"

namespace hevo {
namespace {

constexpr int kNone = -1;

[[noreturn]] void refuse_twins(const Source &source, const char *one, const char *other, const char *meaning) {
    ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
            errmsg("columns \"%s\" and \"%s\" of %s could both be \"%s\"", one, other, source.name(), meaning),
            errhint("Rename one, or leave it out with a query."));
}

void check_named_once(const Source &source, Names names, int position) {
    for (int other = 0; other < names.size(); other++)
        if (other != position && names[other] != nullptr && same_name(names[other], names[position]))
            refuse_twins(source, names[position], names[position], names[position]);
}

void match_controls(const History &history, const Source &source, Matching &matching) {
    matching.of_control.fill(kNone);
    for (int i = 0; i < matching.staged.size(); i++) {
        const char *name = matching.staged[i];
        const std::optional<Control> control = name != nullptr ? control_named(name) : std::nullopt;
        matching.is_used[i] = name == nullptr || control || is_reserved(name);
        if (!control)
            continue;
        if (const int earlier = std::exchange(matching.of_control[static_cast<int>(*control)], i); earlier != kNone)
            refuse_twins(source, matching.staged[earlier], name, name_of(*control));
    }
    const std::array own = history.own_controls();
    for (std::size_t control = 0; control < own.size(); control++)
        if (own[control] != nullptr)
            matching.of_control[control] = find_name(matching.staged, own[control]);
}

// Exact names first, so that one which differs only in case cannot take their place.
void match_columns(const History &history, const Source &source, Matching &matching) {
    const Names staged = matching.staged;
    const Names names = history.column_names;
    for (const bool exactly : {true, false})
        for (int i = 0, column = kNone; i < staged.size(); i++) {
            if (matching.is_used[i])
                continue;
            // Columns usually come in the history's order, and a search for each would take quadratic time.
            const bool is_next = column + 1 < names.size() && same_name(names[column + 1], staged[i]);
            column = is_next ? column + 1 : find_name(names, staged[i]);
            if (column == kNone || same_name(names[column], staged[i]) != exactly)
                continue;
            const int earlier = matching.of_column[column];
            if (earlier == kNone) {
                matching.of_column[column] = i;
                matching.is_used[i] = true;
            } else if (!same_name(names[column], staged[earlier])) {
                refuse_twins(source, staged[earlier], staged[i], names[column]);
            }
        }
}

// A batch from before a column was renamed may be sent again.
Names present_names(const History &history, const Source &source) {
    const Names staged = column_names_of(source.layout());
    for (const Column *column : columns_under_first_names(history, source))
        staged[find_name(staged, column->first_name)] = column->name;
    return staged;
}

Matching match(const History &history, const Source &source) {
    const Oid tracked = source.tracked_table();
    const Names staged =
        OidIsValid(tracked) ? names_in_history(history, tracked, source.layout()) : present_names(history, source);
    Matching matching{staged, make_array<int>(history.columns.size(), kNone), {}, make_array<bool>(staged.size())};
    match_controls(history, source, matching);
    match_columns(history, source, matching);
    for (int i = 0; i < staged.size(); i++)
        if (!matching.is_used[i]) {
            check_named_once(source, staged, i);
            matching.is_used[i] = find_name(history.ignored, staged[i]) != kNone;
        }

    for (const int column : history.key)
        if (matching.of_column[column] == kNone)
            ereport(
                ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("%s lacks the key column \"%s\" of history %s", source.name(), history.column_names[column],
                       history.name),
                OidIsValid(tracked)
                    ? errhint("Give the column one name in both tables.")
                    : errhint(
                          "Rename the staged column with a query. If the rows are JSON messages, name their format."));
    return matching;
}

Names excluded_among(const History &history, Names staged) {
    Vector<const char *> found = make_vector<const char *>();
    for (const std::string_view entry : history.excluded) {
        const auto is_named = [&](const char *name) {
            return name != nullptr &&
                   (same_ignoring_case(name, entry) || same_ignoring_case(name, entry.substr(0, entry.find('.'))));
        };
        if (std::any_of(staged.begin(), staged.end(), is_named))
            found.push(entry.data());
    }
    return found;
}

} // namespace

Vector<const Column *> columns_under_first_names(const History &history, const Source &source) {
    const Names staged = column_names_of(source.layout());
    Vector<const Column *> found = make_vector<const Column *>();
    for (const Column &column : history.columns) {
        const char *first = column.first_name;
        if (same_name(first, column.name) || find_name(staged, column.name) != kNone ||
            find_name(history.column_names, first) != kNone || find_name(history.ignored, first) != kNone)
            continue;
        // Two columns may have had that name, one after the other.
        if (const int position = find_name(staged, first); position != kNone) {
            staged[position] = nullptr;
            found.push(&column);
        }
    }
    return found;
}

void check_holds_no_versions(const Source &source) {
    for (const char *name : column_names_of(source.layout()))
        if (name != nullptr)
            check_not_of_a_version(source.name(), name);
}

const Matching &RowDecoder::matching_with(const History &history) {
    if (std::exchange(matched_, &history) != &history)
        matching_ = match(history, source_);
    return matching_;
}

Span<const NewColumn> RowDecoder::new_columns(const History &history) {
    const Matching &matching = matching_with(history);
    Vector<NewColumn> columns = make_vector<NewColumn>();
    for (int i = 0; i < matching.staged.size(); i++) {
        if (matching.is_used[i])
            continue;
        // A domain might forbid the NULL of earlier versions.
        Form_pg_attribute attribute = TupleDescAttr(source_.layout(), i);
        ColumnType type{InvalidOid, attribute->atttypmod, attribute->attcollation};
        type.oid = getBaseTypeAndTypmod(attribute->atttypid, &type.typmod);
        columns.push({pstrdup(matching.staged[i]), type});
    }
    return columns;
}

void RowDecoder::bind(EventBuilder &builder) {
    const History &history = builder.history();
    const Matching &matching = matching_with(history);
    builder_ = &builder;
    draft_ = make<Draft>(history);

    for (const char *name : history.excluded)
        for (int position = 0; position < matching.staged.size(); position++)
            if (matching.staged[position] != nullptr && same_ignoring_case(matching.staged[position], name))
                excluded_ = bms_add_member(excluded_, position);

    excluded_names_ = excluded_among(history, matching.staged);

    Vector<Wire> wires = make_vector<Wire>();
    const auto connect = [&](int position, Given &given) {
        Form_pg_attribute attribute = TupleDescAttr(source_.layout(), position);
        given.typmod = attribute->atttypmod;
        given.type = attribute->atttypid;
        if (given.type >= FirstGenbkiObjectId) // no built-in type is a domain
            given.type = getBaseTypeAndTypmod(given.type, &given.typmod);
        wires.push({position, &given});
        excluded_ = bms_del_member(excluded_, position);
    };
    Vector<const char *> missing = make_vector<const char *>();
    for (int column = 0; column < history.columns.size(); column++)
        if (matching.of_column[column] != kNone)
            connect(matching.of_column[column], draft_->columns[column]);
        else if (column != history.id_column && !history.is_audit_column(column))
            missing.push(history.column_names[column]);
    // A live table's rows are just what they are, so only their ids count.
    const int first_control = builder.batch().is_live ? static_cast<int>(Control::Id) : 0;
    for (int control = first_control; control < kControlCount; control++)
        if (matching.of_control[control] != kNone)
            connect(matching.of_control[control], draft_->controls[control]);
    wires_ = wires;
    missing_ = missing;
}

Draft &RowDecoder::draft_of(const TupleTableSlot *row) {
    for (const Wire &wire : wires_) {
        wire.given->state = row->tts_isnull[wire.position] ? Given::State::Null : Given::State::Set;
        wire.given->value = row->tts_values[wire.position];
    }
    return *draft_;
}

// As spreadsheets leave them. An empty string is a key like any other.
bool RowDecoder::is_empty_line(const Draft &draft) const {
    const Span<IdentityColumn> identity = builder_->history().identity;
    return !identity.empty() && !draft.columns[identity[0].column].is_set() && wires_.size() > 1 &&
           std::all_of(wires_.begin(), wires_.end(), [](const Wire &wire) { return wire.given->is_blank(); });
}

void RowDecoder::decode(TupleTableSlot *row, Vector<Event> &events) {
    const Draft &draft = draft_of(row);
    if (is_empty_line(draft))
        return;
    if (const std::optional<Event> event = builder_->build(draft))
        events.push(*event);
}

void RowDecoder::identify(TupleTableSlot *row, Vector<Event> &events) {
    events.push(builder_->identify(draft_of(row)));
}

} // namespace hevo
