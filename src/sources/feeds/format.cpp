#include "sources/feeds/format.h"

namespace hevo {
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
