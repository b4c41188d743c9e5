// Picks the changes that the argument `object` asks for: those of one table or kind of object, or of several.
#pragma once

#include "pg/text.h"

namespace hevo {

class ObjectFilter {
public:
    // `object` lists names between commas, in which * stands for any text. Given nullptr, it takes whatever comes.
    explicit ObjectFilter(const char *object) : object_(object) {}

    // Unless several were asked for, raises an error rather than pick two different ones.
    bool picks(std::string_view schema, std::string_view name);
    // The same, for a message that will be refused, and so must not decide what the batch is about.
    bool admits(std::string_view schema, std::string_view name);
    // Whether this name was asked for as it is, with no wildcard.
    bool spells_out(std::string_view name) const;
    // Raises an error if the table, which was picked, may not be the only one that feeds the history.
    void check_truncate(std::string_view schema, std::string_view name) const;

    int64 passed_over() const { return passed_over_; }
    // If nothing was picked, names what was passed over. Where that is normal, only a likely slip is worth a word.
    void report_no_match(bool is_normal) const;

private:
    bool is_one_of_several(std::string_view name, std::string_view full) const;
    void pass_over(std::string_view name, const char *full);

    const char *object_;
    const char *picked_ = nullptr; // the first
    const char *near_miss_ = nullptr;
    std::array<const char *, 5> examples_{}; // of those passed over
    int example_count_ = 0;
    int64 passed_over_ = 0;
    bool has_admitted_ = false;
    MemoryContext context_ = CurrentMemoryContext;
};

} // namespace hevo
