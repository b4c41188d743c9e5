#include "pg/text.h"

extern "C" {
#include "utils/formatting.h"
#include "utils/varlena.h"
#include "utils/xml.h"
}

namespace hevo {
namespace {

// Set directly, as a load switches for every row: its query and its users' triggers keep the caller's settings.
struct Formats {
    pg_tz *zone;
    int date_style;
    int date_order;
    int interval_style;
    int float_digits;
    int bytea_style;
    bool array_nulls;
    int xml_option;

    void exchange() {
        std::swap(zone, session_timezone);
        std::swap(date_style, DateStyle);
        std::swap(date_order, DateOrder);
        std::swap(interval_style, IntervalStyle);
        std::swap(float_digits, extra_float_digits);
        std::swap(bytea_style, bytea_output);
        std::swap(array_nulls, Array_nulls);
        std::swap(xml_option, xmloption);
    }
};

bool is_space(char character) {
    return character == ' ' || (character >= '\t' && character <= '\r');
}

} // namespace

void with_default_formats(Work work) {
    static pg_tz *utc = nullptr;
    if (utc == nullptr)
        utc = pg_tzset("GMT"); // the one zone that needs no file
    Formats formats{utc, USE_ISO_DATES, DATEORDER_MDY, INTSTYLE_POSTGRES, 1, BYTEA_OUTPUT_HEX, true, XMLOPTION_CONTENT};
    formats.exchange();
    run_then(work, [&] { formats.exchange(); });
}

void with_default_zone_names(Work work) {
    constexpr const char *kSetting = "timezone_abbreviations";
    static char *const *value = nullptr;
    if (value == nullptr)
        value = reinterpret_cast<config_string *>(compat::find_setting(kSetting))->variable;
    if (strcmp(*value, "Default") == 0) {
        work();
        return;
    }
    const int level = NewGUCNestLevel(); // an abort restores it too
    set_config_option(kSetting, "Default", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    work();
    AtEOXact_GUC(true, level);
}

bool same_ignoring_case(std::string_view left, std::string_view right) {
    const auto is_ascii = [](std::string_view name) {
        return std::none_of(name.begin(), name.end(), [](char byte) { return IS_HIGHBIT_SET(byte); });
    };
    if (is_ascii(left) || is_ascii(right))
        return left.size() == right.size() && pg_strncasecmp(left.data(), right.data(), left.size()) == 0;
    return strcmp(lower_case(left), lower_case(right)) == 0;
}

int edit_distance(std::string_view left, std::string_view right) {
    return varstr_levenshtein(left.data(), static_cast<int>(left.size()), right.data(), static_cast<int>(right.size()),
                              1, 1, 1, false);
}

std::string_view trimmed(std::string_view characters) {
    while (!characters.empty() && is_space(characters.front()))
        characters.remove_prefix(1);
    while (!characters.empty() && is_space(characters.back()))
        characters.remove_suffix(1);
    return characters;
}

const char *lower_case(std::string_view characters) {
    return str_tolower(characters.data(), characters.size(), DEFAULT_COLLATION_OID);
}

Datum hex_text(std::string_view bytes) {
    auto *result = static_cast<text *>(palloc(VARHDRSZ + bytes.size() * 2));
    SET_VARSIZE(result, VARHDRSZ + hex_encode(bytes.data(), bytes.size(), VARDATA(result)));
    return PointerGetDatum(result);
}

const char *abridged(std::string_view characters) {
    constexpr int kLongest = 100;
    if (characters.size() <= kLongest)
        return c_string(characters);
    const int length = pg_mbcliplen(characters.data(), static_cast<int>(characters.size()), kLongest);
    return psprintf("%.*s...", length, characters.data());
}

std::string_view printed(Datum value, Oid base_type) {
    if (is_plain_text(base_type))
        return view_of(value);
    if (base_type == INT4OID || base_type == INT8OID)
        return DatumGetCString(DirectFunctionCall1(base_type == INT4OID ? int4out : int8out, value));

    Oid output;
    bool is_varlena;
    getTypeOutputInfo(base_type, &output, &is_varlena);
    const char *result = nullptr;
    with_default_formats([&] { result = OidOutputFunctionCall(output, value); });
    return result;
}

std::string_view canonical_text(Datum value, Oid base_type) {
    return printed(base_type == NUMERICOID ? DirectFunctionCall1(numeric_trim_scale, value) : value, base_type);
}

Datum parsed(const char *characters, Oid type) {
    Oid input;
    Oid parameter;
    getTypeInputInfo(type, &input, &parameter);
    Datum result = 0;
    with_default_formats([&] { result = OidInputFunctionCall(input, const_cast<char *>(characters), parameter, -1); });
    return result;
}

const char *qualified_name(Oid relation) {
    const char *name = get_rel_name(relation);
    if (name == nullptr)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("relation with OID %u does not exist", relation));
    return quote_qualified_identifier(get_namespace_name_or_temp(get_rel_namespace(relation)), name);
}

Names column_names_of(TupleDesc layout) {
    const Names names = make_array<const char *>(layout->natts);
    for (int i = 0; i < names.size(); i++)
        if (!TupleDescAttr(layout, i)->attisdropped)
            names[i] = NameStr(TupleDescAttr(layout, i)->attname);
    return names;
}

Datum text_array(Names names) {
    const Span<Datum> elements = make_array<Datum>(names.size());
    for (int i = 0; i < names.size(); i++)
        elements[i] = CStringGetTextDatum(names[i]);
    return PointerGetDatum(construct_array(elements.begin(), names.size(), TEXTOID, -1, false, TYPALIGN_INT));
}

Names names_in(Datum array) {
    Datum *elements;
    bool *nulls;
    int count;
    deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &elements, &nulls, &count);
    const Names names = make_array<const char *>(count);
    for (int i = 0; i < count; i++)
        names[i] = nulls[i] ? nullptr : TextDatumGetCString(elements[i]);
    return names;
}

Datum integer_array(Span<const int> numbers) {
    const Span<Datum> elements = make_array<Datum>(numbers.size());
    std::transform(numbers.begin(), numbers.end(), elements.begin(), [](int number) { return Int32GetDatum(number); });
    return PointerGetDatum(
        construct_array(elements.begin(), numbers.size(), INT4OID, sizeof(int32), true, TYPALIGN_INT));
}

Span<int> integers_in(Datum array) {
    ArrayType *stored = DatumGetArrayTypePCopy(array);
    return {reinterpret_cast<int *>(ARR_DATA_PTR(stored)), ArrayGetNItems(ARR_NDIM(stored), ARR_DIMS(stored))};
}

const char *quoted_list(Names names) {
    StringInfoData list;
    initStringInfo(&list);
    for (const char *name : names)
        appendStringInfo(&list, "%s\"%s\"", list.len == 0 ? "" : ", ", name);
    return list.data;
}

int find_name(Names names, const char *name) {
    for (int i = 0; i < names.size(); i++)
        if (names[i] != nullptr && same_name(names[i], name))
            return i;
    int found = -1;
    for (int i = 0; i < names.size(); i++)
        if (names[i] != nullptr && same_ignoring_case(names[i], name)) {
            if (found >= 0)
                return -1;
            found = i;
        }
    return found;
}

} // namespace hevo
