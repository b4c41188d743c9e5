// Stripe's webhook events, API objects and list pages.
#include "sources/feeds/format.h"
#include "sources/rows/times.h"

namespace hevo {
namespace {

// Times are whole seconds, and this is all that orders the events within one. Stored sequences rely on these numbers.
enum Stage : int64 { kRequested = -1, kCreated, kUpdated, kDeleted };

// How far an update has taken its object, where its type tells. This is the subsequence within kUpdated.
enum Step : char { kAnyUpdate, kSetback, kFinal, kAfterFinal, kTakenBack };

// By the last words of the type. An object passes through these steps in order, or skips them.
// Events such as "processing" have no step: it would put them after the final ones that version 0.1.0 stored with none.
// clang-format off
constexpr std::array<std::pair<std::string_view, Step>, 33> kSteps{{
    {"payment_intent.payment_failed", kSetback}, {"setup_failed", kSetback}, {"requires_input", kSetback},
    {"marked_uncollectible", kSetback},
    {"succeeded", kFinal}, {"completed", kFinal}, {"paid", kFinal}, {"payment_succeeded", kFinal}, {"posted", kFinal},
    {"verified", kFinal}, {"accepted", kFinal}, {"delivered", kFinal}, {"closed", kFinal}, {"detached", kFinal},
    {"disabled", kFinal}, {"disconnected", kFinal}, {"action_succeeded", kFinal}, {"action_failed", kFinal},
    {"captured", kAfterFinal}, {"async_payment_succeeded", kAfterFinal}, {"async_payment_failed", kAfterFinal},
    {"reconciliation_completed", kAfterFinal}, {"canceled", kAfterFinal}, {"expired", kAfterFinal},
    {"failed", kAfterFinal}, {"voided", kAfterFinal}, {"aborted", kAfterFinal}, {"released", kAfterFinal},
    {"overpaid", kAfterFinal},
    {"refunded", kTakenBack}, {"reversed", kTakenBack}, {"returned", kTakenBack}, {"redacted", kTakenBack}}};

// Settings, sums and short-lived secrets. Only the user can say which of their fields would make a key.
constexpr std::array<std::string_view, 17> kKindsWithoutId{
    "account_link", "account_session", "balance", "balance_settings", "billing.alert_triggered",
    "billing.credit_balance_summary", "billing.meter_event", "billing.meter_event_adjustment", "cash_balance",
    "customer_session", "entitlements.active_entitlement_summary", "funding_instructions", "login_link",
    "tax.settings", "terminal.connection_token", "terminal.onboarding_link", "treasury.financial_account_features"};
// clang-format on

Step step_named(std::string_view words) {
    for (const auto &[ending, step] : kSteps)
        if (words == ending || (ends_with(words, ending) && words[words.size() - ending.size() - 1] == '.'))
            return step;
    return kAnyUpdate;
}

// By its status, and by the fields that tell of later steps, which leave the status as it is.
Step step_reached(const Json &object, const Json &previous) {
    const auto had = [&](std::string_view field) {
        const Json value = previous.has(field) ? previous[field] : object[field];
        return value.is_true() || (value.is_number() && value.spelled() != "0");
    };
    if (had("amount_refunded") || had("refunded") || had("amount_reversed") || had("reversed"))
        return kTakenBack;
    const Step by_status = step_named(object["status"].text());
    return by_status == kFinal && had("captured") ? kAfterFinal : by_status;
}

Step step_of(std::string_view type, const Json &object, const Json &previous) {
    // An update that finds its object in a final state cannot have come before the event that announced it.
    if (ends_with(type, ".updated") && previous.size() > 0 && !previous.has("status")) {
        const Step reached = step_reached(object, previous);
        return reached >= kFinal ? reached : kAnyUpdate;
    }
    return step_named(type);
}

// Not all objects tell their mode, but every event does.
bool is_wanted(const Json &message, const Json &object, ObjectFilter &filter) {
    const std::string_view kind = object["object"].text();
    if (kind.empty())
        refuse_message("the message holds no Stripe object");
    const Json id = object["id"];
    if (kind == "invoice" && (id.is_null() || starts_with(id.text(), "upcoming_in")))
        return false;
    const bool has_no_id = std::find(kKindsWithoutId.begin(), kKindsWithoutId.end(), kind) != kKindsWithoutId.end();
    if ((has_no_id && !filter.spells_out(kind)) || !filter.picks("", kind))
        return false;
    if (const Json mode = (message.has("livemode") ? message : object)["livemode"]; mode.is_boolean())
        filter.check_mode(mode.is_true());
    return true;
}

// An API call may have put a whole object where events give its id.
bool is_expanded(const Json &value) {
    return value["object"].is_string() && value["id"].is_string();
}

bool is_page(const Json &message) {
    const std::string_view kind = message["object"].text();
    // A list of the v2 API does not say that it is one.
    return kind == "list" || kind == "search_result" || (kind.empty() && message["data"].is_array());
}

bool is_event(const Json &message) {
    const std::string_view kind = message["object"].text();
    return kind == "event" || (kind.empty() && message["data"].has("object"));
}

bool is_thin_event(const Json &message) {
    return message["object"].text() == "v2.core.event" || (is_event(message) && message.has("related_object"));
}

void refuse_thin_event(const Json &event, ObjectFilter &filter) {
    const Json kind = event["related_object"]["type"];
    if (filter.admits("", (kind.is_string() ? kind : event["object"]).text()))
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errmsg("it is a thin event, which does not hold its object"),
                errhint("Fetch the object from related_object.url, and load that with at => the time of fetching."));
}

void decode_event(const Json &event, ObjectFilter &filter, Vector<Change> &changes) {
    const std::string_view type = event["type"].text();
    const Json object = event["data"]["object"];
    if (type == "invoice.upcoming" || !is_wanted(event, object, filter))
        return;
    if (type.empty() || !event["created"].is_number())
        refuse_message("the Stripe event lacks its \"type\" or its \"created\" time");

    Change &change = changes.push({});
    change.time = from_epoch(event["created"].number(), USECS_PER_SEC);
    change.log.id = Log::kNone;
    change.row = members_of(object);
    if (ends_with(type, ".created")) {
        change.op = Op::Insert;
        change.sequence = kCreated;
    } else if (ends_with(type, ".deleted")) {
        // A subscription that has ended still exists.
        change.op = object["object"].text() == "subscription" ? Op::Update : Op::Delete;
        change.sequence = kDeleted;
    } else {
        const Json previous = event["data"]["previous_attributes"];
        change.op = Op::Update;
        change.sequence = ends_with(type, ".request") ? kRequested : kUpdated;
        change.replaced = members_of(previous);
        if (const Step step = step_of(type, object, previous); step != kAnyUpdate)
            change.subsequence = {make<char>(step), 1};
    }
}

class Stripe final : public Format {
public:
    void decode(const Json &message, ObjectFilter &filter, Vector<Change> &changes) const override {
        const Json page = is_page(message) ? message["data"] : message;
        if (page.is_array()) {
            const int before = changes.size();
            for (int i = 0; i < page.size(); i++)
                decode(page.at(i), filter, changes);
            if (is_page(message) && (changes.size() > before || page.size() == 0))
                filter.count_page(!message["has_more"].is_true() && !message["next_page_url"].is_string());
        } else if (is_thin_event(message) && !filter.spells_out("v2.core.event")) {
            refuse_thin_event(message, filter);
        } else if (is_event(message)) {
            decode_event(message, filter, changes);
        } else if (is_wanted(message, message, filter)) {
            Change &change = changes.push({});
            change.op = message["deleted"].is_true() ? Op::Delete : Op::Read;
            change.row = members_of(message);
        }
    }

