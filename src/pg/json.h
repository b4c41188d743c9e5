// Reading and building jsonb.
#pragma once

#include "pg/text.h"

namespace hevo {

// A view of any JSON value. What is absent reads as null.
class Json {
public:
    Json() { value_.type = jbvNull; }
    explicit Json(const JsonbValue &value) : value_(value) {}
    static Json of(Datum jsonb);
    static Json parse(std::string_view text);
    static Json string(std::string_view characters);

    bool is_null() const { return value_.type == jbvNull; }
    bool is_string() const { return value_.type == jbvString; }
    bool is_number() const { return value_.type == jbvNumeric; }
    bool is_boolean() const { return value_.type == jbvBool; }
    bool is_true() const { return is_boolean() && value_.val.boolean; }
    bool is_object() const { return value_.type == jbvBinary && JsonContainerIsObject(value_.val.binary.data); }
    bool is_array() const { return value_.type == jbvBinary && !is_object(); }

    std::string_view text() const; // empty unless it is a string
    Datum number() const { return NumericGetDatum(value_.val.numeric); }
    std::optional<int64> integer() const; // empty unless it is a whole number that fits
    Datum jsonb() const;
    std::string_view spelled() const; // a string's text, else the JSON
    int size() const;                 // of an object or array

    bool has(std::string_view key) const;
    Json operator[](std::string_view key) const;
    Json at(int index) const;
    bool is_nested_deeper_than(int limit) const;

    // Whether `whole` has these values, where an object may list only some of its keys.
    bool is_part_of(const Json &whole) const;

    // Calls visit(key, value) for the members of an object: shorter keys first, then by bytes.
    template <typename Visit> void each_member(Visit visit) const {
        if (!is_object())
            return;
        JsonbIterator *iterator = JsonbIteratorInit(value_.val.binary.data);
        JsonbValue key;
        JsonbValue member;
        JsonbIteratorNext(&iterator, &key, true);
        while (JsonbIteratorNext(&iterator, &key, true) == WJB_KEY) {
            CHECK_FOR_INTERRUPTS();
            JsonbIteratorNext(&iterator, &member, true);
            visit(Json(key).text(), Json(member));
        }
    }

private:
    friend class JsonObjectBuilder;
    friend class JsonArrayBuilder;
    JsonbValue value_{};
};

class JsonObjectBuilder {
public:
    JsonObjectBuilder() { pushJsonbValue(&state_, WJB_BEGIN_OBJECT, nullptr); }
    void add(std::string_view key, Json value);
    Datum finish();

private:
    JsonbParseState *state_ = nullptr;
};

class JsonArrayBuilder {
public:
    JsonArrayBuilder() { pushJsonbValue(&state_, WJB_BEGIN_ARRAY, nullptr); }
    void add(Json value);
    Datum finish();

private:
    JsonbParseState *state_ = nullptr;
};

// A copy of an object with each member replaced by change(key, value), or left out where that is empty.
// Any other value is returned as it is.
template <typename Change> Json map_members(const Json &object, Change change) {
    if (!object.is_object())
        return object;
    JsonObjectBuilder copy;
    object.each_member([&](std::string_view key, const Json &member) {
        if (const std::optional<Json> changed = change(key, member))
            copy.add(key, *changed);
    });
    return Json::of(copy.finish());
}

// The same for an array, by change(element).
template <typename Change> Json map_elements(const Json &array, Change change) {
    if (!array.is_array())
        return array;
    JsonArrayBuilder copy;
    for (int i = 0; i < array.size(); i++)
        if (const std::optional<Json> changed = change(array.at(i)))
            copy.add(*changed);
    return Json::of(copy.finish());
}

// Empty unless the numeric is whole and fits.
std::optional<int64> whole_number(Datum numeric);

// As the SQL function to_jsonb() does.
Datum value_as_jsonb(Datum value, Oid type);

} // namespace hevo
