#include "sources/feeds/field_map.h"

#include "catalog/names.h"
#include "sources/rows/controls.h"
#include "sources/rows/times.h"

namespace hevo {
namespace {

constexpr int kMostFields = 10000;

Oid type_of_json(const Json &value) {
    if (value.is_number())
        return NUMERICOID;
    if (value.is_boolean())
        return BOOLOID;
    return value.is_object() || value.is_array() ? JSONBOID : TEXTOID;
}

// One that holds the values of both.
Oid common_type(Oid left, Oid right) {
    if (left == right)
        return left;
    if (left == JSONBOID || right == JSONBOID)
        return JSONBOID;
    return TypeCategory(left) == TYPCATEGORY_NUMERIC && TypeCategory(right) == TYPCATEGORY_NUMERIC ? NUMERICOID
                                                                                                   : TEXTOID;
}

// Whether a numeric or a boolean prints the text as it is.
bool is_printed_form(std::string_view text, Oid type) {
    if (type == BOOLOID)
        return text == "true" || text == "false";
    if (text == "NaN" || text == "Infinity" || text == "-Infinity")
        return true;
    return is_plain_number(text) && printed(parsed(c_string(text), NUMERICOID), NUMERICOID) == text;
}

// Whether a column whose type may have been inferred would hold a value of another type as something that it is not.
bool would_change(const Format &format, const Given &given, Oid type) {
    if (given.type == TEXTOID)
        return (type == NUMERICOID || type == BOOLOID) && !is_printed_form(view_of(given.value), type);
    // A database's 0 and 1 may well be meant as booleans.
    if (format.has_typed_source())
        return false;
    return type == NUMERICOID || type == BOOLOID || (type == TEXTOID && given.type == JSONBOID);
}

} // namespace

FieldMap::FieldMap(const History &history, const Format &format)
    : history_(history), has_control_fields_(format.has_control_fields()),
      by_name_(make_array<int>(history.columns.size())) {
    std::iota(by_name_.begin(), by_name_.end(), 0);
    std::sort(by_name_.begin(), by_name_.end(),
              [&](int left, int right) { return strcmp(history.column_names[left], history.column_names[right]) < 0; });
}

Place FieldMap::place_exactly(std::string_view field) const {
    Place place;
    if (has_control_fields_) {
        const char *name = c_string(field);
        check_not_of_a_version("the message", name);
        if (is_reserved(name))
            return {name, -1, control_named(name), true};
        const std::array own = history_.own_controls();
        for (std::size_t control = 0; control < own.size(); control++)
            if (own[control] != nullptr && names_field(own[control], field))
                place.control = static_cast<Control>(control);
    }
    place.name = column_name_for(field);
    const int column = column_named(place.name);
    // A long name can be excluded and yet have a column, whose name is another.
    place.is_ignored =
        (column < 0 || field != place.name) && std::any_of(history_.ignored.begin(), history_.ignored.end(),
                                                           [&](const char *name) { return names_field(name, field); });
    place.column = place.is_ignored ? -1 : column;
    return place;
}

int FieldMap::column_named(const char *name) const {
    const int *found = std::partition_point(
        by_name_.begin(), by_name_.end(), [&](int column) { return strcmp(history_.column_names[column], name) < 0; });
    return found != by_name_.end() && strcmp(history_.column_names[*found], name) == 0 ? *found : -1;
}

// A column that a message added has its field's exact name, so one that differs in case is another field.
int FieldMap::declared_ignoring_case(const char *name) const {
    int declared = 0;
    while (declared < history_.columns.size() && declared != history_.id_column &&
           history_.columns[declared].number < history_.declared_columns)
        declared++;
    return find_name(history_.column_names.part(0, declared), name);
}

Span<Place> FieldMap::place(Fields fields) const {
    const auto is_same = [](const Field &field, std::string_view name) { return field.name == name; };
    for (std::size_t i = 0; i < layout_count_; i++)
        if (std::equal(fields.begin(), fields.end(), layouts_[i].fields.begin(), layouts_[i].fields.end(), is_same))
            return layouts_[i].places;
    const Span<Place> places = work_out(fields);
    if (layout_count_ < layouts_.size())
        in_context(context_, [&] { remember(fields, places); });
    return places;
}

void FieldMap::remember(Fields fields, Span<Place> places) const {
    const Layout layout{make_array<std::string_view>(fields.size()), make_array<Place>(fields.size())};
    for (int i = 0; i < fields.size(); i++) {
        layout.fields[i] = c_string(fields[i].name);
        layout.places[i] = places[i];
        layout.places[i].name = pstrdup(places[i].name);
    }
    layouts_[layout_count_++] = layout;
}

Span<Place> FieldMap::work_out(Fields fields) const {
    if (fields.size() > kMostFields)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("the record has more than %d fields", kMostFields),
                errhint("Nest them in an object, which becomes one jsonb column."));
    const Span<Place> places = make_array<Place>(fields.size());
    const Span<const Place *> taker = make_array<const Place *>(history_.columns.size());
    const auto take = [&](Place &place, int column) {
        if (taker[column] != nullptr)
            ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
                    errmsg("fields \"%s\" and \"%s\" could both be column \"%s\"", taker[column]->name, place.name,
                           history_.column_names[column]),
                    errhint("Add a column with the exact name of each, as it is given here."));
        taker[column] = &place;
        place.column = column;
    };
    for (int i = 0; i < fields.size(); i++) {
        places[i] = place_exactly(fields[i].name);
        if (places[i].column >= 0)
            take(places[i], places[i].column);
    }
    for (int i = 0; i < fields.size(); i++) {
        CHECK_FOR_INTERRUPTS();
        Place &place = places[i];
        if (place.column >= 0 || place.is_ignored)
            continue;
        const bool is_long = fields[i].name.size() >= NAMEDATALEN;
        const char *name = is_long ? c_string(cut_name(fields[i].name)) : place.name;
        int column = is_long && !is_reserved(name) ? column_named(name) : -1;
        if (column < 0)
            column = declared_ignoring_case(name);
        if (column >= 0 &&
            (taker[column] == nullptr || strcmp(taker[column]->name, history_.column_names[column]) != 0))
            take(place, column);
    }
    return places;
}