    Json filter_message(const Json &message, const Exclusions &exclusions) const override {
        check_stack_depth();
        if (message.is_array())
            return map_elements(message, [&](const Json &element) { return filter_message(element, exclusions); });
        if (!is_page(message) && !is_event(message))
            return exclusions.filter_record(message);
        return map_members(message, [&](std::string_view name, const Json &part) {
            if (name != "data")
                return part;
            if (!part.is_object())
                return filter_message(part, exclusions);
            return map_members(part,
                               [&](auto /*name*/, const Json &record) { return exclusions.filter_record(record); });
        });
    }

    // An expanded object states none, so that the field is text if any other message has an id there.
    Oid stated_type(const Field &field) const override {
        const Json &value = field.value;
        if (value.is_string())
            return TEXTOID;
        return value.is_array() || (value.is_object() && !is_expanded(value)) ? JSONBOID : InvalidOid;
    }

    Given read(const Field &field, const Column &column) const override {
        const Json &value = field.value;
        const Oid type = column.base_type;
        if (value.is_number() && (type == TIMESTAMPTZOID || type == TIMESTAMPOID || type == DATEOID)) {
            const Datum time = TimestampTzGetDatum(from_epoch(value.number(), USECS_PER_SEC));
            return type == DATEOID ? Given::of(DirectFunctionCall1(timestamp_date, time), DATEOID)
                                   : Given::of(time, TIMESTAMPTZOID);
        }
        if (is_expanded(value) && TypeCategory(type) == TYPCATEGORY_STRING)
            return Given::text(value["id"].text());
        return Format::read(field, column);
    }
};

} // namespace

const Format &stripe_format() {
    static const Stripe format;
    return format;
}

} // namespace hevo
