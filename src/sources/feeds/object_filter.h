// Picks the changes that the argument `object` asks for, and keeps a history to one kind of record.
//
// Two tables that feed one history by mistake close each other's records. So unless `object` says that they belong
// together, the whole batch is refused, even where bad rows are set aside: neither table's rows are the bad ones.
#pragma once

#include "catalog/history.h"
#include "pg/memory.h"

namespace hevo {

class ObjectFilter {
public:
    // `object` lists names between commas, in which * stands for any text. Given nullptr, it takes whatever comes.
    explicit ObjectFilter(const char *object) : object_(object) {}

    // Reads which objects the history has taken before, and adds those of this batch.
    void recall(const History &history);
    void remember(const History &history, LoadId load) const;
    // For when an unload has been logged. Keeps those that a standing load may have brought.
    static void forget_unloaded(const History &history);

    bool picks(std::string_view schema, std::string_view name);
    // The same, for a message that will be refused, and so must not decide what the batch is about.
    bool admits(std::string_view schema, std::string_view name);
    // Whether this name was asked for as it is, with no wildcard.
    bool spells_out(std::string_view name) const;
    // Raises an error if the table, which was picked, may not be the only one that feeds the history.
    void check_truncate(std::string_view schema, std::string_view name) const;
    // Stripe's live and test objects are two kinds of record as well.
    void check_mode(bool is_live);

    // For a page of a list of what was picked.
    void count_page(bool is_last) { lacks_last_page_ = !is_last && lacks_last_page_.value_or(true); }
    bool lacks_last_page() const { return lacks_last_page_.value_or(false); }

    int64 passed_over() const { return passed_over_; }
    // If nothing was picked, names what was passed over. Where that is normal, only a likely slip is worth a word.
    void report_no_match(bool is_normal) const;

private:
    bool is_one_of_several(std::string_view name, std::string_view full) const;
    bool is_matched_by_wildcard(std::string_view name, std::string_view full) const;
    const char *rival_among(Names objects, std::string_view name, std::string_view full) const;
    void check_and_add(std::string_view name, const char *full);
    void pass_over(std::string_view name, const char *full);

    const char *object_;
    MemoryContext context_ = CurrentMemoryContext;
    // Full names. All that wildcards have picked count as one, which is `object` itself.
    Vector<const char *> taken_before_ = make_vector<const char *>();
    Vector<const char *> picked_ = make_vector<const char *>();
    const char *first_picked_ = nullptr;
    std::optional<bool> is_live_;
    std::optional<bool> lacks_last_page_;

    const char *near_miss_ = nullptr;
    std::array<const char *, 5> examples_{}; // of those passed over
    int example_count_ = 0;
    int64 passed_over_ = 0;
    bool has_admitted_ = false;
};

} // namespace hevo
