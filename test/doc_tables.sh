#!/bin/sh
# The manual's tables are those that the .def files give.
exec python3 "${srcdir:-.}/maint/tables" --check src/tools/reference
