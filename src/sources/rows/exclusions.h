// The setting `exclude`, as it applies to JSON: a field such as email, or a part of one such as address.line1.
#pragma once

#include "catalog/history.h"
#include "pg/json.h"

namespace hevo {

class Exclusions {
public:
    explicit Exclusions(Names excluded);

    bool empty() const { return names_.empty(); }
    bool has_nested() const { return has_nested_; }
    bool excludes(std::string_view field) const;
    bool excludes_part_of(std::string_view field) const;

    // These return what may be stored. A path goes through every element of an array, and into a string of JSON.
    Json filter_value(std::string_view field, const Json &value) const;
    Json filter_record(const Json &record) const;
    // The cell is set. Raises an error where its type cannot lose the part, as a composite cannot.
    Cell filter_cell(const Column &column, Cell cell) const;

    // For a value of a rejected row, which `filter` may be unable to read. Then it is kept only if it seems harmless.
    template <typename Filter> Json filter_unreadable(const Json &value, Filter filter) const {
        Json result;
        if (catch_to_continue([&] { result = filter(); }) == nullptr)
            return result;
        return is_mentioned_in(value.spelled()) ? Json() : value;
    }

private:
    bool is_mentioned_in(std::string_view text) const;

    Names names_;
    bool has_nested_;
};

} // namespace hevo
