// The column names that are never data.
#pragma once

#include "pg/text.h"

namespace hevo {

// The metadata columns of a history table, but for __hevo_id.
enum Meta {
    kValidFrom,
    kValidTo,
    kIsActive,
    kMarkedDeleted,
    kOpType,
    kSourceModifiedAt,
    kSequence,
    kIngestedAt,
    kLoadId,
    kLoadedAt,
    kMetaCount
};

constexpr std::array<const char *, kMetaCount> kMetaNames{
    "__hevo__valid_from", "__hevo__valid_to",           "__hevo__is_active", "__hevo__marked_deleted",
    "__hevo_op_type",     "__hevo__source_modified_at", "__hevo__sequence",  "__hevo__ingested_at",
    "__hevo__load_id",    "__hevo__loaded_at"};

constexpr const char *kIdName = "__hevo_id";
// Ordinary names, but for a history with an audit trail.
constexpr const char *kActorName = "__hevo__actor";
constexpr const char *kTransactionName = "__hevo__transaction";

// What a staged column can say about its event. The first three are the history's time_column and so on.
enum class Control {
    OwnTime,
    OwnOp,
    OwnSequence,
    Time,
    IngestedAt,
    Op,
    MarkedDeleted,
    Sequence,
    Unchanged,
    Id,
    FileName,
    RowNumber,
};
constexpr int kControlCount = static_cast<int>(Control::RowNumber) + 1;

const char *name_of(Control control); // nullptr for the history's own three

// Both ignore case.
std::optional<Control> control_named(const char *name);
bool is_reserved(const char *name);

} // namespace hevo