bool FieldMap::has_key(Fields fields, Span<Place> places) const {
    int found = 0;
    for (int i = 0; i < fields.size(); i++)
        found += static_cast<int>(places[i].column >= 0 && history_.roles[places[i].column] == Role::Carried &&
                                  !history_.is_audit_column(places[i].column) && !fields[i].value.is_null());
    return found == history_.key.size();
}

void check_inferred_type(const History &history, const Format &format, const Field &field, const Column &column,
                         const Given &given) {
    const Oid type = column.type.oid;
    if (!given.is_set() || given.type == type || column.number < history.declared_columns ||
        column.role == Role::Carried || !field.type.is_null() || column.type.typmod >= 0 ||
        !would_change(format, given, type))
        return;
    const char *name = quote_identifier(column.name);
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("the column was added as %s, which would not keep this value as it is", format_type_be(type)),
            given.type == JSONBOID
                ? errhint("Run ALTER TABLE %s ALTER COLUMN %s TYPE jsonb USING to_jsonb(%s).", history.name, name, name)
                : errhint("Run ALTER TABLE %s ALTER COLUMN %s TYPE text.", history.name, name));
}

bool needs_column(const Change &change, const Field &field) {
    return !field.value.is_null() || (change.omits_unchanged && !field.type.is_null());
}

int *NewColumns::lower_bound(const char *name) const {
    return std::partition_point(by_name_.begin(), by_name_.end(),
                                [&](int index) { return strcmp(columns_[index].name, name) < 0; });
}

int NewColumns::find(const char *name) const {
    const int *found = lower_bound(name);
    return found != by_name_.end() && strcmp(columns_[*found].name, name) == 0 ? *found : -1;
}

void NewColumns::add(const Change &change, Fields fields, Span<Place> places) {
    const auto is_wanted = [&](int field) { return places[field].is_new() && needs_column(change, fields[field]); };
    int unseen = 0;
    for (int i = 0; i < fields.size(); i++)
        unseen += static_cast<int>(is_wanted(i) && find(places[i].name) < 0);
    if (columns_.size() + unseen > room_)
        return;
    for (int i = 0; i < fields.size(); i++)
        if (is_wanted(i))
            add_field(places[i].name, fields[i]);
}

// A type that a message states overrules any that was guessed from JSON.
void NewColumns::add_field(const char *name, const Field &field) {
    const Oid stated = format_.stated_type(field);
    const bool is_stated = OidIsValid(stated);
    const Oid type = is_stated ? stated : type_of_json(field.value);
    if (const int known = find(name); known >= 0) {
        Oid &so_far = columns_[known].type.oid;
        if (is_stated == was_stated_[known])
            so_far = common_type(so_far, type);
        else if (is_stated)
            so_far = type;
        was_stated_[known] |= is_stated;
        return;
    }
    const auto position = lower_bound(name) - by_name_.begin();
    by_name_.push(columns_.size());
    std::rotate(by_name_.begin() + position, &by_name_.back(), by_name_.end());
    columns_.push({MemoryContextStrdup(context_, name), {type}});
    was_stated_.push(is_stated);
}

} // namespace hevo
