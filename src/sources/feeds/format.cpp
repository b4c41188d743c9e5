#include "sources/feeds/format.h"

extern "C" {
#include "utils/varlena.h"
}

namespace hevo {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

const char *full_name(std::string_view schema, std::string_view name) {
    return schema.empty() ? c_string(name) : psprintf("%s.%s", c_string(schema), c_string(name));
}

bool is_full_name(std::string_view full, std::string_view schema, std::string_view name) {
    if (schema.empty())
        return full == name;
    return full.size() == schema.size() + 1 + name.size() && starts_with(full, schema) && full[schema.size()] == '.' &&
           ends_with(full, name);
}

template <typename Test> bool any_listed(std::string_view list, Test test) {
    for (std::size_t comma = list.find(','); comma != kNowhere; comma = list.find(',')) {
        if (test(trimmed(list.substr(0, comma))))
            return true;
        list.remove_prefix(comma + 1);
    }
    return test(trimmed(list));
}

bool fits_pattern(std::string_view pattern, std::string_view text) {
    std::size_t star = pattern.find('*');
    if (star == kNowhere)
        return pattern == text;
    if (!starts_with(text, pattern.substr(0, star)))
        return false;
    for (std::size_t used = star;;) {
        text.remove_prefix(used);
        pattern.remove_prefix(star + 1);
        star = pattern.find('*');
        if (star == kNowhere)
            return ends_with(text, pattern);
        const std::size_t found = text.find(pattern.substr(0, star));
        if (found == kNowhere)
            return false;
        used = found + star;
    }
}

// A name by itself matches in any case. One with its schema must be exact, so that any two can be told apart.
bool is_named(std::string_view object, std::string_view name, std::string_view full) {
    return object == full || same_ignoring_case(object, name);
}

bool matches(std::string_view pattern, std::string_view name, std::string_view full) {
    if (pattern.find('*') == kNowhere)
        return is_named(pattern, name, full);
    return (pattern.find('.') != kNowhere && fits_pattern(pattern, full)) ||
           fits_pattern(lower_case(pattern), lower_case(name));
}

// A slip of one letter, or the wrong words before the last dot.
bool is_near_miss(std::string_view object, std::string_view name) {
    object.remove_prefix(object.rfind('.') + 1);
    return object.size() < NAMEDATALEN && name.size() < NAMEDATALEN &&
           varstr_levenshtein_less_equal(object.data(), static_cast<int>(object.size()), name.data(),
                                         static_cast<int>(name.size()), 1, 1, 1, 1, true) <= 1;
}

} // namespace

// A table's own name may hold a comma or a star.
bool ObjectFilter::is_one_of_several(std::string_view name, std::string_view full) const {
    return object_ != nullptr && !is_named(object_, name, full);
}

bool ObjectFilter::admits(std::string_view schema, std::string_view name) {
    const char *full = full_name(schema, name);
    if (is_one_of_several(name, full) &&
        !any_listed(object_, [&](std::string_view pattern) { return matches(pattern, name, full); })) {
        pass_over(name, full);
        return false;
    }
    has_admitted_ = true;
    return true;
}

bool ObjectFilter::picks(std::string_view schema, std::string_view name) {
    if (picked_ != nullptr && is_full_name(picked_, schema, name))
        return true;
    if (!admits(schema, name))
        return false;
    const char *full = full_name(schema, name);
    if (picked_ == nullptr)
        picked_ = MemoryContextStrdup(context_, full);
    else if (!is_one_of_several(name, full))
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
                errmsg("it is about \"%s\", but an earlier change was about \"%s\"", abridged(full), abridged(picked_)),
                errhint("Pick one, as in object => %s, or list those that hold one kind of record, with commas.",
                        quote_literal_cstr(abridged(picked_))));
    return true;
}

bool ObjectFilter::spells_out(std::string_view name) const {
    return object_ != nullptr &&
           any_listed(object_, [&](std::string_view listed) { return same_ignoring_case(listed, name); });
}

void ObjectFilter::check_truncate(std::string_view schema, std::string_view name) const {
    const char *full = full_name(schema, name);
    if (object_ != nullptr && strpbrk(object_, ",*") != nullptr && is_one_of_several(name, full))
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
                errmsg("it truncates \"%s\", one of several tables that feed the history", abridged(full)),
                errdetail("The message does not say which records were in that table."),
                errhint("Close them with a snapshot of all the tables, by hevo.load_snapshot."));
}

