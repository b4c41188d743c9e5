#include "pg/json.h"

#include <charconv>

extern "C" {
#include "utils/fmgroids.h"
}

namespace hevo {

Json Json::of(Datum jsonb) {
    Jsonb *document = DatumGetJsonbP(jsonb);
    JsonbValue value;
    if (!JsonbExtractScalar(&document->root, &value))
        JsonbToJsonbValue(document, &value);
    return Json(value);
}

Json Json::parse(std::string_view text) {
    return of(DirectFunctionCall1(jsonb_in, CStringGetDatum(c_string(text))));
}

Json Json::string(std::string_view characters) {
    JsonbValue value;
    value.type = jbvString;
    value.val.string.val = const_cast<char *>(characters.data());
    value.val.string.len = static_cast<int>(characters.size());
    return Json(value);
}

std::string_view Json::text() const {
    return is_string() ? std::string_view(value_.val.string.val, value_.val.string.len) : "";
}

std::optional<int64> Json::integer() const {
    return is_number() ? whole_number(number()) : std::nullopt;
}

Datum Json::jsonb() const {
    JsonbValue value = value_;
    return JsonbPGetDatum(JsonbValueToJsonb(&value));
}

std::string_view Json::spelled() const {
    return is_string() ? text() : printed(jsonb(), JSONBOID);
}

int Json::size() const {
    return value_.type == jbvBinary ? static_cast<int>(JsonContainerSize(value_.val.binary.data)) : 0;
}

bool Json::has(std::string_view key) const {
    JsonbValue member;
    return is_object() && getKeyJsonValueFromContainer(value_.val.binary.data, key.data(), static_cast<int>(key.size()),
                                                       &member) != nullptr;
}

Json Json::operator[](std::string_view key) const {
    Json member;
    if (is_object())
        getKeyJsonValueFromContainer(value_.val.binary.data, key.data(), static_cast<int>(key.size()), &member.value_);
    return member;
}

Json Json::at(int index) const {
    CHECK_FOR_INTERRUPTS();
    const JsonbValue *element = is_array() ? getIthJsonbValueFromContainer(value_.val.binary.data, index) : nullptr;
    return element != nullptr ? Json(*element) : Json();
}

bool Json::is_nested_deeper_than(int limit) const {
    // Each level takes a header and an entry.
    if (value_.type != jbvBinary || value_.val.binary.len < limit * static_cast<int>(sizeof(uint32) + sizeof(JEntry)))
        return false;
    JsonbIterator *iterator = JsonbIteratorInit(value_.val.binary.data);
    JsonbValue ignored;
    int depth = 0;
    do {
        const JsonbIteratorToken token = JsonbIteratorNext(&iterator, &ignored, false);
        depth += static_cast<int>(token == WJB_BEGIN_OBJECT || token == WJB_BEGIN_ARRAY);
        depth -= static_cast<int>(token == WJB_END_OBJECT || token == WJB_END_ARRAY);
    } while (depth > 0 && depth <= limit);
    return depth > limit;
}

bool Json::is_part_of(const Json &whole) const {
    check_stack_depth();
    if (!is_object())
        return DatumGetBool(DirectFunctionCall2(jsonb_eq, jsonb(), whole.jsonb()));
    bool result = whole.is_object();
    each_member([&](std::string_view key, const Json &member) { result = result && member.is_part_of(whole[key]); });
    return result;
}

void JsonObjectBuilder::add(std::string_view key, Json value) {
    Json name = Json::string(key);
    pushJsonbValue(&state_, WJB_KEY, &name.value_);
    pushJsonbValue(&state_, WJB_VALUE, &value.value_);
}

Datum JsonObjectBuilder::finish() {
    return JsonbPGetDatum(JsonbValueToJsonb(pushJsonbValue(&state_, WJB_END_OBJECT, nullptr)));
}

void JsonArrayBuilder::add(Json value) {
    pushJsonbValue(&state_, WJB_ELEM, &value.value_);
}

Datum JsonArrayBuilder::finish() {
    return JsonbPGetDatum(JsonbValueToJsonb(pushJsonbValue(&state_, WJB_END_ARRAY, nullptr)));
}

std::optional<int64> whole_number(Datum numeric) {
    const char *digits = DatumGetCString(DirectFunctionCall1(numeric_out, numeric));
    int64 result = 0;
    const auto [rest, error] = std::from_chars(digits, digits + strlen(digits), result);
    return error == std::errc() && rest[strspn(rest, ".0")] == '\0' ? std::optional(result) : std::nullopt;
}

Datum value_as_jsonb(Datum value, Oid type) {
    FmgrInfo function;
    fmgr_info(F_TO_JSONB, &function);
    function.fn_expr =
        reinterpret_cast<Node *>(makeFuncExpr(F_TO_JSONB, JSONBOID, lappend(NIL, makeNullConst(type, -1, InvalidOid)),
                                              InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
    Datum result = 0;
    with_default_formats([&] { result = FunctionCall1(&function, value); });
    return result;
}

} // namespace hevo
