#!/usr/bin/env bash
# The last step of action.yml: runs $INPUT_RUN under ptxemu, and puts the report on the job's summary page.
set -uo pipefail

report=$INPUT_REPORTS/ptxemu
read -r -d '' -a flags <<< "$INPUT_FLAGS"
ptxemu exec --check "$INPUT_CHECK" "${flags[@]}" \
    --json "$report.json" --sarif "$report.sarif" --junit "$report.xml" --html "$report.html" \
    -- bash -eo pipefail -c "$INPUT_RUN"
status=$?

# Indented, the report is shown as text, whatever it holds.
ptxemu report --print-limit 20 "$report.json" 2>&1 | sed 's/^/    /' >> "$GITHUB_STEP_SUMMARY"
exit "$status"
