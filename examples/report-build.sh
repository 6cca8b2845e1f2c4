#!/bin/sh
# Runs a command and, if it fails, sends the end of its output to a session.
# Usage: report-build.sh backend npm test
to=$1
shift
output=$("$@" 2>&1) && exit 0
status=$?
printf '%s failed with status %s:\n%s\n' "$*" "$status" "$(printf '%s\n' "$output" | tail -n 20 | cut -c 1-300)" |
  peermesh send "$to" - --as build
exit "$status"
