#include "pg/constants.h"

#include "pg/text.h"

extern "C" {
#include "common/keywords.h"
#include "parser/scanner.h"
}

namespace hevo {
namespace {

// parser/scanner.h promises these numbers. The header that names them is not installed.
enum Token { kIdent = 258, kUnicodeIdent, kFloat, kString, kUnicodeString, kBits, kHexBits, kOperator, kInteger };

bool is_constant(int token, std::string_view text) {
    return (token >= kFloat && token <= kHexBits) || token == kInteger || same_ignoring_case(text, "true") ||
           same_ignoring_case(text, "false");
}

} // namespace

const char *without_constants(const char *query) {
    core_yy_extra_type state;
    core_yyscan_t scanner = scanner_init(query, &state, &ScanKeywords, ScanKeywordTokens);
    state.escape_string_warning = false;
    StringInfoData result;
    initStringInfo(&result);
    core_YYSTYPE value;
    YYLTYPE start;
    int end = 0;
    int constants = 0;
    while (const int token = core_yylex(&value, &start, scanner)) {
        CHECK_FOR_INTERRUPTS();
        const std::string_view gap(query + end, start - end);
        const std::string_view text = state.scanbuf + start; // the scanner ends it with a zero byte
        const std::string_view space = trimmed(gap).empty() ? gap : " ";
        appendBinaryStringInfo(&result, space.data(), static_cast<int>(space.size()));
        if (is_constant(token, text))
            appendStringInfo(&result, "$%d", ++constants);
        else
            appendStringInfoString(&result, text.data());
        end = start + static_cast<int>(text.size());
    }
    scanner_finish(scanner);
    return result.data;
}

} // namespace hevo
