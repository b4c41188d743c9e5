#include "sources/feeds/object_filter.h"

#include "catalog/load_log.h"
#include "catalog/tables.h"
#include "pg/text.h"

extern "C" {
#include "utils/fmgroids.h"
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

bool has(Names names, std::string_view name) {
    return std::find(names.begin(), names.end(), name) != names.end();
}

// Whether a full name is this one in some schema.
bool has_bare_name(std::string_view full, std::string_view name) {
    const std::size_t start = full.size() - std::min(full.size(), name.size());
    return (start == 0 || full[start - 1] == '.') && same_ignoring_case(full.substr(start), name);
}

// Errors of this class pass for no fault of one row, so they stop the load under on_error => 'reject' too.
constexpr int kBatchIsRefused = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;

} // namespace

void ObjectFilter::recall(const History &history) {
    taken_before_.shrink(0);
    // An MVCC snapshot would make all SERIALIZABLE loads into the history conflict.
    PrivateScan scan("objects", {{"history", F_UUID_EQ, history.id_datum()}}, nullptr, SnapshotSelf);
    while (const PrivateRow *row = scan.next())
        for (const char *name : names_in(row->get("names")))
            taken_before_.push(MemoryContextStrdup(context_, name));
    scan.close();
}

void ObjectFilter::remember(const History &history, LoadId load) const {
    Vector<const char *> added = make_vector<const char *>();
    for (const char *name : picked_)
        if (!has(taken_before_, name))
            added.push(name);
    if (added.empty())
        return;
    PrivateRow row("objects");
    row.set("history", history.id_datum());
    row.set_int64("load_id", load);
    row.set("names", text_array(added));
    row.insert();
}

// Only the first load to bring an object is recorded, so any later one may have brought it too.
void ObjectFilter::forget_unloaded(const History &history) {
    Vector<LoadId> standing = make_vector<LoadId>();
    PushActiveSnapshot(GetLatestSnapshot());
    read_loads(history, [&](const PastLoad &load) {
        if (load.unloaded)
            standing.remove_if([&](LoadId id) { return id == *load.unloaded; });
        else if (load.oldest)
            standing.push(load.id);
    });
    PopActiveSnapshot();
    const LoadId last = standing.empty() ? kNoLoad : standing.back();
    PrivateScan scan("objects", {{"history", F_UUID_EQ, history.id_datum()},
                                 {"load_id", F_INT8GT, Int64GetDatum(last), BTGreaterStrategyNumber}});
    scan.remove_all();
}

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
    if (first_picked_ != nullptr && is_full_name(first_picked_, schema, name))
        return true;
    if (!admits(schema, name))
        return false;
    if (name.empty())
        return true;
    const char *full = full_name(schema, name);
    if (!is_matched_by_wildcard(name, full))
        check_and_add(name, full);
    else if (!has(picked_, object_))
        picked_.push(object_);
    if (first_picked_ == nullptr)
        first_picked_ = MemoryContextStrdup(context_, full);
    return true;
}

bool ObjectFilter::is_matched_by_wildcard(std::string_view name, std::string_view full) const {
    return is_one_of_several(name, full) && any_listed(object_, [&](std::string_view pattern) {
               return pattern.find('*') != kNowhere && matches(pattern, name, full);
           });
}

// With no `object`, any other is a rival. To one that was picked by its bare name, so is that name in another schema.
const char *ObjectFilter::rival_among(Names objects, std::string_view name, std::string_view full) const {
    const auto is_this = [&](std::string_view listed) { return listed == full; };
    if (has(objects, full) || (object_ != nullptr && (is_this(object_) || any_listed(object_, is_this))))
        return nullptr;
    for (const char *other : objects)
        if (object_ == nullptr || has_bare_name(other, name))
            return other;
    return nullptr;
}

void ObjectFilter::check_and_add(std::string_view name, const char *full) {
    if (const char *rival = rival_among(picked_, name, full))
        ereport(ERROR, errcode(kBatchIsRefused),
                errmsg("the messages are about both \"%s\" and \"%s\"", abridged(rival), abridged(full)),
                errhint("Pick one, as in object => %s, or list those that hold one kind of record, with commas.",
                        quote_literal_cstr(abridged(rival))));
    if (const char *rival = rival_among(taken_before_, name, full))
        ereport(ERROR, errcode(kBatchIsRefused),
                errmsg("a message is about \"%s\", but the history has been fed from \"%s\"", abridged(full),
                       abridged(rival)),
                errhint("To skip such messages, pass object => %s. If they are about the same records, as after a "
                        "rename, pass object => %s once.",
                        quote_literal_cstr(abridged(rival)), quote_literal_cstr(abridged(full))));
    if (!has(picked_, full))
        picked_.push(MemoryContextStrdup(context_, full));
}

void ObjectFilter::check_mode(bool is_live) {
    if (is_live_.value_or(is_live) != is_live)
        ereport(ERROR, errcode(kBatchIsRefused), errmsg("the messages are from both Stripe's live and test mode"),
                errhint("Load each mode into a history of its own, with a query that picks it by \"livemode\"."));
    is_live_ = is_live;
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

} // namespace hevo