void ObjectFilter::pass_over(std::string_view name, const char *full) {
    passed_over_++;
    if (has_admitted_)
        return;
    if (near_miss_ == nullptr && is_near_miss(object_, name))
        near_miss_ = MemoryContextStrdup(context_, full);
    const char *example = abridged(full);
    const auto is_same = [&](const char *other) { return strcmp(other, example) == 0; };
    if (example_count_ < static_cast<int>(examples_.size()) &&
        std::none_of(examples_.begin(), examples_.begin() + example_count_, is_same))
        examples_[example_count_++] = MemoryContextStrdup(context_, example);
}

void ObjectFilter::report_no_match(bool is_normal) const {
    if (has_admitted_ || passed_over_ == 0 || (is_normal && near_miss_ == nullptr))
        return;
    std::array examples = examples_;
    ereport(NOTICE,
            errmsg("no message is about \"%s\"; skipped were those about %s%s", abridged(object_),
                   quoted_list({examples.data(), example_count_}),
                   example_count_ == static_cast<int>(examples.size()) ? " and perhaps more" : ""),
            near_miss_ != nullptr ? errhint("Perhaps you meant object => %s.", quote_literal_cstr(abridged(near_miss_)))
                                  : errhint("To take several, such as the partitions of a table, use * or commas."));
}

namespace {

constexpr int kDeepestNesting = 100;

template <typename Spell> Given text_array_of(const Json &array, Spell spell) {
    ArrayBuildState *elements = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    for (int i = 0; i < array.size(); i++) {
        const Json element = array.at(i);
        accumArrayResult(elements, element.is_null() ? 0 : text_datum(spell(element)), element.is_null(), TEXTOID,
                         CurrentMemoryContext);
    }
    return Given::of(makeArrayResult(elements, CurrentMemoryContext), TEXTARRAYOID);
}

class FlatJson final : public Format {
public:
    void decode(const Json &message, ObjectFilter & /*filter*/, Vector<Change> &changes) const override {
        if (!message.is_object())
            refuse_message("the message is not a JSON object");
        changes.push({}).row = members_of(message);
    }
    Json filter_message(const Json &message, const Exclusions &exclusions) const override {
        return exclusions.filter_record(message);
    }
    bool has_control_fields() const override { return true; }
};

} // namespace

Given Format::read(const Field &field, const Column &column) const {
    if (is_json_type(column.base_type))
        return Given::of(field.value.jsonb(), JSONBOID);
    if (!field.value.is_array() || !type_is_array(column.base_type))
        return given_of(field.value, false);

    Column of_element;
    of_element.type = {get_element_type(column.base_type), column.type.typmod};
    of_element.base_type = getBaseType(of_element.type.oid);
    return text_array_of(field.value, [&](const Json &element) {
        const Given given = read({field.name, element, element_type(field)}, of_element);
        return given.is_set() && given.type != BOOLOID ? printed(given.value, given.type) : element.spelled();
    });
}

const Format &flat_json_format() {
    static const FlatJson format;
    return format;
}

Span<Change> decode_message(const Format &format, const Given &message, ObjectFilter &filter) {
    Vector<Change> changes = make_vector<Change>();
    if (message.is_blank())
        return changes;
    const Json document = message.type == JSONBOID ? Json::of(message.value) : Json::parse(view_of(message.value));
    if (document.is_nested_deeper_than(kDeepestNesting))
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("the message is nested more than %d deep", kDeepestNesting),
                errhint("Send the deep part as a string."));
    format.decode(document, filter, changes);
    return changes;
}

Fields members_of(const Json &object) {
    if (!object.is_object())
        return {};
    const Fields fields = make_array<Field>(object.size());
    int count = 0;
    object.each_member([&](std::string_view name, const Json &value) { fields[count++] = {name, value, {}}; });
    return fields;
}

Given given_of(const Json &value, bool as_array) {
    if (value.is_null())
        return Given::null();
    if (value.is_string())
        return Given::text(value.text());
    if (value.is_number())
        return Given::of(value.number(), NUMERICOID);
    if (value.is_boolean())
        return Given::of(BoolGetDatum(value.is_true()), BOOLOID);
    if (as_array && value.is_array())
        return text_array_of(value, [](const Json &element) { return element.spelled(); });
    return Given::of(value.jsonb(), JSONBOID);
}

bool is_json_type(Oid type) {
    return type == JSONBOID || type == JSONOID;
}

Datum from_base64(std::string_view text) {
    return DirectFunctionCall2(binary_decode, text_datum(text), CStringGetTextDatum("base64"));
}

std::optional<Time> commit_time(std::optional<Time> stated) {
    return stated == 0 ? std::nullopt : stated;
}

void refuse_message(const char *problem) {
    ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errmsg_internal("%s", problem),
            errhint("Check that format names the feed, and that each row holds one whole message."));
}

} // namespace hevo
